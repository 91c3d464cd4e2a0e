"""DTW of one pair at a time, in float64."""

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.compiled import step, threaded_kernel
from streamclust.series.collection import LARGEST_VALUE
from streamclust.series.dtw.sweep import Window, limits, sweep_dtw

_FAR = float(np.finfo(np.float64).max)
# float32 moves a value by 2⁻²⁴ of its size. That is at most a thousandth of a distance
# whose steps cost, on average, this share of the values' size.
_LEAST_TRUSTED_COST = 2.0**-14


@threaded_kernel
def one_pair(x: Floats, y: Floats, channels: int, share: float, steps: int, squared: bool) -> float:
    """Of two flattened `(channels, time)` arrays; negative if either is empty or unusable."""
    if not (len(x) and len(y)):
        return -1.0
    rows, columns = len(x) // channels, len(y) // channels
    space = np.empty(len(x) + len(y) + columns + 1)
    first, second, row = space[: len(x)], space[len(x) :], space[len(x) + len(y) :]
    if not (_interleave(x, channels, first) and _interleave(y, channels, second)):
        return -1.0
    low, high = limits(rows, columns, (share, steps))
    band = (float(low), float(high), low, high, low, high)
    sweep_dtw(first, second, row, (0, rows), columns, channels, squared, band, _FAR, None)
    return float(row[columns])


@threaded_kernel
def redo_doubtful(
    distances: Floats,
    rows: tuple[int, int],
    x: tuple[Floats, Indices, Floats],
    y: tuple[Floats, Indices, Floats],
    window: Window,
    squared: bool,
    symmetric: bool,
) -> None:
    """Work out again each distance that is so small that float32 may have spoilt it.

    `x` and `y` are values, starts, and the greatest size of each case's steps as float32 saw them.
    """
    (x_values, x_starts, x_sizes), (y_values, y_starts, y_sizes) = x, y
    for i in range(*rows):
        for j in range(i + 1 if symmetric else 0, len(y_sizes)):
            cost = (x_sizes[i] + y_sizes[j]) * _LEAST_TRUSTED_COST
            path = x_starts[i + 1] - x_starts[i] + y_starts[j + 1] - y_starts[j]
            if distances[i, j] <= path * (cost * cost if squared else cost):
                first = _flattened(x_values, x_starts[i], x_starts[i + 1])
                second = _flattened(y_values, y_starts[j], y_starts[j + 1])
                distances[i, j] = one_pair(first, second, len(x_values), *window, squared)
                if symmetric:
                    distances[j, i] = distances[i, j]


@step
def _interleave(values: Floats, channels: int, buffer: Floats) -> bool:
    length, is_usable = len(values) // channels, True
    for channel in range(channels):
        for t in range(length):
            value = values[channel * length + t]
            buffer[t * channels + channel] = value
            is_usable &= abs(value) < LARGEST_VALUE
    return is_usable


@threaded_kernel
def _flattened(values: Floats, start: int, stop: int) -> Floats:
    flat = np.empty(len(values) * (stop - start))
    for channel in range(len(values)):
        for t in range(stop - start):
            flat[channel * (stop - start) + t] = values[channel, start + t]
    return flat
