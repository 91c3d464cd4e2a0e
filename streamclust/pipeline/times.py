"""Times as seconds since 1970, from numbers or from text."""

import math
import re
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from streamclust.arrays import Floats

DateOrder: TypeAlias = Literal["day-first", "month-first"]

EPOCH_SECONDS = (1e9, 4.1e9)  # the years 2001 to 2099

# A time with no zone is taken as UTC.
_FORMATS = [
    f"{date}{clock}"
    for date in ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")
    for clock in (
        "T%H:%M:%S%.f",
        " %H:%M:%S%.f",
        "T%H:%M:%S%.f%#z",
        " %H:%M:%S%.f%#z",
        "T%H:%M",
        " %H:%M",
        "",
        " %I:%M:%S%.f %p",
        " %I:%M %p",
    )
]
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]"
# What `_year_first` would leave as it is. No value's time may depend on the values beside it.
_TIDY = r"^[0-9]{4}[-/.][0-9][0-9]?[-/.][-+:. T0-9]*[0-9Z]$"
_YEAR = r"(?<y>\d{4}|\d\d)(?:,? |:|T|$)"
_EITHER_ORDER = rf"^(?<first>\d\d?)[-/](?<second>\d\d?)[-/]{_YEAR}"
_YEAR_LAST = (
    rf"^(?<d>\d\d?)\.(?<m>\d\d?)\.{_YEAR}",
    rf"^(?:[A-Z]+,? )?(?<d>\d\d?)\.?[-/ ](?<m>[A-Z]{{3}})[A-Z]*\.?[-/ ,]+{_YEAR}",
    rf"^(?:[A-Z]+,? )?(?<m>[A-Z]{{3}})[A-Z]*\.? +(?<d>\d\d?)(?:ST|ND|RD|TH)?,? {_YEAR}",
)
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
# Seconds do not reach this until the year 5138, so a larger number is in a finer unit.
_LARGEST_SECONDS = 1e11


def to_seconds(column: pl.Series, order: DateOrder | None = None) -> Floats:
    """NaN where a value is missing or unreadable. A date like 3/4/2031 needs its `order`."""
    seconds = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    seconds[np.isinf(seconds)] = np.nan
    for _unit in ("ms", "µs", "ns"):
        seconds[seconds > _LARGEST_SECONDS] /= 1000
    if column.dtype != pl.String or not np.isnan(seconds).any():
        return seconds
    if not column.str.contains(_TIDY).all():
        column = _year_first(column, order)
    unread = np.flatnonzero(column.str.contains(_YEAR_FIRST).fill_null(False).to_numpy())
    example = re.sub(r"\d", "1", column[int(unread[0])][:40]) if len(unread) else ""
    for layout in _likeliest_first(example):
        seconds[unread] = _parse(column[unread], layout)
        if not len(unread := unread[np.isnan(seconds[unread])]):
            break
    return seconds


def possible_orders(column: pl.Series) -> list[DateOrder] | None:
    """How its dates like 3/4/2031 could all be meant. None if it makes no difference."""
    parts = column.cast(pl.String).str.extract_groups(_EITHER_ORDER).struct.unnest()
    first, second = (parts[name].cast(pl.Int64) for name in ("first", "second"))
    if (first == second).all():
        return None
    fits: dict[DateOrder, pl.Series] = {"day-first": second <= 12, "month-first": first <= 12}
    return [order for order, holds in fits.items() if holds.all()]


def _year_first(texts: pl.Series, order: DateOrder | None) -> pl.Series:
    texts = texts.str.strip_chars().str.to_uppercase()
    for pattern in _YEAR_LAST:
        texts = texts.str.replace(pattern, "~${y}-${m}-${d} ")
    day_first = texts.str.replace(_EITHER_ORDER, "~${y}-${second}-${first} ")
    month_first = texts.str.replace(_EITHER_ORDER, "~${y}-${first}-${second} ")
    if order:
        texts = day_first if order == "day-first" else month_first
    else:
        texts = day_first.zip_with((day_first == month_first).fill_null(False), texts)
    texts = texts.str.replace_many(_MONTHS, [str(number) for number in range(1, 13)])
    # The tilde marks a year that was moved, and so may have only two digits.
    texts = texts.str.replace(r"^~(\d\d-)", "20$1").str.strip_prefix("~")
    return texts.str.replace(r" *(UTC|GMT)?$", "")


@lru_cache(maxsize=64)
def _likeliest_first(example: str) -> list[str]:
    return sorted(_FORMATS, key=lambda layout: math.isnan(_parse(pl.Series([example]), layout)[0]))


def _parse(texts: pl.Series, layout: str) -> Floats:
    moments = texts.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)
