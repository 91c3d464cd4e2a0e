"""Why records are strange: their fields that lie outside the nearest cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Flags, Floats, Indices
from streamclust.compiled import kernel
from streamclust.online.fields import Fields
from streamclust.online.processing import LARGEST
from streamclust.online.profiles import CENTER, HIGH, LOW, USUAL_SHARE, Profiles, usual_in
from streamclust.online.reports import FieldName, Reason, Usual

_NO_MORE = -1


def explain(
    value_at: Callable[[int, FieldName], Any],
    rows: Indices,
    verdicts: NDArray[Any],
    evidence: Floats,
    known: Profiles,
    fields: Fields,
    most: int,
) -> dict[int, list[Reason]]:
    """For some rows of a batch, up to `most` reasons, by falling deviation from the category.

    A novel record has a reason even if only its combination of values is unusual, unless no
    established cluster has had any of its fields.
    """
    clusters = known.ids.searchsorted(verdicts["known_cluster"])
    ranked = np.full((len(rows), most), _NO_MORE)
    novel = verdicts["novel"].copy()
    _rank(evidence, known.ranges, clusters, novel, fields.places, fields.is_text, ranked)
    numbers = evidence[np.arange(len(rows))[:, None], 0, ranked]

    usual: dict[tuple[int, int], Usual] = {}
    why: dict[int, list[Reason]] = {}
    found = zip(rows.tolist(), clusters.tolist(), ranked.tolist(), numbers.tolist(), strict=True)
    for row, cluster, columns, values in found:
        why[row] = reasons = []
        for column, value in zip(columns, values, strict=True):
            if column == _NO_MORE:
                break
            field, text = fields.columns[column]
            if text is not None or abs(value) >= LARGEST:
                value = value_at(row, field)
            if (cluster, column) not in usual:
                usual[cluster, column] = usual_in(known.ranges[cluster], column, fields)
            reasons.append({"field": field, "value": value, "usual": usual[cluster, column].copy()})
    return why


@kernel
def _rank(
    evidence: Floats,
    ranges: Floats,
    clusters: Indices,
    novel: Flags,
    places: Indices,
    is_text: Flags,
    ranked: Indices,
) -> None:
    """Fill each row of `ranked` with columns. The first column of a text field speaks for all."""
    deviations, text_shares = np.empty(len(places)), np.empty(len(places))
    for row in range(len(ranked)):
        values, usual = evidence[row, 0], ranges[clusters[row]]
        for column in range(len(places)):
            deviations[column] = text_shares[column] = 0.0
        for column, place in enumerate(places):
            if evidence[row, 1, column] > deviations[place] and not np.isnan(usual[CENTER, column]):
                deviations[place] = evidence[row, 1, column]
            text_shares[place] += values[column] * usual[CENTER, column]

        # Those within the cluster's range are negated, to be taken only for want of any other.
        for column in range(len(places)):
            inside = usual[LOW, column] <= values[column] <= usual[HIGH, column]
            if text_shares[column] >= USUAL_SHARE if is_text[column] else inside:
                deviations[column] = -deviations[column]
        for place in range(ranked.shape[1]):
            furthest = furthest_inside = 0
            for column in range(len(places)):
                furthest = column if deviations[column] > deviations[furthest] else furthest
                if deviations[column] < deviations[furthest_inside]:
                    furthest_inside = column
            if deviations[furthest] <= 0:
                if place == 0 and novel[row] and deviations[furthest_inside] < 0:
                    ranked[row, 0] = furthest_inside
                break
            ranked[row, place], deviations[furthest] = furthest, 0.0
