"""Incidents: a run of novel records from one key, told once when it begins and once when it ends.

Each key has a cumulative sum (Page's test, for a rise in the share of novel records). A novel
record adds to it, any other record of the key takes one away, and an incident lasts from when the
sum reaches its ceiling until it is back at zero. Only records move it, never the clock.
"""

import heapq
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from streamclust.online.readings import read
from streamclust.online.reports import Reason
from streamclust.pipeline.events import Event, RowEvent
from streamclust.pipeline.results import Results, value_at
from streamclust.pipeline.rings import MAX_KEY_BYTES
from streamclust.storage import Snapshot, StorageError

# Keys with a sum above zero. Any further ones share one sum, so a flood is still told.
MAX_WATCHED = 2000

# Independent stray alarms open an incident less than once in this many records.
_RECORDS_A_FALSE_INCIDENT = 1e9

# A key is let go when the whole stream has had this many records since its last novel one; or
# sooner, if strays would otherwise take more than half of the room.
_SILENCE = 1_000_000

_MOST_TALLIED, _MOST_REASONS, _MOST_CHARS = 12, 5, 64
_ESTABLISHED = 5  # of an incident's records, which tie a cluster to it
_LEAST_DEPARTURE = 1 / 4  # of the way from the usual to the strangest, for a fault to still show
_NO_KEY, _OTHER_KEYS = "", "*" * (MAX_KEY_BYTES + 1)

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class _Field(msgspec.Struct, array_like=True):
    records: _Count = 0
    # Once the incident is open: the reason of the strangest record that had this field for one.
    novelty: float = 0.0
    value: float | str | None = None
    usual: list[float | str] = []


class _Cluster(msgspec.Struct, array_like=True):
    records: _Count = 0
    name: str | None = None
    # Once the incident is open: the leading reason of its strangest record in this cluster.
    field: str = ""
    strangest: _Field | None = None


class _Run(msgspec.Struct, array_like=True):
    """The novel records of a key since its sum was last zero."""

    began: _Count  # this and the next count the whole stream's records
    latest: _Count
    first: dict[str, Any]
    last: dict[str, Any] = {}
    sum: _Count = 0
    is_open: bool = False
    novel: _Count = 0
    novelty: float = 0.0
    fields: dict[str, _Field] = {}
    clusters: dict[int, _Cluster] = {}  # in order of appearance


class _Saved(msgspec.Struct):
    clock: _Count
    n_opened: _Count
    runs: Annotated[dict[str, _Run], msgspec.Meta(max_length=MAX_WATCHED + 1)]


@dataclass(slots=True)
class _Pass:
    """A run's way through one batch."""

    rows: Sequence[int]  # its key's
    zero_at: int  # the place among them at which the sum reaches zero, if none is novel
    last_row: int | None = None


class Incidents:
    """Any split of a stream into batches gives the same events."""

    def __init__(self, novel_rate: float) -> None:
        # The sum is the log likelihood ratio of this share against the novel rate, in whole steps.
        faulty = novel_rate ** (1 / 3)
        step = math.log1p(-novel_rate) - math.log1p(-faulty)
        self.gain = max(int(math.log(faulty / novel_rate) / step), 1)
        self.ceiling = math.ceil(math.log(_RECORDS_A_FALSE_INCIDENT) / step)
        self._silence = int(min(_SILENCE, MAX_WATCHED / 2 / novel_rate))
        self.n_opened = 0
        self._clock = 0
        self._runs: dict[str, _Run] = {}

    @property
    def n_open(self) -> int:
        return sum(run.is_open for run in self._runs.values())

    def open(self) -> list[Event]:
        """Each open incident as it now stands, oldest first."""
        runs = ((key, run) for key, run in self._runs.items() if run.is_open)
        return [_describe("incident_opened", {}, key, run) for key, run in runs]

    def track(self, results: Results) -> list[RowEvent]:
        """The incidents that open and close in the next batch, in order."""
        novel = np.flatnonzero(results.novel)
        events = self._track(results, novel.tolist()) if len(novel) or self._runs else []
        self._clock += len(results)
        return events

    def snapshot(self) -> Snapshot:
        content = msgspec.json.encode(_Saved(self._clock, self.n_opened, self._runs))
        return {"json": np.frombuffer(content, np.uint8)}

    def restore(self, snapshot: Snapshot) -> None:
        """Raises StorageError."""
        try:
            saved = msgspec.json.decode(snapshot["json"].tobytes(), type=_Saved)
        except (msgspec.DecodeError, KeyError, TypeError, AttributeError) as error:
            raise StorageError(f"its incidents are malformed: {error}") from None
        for run in saved.runs.values():
            if not (run.sum and run.clusters and 0 < saved.clock - run.latest <= self._silence):
                raise StorageError("its incidents are malformed: one has ended already")
        self._clock, self.n_opened, self._runs = saved.clock, saved.n_opened, saved.runs

    def _track(self, results: Results, novel: list[int]) -> list[RowEvent]:
        runs, size = self._runs, len(results)
        owners, rows_of = _rows_by_key(results, novel, list(runs))
        passes = {key: _Pass(rows_of.get(key, ()), run.sum - 1) for key, run in runs.items()}
        events: list[RowEvent] = []

        def end_of(key: str) -> tuple[int, int, str]:
            run, way = runs[key], passes[key]
            quiet = way.rows[way.zero_at] if way.zero_at < len(way.rows) else size
            return min(quiet, run.latest + self._silence - self._clock), run.began, key

        def end_before(row: int) -> None:
            while ends and ends[0][0] < row:
                end = heapq.heappop(ends)
                if (later := end_of(key := end[2])) != end:
                    heapq.heappush(ends, later)
                    continue
                run, way = runs.pop(key), passes.pop(key)
                if run.is_open:
                    events.append(RowEvent(end[0], _closing(results, end[0], key, run, way)))

        # One entry a run. A run's end only ever moves later, so it is corrected when it comes up.
        ends = sorted(map(end_of, runs))
        for row, owner in zip(novel, owners, strict=True):
            end_before(row)
            has_room = len(runs) - (_OTHER_KEYS in runs) < MAX_WATCHED
            key = owner if owner in runs or has_room else _OTHER_KEYS
            place = bisect_left(rows_of[key], row)
            if key not in runs:
                runs[key] = _Run(self._clock + row, 0, results.locate(row))
                passes[key] = _Pass(rows_of[key], place - 1)
                heapq.heappush(ends, (row, self._clock + row, key))
            run, way = runs[key], passes[key]
            total = min(way.zero_at - place + 1 + self.gain, self.ceiling)
            way.zero_at, way.last_row, run.latest = place + total, row, self._clock + row
            opening = total == self.ceiling and not run.is_open
            run.is_open |= opening
            _tally(run, results, row)
            if opening:
                self.n_opened += 1
                event = _describe("incident_opened", results.locate(row), key, run)
                events.append(RowEvent(row, event))
        end_before(size)

        for key, way in passes.items():
            runs[key].sum = way.zero_at - len(way.rows) + 1
            if runs[key].is_open and way.last_row is not None:
                runs[key].last = results.locate(way.last_row)
        return events


def _rows_by_key(
    results: Results, novel: list[int], watched: list[str]
) -> tuple[list[str], dict[str, Sequence[int]]]:
    """The key of each novel row, and all the rows of those keys and the watched ones."""
    keys, every = results.record_keys(), range(len(results))
    if keys.null_count() == len(keys):
        return [_NO_KEY] * len(novel), {_NO_KEY: every, _OTHER_KEYS: every}
    if keys.null_count():
        keys = keys.fill_null(_NO_KEY)
    if keys.str.len_bytes().to_numpy().max() > MAX_KEY_BYTES:
        keys = keys.str.slice(0, MAX_KEY_BYTES)
    owners = keys.gather(novel).to_list()
    wanted = list({*owners, *watched} - {_OTHER_KEYS})
    return owners, {_OTHER_KEYS: every, **dict(zip(wanted, _rows_of(keys, wanted), strict=True))}


def _rows_of(keys: pl.Series, wanted: list[str]) -> list[Sequence[int]]:
    """Keys are told apart by 64-bit hashes, at a third of the cost of grouping them."""
    hashes, sought = (s.hash().to_numpy() for s in (keys, pl.Series(wanted, dtype=pl.String)))
    low_bits = hashes.astype(np.uint16)
    in_use = np.zeros(1 << 16, bool)
    in_use[sought.astype(np.uint16)] = True
    rows = np.flatnonzero(in_use.take(low_bits))
    rows = rows[np.argsort(low_bits[rows], kind="stable")]
    hashes, low_bits = hashes[rows], low_bits[rows]
    starts, stops = (low_bits.searchsorted(sought.astype(np.uint16), s) for s in ("left", "right"))
    spans = zip(starts.tolist(), stops.tolist(), sought, strict=True)
    return [rows[start:stop][hashes[start:stop] == own].data for start, stop, own in spans]


def _tally(run: _Run, results: Results, row: int) -> None:
    novelty, cluster = results.novelty.item(row), results.cluster.item(row)
    run.novel += 1
    run.novelty = max(run.novelty, novelty)
    if cluster not in run.clusters and len(run.clusters) < _MOST_TALLIED:
        run.clusters[cluster] = _Cluster()
    if tally := run.clusters.get(cluster):
        tally.records += 1
        tally.name = None if results.name is None else results.name[row]
        if run.is_open and (reasons := results.why.get(row)):
            tally.strangest = tally.strangest or _Field()
            if novelty > tally.strangest.novelty:
                tally.field = str(reasons[0]["field"])
                _note_strangest(tally.strangest, reasons[0], novelty)
    for reason in results.why.get(row, ()):
        _tally_reason(run, reason, novelty)


def _tally_reason(run: _Run, reason: Reason, novelty: float) -> None:
    name = str(reason["field"])
    if name not in run.fields and len(run.fields) < _MOST_TALLIED:
        run.fields[name] = _Field()
    if field := run.fields.get(name):
        field.records += 1
        if run.is_open and novelty > field.novelty:
            _note_strangest(field, reason, novelty)


def _note_strangest(field: _Field, reason: Reason, novelty: float) -> None:
    field.novelty, field.value = novelty, _short(reason["value"])
    field.usual = [_short(value) for value in reason["usual"]]


def _short(value: float | str) -> float | str:
    return value[:_MOST_CHARS] if isinstance(value, str) else value


def _describe(kind: str, place: dict[str, Any], key: str, run: _Run) -> Event:
    whose = {_NO_KEY: {}, _OTHER_KEYS: {"many_keys": True}}.get(key, {"key": key})
    cluster, tally = max(run.clusters.items(), key=lambda item: item[1].records)
    fields = sorted(run.fields.items(), key=lambda item: -item[1].records)
    return {
        "kind": kind,
        **place,
        **whose,
        "incident": ":".join(str(part) for name, part in run.first.items() if name != "time"),
        "first": run.first,
        "novel": run.novel,
        "novelty": run.novelty,
        "cluster": cluster,
        **({"name": tally.name} if tally.name else {}),
        "why": [
            {"field": name, "value": field.value, "usual": field.usual, "records": field.records}
            for name, field in fields
            if field.value is not None
        ][:_MOST_REASONS],
    }


def _closing(results: Results, row: int, key: str, run: _Run, way: _Pass) -> Event:
    event, reason = _describe("incident_closed", results.locate(row), key, run), "silent"
    if way.zero_at < len(way.rows) and way.rows[way.zero_at] == row:
        tally = run.clusters.get(results.cluster.item(row))
        reason = "learnt" if tally and _still_shows(results, row, tally) else "quiet"
    last = run.last if way.last_row is None else results.locate(way.last_row)
    return event | {"last": last, "reason": reason}


def _still_shows(results: Results, row: int, tally: _Cluster) -> bool:
    """Whether a record departs from the usual as the incident's records in its cluster did.

    The cluster alone tells nothing: a fault's records go to ordinary ones until it has its own.
    """
    if tally.records < _ESTABLISHED or not (then := tally.strangest):
        return False
    now = read(tally.field, value_at(results.features, row, tally.field))
    match now, then.value, then.usual:
        case float(value), float(strangest), [float(low), float(high)]:
            edge = high if strangest > high else low
            return (value - edge) * (strangest - edge) > _LEAST_DEPARTURE * (strangest - edge) ** 2
        case str(text), _, _:
            return text[:_MOST_CHARS] not in then.usual
    return False
