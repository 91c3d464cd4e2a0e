"""A file's cases, and the checks that each passes whatever the format."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import MISSING, AmbiguousNumber, read_numbers
from streamclust_connectors.files.text import UNDECODED

Values: TypeAlias = NDArray[np.float64]

_NO_LABEL = ("", "?", "nan", "NaN")
# No leading zero, as 007 is a name.
_WHOLE_OR_DECIMAL = re.compile(r"[+-]?(0|[1-9]\d*)([.,]\d*)?([eE][+-]?\d+)?")
_SHOWN_CHARS = 40


@dataclass
class LabelledSeries:
    """Each case is `(channels, time)` and finite. All have the same channels."""

    description: str  # how the file was read, for the user to check
    cases: list[Values]
    labels: list[str]

    def add(self, place: str, channels: Sequence[Values] | Values, label: str) -> None:
        """Add a case, less the missing values that pad its end. Errors begin with `place`."""
        rows = [_without_padding(place, n, values) for n, values in enumerate(channels, start=1)]
        lengths = sorted({len(row) for row in rows})
        if not any(lengths):
            raise InputError(f"{place}: the case has no values")
        if len(lengths) > 1:
            raise InputError(
                f"{place}: the case's channels differ in length, "
                f"from {lengths[0]} to {lengths[-1]} steps"
            )
        if self.cases and len(rows) != len(self.cases[0]):
            raise InputError(
                f"{place}: the case has {len(rows)} channels, "
                f"but the first has {len(self.cases[0])}"
            )
        if label.strip() in _NO_LABEL:
            raise InputError(f"{place}: the case has no label")
        if UNDECODED.search(label):
            raise InputError(f"{place}: the label is not UTF-8: see --encoding")
        self.cases.append(np.array(rows))
        self.labels.append(plain_label(label))


def plain_label(label: str) -> str:
    """One spelling for a class, since the archives write 1, 1.0 and 1.0000000e+00."""
    label = label.strip()
    if _WHOLE_OR_DECIMAL.fullmatch(label):
        number = float(label.replace(",", "."))
        if number.is_integer() and abs(number) < 2**53:
            return str(int(number))
    return label


def read_values(place: str, cells: Sequence[str], decimal: str | None = ".") -> Values:
    """The cells as numbers, with NaN for those that are missing."""
    if decimal != ",":
        with suppress(ValueError):
            return np.array(cells, np.float64)
    if UNDECODED.search("".join(cells)):
        raise InputError(f"{place}: it is not UTF-8: see --encoding")
    texts = pl.Series(cells, dtype=pl.String).str.strip_chars().replace(MISSING, None)
    try:
        spelt = read_numbers(texts, decimal)
    except AmbiguousNumber as error:
        raise InputError(f"{place}: {error}") from None
    numbers = spelt.cast(pl.Float64, strict=False)
    for index in (numbers.is_null() & spelt.is_not_null()).arg_true().head(1):
        cell = cells[index][:_SHOWN_CHARS]
        raise InputError(f"{place}: value {index + 1}, {cell!r}, is not a number")
    return numbers.to_numpy()


def _without_padding(place: str, channel: int, values: Values) -> Values:
    if np.isfinite(values).all():
        return values
    values = values[: np.flatnonzero(~np.isnan(values)).max(initial=-1) + 1]
    for step in np.flatnonzero(~np.isfinite(values))[:1]:
        fault = (
            "missing: fill it in, as only a series' end may be" if np.isnan(values[step]) else ""
        )
        raise InputError(f"{place}: step {step + 1} of channel {channel} is {fault or 'infinite'}")
    return values
