"""Replaces the service's state with a saved one, or with none."""

import time
from contextlib import closing, suppress
from typing import Literal, TypeAlias

from streamclust.pipeline import Pipeline, SettingsError
from streamclust.pipeline.controls import Controls
from streamclust.pipeline.events import Event
from streamclust.pipeline.incidents import Incidents
from streamclust.pipeline.saved import SavedPipeline
from streamclust.pipeline.saved_controls import controls_in
from streamclust.service.board import MODEL_CHANNEL, NOTICE
from streamclust.service.control import IDS, ControlLog, encode_ids_since, encode_orders
from streamclust.service.errors import StateError
from streamclust.service.event_log import send_events
from streamclust.service.journal import Journal, to_chunks
from streamclust.service.key_models import KeyModels
from streamclust.service.settings import ServiceSettings
from streamclust.service.store import CHECKPOINT, Checkpoint, StateStore
from streamclust.storage import Snapshot, StorageError, pack
from streamclust_connectors.kafka.interface import Writer

Start: TypeAlias = Literal["earliest", "latest", "current", "saved"] | int


def has_learnt(store: StateStore) -> bool:
    """Whether replacing the state would lose anything. Damaged state counts."""
    try:
        checkpoints = map(store.last_committed, range(store.topics.partitions))
        return any(checkpoint and checkpoint.pipeline for checkpoint in checkpoints)
    except StateError:
        return True


def replace_state(store: StateStore, saved: Snapshot | None, start: Start) -> dict[int, int]:
    """Put `saved`, or nothing, in place of the state. Returns where each partition will resume.

    A backup of as many partitions goes back as it was. Anything else seeds each partition alike.
    Raises StorageError if `saved` is unsound, before anything is changed.
    """
    topics = store.topics
    if members := store.admin.count_members(store.origin.group):
        raise StateError(f"group {store.origin.group} has {members} workers: stop them first")
    parts = _backed_up_partitions(saved, topics.partitions)
    controls = controls_in(saved) if saved else Controls()
    # An incident of a replay, or of another topic's, was never opened here.
    seed = saved and {name: part for name, part in saved.items() if name != "incidents"}
    is_own_backup = saved is not None and saved.get("topic") == topics.input
    plans = []
    for number in range(topics.partitions):
        models = KeyModels(store.journal, number, 0)
        part = parts.get(str(number), {})
        pipeline = _unpack(part["pipeline"] if part else seed, store.settings, models)
        saved_offset = part.get("offset") if is_own_backup else None
        # Any refusal comes before any change.
        _choose_offset(store, number, _sound_checkpoint(store, number), start, saved_offset)
        plans.append((pipeline, models, saved_offset))

    offsets = {}
    for number, (pipeline, models, saved_offset) in enumerate(plans):
        with closing(store.fence(number)) as writer:
            # Until the fence, a commit could still be on its way, and would be answered again.
            former = _sound_checkpoint(store, number)
            offsets[number] = _choose_offset(store, number, former, start, saved_offset)
            checkpoint = Checkpoint(store.origin, offsets[number], pipeline)
            stale_keys = _keys_in(store.journal, number)
            closings = _closings(former, checkpoint.pipeline)
            writer.begin()
            send_events(writer, topics.events, closings, number)
            if number == 0:
                _replace_controls(store, writer, controls)
            if number == 0 and not is_own_backup:
                writer.send(topics.control.name, 0, [IDS], [encode_ids_since(time.time())])
            if number == 0 and topics.shared:
                _replace_shared(store, writer, saved.get("shared") if saved and parts else None)
            writer.send(topics.state.name, number, stale_keys, [None] * len(stale_keys))
            writer.send(topics.state.name, number, *models.take_unsent())
            chunks = to_chunks(CHECKPOINT, checkpoint.pack(), topics.state)
            writer.send(topics.state.name, number, *chunks)
            writer.flush()
            writer.send_offset(topics.input, number, checkpoint.offset)
            writer.commit()
    return offsets


def _backed_up_partitions(saved: Snapshot | None, count: int) -> dict[str, Snapshot]:
    parts = (saved or {}).get("partitions", {})
    if not isinstance(parts, dict) or not all(
        isinstance(part, dict) and isinstance(part.get("offset"), int) and "pipeline" in part
        for part in parts.values()
    ):
        raise StorageError("its list of partitions is malformed")
    return parts if len(parts) == count else {}


def _unpack(
    saved: Snapshot | None, settings: ServiceSettings, models: KeyModels
) -> Snapshot | None:
    """The pipeline as a checkpoint holds it: checked, and with its keys' models in `models`."""
    if saved is None:
        return None
    filled_in = SavedPipeline.from_snapshot(saved).fill_in(settings)
    return Pipeline.restore(saved, filled_in, models).snapshot()


def _sound_checkpoint(store: StateStore, number: int) -> Checkpoint | None:
    try:
        return store.last_committed(number)
    except StateError:  # damaged state is the usual reason for replacing it
        return None


def _choose_offset(
    store: StateStore, number: int, checkpoint: Checkpoint | None, start: Start, saved: int | None
) -> int:
    topic = store.topics.input
    if checkpoint:
        store.check_origin(checkpoint)
    span = store.admin.span(topic, number, settled=True)
    if checkpoint and checkpoint.origin.topic_id != store.origin.topic_id:
        checkpoint = saved = None  # they are offsets of a topic that is gone
    match start:
        case "earliest":
            offset = span.start
        case "latest":
            offset = span.end
        case "current":
            group = store.admin.committed(store.origin.group, topic, number)
            known = (checkpoint.offset if checkpoint else None, group, saved, span.start)
            offset = next(offset for offset in known if offset is not None)
        case "saved":
            if saved is None:
                raise SettingsError(f"--from saved needs a backup of all the partitions of {topic}")
            offset = saved
        case _:
            offset = start
    if offset > span.end:
        raise SettingsError(
            f"--from {start}: offset {offset} is past the end of {topic}, partition {number}, "
            f"which is at {span.end}"
        )
    return offset


def _closings(former: Checkpoint | None, replacement: Snapshot | None) -> list[Event]:
    """Whoever follows the events must not wait for ever on an incident that is being dropped."""

    def open_in(pipeline: Snapshot | None) -> dict[str, Event]:
        if not pipeline or "incidents" not in pipeline:
            return {}
        incidents = Incidents(SavedPipeline.from_snapshot(pipeline).novel_rate)
        incidents.restore(pipeline["incidents"])
        return {event["incident"]: event for event in incidents.open()}

    kept, ending = open_in(replacement), {"kind": "incident_closed", "reason": "reset"}
    with suppress(StorageError):
        if former:
            return [e | ending for id, e in open_in(former.pipeline).items() if id not in kept]
    return []


def _replace_shared(store: StateStore, writer: Writer, notice: Snapshot | None) -> None:
    topic = store.topics.shared
    assert topic is not None
    for channel in range(store.topics.partitions + 1):
        writer.send(topic.name, channel, [f"{NOTICE}#0".encode()], [None])
    if notice:
        writer.send(topic.name, MODEL_CHANNEL, *to_chunks(NOTICE, pack(notice), topic))


def _replace_controls(store: StateStore, writer: Writer, controls: Controls) -> None:
    """What was said of the old ids must not fall on the new ones."""
    stale = (order._replace(value=None) for order in ControlLog(store).controls.orders())
    writer.send(store.topics.control.name, 0, *encode_orders([*stale, *controls.orders()]))


def _keys_in(journal: Journal, partition: int) -> list[bytes | None]:
    span = journal.span(partition, fenced=True)
    return list({key for found in journal.messages(partition, span) for key in found.keys})
