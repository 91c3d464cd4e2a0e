"""Choosing each column's basis function and scale, from the established categories alone.

The categories are a summary of the stream that forgets as they do, so no value can hold the
scale for good. Nothing here depends on a field's unit or offset.
"""

from typing import NamedTuple

import numpy as np

from streamclust.online.arrays import Flags, Floats, Indices
from streamclust.online.coding import bend_rows
from streamclust.online.network import (
    ANCHOR,
    COUNT,
    GAIN,
    LIMIT,
    MEAN,
    REACH,
    STEEPNESS,
    UNIT,
    VARIANCE,
    Categories,
)

# A field with more skewness than the first is compressed, until it has less than the second.
SKEWED, NO_LONGER_SKEWED = 1.0, 0.8

# The knee of a compressed field, in mean deviations; of any other, in ranges.
KNEE, LINEAR_KNEE = 0.3, 4.0

# A field that has never varied gives no scale, so any change of it is this far.
_STUCK_REACH = 4 * UNIT

# Differences below this share of a value's size are rounding.
_RESOLUTION = 1e-13

# A value is wild if it lies this many times further out than the few next furthest.
_WILD_FACTOR, _WILD_COMPANY = 30.0, 6

# A late field has no say until it has been seen this often.
_LEAST_READINGS = 16

# A scale is kept until its successor would move the categories by this share of their spread.
_DEAD_BAND = 0.05


class Spread(NamedTuple):
    """How each column is distributed."""

    mean: Floats
    deviation: Floats  # the standard one
    extent: Floats


def shares_of(categories: Categories) -> Floats:
    """Each category's share in each column. The root keeps a flood from setting the scale."""
    weights = np.sqrt(categories.facts["weight"])[:, None] * (categories.moments[:, COUNT] > 0)
    shares: Floats = weights / np.maximum(weights.sum(axis=0), 1e-300)
    return shares


def tame_bounds(categories: Categories) -> tuple[Floats, Floats]:
    """For each column, the bounds past which a category's mean is wild."""
    means = np.sort(
        np.where(categories.moments[:, COUNT] > 0, categories.moments[:, MEAN], np.inf).T
    )
    rows, seen = np.arange(len(means)), (means < np.inf).sum(axis=1)
    middle = np.where(seen > 0, means[rows, seen // 2], 0.0)
    distances = np.sort(np.where(means < np.inf, abs(means - middle[:, None]), 0.0))
    n_apart = (distances > _RESOLUTION * abs(middle[:, None])).sum(axis=1)
    reach = _WILD_FACTOR * distances[rows, -1 - np.minimum(n_apart // 2, _WILD_COMPANY)]
    return middle - reach, middle + reach


def fit_numeric_scales(categories: Categories, columns: Floats, n_records: int) -> Floats:
    """The rows of `columns` up to LIMIT, as these categories call for."""
    shares = shares_of(categories)
    low, high = tame_bounds(categories)
    means = np.clip(categories.moments[:, MEAN], low, high)
    deviations = np.sqrt(categories.moments[:, VARIANCE])
    deviations = np.where(high > low, np.minimum(deviations, high - low), deviations)

    raw = _spread(means, deviations, shares)
    stuck = raw.deviation <= _RESOLUTION * abs(raw.mean)
    standard = (means - raw.mean) / np.where(stuck, np.inf, raw.deviation)
    skewness = (shares * standard * standard * standard).sum(axis=0)
    was_compressed = columns[STEEPNESS] * raw.extent > 1
    compressed = abs(skewness) > np.where(was_compressed, NO_LONGER_SKEWED, SKEWED)

    # A skewed field is measured from its crowded end.
    toward_tail = np.where(skewness < 0, -1.0, 1.0)
    crowded_end = np.where(shares > 0, means * toward_tail, np.inf).min(axis=0) * toward_tail
    mean_deviation = (shares * abs(means - raw.mean)).sum(axis=0)
    knee = np.where(compressed, KNEE * mean_deviation, LINEAR_KNEE * raw.extent)
    knee = np.where(stuck, _RESOLUTION * abs(raw.mean), knee)

    scales = np.empty((LIMIT + 1, len(knee)))
    scales[ANCHOR] = np.where(compressed, crowded_end, raw.mean)
    scales[STEEPNESS] = 1 / np.maximum(knee, 1e-200)
    positions, widths = bend(means, deviations, scales)
    bent = _spread(positions, widths, shares)
    # Halfway between standardising, which inflates rare flags, and min-max, which one tail flattens.
    step = np.sqrt(bent.deviation * bent.extent)
    scales[GAIN] = UNIT / np.where(stuck | (step == 0), 4.0, step)
    scales[LIMIT] = np.where(stuck, _STUCK_REACH, REACH)

    former = bend_rows(means, columns[ANCHOR], columns[STEEPNESS]) * columns[GAIN]
    movement = _spread(positions * scales[GAIN] - former, np.zeros(1), shares).deviation
    settled = (movement < _DEAD_BAND * bent.deviation * scales[GAIN]) & (columns[LIMIT] == REACH)
    scales[:, settled & ~stuck] = columns[: LIMIT + 1, settled & ~stuck]

    readings = categories.moments[:, COUNT].sum(axis=0)
    scales[:, readings < min(_LEAST_READINGS, n_records / 2)] = 0.0
    return scales


def fit_text_scales(categories: Categories, fields: Indices, is_text: Flags) -> Floats:
    """The same rows for the columns of text values. `fields` numbers each column's field.

    Two values differ by about as much as the two states of a flag, times the root of the chance
    that two records agree. So a field of ever new values fades out.
    """
    weights = categories.facts["weight"][:, None] * (categories.moments[:, COUNT, is_text] > 0)
    total = np.maximum(weights.sum(axis=0), 1e-300)
    frequency = (weights * categories.moments[:, MEAN, is_text]).sum(axis=0) / total
    agreement = np.bincount(fields[is_text], frequency * frequency)[fields[is_text]]
    scales = np.zeros((LIMIT + 1, len(frequency)))
    scales[STEEPNESS], scales[LIMIT] = 1.0, REACH
    # In eighths, so that it does not flutter; never zero, which would hide a missing value.
    scales[GAIN] = UNIT * np.maximum(np.rint(8 * np.sqrt(agreement)), 1 / 8) / 8
    return scales


def bend(means: Floats, deviations: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Where categories lie after the basis function, and how wide they are there."""
    anchor, steepness = scales[ANCHOR], scales[STEEPNESS]
    above, below = (bend_rows(means + d, anchor, steepness) for d in (deviations, -deviations))
    return bend_rows(np.ascontiguousarray(means), anchor, steepness), (above - below) / 2


def _spread(positions: Floats, widths: Floats, shares: Floats) -> Spread:
    seen = shares > 0
    # Measured from one of the values, so that a field that never varies has no deviation at all.
    origin = positions[seen.argmax(axis=0), np.arange(positions.shape[1])]
    offsets = np.where(seen, positions - origin, 0.0)
    widths = widths * seen
    mean = (shares * offsets).sum(axis=0)
    deviation = np.sqrt((shares * ((offsets - mean) ** 2 + widths**2)).sum(axis=0))
    extent = (offsets + widths).max(axis=0) - (offsets - widths).min(axis=0)
    return Spread(origin + mean, deviation, extent)
