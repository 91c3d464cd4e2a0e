"""Series in a table with a step a row: its case, its step, its label, then each channel's value."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from streamclust_connectors.errors import InputError
from streamclust_connectors.files.rows import Row
from streamclust_connectors.series.cases import LabelledSeries, Values, plain_label, read_values

_LEADING_CELLS = 3
# In usual gaps between steps. A clock may jitter, but a longer gap is a step that is missing.
_LONGEST_GAP = 1.5


def counts_steps(body: list[Row]) -> bool:
    """Whether the second column mostly counts, from 0 or 1, the rows of the case in the first."""
    if min(len(row.cells) for row in body) <= _LEADING_CELLS:
        return False
    cases = [[plain_label(row.cells[1]) for row in rows] for rows in _by_case(body)]
    rises = [
        step.isdecimal() and following == str(int(step) + 1)
        for steps in cases
        for step, following in pairwise(steps)
    ]
    return cases[0][0] in ("0", "1") and 2 * sum(rises) > len(rises)


def add_long_cases(series: LabelledSeries, name: str, body: list[Row], decimal: str | None) -> None:
    for rows in _by_case(body):
        first = rows[0]
        for row in rows:
            if len(row.cells) != len(first.cells):
                raise InputError(
                    f"{name}, line {row.line}: it has {len(row.cells)} cells, "
                    f"but line {first.line} has {len(first.cells)}"
                )
            if plain_label(row.cells[2]) != plain_label(first.cells[2]):
                raise InputError(
                    f"{name}, line {row.line}: its label differs from that of line {first.line}, "
                    "which is of the same case"
                )
        _check_steps(name, rows, decimal)
        series.add(f"{name}, line {first.line}", _channels(name, rows, decimal), first.cells[2])


def _by_case(body: list[Row]) -> list[list[Row]]:
    cases = defaultdict(list)
    for row in body:
        cases[plain_label(row.cells[0])].append(row)
    return list(cases.values())


def _check_steps(name: str, rows: list[Row], decimal: str | None) -> None:
    try:
        gaps = np.diff(read_values(name, [row.cells[1] for row in rows], decimal))
    except InputError:
        return  # Times of day are taken in the file's order.
    if not len(gaps):
        return
    is_even = (gaps > 0) & (gaps <= _LONGEST_GAP * np.quantile(gaps, 0.5, method="lower"))
    for gap in np.flatnonzero(~is_even)[:1]:
        before, row = rows[gap : gap + 2]
        raise InputError(
            f"{name}, line {row.line}: step {row.cells[1]} follows step {before.cells[1]}; "
            "a case needs a row for each step, in order"
        )


def _channels(name: str, rows: list[Row], decimal: str | None) -> Values:
    """`(channels, time)`, less any last columns that are empty."""
    channels = np.transpose(
        [read_values(f"{name}, line {r.line}", r.cells[_LEADING_CELLS:], decimal) for r in rows]
    )
    return channels[: np.flatnonzero(~np.isnan(channels).all(axis=1)).max(initial=0) + 1]
