"""A batch of records as one array of numbers that the kernels can read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streamclust.arrays import Floats
from streamclust.online.reports import FieldName

Record: TypeAlias = Mapping[Any, Any]


@dataclass(frozen=True)
class TextColumn:
    place: int  # its column of the table's values, which holds codes
    codes: dict[str, int]
    texts: list[str]  # by code


@dataclass(frozen=True)
class Table:
    """A field has a column for its numbers, one for its text values, or both. NaN is missing."""

    values: Floats
    numeric: dict[FieldName, int]
    text: dict[FieldName, TextColumn]
    named: bool = True

    def __len__(self) -> int:
        return len(self.values)

    def record(self, row: int) -> dict[FieldName, float | str]:
        """The values that one row has."""
        values = self.values[row].tolist()
        record: dict[FieldName, float | str] = {
            field: values[place]
            for field, place in self.numeric.items()
            if abs(values[place]) < np.inf
        }
        for field, column in self.text.items():
            if values[column.place] >= 0:
                record[field] = self.value_at(row, field)
        return record

    def value_at(self, row: int, field: FieldName) -> float | str:
        """The text or number in a field that the row has."""
        column = self.text.get(field)
        if column and (code := self.values.item(row, column.place)) >= 0:
            return column.texts[int(code)]
        return float(self.values[row, self.numeric[field]])
