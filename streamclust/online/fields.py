"""Which column of a default model holds which field, or which value of a text field."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from streamclust.arrays import Codes, Flags, Floats, Indices
from streamclust.online.processing import ABSENT, NUMERIC
from streamclust.online.readings import read
from streamclust.online.reports import FieldName
from streamclust.online.table import Record, Table

MAX_FIELDS = 1024
MAX_COLUMNS = 2048
MAX_TEXT_VALUES = 100

# At most this many unused columns are given up at a review, to keep endless churn cheap.
_MOST_EVICTED = 16

# The code of a text value that has no column, and of a column whose value a batch lacks.
_UNLISTED, _UNMATCHED = -1.0, 2**31 - 1


class Column(NamedTuple):
    field: FieldName
    text: str | None  # None for the field's numbers


class Fields:
    """An unchanging list of columns, and the ways to lay records out along it."""

    def __init__(self, columns: Iterable[Column] = ()) -> None:
        self.columns = list(columns)
        self.numeric: dict[FieldName, int] = {}
        self.vocabularies: dict[FieldName, dict[str, int]] = {}
        # The columns of a text field share the place of its first.
        self.text_places: dict[FieldName, int] = {}
        places, text_codes = [], []
        for index, (field, text) in enumerate(self.columns):
            if text is None:
                self.numeric[field] = index
            else:
                self.vocabularies.setdefault(field, {})[text] = index
            places.append(index if text is None else self.text_places.setdefault(field, index))
            text_codes.append(NUMERIC if text is None else index)
        self.names = list(dict.fromkeys(column.field for column in self.columns))
        self.places: Indices = np.array(places, np.int64)
        self.record_layout: Codes = np.array([places, text_codes], np.int32)
        self.is_text: Flags = self.record_layout[1] != NUMERIC

        # One record, laid out for the kernel. A memoryview is the quickest way to write to it.
        self.row = np.full((1, len(places)), np.nan)
        self._row, self._blank = self.row[0].data, self.row[0].copy().data

    def fill_row(self, record: Record) -> bool:
        """Write a record to `row`. False if it holds anything that has no column."""
        row, numeric = self._row, self.numeric
        row[:] = self._blank
        all_known = True
        for field, value in record.items():
            try:
                row[numeric[field]] = value
            except (KeyError, TypeError, ValueError):
                all_known &= self._fill(field, value)
        return all_known

    def _fill(self, field: FieldName, value: object) -> bool:
        vocabulary = self.vocabularies.get(field)
        reading = (
            value
            if type(value) is str and vocabulary and value in vocabulary
            else read(field, value)
        )
        if isinstance(reading, float):
            if field in self.numeric:
                self._row[self.numeric[field]] = reading
            return field in self.numeric
        if reading is not None and vocabulary:
            self._row[self.text_places[field]] = vocabulary.get(reading, _UNLISTED)
            return reading in vocabulary
        return reading is None

    def layout_of(self, table: Table) -> Codes:
        """For each column, its place in the table, and the table's code for its text value."""
        places, text_codes = [], []
        for field, text in self.columns:
            if text is None:
                places.append(table.numeric.get(field, ABSENT))
                text_codes.append(NUMERIC)
            else:
                column = table.text.get(field)
                places.append(column.place if column else ABSENT)
                text_codes.append(column.codes.get(text, _UNMATCHED) if column else _UNMATCHED)
        return np.array([places, text_codes], np.int32)

    def first_row_to_admit(self, table: Table, start: int, stop: int) -> int:
        """The first row in a range that would add a column; `stop` if none would."""
        for field, place in table.numeric.items():
            if field not in self.numeric and self._has_room_for(field, is_text=False):
                stop = start + _first(np.isfinite(table.values[start:stop, place]))
        for field, column in table.text.items():
            known = [column.codes[t] for t in self.vocabularies.get(field, ()) if t in column.codes]
            if len(known) < len(column.texts) and self._has_room_for(field, is_text=True):
                codes = table.values[start:stop, column.place]
                unknown = np.ones(len(column.texts) + 1, bool)
                unknown[[*known, -1]] = False
                stop = start + _first(unknown[np.where(codes >= 0, codes, -1).astype(np.intp)])
        return stop

    def newcomers(self, record: Record) -> list[Column]:
        """The columns that a record adds, as far as there is room, whatever its fields' order."""
        wanted = []
        for field, value in record.items():
            reading = read(field, value)
            name = field.item() if isinstance(field, np.generic) else field
            if isinstance(reading, float) and field not in self.numeric:
                wanted.append(Column(name, None))
            elif isinstance(reading, str) and reading not in self.vocabularies.get(field, ()):
                wanted.append(Column(name, reading))
        admitted, n_fields = [], len(self.names)
        for column in sorted(wanted, key=lambda column: _sort_key(column.field)):
            is_new = not self._holds(column.field)
            if self._has_room_for(column.field, column.text is not None) and (
                not is_new or n_fields < MAX_FIELDS
            ):
                admitted.append(column)
                n_fields += is_new
        return admitted[: MAX_COLUMNS - len(self.columns)]

    def worth_keeping(self, uses: Floats) -> Flags:
        """All columns, but for a few that went unused where room has run out."""
        keep = np.ones(len(self.columns), bool)
        unused = np.flatnonzero(uses == 0).tolist()
        full = len(self.names) >= MAX_FIELDS or len(self.columns) >= MAX_COLUMNS
        crowded = {f for f, values in self.vocabularies.items() if len(values) >= MAX_TEXT_VALUES}
        evictable = [
            i for i in unused if full or (self.is_text[i] and self.columns[i].field in crowded)
        ]
        keep[evictable[:_MOST_EVICTED]] = False
        return keep

    def _holds(self, field: FieldName) -> bool:
        return field in self.numeric or field in self.vocabularies

    def _has_room_for(self, field: FieldName, is_text: bool) -> bool:
        return (
            len(self.columns) < MAX_COLUMNS
            and (len(self.names) < MAX_FIELDS or self._holds(field))
            and not (is_text and len(self.vocabularies.get(field, ())) >= MAX_TEXT_VALUES)
        )


def _first(flags: Flags) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)


def _sort_key(field: Hashable) -> tuple[int, str]:
    return (field, "") if isinstance(field, int) else (MAX_COLUMNS, str(field))
