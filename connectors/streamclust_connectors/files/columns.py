"""Makes a batch of a table's cells: missing values, units, numbers, and rows that are not data."""

from collections.abc import Collection
from itertools import chain

import numpy as np
import polars as pl

from streamclust_connectors.batch import ALONE, Batch, Reject, RejectReason, frame_of, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import (
    AmbiguousNumber,
    as_numbers,
    find_decimal_mark,
    read_numbers,
)
from streamclust_connectors.files.layout import Layout

_DECIMAL_SAMPLE_ROWS = 1_000


class ColumnReader:
    """Keep one for each table: its `decimal` mark may show only in a later chunk."""

    def __init__(self, layout: Layout, text_fields: Collection[str]) -> None:
        self._layout = layout
        self.decimal = layout.decimal
        names = layout.source.fields
        self._as_text = {
            name
            for position, name in enumerate(names, start=1)
            if plain_name(name) in text_fields
            or (str(position) in text_fields and not layout.source.has_header)
        }
        self.numeric = {names[place] for place in layout.numeric} - self._as_text
        words = "|".join(
            map(pl.escape_regex, ["", "inf", "infinity", "nan", "t", "f", *layout.missing])
        )
        self._more_than_a_word = rf"^[^A-Za-z]|\s$|^(?i:{words})$"

    def to_batch(self, frame: pl.DataFrame, lines: np.ndarray, rejects: list[Reject]) -> Batch:
        """`frame` has text, but for any columns that were parsed as plain numbers."""
        columns = {column.name: column for column in frame}
        untidy = [name for name, column in columns.items() if self._is_untidy(column)]
        columns |= {name: columns[name].str.strip_chars().replace("", None) for name in untidy}
        if all(column.has_nulls() for column in columns.values()):
            filled = np.logical_or.reduce([c.is_not_null().to_numpy() for c in columns.values()])
            columns, lines = {n: c.filter(filled) for n, c in columns.items()}, lines[filled]
        cells = {name: self._values(columns[name]) for name in untidy if name not in self._as_text}
        source = self._layout.source
        try:
            columns |= self._with_numbers(cells)
        except AmbiguousNumber as error:
            raise InputError(f"{source.name}, line {lines[error.row]}: {error}") from None
        if unescape := self._layout.unescape:
            columns |= {n: unescape(c) for n, c in columns.items() if c.dtype == pl.String}
        frames = [frame_of(columns, len(lines))]
        batch = Batch(frames, lines, np.full(len(lines), ALONE), rejects, source)
        return self._reject_rows_of_text(batch).reject_long_text()

    def _is_untidy(self, column: pl.Series) -> bool:
        if column.dtype != pl.String:
            return False
        return column.has_nulls() or column.str.contains(self._more_than_a_word).any()

    def _values(self, cells: pl.Series) -> pl.Series:
        layout = self._layout
        cells = cells.replace(layout.missing, None)
        if cells.name in layout.units:
            return cells.str.strip_suffix(layout.units[cells.name])
        return cells.replace({"T": "1", "F": "0"}) if cells.name in layout.booleans else cells

    def _with_numbers(self, cells: dict[str, pl.Series]) -> dict[str, pl.Series]:
        if self.decimal is None:
            marked = (c.filter(c.str.contains(r"^[^:]*\d[.,]\d[^:]*$")) for c in cells.values())
            sample = (column.head(_DECIMAL_SAMPLE_ROWS) for column in marked)
            self.decimal = find_decimal_mark(chain.from_iterable(sample))
        # Declared text is no spreadsheet's number: Zeek's 100,200 is a set of two.
        spelt = self.numeric if self._layout.is_declared else cells
        return {
            name: read_numbers(column, self.decimal) if name in spelt else as_numbers(column)
            for name, column in cells.items()
        }

    def _reject_rows_of_text(self, batch: Batch) -> Batch:
        """Set aside rows of units and repeated headers, and text that the file declared numeric."""
        [frame] = batch.frames
        if all(frame[name].dtype == pl.Float64 for name in self.numeric):
            return batch
        cells = frame[list(self.numeric)]
        is_filled = cells.select(pl.all().is_not_null()).to_numpy()
        is_number = cells.select(pl.all().cast(pl.Float64, strict=False).is_not_null()).to_numpy()
        if self._layout.is_declared:
            bad = (is_filled & ~is_number).any(axis=1)
            detail = "a field declared numeric holds text"
        else:
            bad = is_filled.any(axis=1) & ~is_number.any(axis=1)
            detail = "it has text in place of all its numbers, as a header or a row of units has"
        batch = batch.reject(bad, RejectReason.BAD_ROW, detail)
        batch.frames = [
            pl.DataFrame([as_numbers(c) if c.name in self.numeric else c for c in frame])
            for frame in batch.frames
        ]
        return batch
