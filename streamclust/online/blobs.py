"""Recognising a blob: a group of categories that is only noise around one point.

The parts of a blob would mean nothing, and could keep no id.
"""

import math
from functools import partial

import numpy as np

from streamclust.arrays import Flags, Floats, Indices
from streamclust.compiled import in_python, kernel
from streamclust.online.alarm import WARM_UP
from streamclust.online.learning import faded
from streamclust.online.network import COUNT, MEAN, VARIANCE, Categories
from streamclust.online.scaling import RESOLUTION

# Halving a normal blob of independent fields explains 2/π of one field's variance.
_HALVING = 0.72

# A group is isolated if less than this share of its weight links it to others; or the second,
# if it was a blob.
ISOLATED, STILL_ISOLATED = 0.05, 0.2

# How far a blob's skewness and kurtosis may be from a normal's, besides sampling error.
_SLACK, _LEAST_KURTOSIS = 0.15, 1.7

# Coarse categories, and tails that are still on probation, put the kurtosis out by up to this.
_KURTOSIS_BIAS = 0.4

# What was a blob stays one on looser terms: a little, or more if it is judged as it moves.
_LENIENCE, _DRIFTING_LENIENCE = 1.25, 2.5

# A category this many deviations beyond a blob's usual radius is a pattern of its own.
_OUTLYING = 3.5

# A blob is trusted to be one once it has passed on this many records.
_CONVINCING = 400

# It is drifting if its recent records lie this many deviations from all of them in some field.
_DRIFT = 0.2

# A group that was no blob on this many records is not merged into one later: its ids are in use.
_AMPLE = 1000

_LEAST_RECORDS, _LEAST_RECORDS_A_FIELD = 16, 3

# A young group is left whole until it can be judged, but however wide, no longer than this.
_LONGEST_WAIT = 48


def too_soon_to_tell(categories: Categories, members: Indices, now: int) -> bool:
    """Whether a group is new, and has too few records yet to show whether it is a blob."""
    enough = _LEAST_RECORDS + _LEAST_RECORDS_A_FIELD * categories.moments.shape[2]
    facts = categories.facts
    return bool(
        (now <= WARM_UP or all(facts["release_at"][members].tolist()))
        and facts["weight"][members].sum() < min(enough, _LONGEST_WAIT)
    )


def blob_among(
    categories: Categories, members: Indices, n_first: int, leak: float, then: int, now: int
) -> Flags | None:
    """Which of `members` make up one blob, the others being outliers; None if there is no blob.

    Their best halving is after `n_first` of them. `then` is the record count at the last review.
    """
    weights = categories.facts["weight"][members]
    total = float(weights.sum())
    if total < _LEAST_RECORDS:
        return None
    facts = categories.facts.take(members)
    clusters, heaviest = facts["cluster"], weights.argmax()
    inside = float(weights[clusters == clusters[heaviest]].sum()) / total
    began = min(facts["first_hit"].tolist())
    weight_then = total * (then - began) / (now - began + 1)
    was_one = bool(facts["in_blob"][heaviest]) and inside > 0.9 and weight_then >= _CONVINCING
    ample = _AMPLE + 2 * _LEAST_RECORDS_A_FIELD * categories.moments.shape[2]
    if not was_one and (leak >= ISOLATED or (inside <= 0.9 and weight_then > ample)):
        return None

    judge = partial(_shape, categories.moments, members, n_first)
    lenience = _LENIENCE if was_one else 1.0
    normal, beyond = judge(weights, lenience)
    core: Flags = beyond < _OUTLYING
    if not core.all() and weights[~core].sum() < total / 10:
        weights = weights * core
        normal, _ = judge(weights, lenience)
    if was_one and not normal:
        # A blob that drifts leaves a trail, so it is judged by where it is now. Weights that
        # fade exponentially are worth twice their sum as a sample.
        recent = 2 * core * in_python(faded)(facts["recent"], now - facts["last_hit"])
        drifting = recent.sum() > 100 and _has_moved(categories.moments[members], weights, recent)
        normal = drifting and judge(recent, _DRIFTING_LENIENCE)[0]
    return core if normal else None


def _has_moved(moments: Floats, weights: Floats, recent: Floats) -> bool:
    shares, recent_shares = (w[:, None] / w.sum() for w in (weights, recent))
    offsets = moments[:, MEAN] - moments[0, MEAN]
    offsets -= (shares * offsets).sum(axis=0)
    variances = (shares * (offsets * offsets + moments[:, VARIANCE])).sum(axis=0)
    return bool((abs((recent_shares * offsets).sum(axis=0)) > _DRIFT * np.sqrt(variances)).any())


@kernel
def _shape(
    moments: Floats, members: Indices, n_first: int, weights: Floats, lenience: float
) -> tuple[bool, Floats]:
    """Whether each field is about normal, and the halving explains no more than it would of noise.

    Also how many deviations each member lies beyond the usual radius. Sums across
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
        slack = max(
            _SLACK + 2.5 * math.sqrt(24 / n_seen), min(lenience, _LENIENCE) * _KURTOSIS_BIAS
        )
        normal &= kurtosis > max(3 - slack, _LEAST_KURTOSIS)
        # A trail is a long tail, so a drifting blob need only have one peak.
        if lenience < _DRIFTING_LENIENCE:
            normal &= abs(skewness) < lenience * _SLACK + 3 * math.sqrt(6 / n_seen)
            normal &= kurtosis < 3 + 3 * lenience * slack

    for place in range(len(members)):
        squares[place] = math.sqrt(squares[place] / 1000) - math.sqrt(n_varying)
    # Chance alone correlates the fields of a small sample.
    normal &= explained <= 1000 * lenience * _HALVING * (1 + math.sqrt(n_varying / total))
    normal &= total >= _LEAST_RECORDS + _LEAST_RECORDS_A_FIELD * n_varying
    return normal, squares
