"""DTW of one pair at a time, in float64."""

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.compiled import step, threaded_kernel
from streamclust.series.collection import LARGEST_VALUE
from streamclust.series.dtw.sweep import Window, limits, sweep_dtw, write

_FAR = float(np.finfo(np.float64).max)
# float32 moves a value by 2⁻²⁴ of its size. That is at most a thousandth of a distance
# whose steps cost, on average, this share of the values' size.
_LEAST_TRUSTED_COST = 2.0**-14


@threaded_kernel
def one_pair(x: Floats, y: Floats, share: float, steps: int, squared: bool) -> float:
    """Of two `(channels, time)` arrays; negative if either is empty or unusable, or they differ."""
    (channels, rows), columns = x.shape, y.shape[1]
    if not (x.size and y.size and len(y) == channels):
        return -1.0
    space = np.empty(x.size + y.size + columns + 1)
    first, second, row = space[: x.size], space[x.size :], space[x.size + y.size :]
    if not (_interleave(x, first) and _interleave(y, second)):
        return -1.0
    low, high = limits(rows, columns, (share, steps))
    band = (float(low), float(high), low, high, low, high)
    if channels == 1:  # A copy of the sweep with no loop over channels.
        sweep_dtw(first, second, row, (0, rows), columns, 1, squared, band, _FAR, None)
    else:
        sweep_dtw(first, second, row, (0, rows), columns, channels, squared, band, _FAR, None)
    return float(row[columns])


@threaded_kernel
def fill_pair(
    distances: Floats, x: Floats, y: Floats, share: float, steps: int, squared: bool
) -> bool:
    """`one_pair` of a `(time,)`, `(channels, time)` or `(1, channels, time)` array each.

    In Python, a view or an assignment would each add a tenth to the time of a short pair.
    """
    if x.ndim == 1:
        first, second = x[None], y[None]
    elif x.ndim == 2:
        first, second = x, y
    else:
        first, second = x[0], y[0]
    distances[0, 0] = one_pair(first, second, share, steps, squared)
    return bool(distances[0, 0] >= 0)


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
                first = x_values[:, x_starts[i] : x_starts[i + 1]]
                second = y_values[:, y_starts[j] : y_starts[j + 1]]
                distances[i, j] = one_pair(first, second, *window, squared)
                if symmetric:
                    distances[j, i] = distances[i, j]


@step
def _interleave(values: Floats, buffer: Floats) -> bool:
    (channels, length), is_usable = values.shape, True
    for channel in range(channels):
        for t in range(length):
            value = values[channel, t]
            write(buffer, t * channels + channel, value)
            is_usable &= abs(value) < LARGEST_VALUE
    return is_usable
