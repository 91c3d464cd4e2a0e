"""The search kernel that both forms of IBFsART share: |I ∧ w| for every category at once.

Weights are fixed-point and lie feature by feature, so that vector lanes run across
categories and a sum is the same in any order. Each category's overlap with the previous
input is kept, and corrected only for the features that changed since. In integers that
correction is exact, and most streams repeat most of their fields.
"""

import numpy as np

from streamclust.arrays import Codes
from streamclust.compiled import step

# Room for categories comes in whole blocks, so no loop has a scalar remainder.
BLOCK = 32

_CACHE_LINE = 64

# The rows of a probe, whose columns are the features.
INPUT, PREVIOUS, CHANGED = range(3)


def new_probe(n_features: int) -> Codes:
    """A probe whose previous input is zero, which overlaps with nothing."""
    return np.zeros((3, n_features), np.int32)


def aligned_codes(n_rows: int, room: int) -> Codes:
    """Zeros that start on a cache line, so that no vector of a search straddles two."""
    spacious = np.zeros(n_rows * room + _CACHE_LINE // 4, np.int32)
    start = -spacious.ctypes.data % _CACHE_LINE // 4
    return spacious[start : start + n_rows * room].reshape(n_rows, room)


@step
def whole_blocks(n_categories: int) -> int:
    return (n_categories + BLOCK - 1) // BLOCK * BLOCK


@step
def search(weights: Codes, probe: Codes, overlap: Codes) -> None:
    """Bring `overlap` from the probe's previous input to its present one.

    `weights` is (features, categories), and neither it nor the input is ever negative.
    """
    new, old, changed = probe[INPUT], probe[PREVIOUS], probe[CHANGED]
    n_changed = 0
    for feature in range(len(new)):
        changed[np.uint32(n_changed)] = feature
        n_changed += new[feature] != old[feature]

    # Correcting a feature costs twice what summing it afresh does.
    if 2 * n_changed > len(new):
        sum_afresh(weights, new, overlap)
    else:
        for first in range(0, n_changed - 1, 2):
            a, b = changed[first], changed[first + 1]
            _correct_two(weights[a], new[a], old[a], weights[b], new[b], old[b], overlap)
        if n_changed % 2:
            a = changed[n_changed - 1]
            _correct_two(weights[a], new[a], old[a], weights[a], old[a], old[a], overlap)
    for feature in range(len(new)):
        old[feature] = new[feature]


@step
def set_weight(weights: Codes, probe: Codes, overlap: Codes, category: int, weight: Codes) -> int:
    """Give a category a new weight, keeping its overlap true. Returns |w|."""
    for feature in range(len(weight)):
        weights[feature, np.uint32(category)] = weight[feature]
    previous = probe[PREVIOUS]
    size = shared = np.int32(0)
    for feature in range(len(weight)):
        size = np.int32(size + weight[feature])
        shared = np.int32(shared + min(previous[feature], weight[feature]))
    overlap[category] = shared
    return int(size)


@step
def sum_afresh(weights: Codes, new: Codes, overlap: Codes) -> None:
    """The overlap of `new` with each column of `weights`."""
    for category in range(len(overlap)):
        overlap[category] = 0
    last = len(new) - 1
    for first in range(0, len(new), 4):
        # Past the last feature the input is zero, which adds nothing.
        b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        input_a = new[first]
        input_b = np.int32(new[b] * (first + 1 <= last))
        input_c = np.int32(new[c] * (first + 2 <= last))
        input_d = np.int32(new[d] * (first + 3 <= last))
        weight_a, weight_b, weight_c, weight_d = weights[first], weights[b], weights[c], weights[d]
        for category in range(len(overlap)):
            overlap[category] += (
                min(input_a, weight_a[category])
                + min(input_b, weight_b[category])
                + min(input_c, weight_c[category])
                + min(input_d, weight_d[category])
            )


@step
def _correct_two(
    weight_a: Codes, new_a: int, old_a: int, weight_b: Codes, new_b: int, old_b: int, overlap: Codes
) -> None:
    for category in range(len(overlap)):
        a, b = weight_a[category], weight_b[category]
        overlap[category] += min(new_a, a) - min(old_a, a) + min(new_b, b) - min(old_b, b)
