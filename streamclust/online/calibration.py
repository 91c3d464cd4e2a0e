"""Working out, at each review, what an ordinary record's distance from its category is."""

import math

import numpy as np

from streamclust.online.alarm import FURTHEST_DEVIATION
from streamclust.online.arrays import Codes, Flags, Floats, Indices
from streamclust.online.compiled import kernel
from streamclust.online.network import (
    CODE_WEIGHT,
    COUNT,
    GAIN,
    MEAN,
    ROUGHNESS,
    UNIT,
    VALUE_WEIGHT,
    VARIANCE,
    Network,
    in_use,
)
from streamclust.online.scaling import bend, tame_bounds

# A field that wanders slowly has shown few independent values, and will leave its range by
# itself. It counts in full only once it has shown many more than this.
_INDEPENDENT_READINGS = 60.0

# Within a category a field is taken to vary by at least this share of its whole deviation.
_LEAST_LOCAL_SHARE = 0.02

# A text value that its category has never had lies at most this many deviations out.
_NEW_TEXT_DEVIATIONS = 10.0

_MOST_REMOTE = 3.0

# A remote category stops seeming strange as it gathers about this many records.
_FAMILIAR = 100.0

_MEAN_TO_STANDARD_DEVIATION = 0.8


def calibrate(network: Network, distances: Codes, closest: Indices, is_text: Flags) -> None:
    """Set each column's weights in novelty, the typical distances, and each category's remoteness.

    `closest` is the nearest other established category of each established one.
    """
    everyone, columns = in_use(network), network.columns
    chosen = everyone.established
    known, neighbours = everyone.take(chosen), everyone.take(closest[chosen])
    weights = known.facts["weight"][:, None] * (known.moments[:, COUNT] > 0)
    shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
    low, high = tame_bounds(known)
    means = np.clip(known.moments[:, MEAN], low, high)
    variances = known.moments[:, VARIANCE]

    # A young category has shown little of its width; the gap to its neighbour stands in.
    inexperience = (known.moments[:, COUNT] > 0) / np.maximum(known.facts["weight"], 1)[:, None]
    gaps = means - np.clip(neighbours.moments[:, MEAN], low, high)
    local = variances + gaps * gaps * inexperience
    centre = (shares * means).sum(axis=0)
    overall = (shares * ((means - centre) ** 2 + variances)).sum(axis=0)
    overall = np.maximum(overall, (1e-12 * centre) ** 2 + 1e-200)

    independent = np.where(columns[ROUGHNESS] > 0, columns[ROUGHNESS] / (2 * overall), np.inf)
    trust = (columns[GAIN] > 0) / np.sqrt(1 + _INDEPENDENT_READINGS / np.maximum(independent, 1))
    unit = np.sqrt(np.maximum((shares * local).sum(axis=0), _LEAST_LOCAL_SHARE**2 * overall))
    unit[is_text] = np.maximum(unit, UNIT / np.maximum(columns[GAIN], 1) / _NEW_TEXT_DEVIATIONS)[
        is_text
    ]
    columns[CODE_WEIGHT], columns[VALUE_WEIGHT] = trust, trust / unit

    widths = bend(means, np.sqrt(variances), columns)[1] * columns[GAIN]
    code_gaps = (known.codes - neighbours.codes).astype(float)
    code_local = (_MEAN_TO_STANDARD_DEVIATION * widths) ** 2 + code_gaps**2 * inexperience
    # Sums across columns are exact or in whole numbers, so the columns' order cannot matter.
    typical_codes = math.fsum((shares * np.sqrt(code_local)).sum(axis=0) * trust)
    squares = np.minimum(local * columns[VALUE_WEIGHT] ** 2, FURTHEST_DEVIATION**2)
    lengths = np.sqrt(np.rint(squares * 256).sum(axis=1) / 256)
    share = known.facts["weight"] / known.facts["weight"].sum()
    network.progress["typical_codes"] = typical_codes = max(typical_codes, UNIT / 64)
    network.progress["typical_values"] = max((share * lengths).sum(), 1 / 4)

    weight = everyone.facts["weight"]
    remoteness = _distance_to_the_crowd(distances, weight * chosen, 2 * typical_codes)
    relative = np.minimum(remoteness / (share * remoteness[chosen]).sum(), _MOST_REMOTE)
    everyone.facts["remoteness"] = np.minimum(
        relative, 1 + (relative - 1) / (1 + weight / _FAMILIAR)
    )


@kernel
def _distance_to_the_crowd(distances: Codes, weights: Floats, softening: float) -> Floats:
    """For each category, a mean of its distances to all records that favours the near ones."""
    closeness = np.zeros(len(weights))
    for other in range(len(weights)):
        for category in range(len(weights)):
            distance = distances[other, category] + softening
            closeness[category] += weights[other] / (distance * distance)
    for category in range(len(weights)):
        closeness[category] = 1 / np.sqrt(closeness[category])
    return closeness
