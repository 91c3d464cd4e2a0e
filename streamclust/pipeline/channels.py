"""From records to the rows of windows: which features are channels, and a code for each label."""

import math

import numpy as np
import polars as pl

from streamclust.arrays import Floats
from streamclust.pipeline.sliding import UNLABELLED, UNUSABLE
from streamclust.pipeline.values import has_value, label_text

MAX_CHANNELS = 256
MAX_WINDOW_READINGS = 1 << 16
MAX_LABELS = 1000
MAX_LABEL_CHARS = 100
_MAX_CATEGORIES = 4096

# A number that is no feature, as its field has proved to be a counter. It is not missing.
IGNORED = math.inf


class Channels:
    """A feature is a channel if its first value is a number or a boolean."""

    def __init__(self, length: int) -> None:
        self.names: list[str] = []
        self.categories: set[str] = set()
        self._limit = min(MAX_CHANNELS, MAX_WINDOW_READINGS // length)

    def admit(self, features: pl.DataFrame) -> None:
        if len(self.names) >= self._limit:
            return
        arrivals = []
        for name in sorted(set(features.columns) - self.categories - set(self.names)):
            if (filled := has_value(features[name])).any():
                arrivals.append((int(filled.argmax()), features.get_column_index(name), name))
        for row, _, name in sorted(arrivals):
            if math.isfinite(_numbers(features[name].slice(row, 1))[0]):
                self.names.append(name)
            elif len(self.categories) < _MAX_CATEGORIES:
                self.categories.add(name)
        del self.names[self._limit :]

    def read(self, features: pl.DataFrame, records: pl.DataFrame, into: Floats) -> None:
        """Fill `(records, channels)`, with NaN or IGNORED for all that is not a finite number."""
        present = set(features.columns)
        for column, name in enumerate(self.names):
            into[:, column] = _numbers(features[name]) if name in present else np.nan
        if (finite := np.isfinite(into)).all():
            return
        into[~finite] = np.nan
        for column in np.flatnonzero(~finite.all(axis=0)).tolist():
            if (name := self.names[column]) in records:
                into[~finite[:, column] & np.isfinite(_numbers(records[name])), column] = IGNORED


class LabelCodes:
    """Numbers the values of the label field. Past the limits, a value is of no use for training."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def read(self, labels: pl.Series) -> Floats:
        runs = labels.rle().struct.unnest()
        values = runs["value"].unique(maintain_order=True)
        codes = [self._code(value) for value in values]
        coded = runs["value"].replace_strict(values, codes, return_dtype=pl.Float64)
        return np.repeat(coded.to_numpy(), runs["len"].to_numpy())

    def _code(self, value: float | str | None) -> int:
        if value is None or not (label := label_text(value)):
            return UNLABELLED
        if label not in self.names:
            if len(self.names) >= MAX_LABELS or len(label) > MAX_LABEL_CHARS:
                return UNUSABLE
            self.names.append(label)
        return self.names.index(label)


def _numbers(column: pl.Series) -> Floats:
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        words = column.str.to_lowercase()
        numbers = numbers.fill_null(words.replace_strict({"true": 1.0, "false": 0.0}, default=None))
    return numbers.to_numpy()
