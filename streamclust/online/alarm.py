"""How strange a record is, and how strange it must be to be called novel."""

from typing import Any

import numpy as np

from streamclust.arrays import Floats
from streamclust.compiled import step
from streamclust.online.coding import doublings, excess_of
from streamclust.online.network import (
    CODE_WEIGHT,
    COUNT,
    LATEST,
    MEAN,
    N_SCORE_BINS,
    VALUE,
    VALUE_WEIGHT,
    Network,
)
from streamclust.online.search import INPUT

WARM_UP = 256

# No single field counts for more than this many of its usual deviations.
FURTHEST_DEVIATION = 1000.0

# Squared deviations are summed as whole numbers of this fraction, which is exact in any order.
SQUARES_PER_UNIT = 256

_BINS_PER_DOUBLING = 128
_THRESHOLD_PERIOD = 128

# A tail is read off the scores only where this many lie beyond; further out it is extended.
_TAIL_SUPPORT = 4.0

# Novel scores may raise the threshold, or it could only fall. So that a fault cannot talk it
# up, they count as barely over it, and only a few times as often as they should occur.
_BARELY_OVER = 1.1
_EXCESS_RATE = 4.0
_MOST_CREDIT = 6.0


@step
def novelty_of(network: Network, category: int) -> float:
    """The record's distance from its category, in typical distances, plus that one's remoteness.

    Two distances are mixed: the city-block one between codes notices many small changes, and
    the Euclidean one in the user's units notices one large change.
    """
    values, codes = network.columns[VALUE], network.probe[INPUT]
    code_weight, value_weight = network.columns[CODE_WEIGHT], network.columns[VALUE_WEIGHT]
    mean, count = network.moments[category, MEAN], network.moments[category, COUNT]
    category_codes = network.codes[category]
    code_total = square_total = 0
    for column in range(len(values)):
        comparable = (count[column] != 0) & ~np.isnan(values[column])
        code_gap = abs(float(np.int32(codes[column] - category_codes[column])))
        deviation = abs(values[column] - mean[column]) * value_weight[column]
        deviation = min(deviation, FURTHEST_DEVIATION) if comparable else 0.0
        code_total += int(np.int32(code_gap * code_weight[column] if comparable else 0.0))
        square_total += int(np.int32(deviation * deviation * SQUARES_PER_UNIT))
    progress = network.progress[0]
    by_codes = code_total / progress.typical_codes
    by_values = np.sqrt(square_total / SQUARES_PER_UNIT) / progress.typical_values
    return float((by_codes + by_values) / 2 + network.categories[category].remoteness)


@step
def follows_on(network: Network) -> bool:
    """Whether the record is only a typical step from the latest ordinary one, as in a drift."""
    columns = network.columns
    square_total = n_compared = 0
    for column in range(columns.shape[1]):
        stride = (
            abs(columns[VALUE, column] - columns[LATEST, column]) * columns[VALUE_WEIGHT, column]
        )
        if stride > 0:
            n_compared += 1
            stride = min(stride, FURTHEST_DEVIATION)
            square_total += int(stride * stride * SQUARES_PER_UNIT)
    length = np.sqrt(square_total / SQUARES_PER_UNIT)
    return bool(n_compared and length < network.progress[0].typical_values)


@step
def note_score(progress: Any, novelty: float, novel: bool) -> None:
    """Count a learnt record's novelty towards the threshold."""
    if not novel:
        earned = progress.alarm_credit + _EXCESS_RATE * progress.novel_rate
        progress.alarm_credit = min(earned, _MOST_CREDIT)
        progress.scores[_bin_of(novelty)] += 1
    elif progress.alarm_credit >= 1:
        progress.alarm_credit -= 1
        progress.scores[_bin_of(min(novelty, progress.threshold * _BARELY_OVER))] += 1
    if progress.n_records >= WARM_UP and progress.n_records % _THRESHOLD_PERIOD == 0:
        progress.threshold = _threshold(progress.scores, progress.novel_rate)


@step
def _bin_of(novelty: float) -> int:
    # Only a damaged model gives a novelty below zero, but nothing else checks this index.
    return max(min(int(doublings(novelty) * _BINS_PER_DOUBLING), N_SCORE_BINS - 1), 0)


@step
def _threshold(scores: Floats, rate: float) -> float:
    total = 0
    for score_bin in range(N_SCORE_BINS):
        total += int(np.int32(min(scores[score_bin] * 16, 2e9)))
    wanted = rate * total / 16
    if wanted >= _TAIL_SUPPORT:
        return _score_exceeded_by(scores, wanted)
    # An exponential tail rises by the same step each time that the share beyond it halves.
    outer = _score_exceeded_by(scores, _TAIL_SUPPORT)
    rise = (outer - _score_exceeded_by(scores, 8 * _TAIL_SUPPORT)) / 3
    return outer + rise * doublings(_TAIL_SUPPORT / wanted - 1)


@step
def _score_exceeded_by(scores: Floats, n_records: float) -> float:
    beyond, score_bin = 0.0, N_SCORE_BINS - 1
    while score_bin > 0 and beyond + scores[score_bin] <= n_records:
        beyond += scores[score_bin]
        score_bin -= 1
    return excess_of((score_bin + 1) / _BINS_PER_DOUBLING)
