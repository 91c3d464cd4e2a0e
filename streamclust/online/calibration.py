"""Working out, at each review, what an ordinary record's distance from its category is."""

import math

import numpy as np

from streamclust.arrays import Codes, Flags, Floats, Indices
from streamclust.compiled import kernel
from streamclust.online.alarm import FURTHEST_DEVIATION, SQUARES_PER_UNIT
from streamclust.online.network import (
    ANCHOR,
    CODE_WEIGHT,
    COUNT,
    GAIN,
    MEAN,
    ROUGHNESS,
    STEEPNESS,
    UNIT,
    VALUE_WEIGHT,
    VARIANCE,
    Network,
    in_use,
)
from streamclust.online.scaling import RESOLUTION, bent_width

# A field that wanders slowly has shown few independent values, and will leave its range by
# itself. It counts in full only once it has shown many more than this.
_INDEPENDENT_READINGS = 60.0

# Within a category a field is taken to vary by at least this share of its whole deviation.
_LEAST_LOCAL_SHARE = 0.02

# A text value that its category has never had lies at most this many deviations out.
_NEW_TEXT_DEVIATIONS = 10.0

_MOST_REMOTE = 3.0

# A remote category stops seeming strange as it, or its blob, gathers about this many records.
_FAMILIAR = 30.0

_MEAN_TO_STANDARD_DEVIATION = 0.8


def calibrate(
    network: Network, distances: Codes, closest: Indices, bounds: Floats, is_text: Flags
) -> Floats:
    """Set each column's weights in novelty, the typical distances, and each category's remoteness.

    `closest` is the nearest other category of each, on probation only if it is. Returns each
    category's radius, as a distance between codes.
    """
    categories = in_use(network)
    weights = categories.facts["weight"]
    known = weights * categories.established
    codes, moments, columns = categories.codes, categories.moments, network.columns
    typical_by_column, squares, radii = _weigh_columns(
        codes, moments, weights.copy(), categories.established, closest, bounds, is_text, columns
    )
    # Sums across columns are exact, or of whole numbers, so the columns' order cannot matter.
    typical_codes = max(math.fsum(typical_by_column), UNIT / 64)
    shares = known / known.sum()
    network.progress["typical_codes"] = typical_codes
    network.progress["typical_values"] = max(
        (shares * np.sqrt(squares / SQUARES_PER_UNIT)).sum(), 1 / 4
    )

    remoteness = _distance_to_the_crowd(distances, known, 2 * typical_codes)
    relative = np.minimum(remoteness / (shares * remoteness).sum(), _MOST_REMOTE)
    facts = categories.facts
    cluster = np.unique(facts["cluster"], return_inverse=True)[1]
    evidence = np.where(facts["in_blob"], np.bincount(cluster, weights)[cluster], weights)
    faded = 1 + (relative - 1) / (1 + evidence / _FAMILIAR)
    categories.facts["remoteness"] = np.minimum(relative, faded)
    return radii + typical_codes / 2


@kernel
def _weigh_columns(
    codes: Codes,
    moments: Floats,
    weights: Floats,
    established: Flags,
    closest: Indices,
    bounds: Floats,
    is_text: Flags,
    columns: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Returns the typical gap between codes in each column, and for each category its typical
    squared deviation and its radius. Only the established set what is typical.
    """
    count, n_columns = codes.shape
    typical, local = np.zeros(n_columns), np.zeros(count)
    squares, radii = np.zeros(count), np.zeros(count)
    for column in range(n_columns):
        low, high, gain = bounds[0, column], bounds[1, column], columns[GAIN, column]
        anchor, steepness = columns[ANCHOR, column], columns[STEEPNESS, column]
        total = 1e-300
        offsets = overall = pooled = code_gaps = 0.0
        for category in range(count):
            local[category] = 0.0
            weight, neighbour = weights[category], closest[category]
            if moments[category, COUNT, column] <= 0:
                continue
            mean = min(max(moments[category, MEAN, column], low), high)
            variance = moments[category, VARIANCE, column]
            # A young category has shown little of its width; the gap to its neighbour stands in.
            inexperience = 1 / max(min(weight, moments[category, COUNT, column]), 1.0)
            gap = mean - min(max(moments[neighbour, MEAN, column], low), high)
            local[category] = variance + gap * gap * inexperience
            width = bent_width(mean, np.sqrt(variance), anchor, steepness) * gain
            width = min(width * _MEAN_TO_STANDARD_DEVIATION, 16.0 * UNIT)
            code_gap = float(codes[category, column] - codes[neighbour, column])
            code_gap = np.sqrt(width * width + code_gap * code_gap * inexperience)
            radii[category] += int(code_gap)

            if not established[category]:
                local[category] = 0.0
                continue
            total += weight
            offsets += weight * (mean - anchor)
            overall += weight * ((mean - anchor) * (mean - anchor) + variance)
            pooled += weight * local[category]
            code_gaps += weight * code_gap

        centre, rounding = offsets / total, 10 * RESOLUTION * anchor
        overall = max(overall / total - centre * centre, rounding * rounding + 1e-200)
        roughness = columns[ROUGHNESS, column]
        independent = max(roughness / (2 * overall), 1.0) if roughness > 0 else np.inf
        trust = 1 / np.sqrt(1 + _INDEPENDENT_READINGS / independent) if gain > 0 else 0.0
        unit = max(np.sqrt(pooled / total), _LEAST_LOCAL_SHARE * np.sqrt(overall))
        if is_text[column] and gain > 0:
            unit = max(unit, UNIT / gain / _NEW_TEXT_DEVIATIONS)
        columns[CODE_WEIGHT, column], columns[VALUE_WEIGHT, column] = trust, trust / unit
        typical[column] = trust * code_gaps / total
        for category in range(count):
            deviation = min(np.sqrt(local[category]) * trust / unit, FURTHEST_DEVIATION)
            squares[category] += int(deviation * deviation * SQUARES_PER_UNIT)
    return typical, squares, radii


@kernel
def _distance_to_the_crowd(distances: Codes, weights: Floats, softening: float) -> Floats:
    """For each category, a mean of its distances to all records that favours the near ones."""
    closeness = np.zeros(len(weights))
    for other in range(len(weights)):
        weight, row = weights[other], distances[other]
        for category in range(len(weights)):
            distance = row[category] + softening
            closeness[category] += weight / (distance * distance)
    for category in range(len(weights)):
        closeness[category] = 1 / np.sqrt(closeness[category])
    return closeness
