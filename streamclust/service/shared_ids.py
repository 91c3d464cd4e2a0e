"""One set of cluster ids for a topic of several partitions.

Each partition learns a model of its own, which judges novelty, and offers it to the owner of
partition 0. That worker consolidates the offers into the shared model, which gives every result
its `cluster`. Results that the shared model lags too far behind are held until it catches up.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from streamclust.observe.metrics import Metrics
from streamclust.online import IBFsART, consolidate
from streamclust.pipeline import Results
from streamclust.pipeline.controls import Controls, Marks
from streamclust.pipeline.events import Event, change_event
from streamclust.service.board import MODEL_CHANNEL, Board, channel_of
from streamclust.service.errors import RESTORE_OR_RESET, StateError
from streamclust.service.key_samples import split_keys
from streamclust.service.partition import Partition
from streamclust.service.store import StateStore
from streamclust.service.topics import Topic
from streamclust.storage import Snapshot

REFRESH = 1.0  # seconds between offers, and between consolidations, while nobody waits
PATIENCE = 3.0  # seconds that results are held, if there is an older shared model to use

# How far a partition may run ahead of what the shared model has seen of it.
_MAX_LEAD_SHARE = 0.25
_MAX_LEAD_RECORDS = 100_000

log = logging.getLogger(__name__)


class _Offer(NamedTuple):
    records: int
    time: float


class SharedIds:
    def __init__(self, store: StateStore, topic: Topic, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._board = Board(store, topic)
        self._channels = [channel_of(number) for number in range(store.topics.partitions)]
        self._model: IBFsART | None = None
        self._version = 0
        self._covered: dict[str, int] = {}  # records in the shared model, by channel
        self._offers: dict[Partition, _Offer] = {}
        self._gave_up_on = -1  # the version after which no newer one came in time
        self._leader: Partition | None = None
        self._consolidated_at = 0.0
        self._marks = Marks()
        self._has_split_keys = False
        self._news: list[Event] = []
        self._board.follow(MODEL_CHANNEL)

    @property
    def model(self) -> IBFsART | None:
        return self._model

    def take_news(self) -> list[Event]:
        """The shared model's events since the last call."""
        news, self._news = self._news, []
        return news

    @property
    def obstacle(self) -> str | None:
        held = any(partition.results is not None for partition in self._offers)
        return "waiting for the first shared model" if held and self._model is None else None

    def obey(self, controls: Controls, partitions: Iterable[Partition]) -> None:
        """Names and pins are of shared ids. A partition's own stand in until there are some."""
        self._marks = marks = controls[None]
        own = marks if self._model is None else Marks(frozen=marks.frozen)
        for partition in partitions:
            own.put_on(partition.pipeline.model)

    def settle(self, partitions: Mapping[int, Partition]) -> list[Partition]:
        """The partitions whose results now have shared ids, and may be committed."""
        self._lead_if_owner(partitions.get(0))
        self._offers = {p: self._offer_if_due(p) for p in partitions.values()}
        learnt = [partition for partition in partitions.values() if partition.results is not None]
        self._board.refresh(0.02 if any(map(self._must_wait, learnt)) else 0)
        self._adopt()
        if self._model:
            self._marks.put_on(self._model)
        if self._leader:
            if self._model is None and any(p.had_shared_ids for p in partitions.values()):
                lost = f"{self._board.topic.name} has lost the shared model, so ids would change"
                raise StateError(f"{lost}. {RESTORE_OR_RESET}")
            self._consolidate_if_due(self._leader)
        settled = [partition for partition in learnt if not self._must_wait(partition)]
        for partition in settled:
            if partition.results:
                self._give_ids(partition.results, partition.pipeline.model)
        return settled

    def close(self) -> None:
        self._board.close()

    def _give_ids(self, results: Results, own: IBFsART) -> None:
        results.events, results.name = [], None  # these were of the partition's own ids
        if model := self._model:
            if model.frozen and not own.n_records:
                # It has nothing of its own to judge novelty by, and cannot learn any.
                for (start, _), frame in zip(
                    results.batch.placed_frames(), results.features, strict=True
                ):
                    results.record(start + np.arange(frame.height), model.observe_many(frame))
            else:
                results.cluster = np.concatenate([model.predict_many(f) for f in results.features])
            if names := model.names:
                results.give_names(names)

    def _is_ahead(self, partition: Partition) -> bool:
        covered = self._covered.get(str(channel_of(partition.number)), 0)
        lead = partition.pipeline.model.n_records - covered
        return lead > min(covered * _MAX_LEAD_SHARE, _MAX_LEAD_RECORDS)

    def _must_wait(self, partition: Partition) -> bool:
        if not self._is_ahead(partition):
            return False
        if self._model is None:
            return True
        if time.monotonic() - self._offers[partition].time > PATIENCE:
            self._gave_up_on = self._version
        return self._gave_up_on != self._version

    def _offer_if_due(self, partition: Partition) -> _Offer:
        model, now = partition.pipeline.model, time.monotonic()
        last = self._offers.get(partition, _Offer(0, 0.0))
        awaited = self._is_ahead(partition) and self._gave_up_on != self._version
        if model.n_records == last.records or not (awaited or now - last.time > REFRESH):
            return last
        notice = {"records": model.n_records, "awaited": awaited, "model": model.snapshot()}
        notice["keys"] = partition.window_keys
        self._board.post(partition, channel_of(partition.number), notice)
        return _Offer(model.n_records, now)

    def _adopt(self) -> None:
        notice = self._board.latest.get(MODEL_CHANNEL)
        if notice and notice["version"] > self._version:
            with self._store.naming_damage(MODEL_CHANNEL, self._board.topic.name):
                model = IBFsART.restore(notice["model"])
            self._marks.put_on(model)
            if self._model:
                self._news += _changes(model, self._model)
            self._model = model
            self._version, self._covered = notice["version"], notice["covered"]
            self._metrics.clusters.set(self._model.n_clusters)

    def _lead_if_owner(self, first: Partition | None) -> None:
        if first is self._leader:
            return
        self._leader = first
        if first is None:
            self._check_window_keys([])
            for channel in self._channels:
                self._board.unfollow(channel)
            return
        # Ids carry on from the very last model that the fenced leader committed.
        self._board.follow(MODEL_CHANNEL, fenced=True)
        for channel in self._channels:
            self._board.follow(channel)

    def _consolidate_if_due(self, leader: Partition) -> None:
        latest = self._board.latest
        news = [
            latest[channel]
            for channel in self._channels
            if channel in latest and latest[channel]["records"] != self._covered.get(str(channel))
        ]
        due = time.monotonic() - self._consolidated_at > REFRESH
        if not any(due or offer["awaited"] for offer in news):
            return
        while self._board.refresh(0.01):
            pass  # one consolidation serves all the offers that are on their way
        offers = {channel: latest[channel] for channel in self._channels if channel in latest}
        self._check_window_keys(offers.values())
        models = []
        for channel, offer in offers.items():
            with self._store.naming_damage(channel, self._board.topic.name):
                models.append(IBFsART.restore(offer["model"]))
        # A model that was imported, or learnt while the topic had one partition, keeps its ids.
        previous = self._model or leader.pipeline.model
        model = consolidate(models, previous)
        covered = {str(channel): offer["records"] for channel, offer in offers.items()}
        notice = {"version": self._version + 1, "covered": covered, "model": model.snapshot()}
        events = _changes(model, previous)
        if self._model is None:
            events = _first_changes(events, leader.restored_ids, model.cluster_ids)
        self._board.post(leader, MODEL_CHANNEL, notice, events)
        self._metrics.count_events(
            self._model.event_counts if self._model else {}, model.event_counts
        )
        latest[MODEL_CHANNEL] = notice
        self._adopt()
        self._consolidated_at = time.monotonic()

    def _check_window_keys(self, offers: Iterable[Snapshot]) -> None:
        """The clusters are right even so, which is why the worker goes on."""
        split, sampled = split_keys(offers)
        self._metrics.split_keys.set(len(split))
        if split and not self._has_split_keys:
            log.warning(
                "%s is not partitioned by key, as --window needs: %d of %d keys sampled, such as "
                "%r, are on several partitions, so each of their windows lacks records",
                *(self._store.topics.input, len(split), sampled, min(split)),
            )
        self._has_split_keys = bool(split)


def _changes(model: IBFsART, earlier: IBFsART) -> list[Event]:
    return [change_event(change, {}) for change in model.events_since(earlier.event_counts)]


def _first_changes(changes: list[Event], known: set[int], alive: set[int]) -> list[Event]:
    """The leader's own model has had events that nobody was told of, so tell the net change."""
    heirs = {c["cluster"]: c["other"] for c in changes if c["kind"] == "merge"}
    births = [{"kind": "birth", "cluster": new, "other": None} for new in sorted(alive - known)]
    return births + [
        {"kind": "merge" if old in heirs else "retirement", "cluster": old, "other": heirs.get(old)}
        for old in sorted(known - alive)
    ]
