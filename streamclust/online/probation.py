"""Deciding, at each review, which categories on probation have become part of the normal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Flags, Floats
from streamclust.online.learning import RECENT_SPAN
from streamclust.online.network import COUNT, MEAN, Categories

# A pattern is only rare, and not new, if at its present rate fewer than this many of its
# records should have come before its first one did.
_MISSED_BY_CHANCE = 8

_LULL = 40
_LEAST_TO_JUDGE_STRAYS, _MOST_STRAYS = 16, 4


def release(categories: Categories, clock: float, now: int) -> Flags:
    """Establish the patterns that have served their time. Returns the strays that have, too."""
    facts = categories.facts
    waiting = np.flatnonzero(~categories.established)
    expired = np.zeros(len(facts), bool)
    if not len(waiting):
        return expired
    theirs = facts.take(waiting)
    # A new cluster is judged whole; any other category by itself.
    _, pattern = np.unique(
        np.where(theirs["in_new_cluster"], theirs["cluster"], -1 - waiting), return_inverse=True
    )
    served = np.bincount(pattern, theirs["release_at"] <= clock) > 0
    recurs = np.bincount(pattern, theirs["hits"]) > 1
    released = waiting[(recurs & (served | _merely_rare(theirs, pattern, now)))[pattern]]
    facts["release_at"][released], facts["surging"][released] = 0, False
    expired[waiting] = (served & ~recurs)[pattern]
    return expired


def detain_wild(categories: Categories, bounds: Floats, release_at: float) -> None:
    """Put on probation each lone wild record that came before the alarm could catch it."""
    established, means = categories.established, categories.moments[:, MEAN]
    beyond = ((means < bounds[0]) | (means > bounds[1])) & (categories.moments[:, COUNT] > 0)
    beyond &= established[:, None]
    # Many of them are a second pattern, whose categories are young.
    wild = (beyond & (beyond.sum(axis=0) <= _MOST_STRAYS)).any(axis=1)
    wild &= categories.facts["hits"] == 1
    if established.sum() >= max(_LEAST_TO_JUDGE_STRAYS, 2 * wild.sum() + 1):
        categories.facts["release_at"][wild] = release_at


def _merely_rare(facts: NDArray[Any], pattern: NDArray[np.intp], now: int) -> Flags:
    hits = np.bincount(pattern, facts["hits"])
    first_hit, last_hit = np.full(len(hits), 2**62), np.zeros(len(hits), np.int64)
    np.minimum.at(first_hit, pattern, facts["first_hit"])
    np.maximum.at(last_hit, pattern, facts["last_hit"])
    rate = (hits - 1) / (last_hit - first_hit + 1)
    surging = np.bincount(pattern, facts["surging"]) > 0
    # An old stray and a fault now would also average out to a low rate, so wait for a lull.
    idle = now - last_hit
    lull = (idle > _LULL) & ~(surging & (idle < RECENT_SPAN)).any()
    rare: Flags = (rate * first_hit < _MISSED_BY_CHANCE) & lull & ~surging
    return rare
