"""The stretches of a series that a shapelet is cut from, and compared with."""

import math
from typing import NamedTuple

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.lanes import WIDTH, Lanes, load, multiply_add, splat, store, where
from streamclust.series.signals import Signals

# Below this deviation, as a share of the channel's own, a window is flat and normalises to zeros.
_FLAT = np.float32(1e-5)


class Form(NamedTuple):
    """Windows of `length` steps, `dilation` apart, on one row of the signals."""

    row: int
    length: int
    dilation: int
    is_normalised: bool


@step
def count_windows(steps: int, length: int, dilation: int) -> int:
    """A series that is too short for one window is continued with its last value."""
    return max(steps - (length - 1) * dilation, 1)


@step
def stride_for(windows: int) -> int:
    """Whole lanes, and an odd number of them, so that rows fall in different cache sets."""
    return (windows + WIDTH - 1) // WIDTH * WIDTH | WIDTH


@threaded_kernel
def cut_windows(
    signal: Singles, length: int, dilation: int, is_normalised: bool, padded: Singles, out: Singles
) -> int:
    """Put step `j` of window `t` at `out[j * stride_for(windows) + t]`, and count the windows."""
    steps = len(signal)
    windows = count_windows(steps, length, dilation)
    stride = stride_for(windows)
    for index in range(steps):
        padded[index] = signal[index]
    for index in range(steps, stride + (length - 1) * dilation):
        padded[index] = signal[steps - 1]
    share = np.float32(1 / length)
    for first in range(0, windows, WIDTH):
        origin, mean, scale = splat(0), splat(0), splat(1)
        if is_normalised:
            # Measuring from the first step keeps a high level from drowning a small shape.
            origin, squares = load(padded, first), splat(0)
            for j in range(length):
                mean += load(padded, first + j * dilation) - origin
            mean *= share
            for j in range(length):
                centred = load(padded, first + j * dilation) - origin - mean
                squares = multiply_add(centred, centred, squares)
            deviation: Lanes = math.sqrt(squares * share)
            scale = where(deviation > _FLAT, 1 / max(deviation, _FLAT), 0)
        for j in range(length):
            value = load(padded, first + j * dilation)
            store(out, j * stride + first, (value - origin - mean) * scale)
    return windows


@threaded_kernel
def room_for(steps: int, length: int, dilation: int) -> tuple[Singles, Singles]:
    """`padded` and `out` for `cut_windows`, on series of up to `steps`."""
    stride = stride_for(steps)
    return np.empty(stride + length * dilation, np.float32), np.empty(length * stride, np.float32)


def windows_of(signals: Signals, form: Form, most: int, phases: Floats) -> tuple[Singles, Indices]:
    """`(windows, length)`, with each one's case and start in the two rows of the second array.

    If a case has over `most` windows, evenly spaced ones are taken. Its phase, in [0, 1), says
    which.
    """
    return _gather(signals.rows, signals.starts, *form, most, phases)


@threaded_kernel
def _gather(
    rows: Singles,
    starts: Indices,
    row: int,
    length: int,
    dilation: int,
    is_normalised: bool,
    most: int,
    phases: Floats,
) -> tuple[Singles, Indices]:
    total = longest = 0
    for case in range(len(starts) - 1):
        steps = starts[case + 1] - starts[case]
        total += min(count_windows(steps, length, dilation), most)
        longest = max(longest, steps)
    values, origins = np.empty((total, length), np.float32), np.empty((2, total), np.int64)
    padded, cut = room_for(longest, length, dilation)
    index = 0
    for case in range(len(starts) - 1):
        signal = rows[row, starts[case] : starts[case + 1]]
        windows = cut_windows(signal, length, dilation, is_normalised, padded, cut)
        taken, stride = min(windows, most), stride_for(windows)
        for number in range(taken):
            start = (number * windows + int(phases[case] * windows)) // taken
            origins[0, index], origins[1, index] = case, start
            for j in range(length):
                values[index, j] = cut[j * stride + start]
            index += 1
    return values, origins
