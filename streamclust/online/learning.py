"""How the default model learns a record: it resonates with a category, or founds one.

Ordinary records and novel ones are learnt by separate sets of categories. A category born
of a novel record is on probation: it can form a cluster, but novelty is not measured from it.
"""

from typing import Any

import numpy as np

from streamclust.compiled import step
from streamclust.online.alarm import note_score
from streamclust.online.coding import encode
from streamclust.online.matching import NOBODY, any_kin, is_foreign, nearest
from streamclust.online.network import (
    BARRED,
    BORROWED,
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
    VARIANCE,
    Network,
)
from streamclust.online.search import CHANGED, set_weight

# How many records make a category on probation more than a stray.
SUPPORT = 5

# Until then it gathers records from up to this many typical distances away.
_GATHERING_REACH = 5

# The probation clock advances by one for a novel record, and by this for any other.
QUIET_TICK = 1 / 25

# A pattern is surging if it takes novel records at this many times the novel rate.
_SURGE = 30

# `recent` fades over about this many records.
RECENT_SPAN = 1000

# A category's mean is that of about its last this many records, so it follows a slow drift.
_MEMORY = 1024.0

# After this many hits its code ignores moves of less than this share of a typical distance, which
# would carry the borders of clusters to and fro. Within a blob there are no borders.
SETTLED, _WOBBLE = 24, 0.3

# A category's code follows its mean at least once in this many hits.
_LONGEST_UNPUBLISHED = 64


@step
def learn(network: Network, known: int, distance: int, verdict: Any) -> bool:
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
        resonates = known != NOBODY and distance <= progress.radius
        winner = known if resonates and not is_foreign(network, known) else NOBODY
    if winner == NOBODY:
        winner = _give_birth(network, known, verdict.novel)
    _absorb(network, winner)

    category = network.categories[winner]
    if verdict.novel:
        if category.hits <= SUPPORT:
            # Time spent as a stray does not count, or an old spike would vouch for a new fault.
            category.release_at = progress.probation_clock + progress.probation
        span = progress.n_records - category.first_hit
        often = category.hits > min(_SURGE * progress.novel_rate, 0.5) * span
        often |= category.recent > min(_SURGE * progress.novel_rate, 0.5) * RECENT_SPAN
        category.surging |= category.hits >= SUPPORT and often
        _ask_for_review_if_due(network, category)
    return bool(category.hits >= category.publish_at and _publish(network, winner))


@step
def _resonate_on_probation(network: Network, known_distance: int) -> int:
    candidate, distance = nearest(network, PROBATION_BAR)
    if candidate != NOBODY and is_foreign(network, candidate):
        return any_kin(network, True) if known_distance == BARRED else NOBODY
    if candidate == NOBODY or distance > known_distance:
        return NOBODY
    # A new pattern first gathers in one category, to show that it is no stray.
    progress = network.progress[0]
    close = distance < min(known_distance / 2, _GATHERING_REACH * progress.typical_codes)
    gathering = close and network.categories[candidate].hits < SUPPORT
    return candidate if gathering or distance <= progress.radius else NOBODY


@step
def _give_birth(network: Network, known: int, on_probation: bool) -> int:
    progress = network.progress[0]
    parent, distance = nearest(network, LABELLED_BAR) if on_probation else (known, 0)
    newborn = int(progress.n_categories)
    progress.n_categories += 1
    category = network.categories[newborn]
    category.cluster, category.first_hit = NO_CLUSTER, progress.n_records
    if parent != NOBODY:
        inherited = network.categories[parent]
        category.remoteness = inherited.remoteness
        category.surging = on_probation and inherited.surging
        beside = distance < _GATHERING_REACH * progress.typical_codes
        if not on_probation or (inherited.in_new_cluster and beside):
            category.cluster = inherited.cluster
            category.in_new_cluster, category.in_blob = inherited.in_new_cluster, inherited.in_blob
            # Until the alarm works, a record of any new pattern passes for an ordinary one.
            category.kept = inherited.kept and progress.threshold < np.inf
        # In the fields that the record lacks, it stands and is judged where its parent does.
        theirs, ours = network.moments[parent], network.moments[newborn]
        for column in range(ours.shape[1]):
            ours[MEAN, column] = theirs[MEAN, column]
            ours[COUNT, column] = BORROWED if theirs[COUNT, column] else 0.0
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
        new_count = min(max(count[column], 0.0) + 1, _MEMORY) if present else count[column]
        rate = 1 / new_count if present else 0.0
        deviation = value - old_mean if present else 0.0
        # Set outright the first time: adding the deviation to a stand-in would round.
        mean[column] = value if rate == 1 else old_mean + rate * deviation
        variance[column] = (1 - rate) * (variance[column] + rate * deviation * deviation)
        count[column] = new_count


@step
def faded(recent: Any, n_records: Any) -> Any:
    """About recent · exp(-n_records / RECENT_SPAN), in arithmetic that every CPU rounds alike."""
    slowing = 1 + n_records / (16 * RECENT_SPAN)
    for _ in range(4):
        slowing = slowing * slowing
    return recent / slowing


@step
def _note_columns(network: Network, novel: bool) -> None:
    columns = network.columns
    values, lowest, highest, uses = columns[VALUE], columns[LOWEST], columns[HIGHEST], columns[USES]
    n_extremes = 0
    for column in range(len(values)):
        value = values[column]
        n_extremes += (value < lowest[column]) | (value > highest[column])
        uses[column] += 1.0 if abs(value) > 0 else 0.0
    # This loop compiles to masked stores, which some CPUs are slow at, and is seldom needed.
    for column in range(len(values) if n_extremes else 0):
        value = values[column]
        lowest[column] = value if value < lowest[column] else lowest[column]
        highest[column] = value if value > highest[column] else highest[column]
    if not novel:
        latest, roughness = columns[LATEST], columns[ROUGHNESS]
        for column in range(len(values)):
            value = values[column]
            stride = value - latest[column]
            roughness[column] += 0.0 if np.isnan(stride) else stride * stride
            latest[column] = latest[column] if np.isnan(value) else value


@step
def _ask_for_review_if_due(network: Network, category: Any) -> None:
    progress = network.progress[0]
    progress.n_unplaced += not category.in_new_cluster
    due = progress.n_unplaced >= progress.patience or _has_served(progress, category)
    progress.review_asked |= due and category.hits >= SUPPORT
    # A new regime that drifts has left its first categories behind by the time they have served.
    for other in network.categories[: progress.n_categories]:
        progress.review_asked |= other.surging and _has_served(progress, other)


@step
def _has_served(progress: Any, category: Any) -> bool:
    return bool(0 < category.release_at <= progress.probation_clock)


@step
def _publish(network: Network, winner: int) -> bool:
    """Move a category's code to its mean. The mean moves ever less, so this is done ever less."""
    category, codes, lanes = network.categories[winner], network.codes[winner], network.lanes
    category.publish_at = category.hits + min(1 + category.hits // 4, _LONGEST_UNPUBLISHED)
    moved = network.probe[CHANGED]
    encode(network.moments[winner, MEAN], network.columns, moved)
    movement = np.int32(0)
    for column in range(len(codes)):
        movement = np.int32(movement + abs(np.int32(moved[column] - codes[column])))
    settled = category.hits > SETTLED and not category.in_blob
    if settled and movement < _WOBBLE * network.progress[0].typical_codes:
        return False
    for column in range(len(codes)):
        codes[column] = moved[column]
    lanes[SIZE, winner] = set_weight(network.weights, network.probe, lanes[OVERLAP], winner, codes)
    return True
