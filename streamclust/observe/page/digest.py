"""What is kept of a stream for its page. It is bounded, however long the stream."""

import copy
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from streamclust.arrays import Floats
from streamclust.observe.page.facts import Change, Cluster, Facts, Skipped, View
from streamclust.observe.page.incidents import KINDS, IncidentLog
from streamclust.observe.page.keys import Keys
from streamclust.observe.page.places import (
    KEPT_CHARS,
    FileNames,
    place_text,
)
from streamclust.observe.page.timeline import Passing, Timeline
from streamclust.observe.readings import Readings
from streamclust.online import IBFsART
from streamclust.pipeline import Pipeline, Results, Role, StreamSettings
from streamclust.pipeline.events import Event

KEPT_CHANGES = 2000
KEPT_SKIPS = 5  # of each reason


@dataclass(frozen=True)
class Standing:
    """The pipelines as they are at one moment."""

    roles: dict[str, Role] = field(default_factory=dict)
    n_clusters: int = 0
    n_keys: int | None = None
    open_incidents: list[Event] = field(default_factory=list)

    @classmethod
    def of(cls, pipelines: Sequence[Pipeline]) -> "Standing":
        keyed = [pipeline.keyed for pipeline in pipelines if pipeline.keyed]
        return cls(
            roles={name: role for each in pipelines for name, role in each.roles.known.items()},
            n_clusters=sum(pipeline.n_clusters for pipeline in pipelines),
            n_keys=sum(models.n_keys for models in keyed) if keyed else None,
            open_incidents=[event for each in pipelines for event in each.incidents.open()],
        )


@dataclass
class _Track:
    """The history of one clusterer."""

    timeline: Timeline
    changes: deque[Change] = field(default_factory=lambda: deque(maxlen=KEPT_CHANGES))

    def copy(self) -> "_Track":
        return _Track(self.timeline.copy(), self.changes.copy())


class Digest:
    """`new_timeline` suits the unit in which records are placed: records, or seconds."""

    def __init__(
        self,
        settings: StreamSettings,
        new_timeline: Callable[[], Timeline] = Timeline,
        file_names: FileNames | None = None,
    ) -> None:
        self.records = self.novel = 0
        self.keys = Keys(settings.novel_rate) if settings.model_per_key else None
        self._novel_rate = settings.novel_rate
        self._new_timeline = new_timeline
        self._file_names = file_names or {}
        self._whole = _Track(new_timeline())
        self._by_key: dict[str, _Track] = {}
        self._incidents = IncidentLog(self._file_names)
        self._readings, self._present = Readings(), Counter[str]()
        self._skipped = Counter[str]()
        self._skips: dict[str, list[Skipped]] = {}

    @property
    def shown_keys(self) -> Sequence[str | None]:
        """Whose models `facts` needs. None stands for the one model of a stream."""
        return self.keys.followed if self.keys else [None]

    def add(self, results: Results, at: Floats) -> None:
        """`at` places each record on the timeline."""
        self.records += len(results)
        self.novel += int(results.novel.sum())
        self._present.update(self._readings.count(results.features))
        passing = Passing(results, at, self._file_names)
        self._whole.timeline.add(passing, np.arange(len(results)))
        if self.keys and results.key is not None:
            self._add_by_key(self.keys, passing, results.key)
        for row, event in results.events:
            self.note(event, at.item(row))
        self._add_skips(results)

    def note(self, event: Event, at: float) -> None:
        kind = event["kind"]
        if kind in KINDS:
            self._incidents.note(event, at)
        elif kind in ("birth", "merge", "retirement"):
            track = self._by_key.get(event["key"]) if self.keys else self._whole
            if track:
                track.changes.append(Change(at, kind, event["cluster"], event["other"]))

    def copy(self) -> "Digest":
        """One that later records leave alone. It shares all that never changes, so it is quick."""
        made = copy.copy(self)
        made.keys = self.keys and self.keys.copy()
        made._whole = self._whole.copy()
        made._by_key = {key: track.copy() for key, track in self._by_key.items()}
        made._incidents, made._present = self._incidents.copy(), self._present.copy()
        made._skipped, made._skips = self._skipped.copy(), self._skips.copy()
        return made

    def facts(self, title: str, standing: Standing, models: Mapping[str | None, IBFsART]) -> Facts:
        """`models` has those of `shown_keys` that can be had."""
        slices, shared = self._whole.timeline.slices(), models.get(None)
        features = [name for name, role in standing.roles.items() if role.is_learnt]
        missing = Counter({name: self.records - self._present[name] for name in features})
        return Facts(
            title=title,
            made=time.time(),
            records=self.records,
            novel=self.novel,
            novel_rate=self._novel_rate,
            n_clusters=shared.n_clusters if shared else standing.n_clusters,
            slices=slices,
            strangers=self._whole.timeline.strangers(),
            views=[self._view(key, models[key]) for key in self.shown_keys if key in models],
            roles={name: str(role) for name, role in standing.roles.items()},
            missing=dict((+missing).most_common()),
            skipped=dict(self._skipped.most_common()),
            skipped_examples=[skip for skips in self._skips.values() for skip in skips],
            incidents=self._incidents.listed(
                standing.open_incidents, since=slices[0].start if slices else 0
            ),
            n_incidents=self._incidents.n_closed + len(standing.open_incidents),
            keys=self.keys.foremost() if self.keys else [],
            n_keys=(standing.n_keys or 0) if self.keys else None,
        )

    def _add_by_key(self, keys: Keys, passing: Passing, of_records: pl.Series) -> None:
        keys.add(of_records, passing.results.novel)
        self._by_key = {
            key: self._by_key.get(key) or _Track(self._new_timeline()) for key in keys.followed
        }
        for key, track in self._by_key.items():
            track.timeline.add(passing, np.flatnonzero((of_records == key).to_numpy()))

    def _add_skips(self, results: Results) -> None:
        by_reason = defaultdict(list)
        for reject in results.batch.rejects:
            by_reason[reject.reason].append(reject)
        for reason, rejects in by_reason.items():
            self._skipped[str(reason)] += len(rejects)
            skips = list(self._skips.get(reason, ()))
            for reject in rejects[-KEPT_SKIPS:]:
                place = place_text(results.message_place(reject.position), self._file_names)
                skips.append(Skipped(place, str(reason), reject.detail[: 2 * KEPT_CHARS]))
            self._skips[reason] = skips[-KEPT_SKIPS:]

    def _view(self, key: str | None, model: IBFsART) -> View:
        track = self._whole if key is None else self._by_key[key]
        clusters = [
            Cluster(
                id=found["id"],
                size=found["size"],
                center={str(name): value for name, value in found["center"].items()},
                usual={str(name): [*found["usual"][name]] for name in found["distinctive"]},
                name=found["name"],
                pinned=found["pinned"],
            )
            for found in model.clusters
        ]
        timeline = track.timeline
        return View(key, clusters, timeline.slices(), list(track.changes), timeline.points())
