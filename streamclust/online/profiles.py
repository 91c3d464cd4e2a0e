"""Clusters and strange records, described in the user's units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamclust.online.arrays import Floats, Indices
from streamclust.online.fields import Fields
from streamclust.online.network import (
    COUNT,
    HIGHEST,
    LOWEST,
    MEAN,
    NO_CLUSTER,
    VARIANCE,
    Categories,
)
from streamclust.online.reports import ClusterSummary, FieldName, Reason, Usual

# The usual range is this many deviations either side: 99% of a normal field.
_USUAL_DEVIATIONS = 2.576

# A text value is usual in a cluster from this share on, and a few of them are listed.
_USUAL_SHARE, _MOST_LISTED = 0.01, 5

CENTER, LOW, HIGH = range(3)


class Profiles(NamedTuple):
    """Where each cluster lies. A text value's centre is its share; NaN is a column never seen."""

    ids: Indices  # ascending
    ranges: Floats  # (clusters, 3, columns)


def profile(categories: Categories, columns: Floats) -> Profiles:
    clusters = categories.facts["cluster"]
    placed = np.flatnonzero(clusters != NO_CLUSTER)
    order = placed[np.argsort(clusters[placed], kind="stable")]
    ids, starts, cluster_of = np.unique(clusters[order], return_index=True, return_inverse=True)
    if not len(ids):
        return Profiles(ids, np.empty((0, 3, columns.shape[1])))
    moments = categories.moments[order]
    seen, means, variances = moments[:, COUNT] > 0, moments[:, MEAN], moments[:, VARIANCE]
    weights = categories.facts["weight"][order, None] * seen
    total = np.add.reduceat(weights, starts)
    shares = weights / np.maximum(total, 1e-300)[cluster_of]
    center = np.add.reduceat(shares * means, starts)
    squares = (means - center[cluster_of]) ** 2 + variances
    reach = _USUAL_DEVIATIONS * np.sqrt(np.add.reduceat(shares * squares, starts))

    # A skewed cluster reaches no further than its categories do, nor they past any value seen.
    own_reach = np.where(seen, 3 * np.sqrt(variances), -np.inf)
    low = np.maximum(np.minimum.reduceat(means - own_reach, starts), columns[LOWEST])
    high = np.minimum(np.maximum.reduceat(means + own_reach, starts), columns[HIGHEST])
    center = np.clip(center, low, high)
    ranges = np.stack(
        [center, np.maximum(center - reach, low), np.minimum(center + reach, high)], 1
    )
    return Profiles(ids, np.where(total[:, None] > 0, ranges, np.nan))


def summarise(categories: Categories, columns: Floats, fields: Fields) -> list[ClusterSummary]:
    """Every cluster, largest first."""
    ids, ranges = profile(categories, columns)
    facts = categories.facts
    members = facts["cluster"] == ids[:, None]
    sizes = (members * facts["hits"]).sum(axis=1)
    weights = members * facts["weight"]
    codes = weights @ categories.codes / weights.sum(axis=1)[:, None]
    departures = abs(codes - sizes @ codes / max(sizes.sum(), 1))

    summaries = []
    for index in np.argsort(-sizes, kind="stable").tolist():
        center: dict[FieldName, float | str] = {}
        usual: dict[FieldName, Usual] = {}
        for column in np.argsort(fields.is_text, kind="stable").tolist():
            field = fields.columns[column].field
            if field not in usual and not np.isnan(ranges[index, CENTER, column]):
                usual[field] = values = _usual(ranges[index], column, fields)
                if not fields.is_text[column]:
                    center[field] = float(ranges[index, CENTER, column])
                elif values:
                    center[field] = values[0]
        ranked = (fields.columns[c].field for c in np.argsort(-departures[index], kind="stable"))
        summaries.append(
            ClusterSummary(
                id=int(ids[index]),
                size=int(sizes[index]),
                center=center,
                usual=usual,
                distinctive=[field for field in dict.fromkeys(ranked) if field in center],
            )
        )
    return summaries


def reasons(
    evidence: Floats,
    ranges: Floats,
    fields: Fields,
    text_of: Callable[[FieldName], str],
    novel: bool,
    most: int,
) -> list[Reason]:
    """The fields of a record that lie outside a cluster's `ranges`, furthest from its category first.

    A novel record always has a reason, even if only its combination of values is unusual.
    """
    values, deviations = evidence
    outside = (values < ranges[LOW]) | (values > ranges[HIGH])
    for vocabulary in fields.vocabularies.values():
        own = list(vocabulary.values())
        share = (values[own] * ranges[CENTER, own]).sum()
        outside[own] = share < _USUAL_SHARE
    candidates = np.flatnonzero(outside & (deviations > 0))
    if novel and not len(candidates):
        candidates = np.flatnonzero(deviations == np.nanmax(deviations))

    found: dict[FieldName, Reason] = {}
    for column in candidates[np.argsort(-deviations[candidates], kind="stable")].tolist():
        field, text = fields.columns[column]
        if field not in found and not np.isnan(ranges[CENTER, column]):
            value = float(values[column]) if text is None else text_of(field)
            found[field] = Reason(field=field, value=value, usual=_usual(ranges, column, fields))
            if len(found) == most:
                break
    return list(found.values())


def _usual(ranges: Floats, column: int, fields: Fields) -> Usual:
    field, text = fields.columns[column]
    if text is None:
        return [float(ranges[LOW, column]), float(ranges[HIGH, column])]
    vocabulary = fields.vocabularies[field]
    shares = ranges[CENTER].take(list(vocabulary.values())).tolist()
    common = [
        (-share, text)
        for share, text in zip(shares, vocabulary, strict=True)
        if share >= _USUAL_SHARE
    ]
    return [text for _, text in sorted(common)[:_MOST_LISTED]]
