"""What the worker's status page knows. The worker's loop tells it, and never waits for a reader."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from streamclust.observe.health import Health
from streamclust.observe.metrics import Metrics
from streamclust.observe.page.digest import Digest, Standing
from streamclust.observe.page.facts import Classifier, Facts, Training, Worker
from streamclust.observe.page.timeline import MAX_BINS, Timeline
from streamclust.online import IBFsART
from streamclust.pipeline import Pipeline, Results
from streamclust.pipeline.events import Event
from streamclust.service.serving import Serving
from streamclust.service.settings import ServiceSettings
from streamclust.storage import Snapshot

HISTORY_SECONDS = 86_400
LOOK_INTERVAL = 1.0  # seconds

_LOOKING_SHARE = 0.005  # of the loop's time, at most
_LONGEST_BATCH = 1.0  # seconds over which a batch's records are spread
_KEYS_HALF_LIFE = 3600.0

log = logging.getLogger(__name__)


class View(Protocol):
    """The worker as it stands. It may be used only during the call that it is passed to."""

    @property
    def pipelines(self) -> Mapping[int, Pipeline]:
        """By partition."""

    @property
    def frozen(self) -> bool: ...

    def model(self, key: str | None = None) -> IBFsART | None:
        """The one that gives results their ids. A key's own is found only if it is in memory."""


class _Sight(NamedTuple):
    """What the loop last saw. It is replaced whole, and shares nothing with the pipelines."""

    standing: Standing
    models: dict[str | None, Snapshot]
    partitions: list[int]
    frozen: bool


class Status:
    """`facts` may be called from any thread, and the rest only from the worker's loop."""

    def __init__(
        self, settings: ServiceSettings, metrics: Metrics, health: Health, serving: Serving | None
    ) -> None:
        self.all_partitions = 0
        self._topic = settings.topic
        self._metrics, self._health, self._serving = metrics, health, serving
        self._digest = Digest(settings, timeline_of_a_day)
        self._lock = threading.Lock()
        self._sight = _Sight(Standing(), {}, [], False)
        self._started = self._faded_at = self._now = time.time()
        self._committed_at: dict[int, float] = {}
        self._next_look = 0.0
        self._has_failed = False

    def committed(self, partition: int, results: Results) -> None:
        with self._gathering() as now:
            since = max(self._committed_at.get(partition, 0), now - _LONGEST_BATCH, self._started)
            self._digest.add(results, np.linspace(since, now, len(results) + 1)[1:])
            self._committed_at[partition] = now

    def shared_events(self, events: list[Event]) -> None:
        with self._gathering() as now:
            for event in events:
                self._digest.note(event, now)

    def look(self, view: View) -> None:
        """Called at each turn of the loop, idle or not."""
        started, partitions = time.monotonic(), sorted(view.pipelines)
        is_first_sight = self._digest.records and not self._sight.standing.n_clusters
        if (
            started < self._next_look
            and partitions == self._sight.partitions
            and not is_first_sight
        ):
            return
        with self._gathering() as now:
            models = {}
            for key in self._digest.shown_keys:
                if model := view.model(key):
                    models[key] = model.snapshot()
                elif key in self._sight.models:  # it has left memory, so it has not changed
                    models[key] = self._sight.models[key]
            standing = Standing.of(list(view.pipelines.values()))
            self._sight = _Sight(standing, models, partitions, view.frozen)
            if self._digest.keys and now - self._faded_at > _KEYS_HALF_LIFE:
                self._digest.keys.fade()
                self._faded_at = now
        took = time.monotonic() - started
        self._next_look = started + max(LOOK_INTERVAL, min(took / _LOOKING_SHARE, 30))

    def facts(self) -> Facts:
        with self._lock:
            digest, sight = self._digest.copy(), self._sight
            last_record = max(self._committed_at.values(), default=None)
        models = {key: IBFsART.restore(snapshot) for key, snapshot in sight.models.items()}
        facts = digest.facts(self._topic, sight.standing, models)
        facts.training = _training(self._serving) if self._serving else None
        facts.worker = Worker(
            partitions=sight.partitions,
            held=self._metric("streamclust_partitions"),
            all_partitions=self.all_partitions,
            lag=self._metric("streamclust_lag_messages"),
            obstacle=self._health.why_not_alive() or self._health.why_not_ready(),
            started=self._started,
            last_record=last_record,
            frozen=sight.frozen,
        )
        return facts

    @contextmanager
    def _gathering(self) -> Iterator[float]:
        """Gives a time that never goes back."""
        self._now = max(self._now, time.time())
        try:
            with self._lock:
                yield self._now
        except Exception:  # every record gets its result, with a page or without
            if not self._has_failed:
                log.exception("the status page will be incomplete")
            self._has_failed = True

    def _metric(self, name: str) -> int:
        samples = (
            sample for family in self._metrics.registry.collect() for sample in family.samples
        )
        return int(sum(s.value for s in samples if s.name == name))


def timeline_of_a_day() -> Timeline:
    widest = HISTORY_SECONDS / MAX_BINS
    return Timeline(widest / 2**13, widest)


def _training(serving: Serving) -> Training:
    card, (cards, live, is_held) = serving.card, serving.history
    notes = [f"Model {live} is held, so the trainer will not replace it."] if is_held else []
    if live and (not card or card.version != live):
        notes.append(f"Model {live} should be in service, but is still loading or was refused.")
    served = Classifier.of(card) if card else None
    return Training(served, list(map(Classifier.of, cards)), " ".join(notes))
