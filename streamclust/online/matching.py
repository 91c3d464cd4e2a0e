"""Finding the nearest categories of a default model.

A weight that follows its records' mean is a box of no size, for which Fuzzy ART's match is
one minus the city-block distance: |I - w| = |I| + |w| - 2 |I ∧ w|.
"""

import numpy as np

from streamclust.arrays import Codes
from streamclust.compiled import kernel, step
from streamclust.online.network import (
    BARRED,
    COUNT,
    INDEX,
    MISSING,
    OVERLAP,
    RANK,
    SIZE,
    VALUE,
    Network,
)
from streamclust.online.search import INPUT, search, whole_blocks

NOBODY = -1


@step
def _index_bits(network: Network) -> int:
    return 8 if len(network.categories) <= 256 else 12


@step
def measure_distances(network: Network, distances: Codes) -> None:
    """The distance from the probe's input to each category, over the fields that it has."""
    lanes, codes = network.lanes, network.probe[INPUT]
    overlap, size = lanes[OVERLAP, : len(distances)], lanes[SIZE]
    search(network.weights, network.probe, overlap)
    input_size = n_missing = np.int32(0)
    for column in range(len(codes)):
        input_size = np.int32(input_size + codes[column])
        n_missing = np.int32(n_missing + (codes[column] == MISSING))
    for category in range(len(distances)):
        distances[category] = input_size + size[category] - 2 * overlap[category]
    if n_missing:
        for column in range(len(codes)):
            if codes[column] == MISSING:
                weight = network.weights[column]
                for category in range(len(distances)):
                    distances[category] -= weight[category]


@step
def rank_categories(network: Network) -> None:
    """Pack each distance with its category's index, so that one minimum finds both."""
    ranks = network.lanes[RANK, : whole_blocks(network.progress[0].n_categories)]
    measure_distances(network, ranks)
    bits = _index_bits(network)
    farthest = np.int32((BARRED >> bits) - 1)
    stride, indices = np.int32(256 if bits == 8 else 4096), network.lanes[INDEX]
    for category in range(len(ranks)):
        ranks[category] = np.int32(min(ranks[category], farthest) * stride) | indices[category]


@step
def nearest(network: Network, bar: int) -> tuple[int, int]:
    """The nearest category that `bar` admits, and its distance; the first of any that tie."""
    ranks = network.lanes[RANK, : whole_blocks(network.progress[0].n_categories)]
    bars = network.lanes[bar]
    best = np.int32(BARRED)
    for category in range(len(ranks)):
        best = min(best, np.int32(ranks[category] | bars[category]))
    bits = _index_bits(network)
    return (NOBODY if best == BARRED else int(best & ((1 << bits) - 1))), int(best >> bits)


@step
def is_foreign(network: Network, category: int) -> bool:
    """Whether the record has none of the fields that the category has had."""
    values, count = network.columns[VALUE], network.moments[category, COUNT]
    for column in range(len(values)):
        if count[column] > 0 and not np.isnan(values[column]):
            return False
    return True


@step
def any_kin(network: Network, on_probation: bool) -> int:
    """Some category, on probation or established, that shares a field with the record."""
    for category in range(network.progress[0].n_categories):
        alike = (network.categories[category].release_at > 0) == on_probation
        if alike and not is_foreign(network, category):
            return category
    return NOBODY


@kernel
def distances_between(network: Network) -> Codes:
    """The distance from each category in use to every other. Rows are padded to whole blocks."""
    count = network.progress[0].n_categories
    distances = np.empty((count, whole_blocks(count)), np.int32)
    for category in range(count):
        for column in range(network.codes.shape[1]):
            network.probe[INPUT, column] = network.codes[category, column]
        measure_distances(network, distances[category])
    return distances
