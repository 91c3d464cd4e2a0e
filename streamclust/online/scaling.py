"""Choosing each column's basis function and scale, from the established categories alone.

The categories are a summary of the stream that forgets as they do, so no value can hold the
scale for good. Nothing here depends on a field's unit or offset.
"""

import numpy as np

from streamclust.arrays import Flags, Floats, Indices
from streamclust.compiled import kernel, step
from streamclust.online.coding import bend, doublings, excess_of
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
    maturity,
)

# A field with more skewness than this is compressed, until it has a fifth less.
SKEWED = 1.0

# The knee of a compressed field, in mean deviations; of any other, in ranges.
_KNEE, _LINEAR_KNEE = 0.3, 4.0

# A field that has never varied gives no scale, so any change of it is this far.
_STUCK_REACH = 4 * UNIT

# Differences below this share of a value's size are rounding.
RESOLUTION = 1e-13

# A value is wild if it lies this many times further out than the few next furthest.
_WILD_FACTOR, _WILD_COMPANY = 10.0, 6

# Values beyond a gap of this ratio are wild as well.
_GULF = 20.0

# A late field has no say until it has been seen this often.
_LEAST_READINGS = 16

# A scale is kept until its successor would move the categories by this share of their spread.
_YOUNG_DEAD_BAND, _MATURE_DEAD_BAND = 0.02, 0.08


def tame_bounds(categories: Categories) -> Floats:
    """The low and the high bound of each column, past which a category's mean is wild."""
    moments = categories.moments
    means = np.where(moments[:, COUNT] > 0, moments[:, MEAN], np.inf).T.copy()
    means.sort()
    seen, rows = means < np.inf, np.arange(len(means))
    middle = np.where(seen[:, 0], means[rows, seen.sum(axis=1) // 2], 0.0)
    distances = np.where(seen, abs(means - middle[:, None]), 0.0)
    distances.sort()
    n_apart = (distances > RESOLUTION * abs(middle[:, None])).sum(axis=1)
    edge = distances[rows, -1 - np.minimum(n_apart // 2, _WILD_COMPANY)]
    # An error code recurs, and so has company; but a gulf lies between it and most categories.
    outer_half = np.arange(1, distances.shape[1]) >= distances.shape[1] - n_apart[:, None] // 2
    gulfs = outer_half & (distances[:, 1:] > _GULF * distances[:, :-1])
    gulfs &= n_apart[:, None] >= 4 * _WILD_COMPANY
    shore = np.where(gulfs, distances[:, :-1], np.inf).min(axis=1, initial=np.inf)
    reach = np.minimum(_WILD_FACTOR * edge, 2 * shore)
    return np.array([middle - reach, middle + reach])


def fit_scales(
    categories: Categories,
    bounds: Floats,
    columns: Floats,
    places: Indices,
    is_text: Flags,
    n_records: int,
) -> None:
    """Set the rows of `columns` up to LIMIT. The columns of one text field share a place."""
    weights = categories.facts["weight"]
    damped = np.sqrt(weights)
    # Half by records, and half by their roots, so that a flood of one kind cannot set the scale.
    shares = weights / weights.sum() + damped / damped.sum()
    dead_band = _YOUNG_DEAD_BAND + (_MATURE_DEAD_BAND - _YOUNG_DEAD_BAND) * maturity(n_records)
    least_readings = min(float(_LEAST_READINGS), n_records / 2)
    numeric = np.flatnonzero(~is_text)
    _fit_numeric(
        categories.moments, shares, bounds, numeric, least_readings, SKEWED, dead_band, columns
    )
    if is_text.any():
        _fit_text(categories, places[is_text], is_text, columns)


def _fit_text(categories: Categories, places: Indices, is_text: Flags, columns: Floats) -> None:
    """Two values differ by about as much as the two states of a flag do, times the root of the
    chance that two records agree. So a field of ever new values fades out.
    """
    weights = categories.facts["weight"][:, None] * (categories.moments[:, COUNT, is_text] > 0)
    total = np.maximum(weights.sum(axis=0), 1e-300)
    frequency = (weights * categories.moments[:, MEAN, is_text]).sum(axis=0) / total
    agreement = np.bincount(places, frequency * frequency)[places]
    columns[ANCHOR, is_text], columns[STEEPNESS, is_text], columns[LIMIT, is_text] = 0, 1, REACH
    # In eighths, so that it does not flutter; never zero, which would hide a missing value.
    columns[GAIN, is_text] = UNIT * np.maximum(np.rint(8 * np.sqrt(agreement)), 1 / 8) / 8


@kernel
def _fit_numeric(
    moments: Floats,
    category_shares: Floats,
    bounds: Floats,
    numeric: Indices,
    least_readings: float,
    skewed: float,
    dead_band: float,
    columns: Floats,
) -> None:
    working = np.empty((5, len(moments)))
    for column in numeric:
        # The categories that have seen this column, with wild means drawn in.
        low, high = bounds[0, column], bounds[1, column]
        count, readings, total = 0, 0.0, 1e-300
        for category in range(len(moments)):
            if moments[category, COUNT, column] > 0:
                deviation = np.sqrt(moments[category, VARIANCE, column])
                working[0, count] = min(max(moments[category, MEAN, column], low), high)
                working[1, count] = min(deviation, high - low) if high > low else deviation
                working[2, count] = category_shares[category]
                readings += moments[category, COUNT, column]
                total += category_shares[category]
                count += 1
        if readings < least_readings:
            columns[GAIN, column] = 0.0
            continue
        means, deviations, shares = working[0, :count], working[1, :count], working[2, :count]
        positions, widths = working[3, :count], working[4, :count]
        for index in range(count):
            shares[index] /= total

        mean, deviation, extent = _spread(means, deviations, shares)
        if deviation <= RESOLUTION * abs(mean):
            _set(columns, column, mean, 1 / max(RESOLUTION * abs(mean), 1e-200), UNIT, _STUCK_REACH)
            continue
        skewness = mean_deviation = 0.0
        lowest = highest = means[0]
        for index in range(count):
            standard = (means[index] - mean) / deviation
            skewness += shares[index] * standard * standard * standard
            mean_deviation += shares[index] * abs(means[index] - mean)
            lowest, highest = min(lowest, means[index]), max(highest, means[index])
        had_scale = columns[LIMIT, column] == REACH
        was_compressed = had_scale and columns[STEEPNESS, column] * extent > 1
        if abs(skewness) > (0.8 * skewed if was_compressed else skewed):
            # A skewed field is measured from its crowded end.
            anchor = lowest if skewness > 0 else highest
            # Values that span decades have their knee among the small ones.
            spacing = min(mean_deviation, 4 * _geometric_distance(means, shares, anchor, deviation))
            steepness = 1 / (_KNEE * spacing)
        else:
            anchor, steepness = mean, 1 / (_LINEAR_KNEE * extent)

        for index in range(count):
            positions[index] = bend(means[index], anchor, steepness)
            widths[index] = bent_width(means[index], deviations[index], anchor, steepness)
        _, deviation, extent = _spread(positions, widths, shares)
        # Between standardising, which inflates rare flags, and min-max, which one tail flattens.
        gain = UNIT / max(np.sqrt(deviation * extent), 1e-6)

        for index in range(count):
            former = bend(means[index], columns[ANCHOR, column], columns[STEEPNESS, column])
            positions[index] = positions[index] * gain - former * columns[GAIN, column]
            widths[index] = 0.0
        if not (had_scale and _spread(positions, widths, shares)[1] < dead_band * deviation * gain):
            _set(columns, column, anchor, steepness, gain, REACH)


@step
def _geometric_distance(means: Floats, shares: Floats, anchor: float, deviation: float) -> float:
    """The geometric mean distance from the anchor, of the categories that are not on it."""
    floor = deviation * 1e-9
    total = levels = 0.0
    for index in range(len(means)):
        distance = abs(means[index] - anchor)
        share = shares[index] * (distance > floor)
        total += share
        levels += share * doublings(distance / floor)
    return excess_of(levels / total) * floor if total > 0 else deviation


@step
def bent_width(mean: float, deviation: float, anchor: float, steepness: float) -> float:
    """How wide a category is after the basis function."""
    return (
        bend(mean + deviation, anchor, steepness) - bend(mean - deviation, anchor, steepness)
    ) / 2


@step
def _set(
    columns: Floats, column: int, anchor: float, steepness: float, gain: float, limit: int
) -> None:
    columns[ANCHOR, column], columns[STEEPNESS, column] = anchor, steepness
    columns[GAIN, column], columns[LIMIT, column] = gain, limit


@step
def _spread(positions: Floats, widths: Floats, shares: Floats) -> tuple[float, float, float]:
    """The mean, standard deviation and range."""
    # Measured from one of the values, so that a field that never varies has no deviation at all.
    mean = lowest = highest = variance = 0.0
    for index in range(len(positions)):
        offset = positions[index] - positions[0]
        mean += shares[index] * offset
        lowest, highest = min(lowest, offset - widths[index]), max(highest, offset + widths[index])
    for index in range(len(positions)):
        offset = positions[index] - positions[0] - mean
        variance += shares[index] * (offset * offset + widths[index] * widths[index])
    return positions[0] + mean, np.sqrt(variance), highest - lowest
