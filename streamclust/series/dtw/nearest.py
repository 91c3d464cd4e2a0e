"""The nearest reference of each group, found without aligning most of them in full."""

import math

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.dtw.blocks import (
    FAR,
    Steps,
    gather,
    lane_band,
    lane_buffer,
    longest,
    spread,
)
from streamclust.series.dtw.sweep import Window, limits, read, sweep_dtw, write
from streamclust.series.lanes import WIDTH, splat

_ROWS_BETWEEN_CHECKS = 16
# Bounds and distances are rounded differently.
_MARGIN = 1.001


@threaded_kernel
def packed(references: Steps) -> Singles:
    """The references as lanes, a block to a row, for `nearest_in_groups`."""
    cases, lengths = np.arange(len(references[1]) - 1), np.empty(WIDTH, np.int64)
    count, items = -(-len(cases) // WIDTH), longest(references[1]) * references[0].shape[1]
    blocks = np.zeros((count, items * WIDTH), np.float32)
    for block in range(count):
        gather(references, cases[block * WIDTH : (block + 1) * WIDTH], blocks[block], lengths)
    return blocks


@threaded_kernel
def nearest_in_groups(
    queries: Steps,
    references: Steps,
    blocks: Singles,
    groups: Indices,
    window: Window,
    reach: float,
    distances: Floats,
) -> int:
    """Lower `distances`, `(queries, groups)`, to the DTW distance of each group's nearest.

    A group that is over `reach` times as far as the nearest of all may be left too high.
    Returns how many rows of tables were filled, as a measure of the pruning.
    """
    channels, starts, most = queries[0].shape[1], references[1], longest(references[1])
    x, y = lane_buffer(longest(queries[1]) * channels), lane_buffer(most * channels)
    row, tails, scratch = lane_buffer(most + 1), lane_buffer(most + 1), lane_buffer(2)
    lengths, chosen = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    bounds, box = np.empty(len(groups)), np.empty((most, channels, 2), np.float32)
    shortest, filled = most, 0
    for case in range(len(groups)):
        shortest = min(shortest, starts[case + 1] - starts[case])
    for query in range(len(distances)):
        rows, found, best = spread(queries, query, x), distances[query], np.inf
        low, high = limits(rows, shortest, window)[0], limits(rows, most, window)[1]
        # The radius grows with the reference, so the shortest alone does not give the least limit.
        low -= int(window[0] * min(rows, most)) - int(window[0] * min(rows, shortest))
        _envelope(queries[0][queries[1][query] : queries[1][query + 1]], low, high, box)
        for block in range(len(blocks)):
            cases = range(block * WIDTH, min((block + 1) * WIDTH, len(groups)))
            for case in cases:
                lengths[case % WIDTH] = starts[case + 1] - starts[case]
            _bound_tails(blocks[block], lengths, most, box, tails, scratch)
            for case in cases:
                bounds[case] = tails[case % WIDTH]
        for _ in range(len(groups)):
            count = _take_least(bounds, groups, found, best * reach, chosen)
            if not count:
                break
            columns = gather(references, chosen[:count], y, lengths)
            _bound_tails(y, lengths, columns, box, tails, scratch)
            band, done, is_alive = lane_band(rows, lengths, window, scratch), 0, True
            while is_alive and done < rows:
                span = (done, min(done + _ROWS_BETWEEN_CHECKS, rows))
                sweep_dtw(x, y, row, span, columns, channels, False, band, splat(FAR), None)
                done, least = span[1], splat(FAR)
                for j in range(max(done + band[2], 1), min(done + band[3], columns) + 1):
                    least = min(least, read(row, j) + read(tails, j))
                write(scratch, 0, least)
                is_alive = False
                for lane in range(count):
                    limit = min(best * reach, found[groups[chosen[lane]]])
                    is_alive |= scratch[lane] <= limit * _MARGIN
            filled += done
            for lane in range(count if done == rows else 0):
                distance, group = row[lengths[lane] * WIDTH + lane], groups[chosen[lane]]
                found[group], best = min(found[group], distance), min(best, distance)
    return filled


@step
def _envelope(values: Singles, low: int, high: int, box: Singles) -> None:
    """The least and greatest of the query's steps that the band lets each column meet."""
    for channel in range(values.shape[1]):
        for side in range(2):
            sign, extreme, seen = 2 * side - 1, -1, -1
            for j in range(len(box)):
                first, last = min(max(j - high, 0), len(values) - 1), min(j - low, len(values) - 1)
                if extreme < first:
                    extreme = seen = first
                for i in range(seen + 1, last + 1):
                    if sign * values[i, channel] >= sign * values[extreme, channel]:
                        extreme = i
                seen, box[j, channel, side] = last, values[extreme, channel]


@step
def _bound_tails(
    y: Singles, lengths: Indices, columns: int, box: Singles, tails: Singles, scratch: Singles
) -> None:
    """Keogh's lower bound on what the columns from each one onward add to any path."""
    for lane in range(WIDTH):
        scratch[lane] = lengths[lane]
    ends, total, channels = read(scratch, 0), splat(0), box.shape[1]
    write(tails, columns, total)
    for j in range(columns - 1, -1, -1):
        squares = splat(0)
        for channel in range(channels):
            value = read(y, j * channels + channel)
            gap = max(max(box[j, channel, 0] - value, value - box[j, channel, 1]), 0)
            squares += gap * gap
        total += math.sqrt(squares) * (ends > j)
        write(tails, j, total)


@step
def _take_least(
    bounds: Floats, groups: Indices, found: Floats, limit: float, chosen: Indices
) -> int:
    """Choose up to a block of the references that could still matter, and strike them off."""
    count = 0
    for case in range(len(bounds)):
        if 0 <= bounds[case] <= min(limit, found[groups[case]]) * _MARGIN:
            place, count = count, min(count + 1, WIDTH)
            while place and bounds[case] < bounds[chosen[place - 1]]:
                if place < WIDTH:
                    chosen[place] = chosen[place - 1]
                place -= 1
            if place < WIDTH:
                chosen[place] = case
    for place in range(count):
        bounds[chosen[place]] = -1
    return count
