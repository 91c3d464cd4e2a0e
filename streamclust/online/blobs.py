"""Recognising a blob: a group of categories that is only noise around one point.

The parts of a blob would mean nothing, and could keep no id.
"""

import math

import numpy as np

from streamclust.online.arrays import Floats, Indices
from streamclust.online.compiled import kernel
from streamclust.online.learning import faded
from streamclust.online.network import COUNT, MEAN, VARIANCE, Categories
from streamclust.online.scaling import RESOLUTION
from streamclust.online.tree import LONE

# Halving a round normal blob explains 2/π of one field's variance.
_HALVING = 0.72

# How far a blob's skewness and kurtosis may be from a normal's, besides sampling error.
_SLACK, _LEAST_KURTOSIS = 0.15, 1.7

# What was a blob stays one on looser terms: a little, or more if it is judged as it moves.
_LENIENCE, _DRIFTING_LENIENCE = 1.15, 1.5

# A category this many deviations beyond a blob's usual radius is a pattern of its own.
_OUTLYING = 3.5

_LEAST_RECORDS, _LEAST_RECORDS_A_FIELD = 16, 4


def is_blob(categories: Categories, members: Indices, n_first: int, now: int) -> bool:
    """Whether `members`, whose best halving is after `n_first` of them, are one blob."""
    facts, moments = categories.facts[members], categories.moments
    weights = facts["weight"].copy()
    if weights.sum() < _LEAST_RECORDS:
        return False
    heaviest = facts[weights.argmax()]
    inside = weights[facts["cluster"] == heaviest["cluster"]].sum() / weights.sum()
    was_one = heaviest["in_blob"] and inside > 0.9

    lenience = _LENIENCE if was_one else 1.0
    normal, farthest = _shape(moments, members, weights, n_first, lenience)
    if was_one and not normal:
        # A blob that drifts leaves a trail, so it is judged by where it is now. Weights that
        # fade exponentially are worth twice their sum as a sample.
        recent = 2 * faded.py_func(facts["recent"], now - facts["last_hit"])  # type: ignore[attr-defined]
        normal = (
            recent.sum() > 100 and _shape(moments, members, recent, n_first, _DRIFTING_LENIENCE)[0]
        )
    return bool(normal and farthest < _OUTLYING)


@kernel
def _shape(
    moments: Floats, members: Indices, weights: Floats, n_first: int, lenience: float
) -> tuple[bool, float]:
    """Whether each field is about normal, and the halving explains no more than it would of noise.

    Also how many deviations the farthest member lies beyond the usual radius. Sums across
    columns are in thousandths, so that the columns' order cannot matter.
    """
    total = first_half = 1e-300
    for place in range(len(members)):
        total += weights[place]
        first_half += weights[place] * (place < n_first)
    balance = max(first_half / total * (1 - first_half / total), 1e-9)

    normal, explained, n_varying = True, 0, 0
    squares, seen = np.zeros(len(members)), np.zeros(len(members))
    for column in range(moments.shape[2]):
        origin, n_seen, centre = moments[members[0], MEAN, column], 1e-300, 0.0
        for place, member in enumerate(members):
            seen[place] = weights[place] * (moments[member, COUNT, column] > 0)
            n_seen += seen[place]
            centre += seen[place] * (moments[member, MEAN, column] - origin)
        centre = origin + centre / n_seen

        # Each category is taken to be normal within itself.
        second = third = fourth = half = 0.0
        for place, member in enumerate(members):
            share, offset = seen[place] / n_seen, moments[member, MEAN, column] - centre
            square, variance = offset * offset, moments[member, VARIANCE, column]
            second += share * (square + variance)
            third += share * offset * (square + 3 * variance)
            fourth += share * (square * (square + 6 * variance) + 3 * variance * variance)
            half += share * offset * (place < n_first)
        if math.sqrt(second) <= 10 * RESOLUTION * abs(centre) + 1e-70:
            continue
        n_varying += 1
        explained += int(1000 * half * half / (balance * second))
        for place, member in enumerate(members):
            offset = (moments[member, MEAN, column] - centre) * (seen[place] > 0)
            squares[place] += int(1000 * min(offset * offset / second, 1e6))

        skewness, kurtosis = third / (second * math.sqrt(second)), fourth / (second * second)
        slack = _SLACK + 2.5 * math.sqrt(24 / n_seen)
        normal &= abs(skewness) < lenience * _SLACK + 3 * math.sqrt(6 / n_seen)
        normal &= max(3 - slack, _LEAST_KURTOSIS) < kurtosis < 3 + 3 * lenience * slack

    farthest = 0.0
    for place in range(len(members)):
        farthest = max(farthest, squares[place] * (weights[place] >= LONE))
    # The root of the largest eigenvalue that pure noise gives a sample's correlation matrix.
    by_chance = 1 + math.sqrt(n_varying / total)
    normal &= explained <= 1000 * lenience * _HALVING * by_chance * by_chance
    normal &= total >= _LEAST_RECORDS + _LEAST_RECORDS_A_FIELD * n_varying
    return normal, math.sqrt(farthest / 1000) - math.sqrt(n_varying)
