"""Gathers decoded records, in order and with their places, into a batch."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from streamclust_connectors.batch import ALONE, Batch, Reject
from streamclust_connectors.messages.records import to_frames
from streamclust_connectors.messages.shape import Columns, Shape, fit_shape

# Rows are turned into columns this many at a time, while they are still in the CPU's cache.
BLOCK = 256

# Records of another shape are gathered for longer, since they end in a frame of their own.
_MIXED_BLOCK = 2_048


class Collector:
    """Takes rows of `shape`, dicts and whole tables. `shape` changes to suit the dicts."""

    def __init__(self, shape: Shape | None, text_fields: Collection[str]) -> None:
        self.shape = shape
        self.branches: set[str] = set()  # the objects within its dicts
        self.rejects: list[Reject] = []
        self._text_fields = text_fields
        self._runs: list[tuple[int, int, int]] = []  # first position, first part, records
        self._count = 0
        # The records so far are those of the frames, then of the columns, then the rows.
        self._frames: list[pl.DataFrame] = []
        self._columns: Columns | None = None
        self._rows: list[Any] = []
        self._has_dicts = False

    def __len__(self) -> int:
        return self._count + len(self.rejects)

    def add(self, rows: list[Any], position: int, part: int) -> None:
        """Add dicts or rows: consecutive parts of a message or, if ALONE, whole messages."""
        self._note(position, part, len(rows))
        self._rows += rows
        self._has_dicts |= type(rows[0]) is dict
        if not self._has_dicts and len(self._rows) >= BLOCK:
            self._rows_to_columns()
        elif len(self._rows) >= _MIXED_BLOCK:
            self._finish_frames()

    def add_table(self, table: pl.DataFrame, position: int) -> None:
        self._note(position, 0, table.height)
        self._finish_frames()
        if self._frames and table.width and self._frames[-1].schema == table.schema:
            self._frames[-1].vstack(table, in_place=True)
        else:
            self._frames.append(table)

    def to_batch(self) -> Batch:
        self._finish_frames()
        position, part, count = np.array(self._runs, np.int64).reshape(-1, 3).T
        steps = np.arange(self._count) - np.repeat(count.cumsum() - count, count)
        position, part = np.repeat(position, count), np.repeat(part, count)
        alone = part == ALONE
        frames = [frame.rechunk() if frame.n_chunks() > 1 else frame for frame in self._frames]
        return Batch(frames, position + steps * alone, part + steps * ~alone, self.rejects)

    def _note(self, position: int, part: int, count: int) -> None:
        self._runs.append((position, part, count))
        self._count += count

    def _rows_to_columns(self) -> None:
        if self.shape and self._rows:
            self._columns = self._columns or Columns(self.shape)
            self._columns.extend(self._rows)
            self._rows = []

    def _finish_frames(self) -> None:
        if not self._has_dicts:
            self._rows_to_columns()
        if self._columns:
            self._frames.append(self._columns.to_frame(self._text_fields))
        if records := self._rows:
            if shape := self.shape:
                records = [row if type(row) is dict else shape.to_record(row) for row in records]
            self._frames += to_frames(records, self._text_fields)
            self.shape = fit_shape(self._frames[-1], self.branches, shape)
        self._columns, self._rows, self._has_dicts = None, [], False
