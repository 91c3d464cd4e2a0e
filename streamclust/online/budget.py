"""Keeping the categories within their budget, which is also what sets the vigilance."""

from typing import NamedTuple

import numpy as np

from streamclust.online.arrays import Codes, Flags, Floats, Indices
from streamclust.online.compiled import kernel
from streamclust.online.learning import SUPPORT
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

    closest: Indices  # among those that are established, or on probation, as it is; or itself
    cost: Floats
    droppable: Flags


def price(categories: Categories, distances: Codes, n_records: int) -> Prices:
    facts, established = categories.facts, categories.established
    closest, gap, gap_to_any = _closest_alike(distances, established)
    stray = ~established & (facts["hits"] < SUPPORT) & (gap_to_any < gap)
    idle = (n_records - facts["last_hit"]) / STALE_AFTER
    # The fourth root lets a small, distant category outlast a large one with a close neighbour.
    cost = np.where(stray, gap_to_any, gap) * np.sqrt(np.sqrt(facts["weight"])) / (1 + idle * idle)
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

    heirs = np.arange(len(cost))
    busy: set[int] = set()
    merges: list[int] = []
    n_freed = 0
    closest, droppable = prices.closest.tolist(), prices.droppable.tolist()
    for category in np.argsort(cost, kind="stable").tolist():
        heir = closest[category]
        if category in busy or heir in busy or (heir == category and not droppable[category]):
            continue
        busy |= {category, heir}
        heirs[category] = NOBODY if droppable[category] else heir
        merges += [] if droppable[category] else [category]
        n_freed += 1
        if n_freed == n_wanted:
            break
    _pool(categories, np.array(merges, np.int64), heirs[merges])
    return heirs


def survivors(categories: Categories, heirs: Indices) -> Categories:
    """The categories that are their own heirs, with their neighbours renumbered."""
    stays = heirs == np.arange(len(heirs))
    # The extra entry is what NOBODY, as an index, finds.
    new_index = np.append(np.cumsum(stays) - 1, NOBODY)
    kept = categories.take(stays)
    kept.facts["neighbours"] = np.append(new_index[heirs], NOBODY)[kept.facts["neighbours"]]
    return kept


def keep_only(categories: Categories, staying: Flags) -> Categories:
    return survivors(categories, np.where(staying, np.arange(len(staying)), NOBODY))


def _pool(categories: Categories, leaving: Indices, heirs: Indices) -> None:
    theirs, ours = categories.moments[leaving], categories.moments[heirs]
    comparable = abs(categories.codes[leaving] - categories.codes[heirs]) < _IRRECONCILABLE
    added = theirs[:, COUNT] * comparable
    ours[:, COUNT] += added
    share = added / np.maximum(ours[:, COUNT], 1e-300)
    gap = theirs[:, MEAN] - ours[:, MEAN]
    ours[:, MEAN] = np.where(share == 1, theirs[:, MEAN], ours[:, MEAN] + share * gap)
    ours[:, VARIANCE] *= 1 - share
    ours[:, VARIANCE] += share * (theirs[:, VARIANCE] + (1 - share) * gap * gap)
    categories.moments[heirs] = ours

    facts = categories.facts
    # The heavier of the two speaks for both, so that a pattern keeps its id.
    heavier = np.where(facts["weight"][leaving] > facts["weight"][heirs], leaving, heirs)
    pooled = facts[heavier]
    for name in ("hits", "weight"):
        pooled[name] = facts[name][leaving] + facts[name][heirs]
    latest = np.where(facts["last_hit"][leaving] > facts["last_hit"][heirs], leaving, heirs)
    pooled["last_hit"], pooled["recent"] = facts["last_hit"][latest], facts["recent"][latest]
    facts[heirs] = pooled


@kernel
def _closest_alike(distances: Codes, established: Flags) -> tuple[Indices, Codes, Codes]:
    count = len(established)
    closest = np.empty(count, np.int64)
    gap, gap_to_any = np.empty(count, np.int32), np.empty(count, np.int32)
    for category in range(count):
        closest[category], gap[category], gap_to_any[category] = category, BARRED, BARRED
    # The distances are symmetric, so one row serves every category's search at once.
    for other in range(count):
        for category in range(count):
            distance = np.int32(BARRED) if category == other else distances[other, category]
            gap_to_any[category] = min(gap_to_any[category], distance)
            nearer = (distance < gap[category]) & (established[category] == established[other])
            gap[category] = distance if nearer else gap[category]
            closest[category] = other if nearer else closest[category]
    return closest, gap, gap_to_any
