"""What the default model does with each record: search, judge, then resonate or give birth.

Ordinary records and novel ones are learnt by separate sets of categories. A category born
of a novel record is on probation: it can form a cluster, but novelty is not measured from it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.online.alarm import note_score, novelty_of
from streamclust.online.arrays import Codes, Floats
from streamclust.online.coding import encode
from streamclust.online.compiled import hot_kernel, step
from streamclust.online.matching import NOBODY, nearest, rank_categories
from streamclust.online.network import (
    BARRED,
    COUNT,
    ESTABLISHED_BAR,
    HIGHEST,
    LABELLED_BAR,
    LATEST,
    LOWEST,
    MEAN,
    NO_CLUSTER,
    OVERLAP,
    PROBATION_BAR,
    ROUGHNESS,
    SIZE,
    USES,
    VALUE,
    VALUE_WEIGHT,
    VARIANCE,
    Network,
)
from streamclust.online.search import INPUT, set_weight

# What `process` is asked to do, as a sum of flags.
JUDGE, LEARN, EXPLAIN_NOVEL, EXPLAIN_ALL = 1, 2, 4, 8

# Rows of a layout, which says for each column where a record holds it.
SOURCE, TEXT_CODE = range(2)
ABSENT = NUMERIC = -1

VERDICT = np.dtype(
    [("cluster", "i8"), ("novelty", "f8"), ("novel", "?"), ("known_cluster", "i8")], align=True
)

# How many records make a category on probation more than a stray.
SUPPORT = 5

# The probation clock advances by one for a novel record, and by this for any other.
QUIET_TICK = 1 / 25

# A pattern is surging if it takes novel records at this many times the novel rate. Records that
# are nearest to it are then novel from this share of the threshold on.
_SURGE, _FRINGE = 30, 0.75

# `recent` fades over about this many records.
RECENT_SPAN = 1000

# A category's mean is that of about its last this many records, so it follows a slow drift.
_MEMORY = 1024.0

# Values are clipped here so that the fourth power of a deviation stays finite.
_LARGEST = 1e70

_LONGEST_UNPUBLISHED = 64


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
    progress = network.progress[0]
    n_explained, cluster = 0, NO_CLUSTER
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
                verdict.novel = _is_novel(network, verdict.novelty, distance)
                if tasks & EXPLAIN_ALL or (tasks & EXPLAIN_NOVEL and verdict.novel):
                    _note_evidence(network, known, evidence[n_explained])
                    n_explained += 1
            if not (tasks & LEARN and _learn(network, known, distance, verdict)):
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
        return True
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
        number = max(-_LARGEST, min(value, _LARGEST))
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
        weight = network.columns[VALUE_WEIGHT, column] * (moments[COUNT, column] > 0)
        evidence[0, column] = values[column]
        evidence[1, column] = abs(values[column] - moments[MEAN, column]) * weight


@step
def _learn(network: Network, known: int, distance: int, verdict: Any) -> bool:
    """Learn the loaded record. True if a category's code changed."""
    progress = network.progress[0]
    progress.n_records += 1
    progress.probation_clock += 1.0 if verdict.novel else QUIET_TICK
    if known != NOBODY:
        note_score(progress, verdict.novelty, verdict.novel)
    _note_columns(network, verdict.novel)

    if verdict.novel:
        winner = _resonate_on_probation(network, distance)
    else:
        winner = known if distance <= progress.radius else NOBODY
    if winner == NOBODY:
        winner = _give_birth(network, known, verdict.novel)
    _absorb(network, winner)

    category = network.categories[winner]
    if verdict.novel:
        span = progress.n_records - category.first_hit
        often = category.hits > min(_SURGE * progress.novel_rate, 0.5) * span
        category.surging |= category.hits >= SUPPORT and often
        _ask_for_review_if_due(progress, category)
    if category.hits < category.publish_at:
        return False
    _publish(network, winner)
    return True


@step
def _resonate_on_probation(network: Network, known_distance: int) -> int:
    candidate, distance = nearest(network, PROBATION_BAR)
    if candidate == NOBODY or distance > known_distance:
        return NOBODY
    # A new pattern first gathers in one category, to show that it is no stray.
    gathering = network.categories[candidate].hits < SUPPORT and 2 * distance < known_distance
    return candidate if gathering or distance <= network.progress[0].radius else NOBODY


@step
def _give_birth(network: Network, known: int, on_probation: bool) -> int:
    progress = network.progress[0]
    parent = nearest(network, LABELLED_BAR)[0] if on_probation else known
    newborn = int(progress.n_categories)
    progress.n_categories += 1
    category = network.categories[newborn]
    category.cluster, category.first_hit = NO_CLUSTER, progress.n_records
    if parent != NOBODY:
        inherited = network.categories[parent]
        category.remoteness = inherited.remoteness
        category.surging = on_probation and inherited.surging
        if inherited.in_new_cluster or not on_probation:
            category.cluster = inherited.cluster
            category.in_new_cluster, category.in_blob = inherited.in_new_cluster, inherited.in_blob
        # Fields that the record lacks start where they are in the parent.
        for column in range(network.codes.shape[1]):
            network.moments[newborn, MEAN, column] = network.moments[parent, MEAN, column]
    if on_probation:
        category.release_at = progress.probation_clock + progress.probation
    network.lanes[PROBATION_BAR if on_probation else ESTABLISHED_BAR, newborn] = 0
    network.lanes[LABELLED_BAR, newborn] = BARRED if category.cluster == NO_CLUSTER else 0
    return newborn


@step
def _absorb(network: Network, winner: int) -> None:
    category, now = network.categories[winner], network.progress[0].n_records
    category.hits += 1
    category.weight += 1
    category.recent = faded(category.recent, now - category.last_hit) + 1
    category.last_hit = now

    values, moments = network.columns[VALUE], network.moments[winner]
    mean, variance, count = moments[MEAN], moments[VARIANCE], moments[COUNT]
    for column in range(len(values)):
        value, old_mean = values[column], mean[column]
        present = not np.isnan(value)
        new_count = min(count[column] + (1.0 if present else 0.0), _MEMORY)
        rate = 1 / new_count if present else 0.0
        deviation = value - old_mean if present else 0.0
        # Set outright the first time: adding the deviation to a stand-in would round.
        mean[column] = value if rate == 1 else old_mean + rate * deviation
        variance[column] = (1 - rate) * (variance[column] + rate * deviation * deviation)
        count[column] = new_count


@step
def faded(recent: float, n_records: int) -> float:
    """About recent · exp(-n_records / RECENT_SPAN), in arithmetic that every CPU rounds alike."""
    slowing = 1 + n_records / (16 * RECENT_SPAN)
    for _ in range(4):
        slowing = slowing * slowing
    return recent / slowing


@step
def _note_columns(network: Network, novel: bool) -> None:
    columns = network.columns
    values, lowest, highest, uses = columns[VALUE], columns[LOWEST], columns[HIGHEST], columns[USES]
    for column in range(len(values)):
        value = values[column]
        lowest[column] = value if value < lowest[column] else lowest[column]
        highest[column] = value if value > highest[column] else highest[column]
        uses[column] += 1.0 if abs(value) > 0 else 0.0
    if not novel:
        latest, roughness = columns[LATEST], columns[ROUGHNESS]
        for column in range(len(values)):
            value = values[column]
            stride = value - latest[column]
            roughness[column] += 0.0 if np.isnan(stride) else stride * stride
            latest[column] = latest[column] if np.isnan(value) else value


@step
def _ask_for_review_if_due(progress: Any, category: Any) -> None:
    progress.n_unplaced += not category.in_new_cluster
    if category.hits >= SUPPORT and (
        progress.n_unplaced >= progress.patience or progress.probation_clock >= category.release_at
    ):
        progress.review_asked = True


@step
def _publish(network: Network, winner: int) -> None:
    """Move a category's code to its mean. The mean moves ever less, so this is done ever less."""
    category = network.categories[winner]
    category.publish_at = category.hits + min(1 + category.hits // 4, _LONGEST_UNPUBLISHED)
    codes, lanes = network.codes[winner], network.lanes
    encode(network.moments[winner, MEAN], network.columns, codes)
    lanes[SIZE, winner] = set_weight(network.weights, network.probe, lanes[OVERLAP], winner, codes)
