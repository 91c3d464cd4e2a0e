"""From a partition's checkpoint to its pipeline and offset, or to why the worker must stop."""

import logging

from streamclust.pipeline import Pipeline, SettingsError
from streamclust.service.errors import RESTORE_OR_RESET, StateError
from streamclust.service.key_models import KeyModels
from streamclust.service.store import Checkpoint, StateStore

log = logging.getLogger(__name__)


def first_checkpoint(store: StateStore, number: int) -> Checkpoint:
    """For a partition with no state. Raises StateError if it must once have had some."""
    topics = store.topics
    read_to = store.admin.committed(store.origin.group, topics.input, number)
    if read_to is not None:
        raise StateError(
            f"group {store.origin.group} has read {topics.input} to offset {read_to} of "
            f"partition {number}, but {topics.state.name} holds no state for it. "
            f"{RESTORE_OR_RESET}"
        )
    own_results = topics.results.partitions >= topics.partitions
    if own_results and store.admin.span(topics.results.name, number).end:
        raise StateError(
            f"{topics.results.name} has had results for partition {number}, but "
            f"{topics.state.name} holds no state for it. {RESTORE_OR_RESET}"
        )
    return Checkpoint(store.origin, store.admin.span(topics.input, number).start, None)


def restore_pipeline(
    store: StateStore, number: int, checkpoint: Checkpoint, models: KeyModels, resident: int
) -> Pipeline:
    """Raises StateError."""
    settings, topics = store.settings, store.topics
    if checkpoint.pipeline is None:
        return Pipeline(settings, models, resident=resident)
    if settings.model_per_key and checkpoint.origin.partitions != topics.partitions:
        raise StateError(
            f"{topics.input} has gone from {checkpoint.origin.partitions} partitions to "
            f"{topics.partitions}, which parts keys from their models. Use `streamclust state "
            "export` and then `import`, or `streamclust state reset`"
        )
    try:
        with store.naming_damage(number):
            return Pipeline.restore(checkpoint.pipeline, settings, models, resident=resident)
    except SettingsError as error:
        raise StateError(
            f"the state in {topics.state.name} does not suit these settings ({error}). "
            "To start over, use `streamclust state reset`"
        ) from None


def resume_offset(store: StateStore, number: int, checkpoint: Checkpoint) -> int:
    """The checkpoint's, unless retention has passed it. Raises StateError."""
    topic, offset = store.topics.input, checkpoint.offset
    start, end = store.admin.span(topic, number)
    if offset > end or checkpoint.origin.topic_id != store.origin.topic_id:
        raise StateError(
            f"the state is at offset {offset} of {topic}, partition {number}, but since "
            "then the topic was cut short or made anew. Keep the model with `streamclust "
            "state export` and `import --from earliest`, or use `streamclust state reset`"
        )
    if offset < start:
        log.warning(
            "%d offsets of %s, partition %d, were deleted before they were read (%d to %d)",
            *(start - offset, topic, number, offset, start - 1),
        )
    return max(offset, start)
