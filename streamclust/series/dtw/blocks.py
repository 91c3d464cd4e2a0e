"""DTW of one series with a block of sixteen others, one in each SIMD lane, in float32."""

from typing import TypeAlias

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.dtw.sweep import Band, Window, limits, read, sweep_dtw, write
from streamclust.series.lanes import WIDTH, splat

# Values as (all steps, channels), and where each case starts.
Steps: TypeAlias = tuple[Singles, Indices]

FAR = np.finfo(np.float32).max


@threaded_kernel
def lane_buffer(items: int) -> Singles:
    """Zeroed, and aligned so that no item straddles two cache lines."""
    space = np.zeros((items + 1) * WIDTH, np.float32)
    skipped = -np.int64(space.ctypes.data // 4) % WIDTH
    return space[skipped : skipped + items * WIDTH]


@step
def longest(starts: Indices) -> int:
    length = 0
    for case in range(len(starts) - 1):
        length = max(length, starts[case + 1] - starts[case])
    return length


@step
def spread(series: Steps, case: int, buffer: Singles) -> int:
    """Put one case in every lane, and give its length."""
    values, starts = series
    channels = values.shape[1]
    for t in range(starts[case + 1] - starts[case]):
        for channel in range(channels):
            write(buffer, t * channels + channel, splat(values[starts[case] + t, channel]))
    return int(starts[case + 1] - starts[case])


@step
def gather(series: Steps, cases: Indices, buffer: Singles, lengths: Indices) -> int:
    """Put a case in each lane, the last in any left over, and give the greatest length."""
    values, starts = series
    channels, columns = values.shape[1], 0
    for lane in range(WIDTH):
        case = cases[min(lane, len(cases) - 1)]
        lengths[lane] = starts[case + 1] - starts[case]
        columns = max(columns, lengths[lane])
        for t in range(lengths[lane]):
            for channel in range(channels):
                buffer[(t * channels + channel) * WIDTH + lane] = values[starts[case] + t, channel]
    return columns


@step
def lane_band(rows: int, lengths: Indices, window: Window, scratch: Singles) -> Band:
    """Each lane has a band of its own, as that depends on both lengths."""
    any_low, any_high = all_low, all_high = limits(rows, lengths[0], window)
    for lane in range(WIDTH):
        low, high = limits(rows, lengths[lane], window)
        scratch[lane], scratch[WIDTH + lane] = low, high
        any_low, any_high = min(any_low, low), max(any_high, high)
        all_low, all_high = max(all_low, low), min(all_high, high)
    return read(scratch, 0), read(scratch, 1), any_low, any_high, all_low, all_high


@threaded_kernel
def fill_blocks(
    distances: Floats,
    x: Steps,
    y: Steps,
    x_cases: Indices,
    y_cases: Indices,
    window: Window,
    squared: bool,
    unit: float,
    lead: int,
    symmetric: bool,
) -> None:
    """Set the distances between those cases, in `unit`s.

    If x is y, both lists are parts of one order, in which `y_cases` begins `lead` places later.
    Each pair is then worked out once.
    """
    channels = x[0].shape[1]
    first, second = lane_buffer(longest(x[1]) * channels), lane_buffer(longest(y[1]) * channels)
    row, scratch, lengths = (
        lane_buffer(longest(y[1]) + 1),
        lane_buffer(2),
        np.empty(WIDTH, np.int64),
    )
    for stop in range(len(y_cases), 0, -WIDTH):
        cases = y_cases[max(stop - WIDTH, 0) : stop]
        columns = gather(y, cases, second, lengths)
        rows, band = 1, lane_band(1, lengths, window, scratch)
        count = min(len(x_cases), lead + stop - 1) if symmetric else len(x_cases)
        for place in range(count):
            case = x_cases[place]
            length = spread(x, case, first)
            if length != rows:
                rows, band = length, lane_band(length, lengths, window, scratch)
            sweep_dtw(
                first, second, row, (0, rows), columns, channels, squared, band, splat(FAR), None
            )
            for lane in range(len(cases)):
                distance = row[lengths[lane] * WIDTH + lane] * unit
                distances[case, cases[lane]] = distance
                if symmetric:
                    distances[cases[lane], case] = distance
