"""Copies the service's state out of Kafka.

A backup is laid out as `replay --save` lays out its file, so the same things can open it. Under
the key "partitions" it also holds each partition's own checkpoint, and under "shared" their ids.
The names, pins and freezes that count are those of the models at its top, not of those copies.
"""

from collections.abc import Collection
from contextlib import closing

from streamclust.pipeline.saved import SavedPipeline, pack_models
from streamclust.pipeline.saved_controls import with_controls
from streamclust.service.board import MODEL_CHANNEL, Board
from streamclust.service.control import ControlLog
from streamclust.service.errors import StateError
from streamclust.service.key_models import KeyModels
from streamclust.service.store import StateStore
from streamclust.storage import Snapshot

_CACHED_MODEL_BYTES = 1 << 30


def export_state(store: StateStore) -> Snapshot:
    """Each partition as of its last commit, with what the control topic says. Workers may run."""
    backup = read_state(store)
    with store.naming_damage(0):
        return with_controls(backup, ControlLog(store).controls)


def read_state(store: StateStore, only: Collection[str] | None = None) -> Snapshot:
    """Each partition as of its last commit. `only` leaves out the models of other keys."""
    partitions: dict[str, Snapshot] = {}
    every_model, every_key = KeyModels(store.journal, 0, 0), []
    for number in range(store.topics.partitions):
        span = store.journal.span(number, fenced=False)
        if not (checkpoint := store.read(number, span)):
            continue
        pipeline = checkpoint.pipeline
        if pipeline and SavedPipeline.from_snapshot(pipeline).model_per_key:
            models = KeyModels(store.journal, number, _CACHED_MODEL_BYTES)
            models.index(span)
            keys = [key for key in models.keys() if only is None or key in only]  # noqa: SIM118
            with store.naming_damage(number):
                for key in keys:
                    every_model.save(key, models.load(key) or b"")
            pipeline["models"] = pack_models(keys, every_model)
            every_key += keys
        partitions[str(number)] = {"offset": checkpoint.offset, "pipeline": pipeline}

    learnt = [part["pipeline"] for part in partitions.values() if part["pipeline"]]
    if not learnt:
        raise StateError(f"{store.topics.state.name} holds no model yet")
    backup = {**learnt[0], "topic": store.topics.input, "partitions": partitions}
    backup.pop("incidents", None)  # they are one partition's
    if every_key:
        keys = list(dict.fromkeys(every_key))
        backup["models"] = pack_models(keys, every_model)
        backup["pipeline"] = {**backup["pipeline"], "n_keys": len(keys)}
    elif shared := _read_shared_model(store):
        backup |= {"model": shared["model"], "shared": shared}
    return backup


def _read_shared_model(store: StateStore) -> Snapshot | None:
    if not store.topics.shared:
        return None
    with closing(Board(store, store.topics.shared)) as board:
        board.follow(MODEL_CHANNEL)
        return board.latest.get(MODEL_CHANNEL)
