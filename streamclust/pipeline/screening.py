"""Tells row counters, clocks and unique ids from readings, by a field's first values."""

import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from streamclust.arrays import Floats
from streamclust.pipeline.hints import Role, snake_case
from streamclust.pipeline.times import EPOCH_SECONDS
from streamclust.pipeline.values import has_value, numbers_in

SCREENED_VALUES = 100
MAX_SCREENED_FIELDS = 256
_FEWEST_IN_A_SHORT_TABLE = 20
_FEWEST_TICKS = 10
# A few gigabytes, slowly growing, look just like seconds since 1970.
_AMOUNT = re.compile(
    r"(^|_)(bytes?|octets|mem|memory|heap|rss|size|disk|used|free|total|hz|freq(uency)?)(_|$)"
)

# A field's first values. Text is kept as a checksum, as all that matters is whether it repeats.
Sample: TypeAlias = list[float | str]


class Finding(NamedTuple):
    """From `row` on, a field is no feature."""

    row: int
    field: str
    role: Role
    is_counter: bool


def screen(
    samples: dict[str, Sample], columns: Mapping[str, pl.Series], look_ahead: bool
) -> list[Finding]:
    """Add to the samples, and take out and judge those that are full.

    A message must be answered before the next is seen, so a finding holds from the value that
    fills the sample. With `look_ahead`, as in a table, it holds from the first.
    """
    findings = []
    for name in samples.keys() & columns.keys():
        sample, is_new = samples[name], not samples[name]
        rows = np.flatnonzero(has_value(columns[name]))[: SCREENED_VALUES - len(sample)]
        cells = columns[name][rows]
        sample += (
            f"{zlib.crc32(cell.encode()):x}" if number is None else number
            for cell, number in zip(cells.to_list(), numbers_in(cells).to_list(), strict=True)
        )
        is_whole = look_ahead and is_new and len(sample) >= _FEWEST_IN_A_SHORT_TABLE
        if (is_whole or len(sample) == SCREENED_VALUES) and (role := _judge(name, sample)):
            is_counter = role == Role.IGNORE and not isinstance(sample[0], str)
            row, role = (0, role) if is_whole else (int(rows[-1]), Role.IGNORE)
            findings.append(Finding(row, name, role, is_counter))
            del samples[name]
        elif len(sample) == SCREENED_VALUES:
            del samples[name]
    return sorted(findings)


def end_of_counting(block: Sample, column: pl.Series) -> int | None:
    """The row at which a supposed counter shows itself a reading, as a ramp does when it ends.

    Its values are judged a hundred at a time, and `block` carries those that are left over.
    A counter may start again, so a few steps may go the other way.
    """
    numbers = numbers_in(column).to_numpy()
    rows, carried = np.flatnonzero(np.isfinite(numbers)), len(block)
    values = np.concatenate([np.array(block, float), numbers[rows]])
    blocks = values[: len(values) // SCREENED_VALUES * SCREENED_VALUES].reshape(-1, SCREENED_VALUES)
    block[:] = values[blocks.size :].tolist()
    later, earlier = blocks[:, 1:], blocks[:, :-1]
    rises, falls = (later > earlier).sum(axis=1), (later < earlier).sum(axis=1)
    counts = np.maximum(rises, falls) >= (_FEWEST_TICKS - 1) * np.maximum(
        np.minimum(rises, falls), 1
    )
    if counts.all():
        return None
    return int(rows[max((counts.argmin() + 1) * SCREENED_VALUES - 1 - carried, 0)])


def _judge(name: str, sample: Sample) -> Role | None:
    texts = [value for value in sample if isinstance(value, str)]
    if texts:
        return Role.IGNORE if len(set(texts)) == len(sample) else None
    values = np.array(sample, float)
    if values[-1] < values[0]:  # exports often have the newest first
        values = values[::-1]
    with np.errstate(all="ignore"):
        if _is_clock(values) and not _AMOUNT.search(snake_case(name)):
            return Role.TIME
        return Role.IGNORE if _counts_up(values) or _ticks(values) else None


def _is_clock(values: Floats) -> bool:
    """Several devices' records may come a little out of order."""
    earliest, latest = EPOCH_SECONDS
    units = (unit for unit in (1, 1e3, 1e6, 1e9) if earliest * unit <= values.min())
    if not any(values.max() <= latest * unit for unit in units):
        return False
    quarter = len(values) // 4
    first, second, third, last = (values[i * quarter : (i + 1) * quarter] for i in range(4))
    return bool(first.max() <= third.min() and second.max() <= last.min() > first.min())


def _counts_up(values: Floats) -> bool:
    return bool((values % 1 == 0).all() and (np.diff(values) > 0).all())


def _ticks(values: Floats) -> bool:
    """Mostly even steps, with the same number of records at each but the first and last."""
    ticks, records = np.unique(values, return_counts=True)
    if len(ticks) < _FEWEST_TICKS or (np.diff(values) < 0).any() or np.ptp(records[1:-1]):
        return False
    steps = np.diff(ticks)
    return bool((abs(steps / np.median(steps) - 1) < 0.25).mean() > 0.9)
