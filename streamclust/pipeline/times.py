"""Times as seconds since 1970, from numbers or from text."""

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
    for layout in _FORMATS:
        if not len(unread):
            break
        moments = column[unread].str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        seconds[unread] = moments.dt.epoch("us").to_numpy() / 1e6
        unread = unread[np.isnan(seconds[unread])]
    return seconds
