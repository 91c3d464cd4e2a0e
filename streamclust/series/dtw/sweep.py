"""The dynamic program behind every elastic distance, written once for lanes, scalars and CUDA.

A series is a flat buffer in which channel `c` of step `t` is item `t * channels + c`. An item
is one number in a float64 buffer, and one number for each of sixteen pairs in a float32 buffer.
Only one row of the table is kept, and its item 0 is the border.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numba import types
from numba.extending import overload

from streamclust.compiled import step
from streamclust.series.lanes import WIDTH, load, store

# One number, or lanes of them.
Item: TypeAlias = Any
Buffer: TypeAlias = Any
# The radius of a band is a share of the shorter series plus a number of steps.
Window: TypeAlias = tuple[float, int]
# The least and greatest j - i: as items, then those that any pair allows, then those that all do.
Band: TypeAlias = tuple[Item, Item, int, int, int, int]


def read(buffer: Buffer, index: int) -> Item:
    # A signed index costs a test for counting from the end.
    return buffer[np.uint64(index)]


def write(buffer: Buffer, index: int, item: Item) -> None:
    buffer[np.uint64(index)] = item


def _read_lanes(buffer: Buffer, index: int) -> Item:
    return load(buffer, index * WIDTH)


def _write_lanes(buffer: Buffer, index: int, item: Item) -> None:
    store(buffer, index * WIDTH, item)


def _by_precision(single: Any, double: Any) -> Any:
    return lambda buffer, *rest: single if buffer.dtype == types.float32 else double


_OPTIONS = {"strict": False, "jit_options": {"forceinline": True, "_nrt": False}}
overload(read, **_OPTIONS)(_by_precision(_read_lanes, read))
overload(write, **_OPTIONS)(_by_precision(_write_lanes, write))


def warp(cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, terms: Any) -> Item:
    """One cell of DTW."""
    return cost + min(min(diagonal, left), above)


def band_limits(rows: int, columns: int, window: Window) -> tuple[int, int]:
    """The least and greatest j - i. The band widens by the difference in length."""
    radius = int(window[0] * min(rows, columns)) + window[1]
    return min(columns - rows, 0) - radius, max(columns - rows, 0) + radius


def sweeper(
    cell: Callable[..., Item],
    build: Callable[[Any], Any] = step,
    read: Callable[[Buffer, int], Item] = read,
    write: Callable[[Buffer, int, Item], None] = write,
) -> Callable[..., None]:
    """Compile, with `build`, the step that fills a table by the rule `cell`.

    The rule gets `terms` as they were given, and a cost of `far` or more outside the band.
    """
    rule = build(cell)

    def fence(cost: Item, offset: int, band: Band, far: Item) -> Item:
        place = np.float32(offset)
        return max(cost, max(band[0] - place, place - band[1]) * far)

    fenced = build(fence)

    def sweep(
        x: Buffer,
        y: Buffer,
        row: Buffer,
        rows: tuple[int, int],
        columns: int,
        channels: int,
        squared: bool,
        band: Band,
        far: Item,
        terms: Any,
    ) -> None:
        """Advance `row` over the steps `rows` of x. `far` is the largest finite item.

        Four rows advance together in registers, so that one's additions hide another's latency.
        Steps of x that lie past the end repeat the last, and their cells are not kept.
        """
        if rows[0] == 0:
            write(row, 0, far - far)
            for j in range(columns):
                write(row, j + 1, far)
        for i in range(rows[0], rows[1], 4):
            last = rows[1] - 1
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            x0, x1 = read(x, i * channels), read(x, i1 * channels)
            x2, x3 = read(x, i2 * channels), read(x, i3 * channels)
            start = max(i + band[2], 0)
            diagonal = read(row, start)
            write(row, start, far)
            cell0 = cell1 = cell2 = cell3 = far
            for j in range(start, min(i3 + band[3] + 1, columns)):
                value = read(y, j * channels)
                d0, d1, d2, d3 = x0 - value, x1 - value, x2 - value, x3 - value
                if channels == 1 and not squared:
                    d0, d1, d2, d3 = abs(d0), abs(d1), abs(d2), abs(d3)
                else:
                    d0, d1, d2, d3 = d0 * d0, d1 * d1, d2 * d2, d3 * d3
                    for c in range(1, channels):
                        value = read(y, j * channels + c)
                        e0 = read(x, i * channels + c) - value
                        e1 = read(x, i1 * channels + c) - value
                        e2 = read(x, i2 * channels + c) - value
                        e3 = read(x, i3 * channels + c) - value
                        d0, d1, d2, d3 = d0 + e0 * e0, d1 + e1 * e1, d2 + e2 * e2, d3 + e3 * e3
                    if not squared:
                        d0, d1, d2, d3 = math.sqrt(d0), math.sqrt(d1), math.sqrt(d2), math.sqrt(d3)
                if j < i3 + band[4] or j > i + band[5]:
                    d0, d1 = fenced(d0, j - i, band, far), fenced(d1, j - i1, band, far)
                    d2, d3 = fenced(d2, j - i2, band, far), fenced(d3, j - i3, band, far)
                above = read(row, j + 1)
                new0 = rule(d0, diagonal, above, cell0, i, j, terms)
                new1 = rule(d1, cell0, new0, cell1, i1, j, terms)
                new2 = rule(d2, cell1, new1, cell2, i2, j, terms)
                new3 = rule(d3, cell2, new2, cell3, i3, j, terms)
                diagonal, cell0, cell1, cell2, cell3 = above, new0, new1, new2, new3
                if i3 == i + 3:
                    write(row, j + 1, new3)
                else:
                    write(row, j + 1, new0 if i3 == i else new1 if i3 == i + 1 else new2)

    # numba names machine code after the function, and each rule needs code of its own.
    sweep.__qualname__ = f"sweep_{cell.__name__}"
    compiled: Callable[..., None] = build(sweep)
    return compiled


sweep_dtw = sweeper(warp)
limits = step(band_limits)
