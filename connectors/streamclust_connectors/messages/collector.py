"""Gathers decoded records, in any order but with their places, into a batch."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import Batch, Reject
from streamclust_connectors.messages.records import MAX_SPARSENESS, Record, to_frames

# Dicts are turned into columns this many at a time, so that their memory is used again.
_DICTS_AT_ONCE = 2_048


class Collector:
    """Takes dicts and whole tables. A record's place is its `position` and `part` in `Batch`."""

    def __init__(self, text_fields: Collection[str]) -> None:
        self.rejects: list[Reject] = []
        self._text_fields = text_fields
        self._count = 0
        self._frames: list[pl.DataFrame] = []
        self._places = [np.empty((2, 0), np.int64)]  # of the frames' rows
        self._dicts: list[Record] = []
        self._dict_places: list[int] = []

    def __len__(self) -> int:
        return self._count + len(self.rejects)

    def add(self, records: list[Record], position: int, first_part: int) -> None:
        self._count += len(records)
        self._dicts += records
        for part in range(first_part, first_part + len(records)):
            self._dict_places += position, part
        if len(self._dicts) >= _DICTS_AT_ONCE:
            self._dicts_to_frames()

    def add_table(
        self, table: pl.DataFrame, position: int | NDArray[np.int64], parts: NDArray[np.int64]
    ) -> None:
        self._dicts_to_frames()  # so that new fields keep the order in which they came
        places = np.empty((2, table.height), np.int64)
        places[0], places[1] = position, parts
        self._count += table.height
        self._frames.append(table)
        self._places.append(places)

    def to_batch(self) -> Batch:
        self._dicts_to_frames()
        position, part = np.concatenate(self._places, axis=1)
        if len(self._frames) < 2:
            return Batch(self._frames, position, part, self.rejects)
        order = ((position << 32) + part).argsort(kind="stable")
        return Batch(_merged(self._frames, order), position[order], part[order], self.rejects)

    def _dicts_to_frames(self) -> None:
        if self._dicts:
            self._frames += to_frames(self._dicts, self._text_fields)
            self._places.append(np.array(self._dict_places, np.int64).reshape(-1, 2).T)
            self._dicts, self._dict_places = [], []


def _merged(frames: list[pl.DataFrame], order: NDArray[np.int64]) -> list[pl.DataFrame]:
    """The frames' rows in that order: in one frame, unless it would be mostly empty."""
    width = len({name for frame in frames for name in frame.columns})
    is_dense = width * len(order) <= MAX_SPARSENESS * (sum(map(_count_values, frames)) + len(order))
    if is_dense and all(frame.width for frame in frames):
        whole = pl.concat(frames, how="diagonal_relaxed")
        return [whole.rechunk() if (np.diff(order) == 1).all() else whole[order]]
    heights = np.array([frame.height for frame in frames])
    owners = np.repeat(np.arange(len(frames)), heights)[order]
    rows = order - (heights.cumsum() - heights)[owners]
    cuts = [0, *np.flatnonzero(np.diff(owners)) + 1, len(order)]
    return [frames[owners[start]].slice(rows[start], end - start) for start, end in pairwise(cuts)]


def _count_values(frame: pl.DataFrame) -> int:
    return sum(frame.height - column.null_count() for column in frame)
