"""Keeping the categories within their budget, which is also what sets the vigilance."""

from typing import Any, NamedTuple

import numpy as np

from streamclust.arrays import Codes, Flags, Floats, Indices
from streamclust.compiled import kernel, step
from streamclust.online.keeping import spared
from streamclust.online.learning import SUPPORT, faded
from streamclust.online.matching import NOBODY
from streamclust.online.network import BARRED, COUNT, MEAN, UNIT, VARIANCE, Categories

# A category that has won nothing for this many records is half as dear, and is dropped
# whole when it must go: its records are no longer the stream's.
STALE_AFTER = 50_000

# Of the budget, one part in this many is freed at a time, and one in the next may be on probation.
FREED_PART, PROBATION_PART = 8, 4

# Two categories this far apart in a column do not pool it: one of them holds a wild value.
_IRRECONCILABLE = 16 * UNIT


class Prices(NamedTuple):
    """What it would cost to give up each category."""

    closest: Indices  # among those that it may be pooled with; or itself
    cost: Floats  # infinite for one that must stay
    droppable: Flags


def price(categories: Categories, distances: Codes, n_records: int, budget: int) -> Prices:
    facts, established = categories.facts, categories.established
    free = ~facts["kept"]
    # Categories are alike if both are established or neither, and both free or kept in one cluster.
    kinds = np.where(free, 0, 2 * facts["cluster"] + 2).astype(np.int32) + established
    closest, gap, gap_to_any = _closest_alike(distances, kinds)
    stray = free & ~established & (facts["hits"] < SUPPORT) & (gap_to_any < gap)
    idle = free * (n_records - facts["last_hit"]) / STALE_AFTER
    # The fourth root lets a small, distant category outlast a large one with a close neighbour.
    cost = np.where(stray, gap_to_any, gap) * np.sqrt(np.sqrt(facts["weight"])) / (1 + idle * idle)
    if not free.all():
        cost[spared(facts, budget) | (~free & (gap == BARRED))] = np.inf
    return Prices(closest, cost, stray | (idle > 1))


def radius_for(prices: Prices, budget: int) -> float:
    """A record founds a category only if that is worth more than those next to be given up."""
    n_freed = budget // FREED_PART
    if len(prices.cost) < budget - 2 * n_freed:
        return 0.0
    return float(np.partition(prices.cost, n_freed)[n_freed])


def make_room(categories: Categories, prices: Prices, budget: int, n_wanted: int) -> Indices:
    """Merge the cheapest categories into their neighbours, in place, and return each one's heir.

    The heir is itself for a category that stays, and NOBODY for one that is dropped.
    """
    cost = prices.cost.copy()
    on_probation = np.flatnonzero(~categories.established)
    n_too_many = max(len(on_probation) - budget // PROBATION_PART, 0)
    cost[on_probation[np.argsort(cost[on_probation], kind="stable")[:n_too_many]]] = -1.0

    order = np.argsort(cost, kind="stable")
    order = order[prices.cost[order] < np.inf]
    return _give_up(categories, order, prices.closest, prices.droppable, n_wanted)


@kernel
def _give_up(
    categories: Categories, order: Indices, closest: Indices, droppable: Flags, n_wanted: int
) -> Indices:
    heirs, inherits = np.empty(len(closest), np.int64), np.empty(len(closest), np.bool_)
    for category in range(len(closest)):
        heirs[category], inherits[category] = category, False
    n_freed = 0
    for category in order:
        heir = closest[category]
        if n_freed == n_wanted or inherits[category] or heirs[heir] != heir:
            continue
        inherits[heir] = True
        n_freed += 1
        heirs[category] = NOBODY if droppable[category] or heir == category else heir
        if heirs[category] != NOBODY:
            _pool_moments(categories, category, heir)
            _pool_facts(categories.facts[category], categories.facts[heir])
    return heirs


@step
def _pool_moments(categories: Categories, leaving: int, heir: int) -> None:
    theirs, ours, codes = categories.moments[leaving], categories.moments[heir], categories.codes
    their_weight, our_weight = categories.facts[leaving].weight, categories.facts[heir].weight
    for column in range(codes.shape[1]):
        if theirs[COUNT, column] <= 0:
            continue
        if ours[COUNT, column] <= 0:
            ours[MEAN, column], ours[VARIANCE, column] = (
                theirs[MEAN, column],
                theirs[VARIANCE, column],
            )
        elif abs(codes[leaving, column] - codes[heir, column]) < _IRRECONCILABLE:
            share = their_weight / (their_weight + our_weight)
            gap = theirs[MEAN, column] - ours[MEAN, column]
            ours[MEAN, column] += share * gap
            ours[VARIANCE, column] *= 1 - share
            ours[VARIANCE, column] += share * (theirs[VARIANCE, column] + (1 - share) * gap * gap)
        ours[COUNT, column] = max(ours[COUNT, column], 0.0) + theirs[COUNT, column]


@step
def _pool_facts(theirs: Any, ours: Any) -> None:
    # The heavier of the two speaks for both, so that a pattern keeps its id.
    if theirs.weight > ours.weight:
        ours.cluster, ours.remoteness = theirs.cluster, theirs.remoteness
        ours.in_new_cluster, ours.in_blob = theirs.in_new_cluster, theirs.in_blob
    now = max(ours.last_hit, theirs.last_hit)
    ours.recent = faded(ours.recent, now - ours.last_hit) + faded(
        theirs.recent, now - theirs.last_hit
    )
    ours.first_hit, ours.last_hit = min(ours.first_hit, theirs.first_hit), now
    ours.hits += theirs.hits
    ours.weight += theirs.weight
    ours.surging |= theirs.surging


@kernel
def _closest_alike(distances: Codes, kinds: Codes) -> tuple[Indices, Codes, Codes]:
    count = len(kinds)
    closest = np.empty(count, np.int64)
    gap, gap_to_any = np.empty(count, np.int32), np.empty(count, np.int32)
    for category in range(count):
        # Each distance is packed with its category's index, so that one minimum finds both.
        best, least, kind = BARRED << 32, BARRED, kinds[category]
        for other in range(count):
            distance = distances[category, other] | BARRED * (other == category)
            least = min(least, distance)
            best = min(best, (distance | BARRED * (kinds[other] != kind)) << 32 | other)
        gap[category], gap_to_any[category] = best >> 32, least
        closest[category] = category if best >> 32 == BARRED else best & BARRED
    return closest, gap, gap_to_any
