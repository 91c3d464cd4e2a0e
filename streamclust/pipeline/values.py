"""What a column's cells hold, whether its batch has them as numbers or as text."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.pipeline.hints import CALLERS_PORT, PORT, snake_case

# From here up a system picks a port for each connection, so its number says nothing.
_FIRST_UNPRIVILEGED_PORT = 1024
_FIRST_EPHEMERAL_PORT = 32768


def has_value(column: pl.Series) -> NDArray[np.bool_]:
    """Whether each cell holds anything. NaN and infinity, which JSON cannot carry, do not count."""
    if column.dtype == pl.String:
        is_blank = column.str.contains(r"(?i)^([+-]?(nan|inf|infinity))?$").fill_null(True)
        return ~is_blank.to_numpy()
    finite: NDArray[np.bool_] = np.isfinite(column.to_numpy())
    return finite


def label_text(value: object) -> str:
    """One spelling for a number, whether its batch held it as a number or as text."""
    try:
        number = float(str(value))
    except ValueError:
        return str(value)
    return "" if math.isnan(number) else repr(number).removesuffix(".0")


def numbers_in(column: pl.Series) -> pl.Series:
    """Null where a cell is not a number."""
    cells = column.str.strip_chars() if column.dtype == pl.String else column
    return cells.cast(pl.Float64, strict=False)


def as_category(column: pl.Series) -> pl.Series:
    """Text that the clusterer cannot take for a quantity: 443 becomes #443."""
    numbers, words = numbers_in(column), snake_case(column.name)
    if numbers.null_count() == len(column):
        return column
    first_shared = math.inf
    if PORT.fullmatch(words):
        is_callers = CALLERS_PORT.fullmatch(words)
        first_shared = _FIRST_UNPRIVILEGED_PORT if is_callers else _FIRST_EPHEMERAL_PORT
    number = pl.lit(numbers)
    spelt = (
        pl.when(number.is_null())
        .then(pl.lit(column) if column.dtype == pl.String else None)
        .when(~number.is_finite())
        .then(None)
        .when(number >= first_shared)
        .then(pl.lit(f"#{first_shared}+"))
        .otherwise("#" + number.cast(pl.String).str.strip_suffix(".0"))
    )
    return pl.select(spelt.alias(column.name)).to_series()
