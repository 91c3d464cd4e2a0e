"""The default model's loop over records: encode, search, judge, learn, label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Floats
from streamclust.compiled import hot_kernel, step
from streamclust.online.alarm import FURTHEST_DEVIATION, follows_on, novelty_of
from streamclust.online.coding import encode
from streamclust.online.learning import learn
from streamclust.online.matching import NOBODY, any_kin, is_foreign, nearest, rank_categories
from streamclust.online.network import (
    BARRED,
    COUNT,
    ESTABLISHED_BAR,
    LABELLED_BAR,
    MEAN,
    NO_CLUSTER,
    PROBATION_BAR,
    VALUE,
    VALUE_WEIGHT,
    Network,
)
from streamclust.online.search import INPUT

# What `process` is asked to do, as a sum of flags.
JUDGE, LEARN, EXPLAIN_NOVEL, EXPLAIN_ALL = 1, 2, 4, 8

# Rows of a layout, which says for each column where a record holds it.
SOURCE, TEXT_CODE = range(2)
ABSENT = NUMERIC = -1

VERDICT = np.dtype(
    [("cluster", "i8"), ("novelty", "f8"), ("novel", "?"), ("known_cluster", "i8")], align=True
)

# Records nearest to a surging pattern are novel from this share of the threshold on.
_FRINGE = 0.75

# Values are clipped here so that the fourth power of a deviation stays finite.
LARGEST = 1e70


@hot_kernel
def process(
    network: Network,
    records: Floats,
    layout: Codes,
    tasks: int,
    verdicts: NDArray[Any],
    evidence: Floats,
) -> tuple[int, bool, int]:
    """Do `tasks` for each record in turn, until the network needs upkeep or `evidence` is full.

    Each explained record takes one (2, columns) row of `evidence`: its values, and their
    deviations. Returns how many records were done, whether upkeep is due, and the last cluster.
    """
    n_explained, cluster = 0, NO_CLUSTER
    if tasks & LEARN and _needs_upkeep(network):
        # An interrupt came between the last call and its upkeep. There may be no room left.
        return 0, True, cluster
    for row in range(len(records)):
        verdict = verdicts[row]
        verdict.cluster = verdict.known_cluster = cluster = NO_CLUSTER
        verdict.novelty, verdict.novel = 0.0, False
        if not _load(network, records[row], layout):
            continue
        # A second round follows if learning moved a category, to label the record as it now is.
        pending = tasks
        while True:
            rank_categories(network)
            if not pending:
                break
            known, distance = nearest(network, ESTABLISHED_BAR)
            if known != NOBODY:
                verdict.known_cluster = network.categories[known].cluster
                verdict.novelty = novelty_of(network, known)
                if is_foreign(network, known) and any_kin(network, False) == NOBODY:
                    # A record of a new type is at no distance from a category, yet belongs to none.
                    verdict.novelty, distance = FURTHEST_DEVIATION, BARRED
                verdict.novel = _is_novel(network, verdict.novelty, distance)
                if tasks & EXPLAIN_ALL or (tasks & EXPLAIN_NOVEL and verdict.novel):
                    _note_evidence(network, known, evidence[n_explained])
                    n_explained += 1
            if not (tasks & LEARN and learn(network, known, distance, verdict)):
                break
            pending = 0

        labelled, _ = nearest(network, LABELLED_BAR)
        if labelled != NOBODY:
            verdict.cluster = cluster = network.categories[labelled].cluster
        if tasks & LEARN and _needs_upkeep(network):
            return row + 1, True, cluster
        if n_explained == len(evidence):
            return row + 1, False, cluster
    return len(records), False, cluster


@step
def _is_novel(network: Network, novelty: float, known_distance: int) -> bool:
    threshold = network.progress[0].threshold
    if novelty <= _FRINGE * threshold or known_distance == 0:
        return False
    if novelty > threshold:
        return not follows_on(network)
    # The fringe of a new pattern belongs to it, or the pattern would become normal through it.
    candidate, distance = nearest(network, PROBATION_BAR)
    return bool(
        candidate != NOBODY and distance < known_distance and network.categories[candidate].surging
    )


@step
def _needs_upkeep(network: Network) -> bool:
    progress = network.progress[0]
    return bool(
        progress.n_categories == len(network.categories)
        or progress.n_records >= progress.review_at
        or (progress.review_asked and progress.n_records >= progress.review_credit_at)
    )


@step
def _load(network: Network, record: Floats, layout: Codes) -> bool:
    """Spread a record over the columns and encode it. False if it has none of them."""
    values, sources, text_codes = network.columns[VALUE], layout[SOURCE], layout[TEXT_CODE]
    for column in range(len(values)):
        source = sources[column]
        values[column] = np.nan if source == ABSENT else record[np.uint32(source)]
    n_present = 0
    for column in range(len(values)):
        value, text_code = values[column], text_codes[column]
        present = abs(value) < np.inf
        number = max(-LARGEST, min(value, LARGEST))
        indicator = 1.0 if value == text_code else 0.0
        value = number if text_code == NUMERIC else indicator
        values[column] = value if present else np.nan
        n_present += present
    encode(values, network.columns, network.probe[INPUT])
    return n_present > 0


@step
def _note_evidence(network: Network, category: int, evidence: Floats) -> None:
    values, moments = network.columns[VALUE], network.moments[category]
    for column in range(len(values)):
        weight = network.columns[VALUE_WEIGHT, column] * (moments[COUNT, column] != 0)
        evidence[0, column] = values[column]
        evidence[1, column] = abs(values[column] - moments[MEAN, column]) * weight
