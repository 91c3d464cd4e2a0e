"""The elastic ensemble's recurrences, on sixteen pairs of one-channel series at a time.

Each table has an endless border. LCSS and ERP, whose borders are not, get the same effect from a
0 put before both series. TWE uses that 0 only as the step before the first.
"""

import math
from typing import Any

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.dtw.blocks import FAR, lane_buffer
from streamclust.series.dtw.sweep import Item, read, sweep_dtw, sweeper
from streamclust.series.lanes import WIDTH, multiply_add, splat, where

DTW, WDTW, LCSS, ERP, TWE, MSM = range(6)


def _weighted(
    cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, weights: Any
) -> Item:
    return multiply_add(cost, weights[np.uint64(abs(i - j))], min(min(diagonal, left), above))


def _unmatched(
    cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, epsilon: Any
) -> Item:
    """Counts the steps of both series that the longest common subsequence leaves out."""
    return min(diagonal + where(cost > epsilon, 2, 0), min(left, above) + 1)


def _real_penalty(
    cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, terms: Any
) -> Item:
    x, y, gap = terms
    best = min(min(diagonal + cost, left + abs(read(y, j) - gap)), above + abs(read(x, i) - gap))
    return where(cost < FAR, best, FAR)


def _time_warp_edit(
    cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, terms: Any
) -> Item:
    x, y, stiffness, deletion = terms
    x_before, y_before = read(x, i), read(y, j)
    match = cost + abs(x_before - y_before) + stiffness * np.float32(2 * abs(i - j))
    skip_x = abs(read(x, i + 1) - x_before) + deletion
    skip_y = abs(read(y, j + 1) - y_before) + deletion
    return min(min(diagonal + match, left + skip_y), above + skip_x)


def _move_split_merge(
    cost: Item, diagonal: Item, above: Item, left: Item, i: int, j: int, terms: Any
) -> Item:
    x, y, price = terms
    a, b = read(x, i), read(y, j)
    split_x = _outside(a, read(x, max(i - 1, 0)), b) + price
    split_y = _outside(b, read(y, max(j - 1, 0)), a) + price
    return min(min(diagonal + cost, left + split_y), above + split_x)


@step
def _outside(value: Item, one_end: Item, other_end: Item) -> Item:
    one, other = value - one_end, value - other_end
    return max(max(min(one, other), -max(one, other)), 0)


_sweep_wdtw, _sweep_lcss, _sweep_erp, _sweep_twe, _sweep_msm = map(
    sweeper, (_weighted, _unmatched, _real_penalty, _time_warp_edit, _move_split_merge)
)


def elastic_distances(
    kind: int, settings: Floats, x: Singles, y: Singles, x_cases: Indices, y_cases: Indices
) -> Singles:
    """`(settings, pairs)` for the listed pairs of `(cases, channels, time)`, summed over channels.

    A setting is the band's radius in steps, and then: for WDTW the steepness g; for LCSS ε;
    for ERP the gap value; for TWE the stiffness and the penalty; for MSM the cost c.
    """
    distances = np.zeros((len(settings), len(x_cases)), np.float32)
    _add_distances(kind, settings, x, y, x_cases, y_cases, distances)
    return distances / np.float32(2 * x.shape[2]) if kind == LCSS else distances


@threaded_kernel
def _add_distances(
    kind: int,
    settings: Floats,
    x_all: Singles,
    y_all: Singles,
    x_cases: Indices,
    y_cases: Indices,
    distances: Singles,
) -> None:
    lead = 1 if LCSS <= kind <= TWE else 0
    length, far = x_all.shape[2] + lead, splat(FAR)
    x, y, row, rows = lane_buffer(length), lane_buffer(length), lane_buffer(length + 1), (0, length)
    weights = np.empty((len(settings), length), np.float32)
    for setting in range(len(settings) if kind == WDTW else 0):
        for offset in range(length):
            weights[setting, offset] = 1 / (
                1 + math.exp(settings[setting, 1] * (length / 2 - offset))
            )
    for block in range(0, len(x_cases), WIDTH):
        lanes = min(WIDTH, len(x_cases) - block)
        for channel in range(x_all.shape[1]):
            for lane in range(lanes):
                for t in range(length - lead):
                    x[(t + lead) * WIDTH + lane] = x_all[x_cases[block + lane], channel, t]
                    y[(t + lead) * WIDTH + lane] = y_all[y_cases[block + lane], channel, t]
            for setting in range(len(settings)):
                radius = max(0, min(int(settings[setting, 0]), length))
                band = (splat(-radius), splat(radius), -radius, radius, -radius, radius)
                first, second = splat(settings[setting, 1]), splat(settings[setting, 2])
                if kind == DTW:
                    sweep_dtw(x, y, row, rows, length, 1, True, band, far, None)
                elif kind == WDTW:
                    _sweep_wdtw(x, y, row, rows, length, 1, True, band, far, weights[setting])
                elif kind == LCSS:
                    _sweep_lcss(x, y, row, rows, length, 1, False, band, far, first)
                elif kind == ERP:
                    _sweep_erp(x, y, row, rows, length, 1, False, band, far, (x, y, first))
                elif kind == TWE:
                    terms = (x, y, first, first + second)
                    a, b, table, size = x[WIDTH:], y[WIDTH:], row[WIDTH:], length - 1
                    _sweep_twe(a, b, table, (0, size), size, 1, False, band, far, terms)
                else:
                    _sweep_msm(x, y, row, rows, length, 1, False, band, far, (x, y, first))
                for lane in range(lanes):
                    distances[setting, block + lane] += row[length * WIDTH + lane]
