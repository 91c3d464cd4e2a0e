"""Why records are strange: their fields that lie outside the nearest cluster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.online.arrays import Floats, Indices
from streamclust.online.fields import Fields
from streamclust.online.profiles import CENTER, HIGH, LOW, USUAL_SHARE, Profiles, usual_in
from streamclust.online.reports import Reason, Usual
from streamclust.online.table import Table


def explain(
    table: Table,
    rows: Indices,
    verdicts: NDArray[Any],
    evidence: Floats,
    known: Profiles,
    fields: Fields,
    most: int,
) -> dict[int, list[Reason]]:
    """For some rows of a table, up to `most` reasons, by falling deviation from the category.

    A novel record always has a reason, even if only its combination of values is unusual.
    """
    values, deviations = evidence[: len(rows), 0], np.nan_to_num(evidence[: len(rows), 1])
    clusters = known.ids.searchsorted(verdicts["known_cluster"])
    ranges = known.ranges[clusters]
    outside = (values < ranges[:, LOW]) | (values > ranges[:, HIGH])
    deviations[np.isnan(ranges[:, CENTER])] = 0
    for vocabulary in fields.vocabularies.values():
        # The first column of a text field speaks for all of them.
        own = list(vocabulary.values())
        outside[:, own[0]] = (values[:, own] * ranges[:, CENTER, own]).sum(axis=1) < USUAL_SHARE
        deviations[:, own[0]] = deviations[:, own].max(axis=1)
        deviations[:, own[1:]] = 0

    unexplained = verdicts["novel"] & ~(outside & (deviations > 0)).any(axis=1)
    outside[unexplained, deviations[unexplained].argmax(axis=1)] = True
    deviations *= outside
    ranked = np.argsort(-deviations, axis=1, kind="stable")[:, :most]
    n_reasons = (deviations > 0).sum(axis=1).tolist()

    usual: dict[tuple[int, int], Usual] = {}
    why: dict[int, list[Reason]] = {}
    for index, (row, cluster) in enumerate(zip(rows.tolist(), clusters.tolist(), strict=True)):
        why[row] = []
        for column in ranked[index, : n_reasons[index]].tolist():
            field, text = fields.columns[column]
            if (cluster, column) not in usual:
                usual[cluster, column] = usual_in(ranges[index], column, fields)
            value = table.number_at(row, field) if text is None else table.text_at(row, field)
            why[row].append(Reason(field=field, value=value, usual=usual[cluster, column].copy()))
    return why
