"""Times as seconds since 1970, from numbers or from text."""

import math
import re
from functools import lru_cache

import numpy as np
import polars as pl

from streamclust.arrays import Floats

# A time with no zone is taken as UTC.
_FORMATS = [
    f"{date}{clock}"
    for date in ("%Y-%m-%d", "%Y/%m/%d")
    for clock in (
        "T%H:%M:%S%.f",
        " %H:%M:%S%.f",
        "T%H:%M:%S%.f%#z",
        " %H:%M:%S%.f%#z",
        "T%H:%M",
        " %H:%M",
        "",
    )
]
# Seconds do not reach this until the year 5138, so a larger number is in a finer unit.
_LARGEST_SECONDS = 1e11


def to_seconds(column: pl.Series) -> Floats:
    """NaN where a value is missing, or is neither a number nor a date with the year first."""
    seconds = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    seconds[np.isinf(seconds)] = np.nan
    for _unit in ("ms", "µs", "ns"):
        seconds[seconds > _LARGEST_SECONDS] /= 1000
    if column.dtype != pl.String:
        return seconds
    unread = np.flatnonzero(column.str.contains(r"^\d{4}[-/]\d").fill_null(False).to_numpy())
    example = re.sub(r"\d", "1", column[int(unread[0])][:40]) if len(unread) else ""
    for layout in _likeliest_first(example):
        seconds[unread] = _parse(column[unread], layout)
        if not len(unread := unread[np.isnan(seconds[unread])]):
            break
    return seconds


@lru_cache(maxsize=64)
def _likeliest_first(example: str) -> list[str]:
    return sorted(_FORMATS, key=lambda layout: math.isnan(_parse(pl.Series([example]), layout)[0]))


def _parse(texts: pl.Series, layout: str) -> Floats:
    moments = texts.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)
