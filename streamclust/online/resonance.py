"""The published search and learning rule, on complement-coded fixed-point features."""

from typing import NamedTuple

import numpy as np

from streamclust.arrays import Codes, Floats, Indices
from streamclust.compiled import hot_kernel, step
from streamclust.online.basis import ONE
from streamclust.online.search import BLOCK, INPUT, search, set_weight, whole_blocks

# Rows of `lanes`.
OVERLAP, SIZE = range(2)


class Boxes(NamedTuple):
    """Fuzzy ART's categories. Room that is not in use holds zeros."""

    weights: Codes  # (2 * features, room)
    lanes: Codes  # (2, room)
    hits: Indices  # (room,)
    probe: Codes
    scratch: Codes  # (2 * features,)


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
    for row in range(len(inputs)):
        if learning_rate > 0 and count == len(boxes.hits):
            return row, count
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
            elif overlap[winner] < boxes.lanes[SIZE, winner]:
                _learn(boxes, winner, learning_rate)
            boxes.hits[winner] += 1
    return len(inputs), count


@step
def _complement_code(values: Floats, plain: Codes, complement: Codes) -> None:
    for feature in range(len(values)):
        plain[feature] = code = np.int32(np.rint(values[feature] * ONE))
        complement[feature] = ONE - code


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
                    activation = (block[place] / ONE) / (choice + size[first + place] / ONE)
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
