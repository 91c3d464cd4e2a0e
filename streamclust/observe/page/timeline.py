"""A stream of any length in a fixed number of bins, each with its counts and a few records."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.arrays import Floats, Indices
from streamclust.observe.page.facts import Point, Slice, Stranger
from streamclust.observe.page.places import FileNames, time_text
from streamclust.observe.page.strangers import challengers, describe, strangest
from streamclust.pipeline import Results

MAX_BINS = 180
SAMPLED_PER_BIN = 12
STRANGERS_PER_BIN = 3
CLUSTERS_PER_BIN = 256
SAMPLED_FIELDS = 64
MARKED_POINTS = 40

# With fewer records in a bin, shares are mostly noise. So bins are joined, down to this many.
_STEADY_RECORDS, _FEWEST_SLICES = 30, 40


class Sampled(NamedTuple):
    rank: float  # the lowest are kept
    at: float
    cluster: int
    fields: list[str]
    values: Floats


class Passing(NamedTuple):
    """A batch on its way past. Words are only made for the few records that are kept."""

    results: Results
    at: Floats  # of each record, ascending
    file_names: FileNames


@dataclass(frozen=True)
class Bin:
    """Never changed, so a reader on another thread needs no copy."""

    records: int
    novel: int
    total_novelty: float
    top_novelty: float
    clusters: dict[int, int]
    time: str | None
    sample: list[Sampled] = field(default_factory=list)
    strangers: list[tuple[Stranger, Sampled]] = field(default_factory=list)

    def __add__(self, later: "Bin") -> "Bin":
        clusters = Counter(self.clusters)
        clusters.update(later.clusters)
        return Bin(
            self.records + later.records,
            self.novel + later.novel,
            self.total_novelty + later.total_novelty,
            max(self.top_novelty, later.top_novelty),
            dict(clusters.most_common(CLUSTERS_PER_BIN)),
            self.time or later.time,
            sorted(self.sample + later.sample, key=lambda kept: kept.rank)[:SAMPLED_PER_BIN],
            _strangest(self.strangers + later.strangers),
        )


class Timeline:
    """Bins double in width as the stream grows. Once at `widest`, the oldest are dropped."""

    def __init__(self, width: float = 1.0, widest: float = math.inf) -> None:
        self._width = width
        self._widest = widest
        self._bins: dict[int, Bin] = {}
        self._first = self._last = 0.0
        self._ranks = np.random.default_rng(0)

    def add(self, passing: Passing, rows: Indices) -> None:
        """Take in these rows of the batch."""
        if not len(rows):
            return
        at = passing.at[rows]
        self._make_room(at[0], at[-1])
        numbers = (at // self._width).astype(np.int64)
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[0] - 1))
        ranks = self._ranks.random(len(rows))
        parts = zip(np.split(rows, starts[1:]), np.split(ranks, starts[1:]), strict=True)
        wanted = [
            self._wanted(number, passing.results, *part)
            for number, part in zip(numbers[starts].tolist(), parts, strict=True)
        ]
        kept = np.unique(np.concatenate([[*w.sample, *w.strangers] for w in wanted])).astype(int)
        values = _numbers(passing.results, kept)
        for part in wanted:
            self._put(part.number, self._bin_of(part, passing, values))

    def copy(self) -> "Timeline":
        made = Timeline(self._width, self._widest)
        made._bins, made._first, made._last = dict(self._bins), self._first, self._last
        return made

    def slices(self) -> list[Slice]:
        coarse = self.copy()
        while coarse._is_too_fine():
            coarse._widen()
        width, last = coarse._width, self._last + self._width / 2
        return [
            Slice(
                start=max(number * width, self._first),
                end=min((number + 1) * width, last),
                records=part.records,
                novel=part.novel,
                mean_novelty=part.total_novelty / part.records,
                top_novelty=part.top_novelty,
                clusters=part.clusters,
                time=part.time,
            )
            for number, part in sorted(coarse._bins.items())
        ]

    def strangers(self) -> list[Stranger]:
        return [stranger for part in self._bins.values() for stranger, _ in part.strangers]

    def points(self) -> list[Point]:
        """The sample, and then the strangest records, which alone are marked as novel."""
        sample = [kept for part in self._bins.values() for kept in part.sample]
        found = [pair for part in self._bins.values() for pair in part.strangers]
        found.sort(key=lambda pair: -pair[0].novelty)
        marked = [(kept, False) for kept in sample] + [(s, True) for _, s in found[:MARKED_POINTS]]
        return [Point(kept.at, kept.cluster, novel, _finite(kept)) for kept, novel in marked]

    def _is_too_fine(self) -> bool:
        """Too few records in a bin, or too many empty bins between records that come steadily."""
        if len(self._bins) < 2:
            return False
        if np.median(np.diff(sorted(self._bins))) > 1:
            return True
        typical = np.median([part.records for part in self._bins.values()])
        return len(self._bins) > _FEWEST_SLICES and bool(typical < _STEADY_RECORDS)

    def _make_room(self, first: float, last: float) -> None:
        if not self._bins:
            self._first = self._last = float(first)
        self._first, self._last = min(self._first, float(first)), max(self._last, float(last))
        while self._last // self._width - self._first // self._width >= MAX_BINS:
            if self._width < self._widest:
                self._widen()
                continue
            oldest = self._last // self._width - MAX_BINS + 1
            self._bins = {number: part for number, part in self._bins.items() if number >= oldest}
            self._first = min(self._bins, default=first // self._width) * self._width
            self._first = max(self._first, oldest * self._width)

    def _widen(self) -> None:
        narrow, self._bins = self._bins, {}
        self._width *= 2
        for number, part in sorted(narrow.items()):
            self._put(number // 2, part)

    def _put(self, number: int, part: Bin) -> None:
        self._bins[number] = self._bins[number] + part if number in self._bins else part

    def _wanted(self, number: int, results: Results, rows: Indices, ranks: Floats) -> "_Wanted":
        """Only those rows that would displace what the bin already holds."""
        held = self._bins.get(number)
        bar = held.sample[-1].rank if held and len(held.sample) == SAMPLED_PER_BIN else 1.0
        lowest = np.flatnonzero(ranks < bar)
        if len(lowest) > SAMPLED_PER_BIN:
            lowest = lowest[np.argpartition(ranks[lowest], SAMPLED_PER_BIN)[:SAMPLED_PER_BIN]]
        sample = dict(zip(rows[lowest].tolist(), ranks[lowest].tolist(), strict=True))

        novel = rows[results.novel[rows]]
        kept = (stranger for stranger, _ in held.strangers) if held else ()
        strangers = challengers(results, novel, kept, STRANGERS_PER_BIN)
        return _Wanted(number, rows, len(novel), sample, strangers)

    def _bin_of(
        self, part: "_Wanted", passing: Passing, values: dict[int, tuple[list[str], Floats]]
    ) -> Bin:
        results = passing.results

        def sampled(row: int, rank: float) -> Sampled:
            return Sampled(rank, float(passing.at[row]), int(results.cluster[row]), *values[row])

        novelty = results.novelty[part.rows]
        ids, counts = np.unique(results.cluster[part.rows], return_counts=True)
        largest = np.argsort(-counts, kind="stable")[:CLUSTERS_PER_BIN]
        counted = Bin(
            records=len(part.rows),
            novel=part.novel,
            total_novelty=float(novelty.sum()),
            top_novelty=float(novelty.max()),
            clusters=dict(zip(ids[largest].tolist(), counts[largest].tolist(), strict=True)),
            time=None if part.number in self._bins else time_text(results.locate(part.rows[0])),
        )
        return replace(
            counted,
            sample=sorted((sampled(*kept) for kept in part.sample.items()), key=lambda s: s.rank),
            strangers=[
                (describe(results, row, passing.at.item(row), passing.file_names), sampled(row, 0))
                for row in part.strangers
            ],
        )


class _Wanted(NamedTuple):
    number: int
    rows: Indices
    novel: int
    sample: dict[int, float]
    strangers: list[int]


def _strangest(found: list[tuple[Stranger, Sampled]]) -> list[tuple[Stranger, Sampled]]:
    pair_of = {id(pair[0]): pair for pair in found}
    return [pair_of[id(each)] for each in strangest((s for s, _ in found), STRANGERS_PER_BIN)]


def _numbers(results: Results, rows: NDArray[np.int_]) -> dict[int, tuple[list[str], Floats]]:
    """The first numeric features of some rows, ascending."""
    found: dict[int, tuple[list[str], Floats]] = {}
    placed = zip(results.batch.placed_frames(), results.features, strict=True)
    for (start, frame), features in placed:
        inside = rows[slice(*rows.searchsorted([start, start + frame.height]))]
        if not len(inside):
            continue
        names = [name for name, kind in features.schema.items() if kind != pl.String]
        names = names[:SAMPLED_FIELDS]
        table = features[inside - start, names].to_numpy() if names else np.empty((len(inside), 0))
        found |= {
            row: (names, values.copy()) for row, values in zip(inside.tolist(), table, strict=True)
        }
    return found


def _finite(kept: Sampled) -> dict[str, float]:
    pairs = zip(kept.fields, kept.values.tolist(), strict=True)
    return {name: value for name, value in pairs if math.isfinite(value)}
