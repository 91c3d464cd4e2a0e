"""Counts the readings that records hold. A blank makes no record novel, so only this shows it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from streamclust.pipeline.roles import MAX_REMEMBERED
from streamclust.pipeline.values import has_value, numbers_in

_SAMPLE = 64  # cells, which show whether a column of text is mostly numbers


class Readings:
    """In a field that has held mostly numbers, text such as ERR is no reading."""

    def __init__(self) -> None:
        self._is_numeric: dict[str, bool] = {}

    def count(self, frames: Sequence[pl.DataFrame]) -> Counter[str]:
        """For each field, the records that have a reading of it."""
        counts = Counter[str]()
        for frame in frames:
            for column in frame.iter_columns():
                if column.name in self._is_numeric or len(self._is_numeric) < MAX_REMEMBERED:
                    counts[column.name] += self._count(column)
        return counts

    def _count(self, column: pl.Series) -> int:
        was_numeric = self._is_numeric.get(column.name, False)
        if column.dtype != pl.String:
            numbers = int(np.count_nonzero(has_value(column)))
            self._is_numeric[column.name] = was_numeric or numbers > 0
            return numbers
        first = column.head(_SAMPLE)
        self._is_numeric[column.name] = was_numeric or 2 * _numbers(first) > first.count()
        return _numbers(column) if self._is_numeric[column.name] else int((column != "").sum())


def _numbers(column: pl.Series) -> int:
    """In a column of text. The clusterer reads a boolean as a number too."""
    return int(has_value(numbers_in(column)).sum() + column.is_in(["true", "false"]).sum())
