"""DTW on an NVIDIA GPU: each thread aligns one pair, by the same sweep as the CPU."""

from typing import Any

import numpy as np
from numba import cuda

from streamclust.arrays import Floats
from streamclust.series.dtw.blocks import FAR, Steps
from streamclust.series.dtw.sweep import Window, band_limits, read, sweeper, warp, write
from streamclust.series.work import require_memory, spans, with_progress

_THREADS_A_BLOCK = 128
# About as many as a large GPU runs at once. Each needs a row of the table.
_MOST_THREADS = 2**18
_MOST_ROW_BYTES = 2**29
_PAIRS_A_LAUNCH = 2**24

_on_device = cuda.jit(device=True)
_sweep = sweeper(warp, _on_device, _on_device(read), _on_device(write))
_limits = _on_device(band_limits)


def align_pairs(
    x: Any,
    x_starts: Any,
    y: Any,
    y_lengths: Any,
    channels: int,
    share: float,
    steps: int,
    squared: bool,
    skipped: int,
    table_rows: Any,
    distances: Any,
) -> None:
    """Neighbouring threads share a case of x, and use adjacent columns of `y` and `table_rows`.

    Row `i` of `distances` is worked out from column `i + skipped` on.
    """
    thread, cases = cuda.grid(1), len(y_lengths)
    row = table_rows[:, thread]
    for pair in range(thread, distances.size, table_rows.shape[1]):
        i, j = pair // cases, pair % cases
        distances[i, j] = 0
        if j >= i + skipped:
            rows, columns = x_starts[i + 1] - x_starts[i], y_lengths[j]
            low, high = _limits(rows, columns, (share, steps))
            band = (np.float32(low), np.float32(high), low, high, low, high)
            first = x[x_starts[i] * channels :]
            _sweep(first, y[:, j], row, (0, rows), columns, channels, squared, band, FAR, None)
            distances[i, j] = row[columns]


# Fast-math makes the square root one instruction, at a cost of about one more rounding.
_align_pairs = cuda.jit(fastmath=True)(align_pairs)


def fill_on_gpu(
    distances: Floats, x: Steps, y: Steps, window: Window, squared: bool, unit: float
) -> None:
    """Set every distance, in `unit`s."""
    if not cuda.is_available():
        raise RuntimeError(
            "device='cuda' needs an NVIDIA GPU, its driver, and `pip install '.[cuda]'`"
        )
    channels, lengths = y[0].shape[1], np.diff(y[1])
    longest = int(lengths.max())
    require_memory(4 * longest * channels * len(lengths), "padding for the GPU", "use the CPU")
    padded = np.zeros((longest * channels, len(lengths)), np.float32)
    for case, values in enumerate(np.split(y[0], y[1][1:-1])):
        padded[: values.size, case] = values.ravel()
    threads = min(distances.size, _MOST_THREADS, _MOST_ROW_BYTES // (4 * longest + 4))
    blocks = -(-threads // _THREADS_A_BLOCK)
    table_rows = cuda.device_array((longest + 1, blocks * _THREADS_A_BLOCK), np.float32)
    first, starts, *second = map(cuda.to_device, (x[0].ravel(), x[1], padded, lengths))
    launches = spans(len(distances), _PAIRS_A_LAUNCH // len(lengths))
    for rows in with_progress(launches, "DTW", len(launches)):
        found = cuda.device_array(distances[rows].shape, np.float32)
        skipped = rows.start + 1 if y is x else -len(distances)
        cases = (first, starts[rows.start : rows.stop + 1], *second, channels)
        _align_pairs[blocks, _THREADS_A_BLOCK](*cases, *window, squared, skipped, table_rows, found)
        distances[rows] = found.copy_to_host()
        if y is x:
            distances[rows, : rows.start] = distances[: rows.start, rows].T
            distances[rows, rows] += distances[rows, rows].T
    distances *= unit
