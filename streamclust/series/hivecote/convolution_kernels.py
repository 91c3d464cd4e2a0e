"""Dilated convolutions of nine taps, sixteen side by side, pooled over time."""

import numpy as np

from streamclust.arrays import Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.lanes import WIDTH, Lanes, load, multiply_add, splat, store, where

TAPS = 9
RIVALS = 8
POOLINGS = 4


@step
def _mix(signals: Singles, rows: Indices, shares: Singles, margin: int, padded: Singles) -> None:
    """A weighted sum of rows, with zeros on both sides. A row of -1 ends the list."""
    steps = signals.shape[1]
    for index in range(steps + 2 * margin):
        padded[index] = 0
    inner = padded[margin:]
    for number, row in enumerate(rows):
        if row >= 0:
            for index in range(steps):
                inner[index] += shares[number] * signals[row, index]


@step
def _convolve(weights: Singles, first: int, padded: Singles, start: int, dilation: int) -> Lanes:
    total = splat(0)
    for tap in range(TAPS):
        value = padded[np.uint64(start + tap * dilation)]
        total = multiply_add(load(weights, (first + tap) * WIDTH), value, total)
    return total


@step
def _longest(starts: Indices) -> int:
    longest = 0
    for case in range(len(starts) - 1):
        longest = max(longest, starts[case + 1] - starts[case])
    return longest


@threaded_kernel
def sample_outputs(
    signals: Singles,
    starts: Indices,
    rows: Indices,
    shares: Singles,
    dilations: Indices,
    weights: Singles,
    cases: Indices,
    places: Singles,
) -> Singles:
    """`(blocks, WIDTH)`: each kernel's output in its block's case, at its own share of the way."""
    padded = np.empty(_longest(starts) + TAPS * dilations.max(), np.float32)
    outputs, found = np.empty(places.shape, np.float32), np.empty(WIDTH, np.float32)
    for block, dilation in enumerate(dilations):
        case = signals[:, starts[cases[block]] : starts[cases[block] + 1]]
        _mix(case, rows[block], shares[block], TAPS // 2 * dilation, padded)
        for lane in range(WIDTH):
            start = min(int(places[block, lane] * case.shape[1]), case.shape[1] - 1)
            store(found, 0, _convolve(weights, block * TAPS, padded, start, dilation))
            outputs[block, lane] = found[lane]
    return outputs


@threaded_kernel
def pool_excesses(
    signals: Singles,
    starts: Indices,
    rows: Indices,
    shares: Singles,
    dilations: Indices,
    weights: Singles,
    biases: Singles,
) -> Singles:
    """`(cases, blocks, POOLINGS, WIDTH)`, of the steps where an output exceeds its bias.

    The poolings are their share, mean excess, mean position and longest run. Odd blocks leave
    out the steps whose taps reach past the ends, if any others remain.
    """
    padded = np.empty(_longest(starts) + TAPS * dilations.max(), np.float32)
    pooled = np.empty((len(starts) - 1, len(dilations), POOLINGS, WIDTH), np.float32)
    for index in range(len(pooled)):
        case = signals[:, starts[index] : starts[index + 1]]
        for block, dilation in enumerate(dilations):
            margin = TAPS // 2 * dilation
            if block == 0 or not _shares_input(rows, shares, dilations, block):
                _mix(case, rows[block], shares[block], margin, padded)
            skipped = margin if block % 2 and case.shape[1] > 2 * margin else 0
            steps = case.shape[1] - 2 * skipped
            bias = load(biases, block * WIDTH)
            count = excess = position = run = longest = now = splat(0)
            for start in range(skipped, skipped + steps):
                output = _convolve(weights, block * TAPS, padded, start, dilation) - bias
                is_above = output > 0
                count += is_above
                excess += max(output, 0)
                now += 1
                position = multiply_add(is_above, now, position)
                run = multiply_add(is_above, run, is_above)
                longest = max(longest, run)
            first = (index * len(dilations) + block) * POOLINGS * WIDTH
            store(pooled, first, count / steps)
            store(pooled, first + WIDTH, excess / max(count, 1))
            store(pooled, first + 2 * WIDTH, position / (max(count, 1) * steps))
            store(pooled, first + 3 * WIDTH, longest / steps)
    return pooled


@step
def _shares_input(rows: Indices, shares: Singles, dilations: Indices, block: int) -> bool:
    is_same = dilations[block] == dilations[block - 1]
    for number in range(rows.shape[1]):
        is_same &= rows[block, number] == rows[block - 1, number]
        is_same &= shares[block, number] == shares[block - 1, number]
    return bool(is_same)


@threaded_kernel
def count_wins(
    signals: Singles,
    starts: Indices,
    rows: Indices,
    shares: Singles,
    dilations: Indices,
    weights: Singles,
) -> Singles:
    """`(cases, blocks, 2, RIVALS, WIDTH)`: each lane is a contest among `RIVALS` kernels.

    At each step the highest output is added to its kernel's first tally, and the lowest counts
    one in its second. Tallies are divided by the number of steps.
    """
    padded = np.empty(_longest(starts) + TAPS * dilations.max(), np.float32)
    outputs = np.empty((RIVALS, WIDTH), np.float32)
    tallies = np.zeros((len(starts) - 1, len(dilations), 2, RIVALS, WIDTH), np.float32)
    for index in range(len(tallies)):
        case = signals[:, starts[index] : starts[index + 1]]
        share = np.float32(1 / case.shape[1])
        for block, dilation in enumerate(dilations):
            _mix(case, rows[block], shares[block], TAPS // 2 * dilation, padded)
            highs, lows = tallies[index, block, 0], tallies[index, block, 1]
            for start in range(case.shape[1]):
                highest, lowest = splat(-np.inf), splat(np.inf)
                for rival in range(RIVALS):
                    first = (block * RIVALS + rival) * TAPS
                    output = _convolve(weights, first, padded, start, dilation)
                    store(outputs, rival * WIDTH, output)
                    highest, lowest = max(highest, output), min(lowest, output)
                for lane in range(0, RIVALS * WIDTH, WIDTH):
                    output = load(outputs, lane)
                    won = where(output == highest, highest * share, 0)
                    store(highs, lane, load(highs, lane) + won)
                    store(lows, lane, load(lows, lane) + where(output == lowest, share, 0))
    return tallies
