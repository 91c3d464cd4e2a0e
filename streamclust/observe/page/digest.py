"""What is kept of a stream for its page. It is bounded, however long the stream."""

import copy
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page.facts import (
    Change,
    Cluster,
    Facts,
    Incident,
    Skipped,
    Stranger,
    Usual,
    View,
)
from streamclust.observe.page.keys import Keys
from streamclust.observe.page.timeline import Passing, Timeline
from streamclust.online import IBFsART
from streamclust.pipeline import Results, Roles, StreamSettings
from streamclust.pipeline.events import Event
from streamclust.pipeline.times import to_seconds

KEPT_CHANGES = 2000
KEPT_INCIDENTS = 200
KEPT_SKIPS = 5  # of each reason
KEPT_CHARS = 200  # of a user's text

_EARLIEST_DATE = 1e8  # a time below this is a count of seconds from some start


class Track:
    """The history of one clusterer."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.changes = deque[Change](maxlen=KEPT_CHANGES)

    def copy(self) -> "Track":
        made = Track(self.timeline.copy())
        made.changes = self.changes.copy()
        return made


class Digest:
    """`new_timeline` suits the unit in which records are placed: records, or seconds."""

    def __init__(
        self, settings: StreamSettings, new_timeline: Callable[[], Timeline] = Timeline
    ) -> None:
        self.records = self.novel = 0
        self.keys = Keys(settings.novel_rate) if settings.model_per_key else None
        self._novel_rate = settings.novel_rate
        self._new_timeline = new_timeline
        self._whole = Track(new_timeline())
        self._by_key: dict[str, Track] = {}
        self._incidents: dict[str, Incident] = {}  # by id; the latest news is last
        self._n_incidents = 0
        self._skipped = Counter[str]()
        self._skips: dict[str, tuple[Skipped, ...]] = {}

    @property
    def shown_keys(self) -> Sequence[str | None]:
        """Whose models `facts` needs. None stands for the one model of a stream."""
        return self.keys.followed if self.keys else [None]

    def add(
        self,
        results: Results,
        at: Floats,
        roles: Roles,
        place_of: Callable[[int], str],
        key_of: Callable[[int], str | None] = lambda position: None,
    ) -> None:
        """`at` places each record on the timeline. The functions take a position in the batch."""
        batch, time_field = results.batch, roles.time()

        def cell(row: int, read: Callable[[pl.DataFrame], str | None]) -> str | None:
            start, frame = [placed for placed in batch.placed_frames() if placed[0] <= row][-1]
            return read(frame.slice(row - start, 1))

        def time_of(row: int) -> str | None:
            return time_field and cell(row, lambda record: _time_in(record, time_field))

        def describe(row: int) -> Stranger:
            position = int(batch.position[row])
            key = None if results.key is None else results.key[row]
            key = key or cell(row, lambda record: roles.keys(record)[0]) or key_of(position)
            return Stranger(
                at=float(at[row]),
                novelty=float(results.novelty[row]),
                cluster=int(results.cluster[row]),
                key=key and key[:KEPT_CHARS],
                place=place_of(position),
                time=time_of(row),
                why=_reasons(results.why.get(row, ())),
            )

        self.records += len(results)
        self.novel += int(results.novel.sum())
        passing = Passing(results, at, describe, time_of)
        self._whole.timeline.add(passing, np.arange(len(results)))
        if self.keys and results.key is not None:
            self._add_by_key(self.keys, passing, results.key)
        for row, event in results.events:
            self.note(event, float(at[row]))
        self._add_skips(results, place_of)

    def note(self, event: Event, at: float) -> None:
        kind = event["kind"]
        if kind in ("birth", "merge", "retirement"):
            track = self._by_key.get(event.get("key", "")) if self.keys else self._whole
            if track:
                track.changes.append(Change(at, kind, event["cluster"], event.get("other")))
        elif kind in ("incident_opened", "incident_closed"):
            self._note_incident(event, at)

    def copy(self) -> "Digest":
        """One that later records leave alone. It takes microseconds."""
        made = copy.copy(self)
        made.keys = self.keys and self.keys.copy()
        made._whole = self._whole.copy()
        made._by_key = {key: track.copy() for key, track in self._by_key.items()}
        made._incidents, made._skips = self._incidents.copy(), self._skips.copy()
        made._skipped = self._skipped.copy()
        return made

    def facts(
        self,
        title: str,
        models: Mapping[str | None, IBFsART],
        roles: Mapping[str, str],
        n_clusters: int,
        n_keys: int | None,
    ) -> Facts:
        """`models` has those of `shown_keys` that can be had."""
        return Facts(
            title=title,
            made=time.time(),
            records=self.records,
            novel=self.novel,
            novel_rate=self._novel_rate,
            n_clusters=n_clusters,
            slices=self._whole.timeline.slices(),
            strangers=self._whole.timeline.strangers(),
            views=[self._view(key, models[key]) for key in self.shown_keys if key in models],
            roles=dict(roles),
            skipped=dict(self._skipped.most_common()),
            skipped_examples=[skip for skips in self._skips.values() for skip in skips],
            incidents=list(reversed(self._incidents.values())),
            n_incidents=self._n_incidents,
            keys=self.keys.foremost() if self.keys else [],
            n_keys=n_keys,
        )

    def _add_by_key(self, keys: Keys, passing: Passing, of_records: pl.Series) -> None:
        keys.add(of_records, passing.results.novel)
        self._by_key = {
            key: self._by_key.get(key) or Track(self._new_timeline()) for key in keys.followed
        }
        for key, track in self._by_key.items():
            track.timeline.add(passing, np.flatnonzero((of_records == key).to_numpy()))

    def _add_skips(self, results: Results, place_of: Callable[[int], str]) -> None:
        rejects = results.batch.rejects
        counts = Counter(reject.reason for reject in rejects)
        self._skipped.update({str(reason): count for reason, count in counts.items()})
        for reason in counts:
            latest = [reject for reject in rejects if reject.reason == reason][-KEPT_SKIPS:]
            skips = (Skipped(place_of(r.position), str(reason), r.detail[:500]) for r in latest)
            self._skips[reason] = (*self._skips.get(reason, ()), *skips)[-KEPT_SKIPS:]

    def _note_incident(self, event: Event, at: float) -> None:
        opened = self._incidents.pop(event["incident"], None)
        is_open = event["kind"] == "incident_opened"
        self._n_incidents += is_open
        key, moment = event.get("key"), event.get("time")
        self._incidents[event["incident"]] = Incident(
            start=opened.start if opened else at,
            end=None if is_open else at,
            key=key and key[:KEPT_CHARS],
            place=_place(event["first"]),
            time=opened.time if opened else _time_text(pl.Series([moment])),
            novel=event["novel"],
            novelty=event["novelty"],
            cluster=event["cluster"],
            why=_reasons(event["why"]),
            ending=event.get("reason"),
        )
        if len(self._incidents) > KEPT_INCIDENTS:
            # A flood of small incidents must not push out those that matter.
            older = list(self._incidents.items())[: KEPT_INCIDENTS // 2]
            least, _ = min(older, key=lambda item: (item[1].end is None, item[1].novel))
            del self._incidents[least]

    def _view(self, key: str | None, model: IBFsART) -> View:
        track = self._whole if key is None else self._by_key[key]
        clusters = [
            Cluster(
                id=found["id"],
                size=found["size"],
                center={str(field): value for field, value in found["center"].items()},
                usual={str(field): [*found["usual"][field]] for field in found["distinctive"]},
                name=found.get("name"),
                pinned=found.get("pinned", False),
            )
            for found in model.clusters
        ]
        timeline, changes = track.timeline, list(track.changes)
        return View(key, clusters, timeline.slices(), changes, timeline.points())


def _reasons(why: Iterable[Mapping[str, Any]]) -> list[tuple[str, float | str, Usual]]:
    def clipped(value: float | str) -> float | str:
        return value[:KEPT_CHARS] if isinstance(value, str) else value

    return [(str(reason["field"]), clipped(reason["value"]), reason["usual"]) for reason in why]


def _place(place: Mapping[str, Any]) -> str:
    if "line" in place:
        return line_of(place["file"], place["line"])
    return offset_of(place["partition"], place["offset"])


def line_of(file: str, line: int) -> str:
    return f"{phrases.text(file.rpartition('/')[2], 40)}:{line}"


def offset_of(partition: int, offset: int) -> str:
    return f"partition {partition}, offset {offset}"


def _time_in(record: pl.DataFrame, field: str) -> str | None:
    return _time_text(record[field]) if field in record.columns else None


def _time_text(cell: pl.Series) -> str | None:
    """A date as the user wrote it, but a count since 1970 as a date."""
    if (value := cell[0]) is None:
        return None
    if isinstance(value, str):
        return value[:40]
    seconds = to_seconds(cell)[0]
    if not _EARLIEST_DATE < seconds < 1e11:
        return phrases.number(value)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
