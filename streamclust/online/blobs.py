"""Recognising a blob: a group of categories that is only noise around one point.

The parts of a blob would mean nothing, and could keep no id.
"""

import numpy as np

from streamclust.online.arrays import Floats, Indices
from streamclust.online.compiled import hot_kernel, step
from streamclust.online.network import COUNT, MEAN, VARIANCE
from streamclust.online.tree import LONE

# Halving a round normal blob explains 2/π of one field's variance.
_BLOB_HALVING = 0.8

# How far a blob's skewness and kurtosis may be from a normal's, besides sampling error.
_SKEWNESS_SLACK, _KURTOSIS_SLACK, _LEAST_KURTOSIS = 0.35, 0.45, 1.7

# A category this many deviations beyond a blob's usual radius is a pattern of its own.
_OUTLYING = 3.5

# Rows of the working space `sums`, which has a column for each of the model's.
_TOTAL, _CENTRE, _SECOND, _THIRD, _FOURTH, _HALF, N_SUMS = range(7)


@step
def is_blob(
    moments: Floats,
    weights: Floats,
    recent: Floats,
    former_blobs: Indices,
    members: Indices,
    n_first: int,
    sums: Floats,
) -> bool:
    """Whether `members`, whose best halving is after `n_first` of them, are one blob."""
    # A blob that drifts leaves a trail, so it is judged by where it is now.
    return (
        _is_normal(moments, weights, members, n_first, sums)
        or (
            _was_one_blob(former_blobs, weights, members)
            and _is_normal(moments, recent, members, n_first, sums)
        )
    ) and not _has_outlier(moments, weights, members, sums)


@step
def _was_one_blob(former_blobs: Indices, weights: Floats, members: Indices) -> bool:
    heaviest = members[0]
    for member in members:
        heaviest = member if weights[member] > weights[heaviest] else heaviest
    total = inside = 0.0
    for member in members:
        total += weights[member]
        inside += weights[member] * (former_blobs[member] == former_blobs[heaviest])
    return bool(former_blobs[heaviest] >= 0 and inside > 0.9 * total)


@hot_kernel
def _central_moments(
    moments: Floats, weights: Floats, members: Indices, n_first: int, sums: Floats
) -> None:
    """Each column's moments over the members, each taken to be normal within itself."""
    origin = moments[members[0], MEAN]
    for column in range(sums.shape[1]):
        for row in range(len(sums)):
            sums[row, column] = 0.0
    for member in members:
        for column in range(sums.shape[1]):
            weight = weights[member] * (moments[member, COUNT, column] > 0)
            sums[_TOTAL, column] += weight
            sums[_CENTRE, column] += weight * (moments[member, MEAN, column] - origin[column])
    for column in range(sums.shape[1]):
        sums[_TOTAL, column] = max(sums[_TOTAL, column], 1e-300)
        sums[_CENTRE, column] = origin[column] + sums[_CENTRE, column] / sums[_TOTAL, column]
    for place, member in enumerate(members):
        for column in range(sums.shape[1]):
            share = weights[member] * (moments[member, COUNT, column] > 0) / sums[_TOTAL, column]
            offset = moments[member, MEAN, column] - sums[_CENTRE, column]
            square, variance = offset * offset, moments[member, VARIANCE, column]
            sums[_SECOND, column] += share * (square + variance)
            sums[_THIRD, column] += share * offset * (square + 3 * variance)
            sums[_FOURTH, column] += share * (square * (square + 6 * variance) + 3 * variance**2)
            sums[_HALF, column] += share * offset * (place < n_first)


@hot_kernel
def _is_normal(
    moments: Floats, weights: Floats, members: Indices, n_first: int, sums: Floats
) -> bool:
    """Whether each field is about normal, and halving explains no more than it would of noise."""
    _central_moments(moments, weights, members, n_first, sums)
    total = first_half = 1e-300
    for place, member in enumerate(members):
        total += weights[member]
        first_half += weights[member] * (place < n_first)
    balance = max(first_half / total * (1 - first_half / total), 1e-9)

    explained = n_varying = 0
    for column in range(sums.shape[1]):
        variance, n_seen = sums[_SECOND, column], sums[_TOTAL, column]
        if variance <= (1e-12 * sums[_CENTRE, column]) ** 2 + 1e-150:
            continue
        skewness = sums[_THIRD, column] / (variance * np.sqrt(variance))
        kurtosis = sums[_FOURTH, column] / (variance * variance)
        slack = _KURTOSIS_SLACK + 3 * np.sqrt(24 / n_seen)
        if (
            abs(skewness) > _SKEWNESS_SLACK + 3 * np.sqrt(6 / n_seen)
            or not max(3 - slack, _LEAST_KURTOSIS) < kurtosis < 3 + 3 * slack
        ):
            return False
        # In thousandths, so that the order of the columns cannot matter.
        explained += int(1000 * sums[_HALF, column] ** 2 / (balance * variance))
        n_varying += 1
    # The largest eigenvalue of a sample correlation matrix of pure noise.
    by_chance = (1 + np.sqrt(n_varying / total)) ** 2
    return bool(explained <= 1000 * _BLOB_HALVING * by_chance)


@hot_kernel
def _has_outlier(moments: Floats, weights: Floats, members: Indices, sums: Floats) -> bool:
    _central_moments(moments, weights, members, len(members), sums)
    for member in members:
        squares = n_varying = 0
        for column in range(sums.shape[1]):
            if moments[member, COUNT, column] > 0 and sums[_SECOND, column] > 0:
                offset = moments[member, MEAN, column] - sums[_CENTRE, column]
                squares += int(1000 * min(offset * offset / sums[_SECOND, column], 1e6))
                n_varying += 1
        if weights[member] >= LONE and np.sqrt(squares / 1000) > np.sqrt(n_varying) + _OUTLYING:
            return True
    return False
