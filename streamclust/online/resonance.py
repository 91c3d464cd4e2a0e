"""The published search and learning rule, on complement-coded fixed-point features."""

from typing import NamedTuple

import numpy as np

from streamclust.arrays import Codes, Floats, Indices
from streamclust.compiled import hot_kernel, step
from streamclust.online.basis import ONE
from streamclust.online.search import BLOCK, INPUT, search, set_weight, sum_afresh, whole_blocks

# Rows of `lanes`.
OVERLAP, SIZE = range(2)

# A few narrow categories cannot fill the vector lanes. Once this many records in a row have
# changed none of them, the lanes run across a tile of records instead.
_QUIET, TILE, NARROW = 32, 64, 32


class Boxes(NamedTuple):
    """Fuzzy ART's categories. Room that is not in use holds zeros."""

    weights: Codes  # (2 * features, room)
    lanes: Codes  # (2, room)
    hits: Indices  # (room,)
    probe: Codes
    scratch: Codes  # (2 * features,)
    tile: Codes  # (NARROW + 1, TILE): records, feature by feature, and their overlaps
    leaders: Indices  # (2, TILE): each record's highest activation so far, and whose it is


@hot_kernel
def resonate(
    boxes: Boxes,
    count: int,
    inputs: Floats,
    interactions: Floats,
    least_overlap: int,
    choice: float,
    learning_rate: float,
    labels: Indices,
    mismatches: Floats,
) -> tuple[int, int]:
    """Label each record with the category of highest choice among those that pass the vigilance.

    With a positive `learning_rate` that category learns, or a new one is made, until there is no
    room. `mismatches`, unless empty, takes one minus each record's best match beforehand.
    Returns how many records were done, and how many categories there now are.
    """
    coded = boxes.probe[INPUT]
    n_fields, n_features = inputs.shape[1], len(coded) // 2
    may_coast = learning_rate > 0 and len(coded) <= NARROW and not len(mismatches)
    row = quiet_since = 0
    while row < len(inputs):
        if learning_rate > 0 and count == len(boxes.hits):
            return row, count
        if may_coast and count <= BLOCK and quiet_since + _QUIET <= row <= len(inputs) - TILE:
            _code_tile(inputs[row:], boxes.tile, n_features)
            _code_tile(interactions[row:], boxes.tile[n_fields:], n_features)
            n_done = _coast(boxes, count, least_overlap, choice, labels[row:])
            row += n_done
            if n_done == TILE:
                continue
        _complement_code(inputs[row], coded, coded[n_features:])
        _complement_code(interactions[row], coded[n_fields:], coded[n_features + n_fields :])
        overlap = boxes.lanes[OVERLAP, : whole_blocks(count)]
        search(boxes.weights, boxes.probe, overlap)
        if len(mismatches):
            mismatches[row] = 1 - _greatest(overlap) / (ONE * n_features) if count else 0.0

        labels[row] = winner = _choose(overlap[:count], boxes.lanes[SIZE], least_overlap, choice)
        if learning_rate > 0:
            if winner < 0:
                labels[row] = winner = count
                count += 1
                _set(boxes, winner, coded)
                quiet_since = row
            elif overlap[winner] < boxes.lanes[SIZE, winner]:
                _learn(boxes, winner, learning_rate)
                quiet_since = row
            boxes.hits[winner] += 1
        row += 1
    return len(inputs), count


@step
def _complement_code(values: Floats, plain: Codes, complement: Codes) -> None:
    for feature in range(len(values)):
        plain[feature] = code = _code(values[feature])
        complement[feature] = ONE - code


@step
def _code_tile(records: Floats, tile: Codes, n_features: int) -> None:
    for feature in range(records.shape[1]):
        plain, complement = tile[feature], tile[n_features + feature]
        for place in range(TILE):
            plain[place] = code = _code(records[place, feature])
            complement[place] = ONE - code


@step
def _code(value: float) -> np.int32:
    return np.int32(np.rint(value * ONE))


@step
def _activation(overlap: int, size: int, choice: float) -> float:
    return (overlap / ONE) / (choice + size / ONE)


@step
def _coast(boxes: Boxes, count: int, least_overlap: int, choice: float, labels: Indices) -> int:
    """Learn the tile's records up to the first that would change a category. Returns how many."""
    weight, overlap = boxes.scratch, boxes.tile[NARROW]
    highest, winners = boxes.leaders[0], boxes.leaders[1]
    for place in range(TILE):
        highest[place] = winners[place] = -1
    for category in range(count):
        for feature in range(len(weight)):
            weight[feature] = boxes.weights[feature, category]
        sum_afresh(boxes.tile, weight, overlap)
        size = boxes.lanes[SIZE, category]
        for place in range(len(overlap)):
            # Activations are never negative, so their bits sort as they do.
            bits = np.float64(_activation(overlap[place], size, choice)).view(np.int64)
            bits |= -np.int64(overlap[place] < least_overlap)
            unchanged = category | -np.int64(overlap[place] < size)
            winners[place] += (unchanged - winners[place]) & -np.int64(bits > highest[place])
            highest[place] = max(highest[place], bits)
    for place in range(TILE):
        if winners[place] < 0:
            return place
        labels[place] = winners[place]
        boxes.hits[winners[place]] += 1
    return TILE


@step
def _greatest(overlap: Codes) -> int:
    greatest = np.int32(0)
    for category in range(len(overlap)):
        greatest = max(greatest, overlap[category])
    return int(greatest)


@step
def _choose(overlap: Codes, size: Codes, least_overlap: int, choice: float) -> int:
    winner, highest = -1, -1.0
    for first in range(0, len(overlap), 2 * BLOCK):
        block = overlap[first : first + 2 * BLOCK]
        if len(overlap) <= BLOCK or _greatest(block) >= least_overlap:
            for place in range(len(block)):
                if block[place] >= least_overlap:
                    activation = _activation(block[place], size[first + place], choice)
                    if activation > highest:
                        winner, highest = first + place, activation
    return winner


@step
def _learn(boxes: Boxes, winner: int, learning_rate: float) -> None:
    coded, learnt = boxes.probe[INPUT], boxes.scratch
    for feature in range(len(coded)):
        weight = boxes.weights[feature, winner]
        learnt[feature] = weight - np.int32(learning_rate * max(weight - coded[feature], 0) + 0.5)
    _set(boxes, winner, learnt)


@step
def _set(boxes: Boxes, category: int, weight: Codes) -> None:
    size = set_weight(boxes.weights, boxes.probe, boxes.lanes[OVERLAP], category, weight)
    boxes.lanes[SIZE, category] = size
