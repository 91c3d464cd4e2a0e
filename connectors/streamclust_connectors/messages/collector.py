"""Gathers records with their places, each kind apart, and turns many at a time into columns."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from streamclust_connectors.batch import ALONE, Batch, Reject
from streamclust_connectors.messages.influx import decode_lines
from streamclust_connectors.messages.merging import in_order
from streamclust_connectors.messages.names import without_patterns
from streamclust_connectors.messages.pivot import Indices
from streamclust_connectors.messages.records import Record, to_frames
from streamclust_connectors.messages.shape import Columns, Shape, fit_shape

# Rows are turned into columns this many at a time, while they are still in the CPU's cache.
BLOCK = 256

_DICTS_AT_ONCE = 2_048
_LINE_BYTES_AT_ONCE = 1 << 19

_Run: TypeAlias = tuple[int, int, int]  # first position, first part, records


class Collector:
    """Takes rows of `shape`, dicts, lines and tables. `shape` changes to suit the dicts."""

    def __init__(self, shape: Shape | None, text_fields: Collection[str]) -> None:
        self.shape = shape
        self.branches: set[str] = set()  # the objects within its dicts
        self._text_fields = text_fields
        self._count = 0
        self._rejects: list[Reject] = []
        self._frames: list[pl.DataFrame] = []
        self._places = [np.empty((2, 0), np.int64)]  # the position and part of each of their rows
        self._columns: Columns | None = None
        self._rows: list[Any] = []  # those that follow the columns
        self._runs: list[_Run] = []  # of both
        self._dicts: list[Record] = []
        self._dict_runs: list[_Run] = []
        self._lines: list[bytes] = []
        self._line_runs: list[_Run] = []
        self._line_bytes = 0

    def __len__(self) -> int:
        return self._count

    def add_reject(self, reject: Reject) -> None:
        self._count += 1
        self._rejects.append(reject)

    def add_rows(self, rows: list[Any], position: int, part: int) -> None:
        """Consecutive parts of a message or, if ALONE, whole messages."""
        self._count += len(rows)
        self._runs.append((position, part, len(rows)))
        self._rows += rows
        if len(self._rows) >= BLOCK:
            self._rows_to_columns()

    def add_dicts(self, records: list[Record], position: int, part: int) -> None:
        self._count += len(records)
        self._dicts += records
        self._dict_runs.append((position, part, len(records)))
        if len(self._dicts) >= _DICTS_AT_ONCE:
            self._finish_rows_and_dicts()

    def add_table(self, table: pl.DataFrame, position: int) -> None:
        self._count += table.height
        self._keep([table], _places_of([(position, 0, table.height)]))

    def add_lines(self, lines: Sequence[bytes], position: int, part: int) -> None:
        """Lines of InfluxDB's protocol, placed as rows are."""
        self._count += len(lines)
        self._line_runs.append((position, part, len(lines)))
        self._lines += lines
        self._line_bytes += sum(map(len, lines))
        if self._line_bytes >= _LINE_BYTES_AT_ONCE:
            self._finish_lines()

    def to_batch(self) -> Batch:
        self._finish_rows_and_dicts()
        self._finish_lines()
        position, part = np.concatenate(self._places, axis=1)
        rejects = sorted(self._rejects, key=lambda reject: reject[:2])
        if len(self._frames) < 2:
            return Batch(self._frames, position, part, rejects)
        order = ((position << 32) + part).argsort(kind="stable")
        return Batch(in_order(self._frames, order), position[order], part[order], rejects)

    def _keep(self, frames: list[pl.DataFrame], places: Indices) -> None:
        self._frames += map(without_patterns, frames)
        self._places.append(places)

    def _finish_lines(self) -> None:
        if not self._lines:
            return
        frames, faults = decode_lines(self._lines, self._text_fields)
        places = _places_of(self._line_runs)
        self._keep(frames, np.delete(places, list(faults), axis=1))
        for line, bad in faults.items():
            position, part = places[:, line].tolist()
            self._rejects.append(
                bad.at(position, part, None if part == ALONE else self._lines[line])
            )
        self._lines, self._line_runs, self._line_bytes = [], [], 0

    def _rows_to_columns(self) -> None:
        if self.shape and self._rows:
            self._columns = self._columns or Columns(self.shape)
            self._columns.extend(self._rows)
            self._rows = []

    def _finish_rows_and_dicts(self) -> None:
        self._rows_to_columns()
        if self._columns:
            self._keep([self._columns.to_frame(self._text_fields)], _places_of(self._runs))
        if self._dicts:
            frames = to_frames(self._dicts, self._text_fields)
            self._keep(frames, _places_of(self._dict_runs))
            self.shape = fit_shape(frames[-1], self.branches, self.shape, bool(self._columns))
        self._columns, self._runs, self._dicts, self._dict_runs = None, [], [], []


def _places_of(runs: list[_Run]) -> Indices:
    """The position and the part of each record, as two rows."""
    position, part, count = np.array(runs).T
    steps = np.arange(count.sum()) - np.repeat(count.cumsum() - count, count)
    position, part = np.repeat(position, count), np.repeat(part, count)
    return np.array([position + steps * (part == ALONE), part + steps * (part != ALONE)])
