"""The default choice of channels: those that beat shuffled labels, less those that add nothing.

The published dependency rewards whatever pushes all series apart, as noise does. Here a relation
is scaled by each case's own neighbours, and each class is judged by itself, however rare it is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import threaded_kernel

SHUFFLES = 999
_COPY_TOLERANCE = 0.1


class Evidence(NamedTuple):
    """`chance` is the share of shufflings of the labels that did as well as the true ones."""

    chance: float
    strength: float  # In standard deviations above the shufflings.
    clearest_class: int


def labellings_of(codes: Indices, random: np.random.Generator) -> Indices:
    """Rows of cases in order of class: by the true labels first, and then by shuffled ones."""
    orders = np.tile(np.argsort(codes, kind="stable"), (SHUFFLES + 1, 1))
    orders[1:] = random.permuted(orders[1:], axis=1)
    return orders


def weigh(distances: Floats, labellings: Indices, sizes: Indices) -> Evidence:
    """Whether a channel relates the cases of a class, or of all classes, more than chance does."""
    ranks = rankdata(distances + np.diag(np.full(len(distances), np.inf)), axis=1)
    relation = 1 - np.log(ranks) / np.log(len(ranks))
    cohesions = _cohesions((relation + relation.T).astype(np.float32), labellings, sizes)
    by_class = _standardised(cohesions)
    overall = _standardised(by_class.sum(axis=1, keepdims=True))[:, 0]
    # The better of two tests, judged against the same choice in every shuffling.
    places = np.minimum(*(rankdata(-score, "max") for score in (overall, by_class.max(axis=1))))
    strength = max(overall[0], by_class[0].max())
    return Evidence(float(np.mean(places <= places[0])), float(strength), int(by_class[0].argmax()))


def is_copy(distances: Floats, other: Floats) -> bool:
    """Whether two channels put every pair of cases at much the same distance."""
    return all(
        np.allclose(*rows, rtol=_COPY_TOLERANCE) for rows in zip(distances, other, strict=True)
    )


def class_dependencies(distances: Floats, codes: Indices) -> Floats:
    """Each class's mean lower approximation, where a case's nearest kin is related to it by ½."""
    is_kin = codes[:, None] == codes
    foe = np.where(is_kin, np.inf, distances).min(axis=1)
    kin = np.where(is_kin & ~np.eye(len(codes), dtype=bool), distances, np.inf).min(axis=1)
    kin[np.isinf(kin)] = np.median(np.minimum(kin, foe))
    ratios = np.minimum(foe, 10 * kin + 1e-299) / (kin + 1e-300)
    return np.asarray(np.bincount(codes, 1 - 0.5 ** (ratios**2)) / np.bincount(codes))


def losses_without(
    distances: Sequence[Floats], codes: Indices, tolerance: float
) -> list[tuple[float, int] | None]:
    """Drop channels in turn while no class's dependency falls by over `tolerance` from its best.

    For each channel that stays, gives the greatest fall without it, and that class.
    """
    total = np.sum(distances, axis=0)
    best = class_dependencies(total, codes)
    losses: list[tuple[float, int] | None] = []
    for place, channel in enumerate(distances):
        is_last = place == len(distances) - 1 and not any(losses)
        rest = np.maximum(total - channel, 0) * (not is_last)
        without = class_dependencies(rest, codes)
        falls = best - without
        if is_last or falls.max() > tolerance:
            losses.append((float(falls.max()), int(falls.argmax())))
        else:
            losses.append(None)
            total, best = rest, np.maximum(best, without)
    return losses


def _standardised(scores: Floats) -> Floats:
    # The floor keeps rounding error from passing for a difference.
    return np.asarray((scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-6))


@threaded_kernel
def _cohesions(relation: Singles, labellings: Indices, sizes: Indices) -> Floats:
    """For each labelling and class, the sum of the relation over the class's pairs."""
    sums = np.zeros((len(labellings), len(sizes)))
    for labelling, order in enumerate(labellings):
        start = 0
        for code, size in enumerate(sizes):
            total = 0.0
            for first in range(start, start + size):
                related = relation[order[first]]
                for second in range(start, first):
                    total += related[order[second]]
            sums[labelling, code] = total
            start += size
    return sums
