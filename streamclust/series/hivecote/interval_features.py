"""Quantiles of halved and halved-again intervals, as in QUANT.

They are taken of each channel, its first and second differences, and its spectrum.
"""

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import threaded_kernel

_MOST_HALVINGS = 5
_SMOOTHED_STEPS = 5


def interval_quantiles(cases: Floats, steps_per_quantile: int) -> Singles:
    """`(cases, features)` from `(cases, channels, time)`, where time is at least 3."""
    count = len(cases)
    rows = cases.reshape(-1, cases.shape[2])
    reach = _SMOOTHED_STEPS // 2
    steps = np.arange(rows.shape[1] - 1)
    # A running mean of the changes is the change across its whole span.
    ahead, behind = np.minimum(steps + reach + 1, len(steps)), np.maximum(steps - reach, 0)
    views = rows, rows[:, ahead] - rows[:, behind], np.diff(rows, 2), np.abs(np.fft.rfft(rows))
    packed = [np.ascontiguousarray(view, np.float32) for view in views]
    parts = [_quantiles(view, np.argsort(view), steps_per_quantile) for view in packed]
    return np.concatenate(parts, axis=1).reshape(count, -1)


@threaded_kernel
def _quantiles(rows: Singles, orders: Indices, steps_per_quantile: int) -> Singles:
    """Dealing a sorted row out to its intervals leaves each of them sorted."""
    steps = rows.shape[1]
    layers = 1
    while layers < 2 * _MOST_HALVINGS + 1 and 1 << (layers + 1) // 2 <= steps // 2:
        layers += 2
    features = np.empty((len(rows), layers * (steps // steps_per_quantile + 33)), np.float32)
    owner, dealt = np.empty(steps, np.uint64), np.empty(steps + 1, np.float32)
    edges, filled = np.empty(35, np.int64), np.empty(34, np.uint64)
    column = 0
    for layer in range(layers):
        # An even layer after the first is the one before it, moved by half an interval.
        parts, is_shifted = 1 << (layer + 1) // 2, layer > 0 and layer % 2 == 0
        intervals = parts + is_shifted
        for interval in range(intervals + 1):
            edge = (2 * interval - is_shifted) * steps // (2 * parts)
            edges[interval] = min(max(edge, 0), steps)
        for interval in range(intervals):
            for index in range(edges[interval], edges[interval + 1]):
                owner[index] = interval
        first_column = column
        for row in range(len(rows)):
            for interval in range(intervals):
                filled[interval] = edges[interval]
            for rank in range(steps):
                place = np.uint64(orders[row, rank])
                dealt[filled[owner[place]]] = rows[row, place]
                filled[owner[place]] += np.uint64(1)
            column = first_column
            for interval in range(int(is_shifted), parts):
                first, size = edges[interval], edges[interval + 1] - edges[interval]
                mean = np.float32(0)
                for index in range(size):
                    mean += dealt[first + index]
                mean /= np.float32(size)
                count = 1 + (size - 1) // steps_per_quantile
                for number in range(count):
                    rank_of = (size - 1) * (number / (count - 1) if count > 1 else 0.5)
                    lower, upper = dealt[first + int(rank_of)], dealt[first + int(np.ceil(rank_of))]
                    quantile = lower + (upper - lower) * (rank_of - int(rank_of))
                    features[row, column] = quantile - mean if number % 2 else quantile
                    column += 1
    return features[:, :column]
