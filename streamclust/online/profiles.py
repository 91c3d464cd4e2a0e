"""Clusters, described in the user's units."""

from typing import NamedTuple

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.compiled import kernel
from streamclust.online.fields import Fields
from streamclust.online.learning import SUPPORT
from streamclust.online.network import (
    CODE_WEIGHT,
    COUNT,
    HIGHEST,
    LOWEST,
    MEAN,
    NO_CLUSTER,
    VALUE_WEIGHT,
    VARIANCE,
    Categories,
)
from streamclust.online.reports import ClusterSummary, FieldName, Usual

# The usual range is this many deviations either side: 99% of a normal field.
_USUAL_DEVIATIONS = 2.576

# A text value is usual in a cluster from this share on, and a few of them are listed.
USUAL_SHARE, _MOST_LISTED = 0.01, 5

CENTER, LOW, HIGH = range(3)


class Profiles(NamedTuple):
    """Where each cluster lies. A text value's centre is its share; NaN is a column never seen."""

    ids: Indices  # ascending
    ranges: Floats  # (clusters, 3, columns)


def profile(categories: Categories, columns: Floats) -> Profiles:
    clusters = categories.facts["cluster"]
    placed = np.flatnonzero(clusters != NO_CLUSTER)
    order = placed[np.argsort(clusters[placed], kind="stable")]
    ids, starts = np.unique(clusters[order], return_index=True)
    ranges = np.full((len(ids), 3, columns.shape[1]), np.nan)
    weights = categories.facts["weight"].copy()
    _fill_ranges(categories.moments, weights, order, np.append(starts, len(order)), columns, ranges)
    return Profiles(ids, ranges)


@kernel
def _fill_ranges(
    moments: Floats,
    weights: Floats,
    order: Indices,
    edges: Indices,
    columns: Floats,
    ranges: Floats,
) -> None:
    for cluster in range(len(ranges)):
        for column in range(columns.shape[1]):
            total = center = squares = 0.0
            low, high = np.inf, -np.inf
            for member in order[edges[cluster] : edges[cluster + 1]]:
                if moments[member, COUNT, column] > 0:
                    mean, variance = (
                        moments[member, MEAN, column],
                        moments[member, VARIANCE, column],
                    )
                    total += weights[member]
                    offset = mean - center
                    center += offset * (weights[member] / total)
                    squares += weights[member] * (offset * (mean - center) + variance)
                    own_reach = 3 * np.sqrt(variance)
                    low, high = min(low, mean - own_reach), max(high, mean + own_reach)
            if total > 0:
                # A skewed cluster reaches no further than its categories, nor past any value seen.
                reach = _USUAL_DEVIATIONS * np.sqrt(max(squares / total, 0.0))
                low, high = max(low, center - reach), min(high, center + reach)
                # A few records show little of their cluster's width, so a category's stands in.
                if total < SUPPORT and columns[VALUE_WEIGHT, column] > 0:
                    deviation = columns[CODE_WEIGHT, column] / columns[VALUE_WEIGHT, column]
                    margin = _USUAL_DEVIATIONS * deviation * (1 - total / SUPPORT)
                    low, high = low - margin, high + margin
                ranges[cluster, CENTER, column] = center
                ranges[cluster, LOW, column] = max(low, columns[LOWEST, column])
                ranges[cluster, HIGH, column] = min(high, columns[HIGHEST, column])


def usual_in(ranges: Floats, column: int, fields: Fields) -> Usual:
    """What is usual, in one cluster's `ranges`, for the field that a column belongs to."""
    field, text = fields.columns[column]
    if text is None:
        return [ranges.item(LOW, column), ranges.item(HIGH, column)]
    vocabulary = fields.vocabularies[field]
    shares = zip(ranges[CENTER].take(list(vocabulary.values())).tolist(), vocabulary, strict=True)
    common = sorted((-share, text) for share, text in shares if share >= USUAL_SHARE)
    return [text for _, text in common[:_MOST_LISTED]]


def summarise(categories: Categories, columns: Floats, fields: Fields) -> list[ClusterSummary]:
    """Every cluster, largest first."""
    ids, ranges = profile(categories, columns)
    facts = categories.facts
    members = facts["cluster"] == ids[:, None]
    sizes = (members * facts["hits"]).sum(axis=1)
    weights = members * facts["weight"]
    codes = weights @ categories.codes / weights.sum(axis=1)[:, None]
    departures = abs(codes - sizes @ codes / max(sizes.sum(), 1))
    # Of a field that has both numbers and text, the numbers are shown.
    numbers_first = np.argsort(fields.is_text, kind="stable")

    summaries = []
    for index in np.argsort(-sizes, kind="stable").tolist():
        center: dict[FieldName, float | str] = {}
        usual: dict[FieldName, Usual] = {}
        for column in numbers_first[~np.isnan(ranges[index, CENTER, numbers_first])].tolist():
            field, text = fields.columns[column]
            if field not in usual:
                usual[field] = values = usual_in(ranges[index], column, fields)
                if text is None or values:
                    center[field] = (
                        ranges.item(index, CENTER, column) if text is None else values[0]
                    )
        ranked = (fields.columns[c].field for c in np.argsort(-departures[index], kind="stable"))
        summaries.append(
            ClusterSummary(
                id=int(ids[index]),
                name=None,
                pinned=False,
                size=int(sizes[index]),
                center=center,
                usual=usual,
                distinctive=[field for field in dict.fromkeys(ranked) if field in center],
            )
        )
    return summaries
