"""Counts the readings that records lack. A blank makes no record novel, so only this shows it."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from prometheus_client import CollectorRegistry

from streamclust.observe.registry import FewLabels, Instruments
from streamclust.pipeline.values import has_value, numbers_in

_SAMPLE = 64  # cells, which show whether a column of text is mostly numbers


class MissingReadings(Instruments):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        meaning = "Records in which a feature has no value."
        self._missing = FewLabels(self._counter("missing_readings", meaning, "field"))
        self._numeric: set[str] = set()

    def count(self, features: Iterable[str], frames: Sequence[pl.DataFrame]) -> None:
        """`features` are all that the stream has had, since a frame leaves out an absent one."""
        records, present = sum(frame.height for frame in frames), Counter[str]()
        for frame in frames:
            for column in frame.iter_columns():
                present[column.name] += self._readings(column)
        for field in features:
            self._missing.add(field, records - present[field])

    def _readings(self, column: pl.Series) -> int:
        """In a field that has held mostly numbers, text such as ERR is no reading."""
        if column.dtype != pl.String:
            if numbers := int(np.count_nonzero(has_value(column))):
                self._numeric.add(column.name)
            return numbers
        if 2 * _numbers(first := column.head(_SAMPLE)) > first.count():
            self._numeric.add(column.name)
        if column.name not in self._numeric:
            return int((column != "").sum())
        return _numbers(column)


def _numbers(column: pl.Series) -> int:
    """In a column of text. The clusterer reads a boolean as a number too."""
    return int(has_value(numbers_in(column)).sum() + column.is_in(["true", "false"]).sum())
