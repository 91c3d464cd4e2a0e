"""Cutting the tree of categories into at most `max_clusters` groups.

The cut undoes the last joins first, and leaves an isolated blob whole. What that saves goes
only to patterns that stand apart, so that the rest is never cut finer for it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Flags, Floats, Indices
from streamclust.online.blobs import ISOLATED, STILL_ISOLATED, blob_among, too_soon_to_tell
from streamclust.online.keeping import respect_kept
from streamclust.online.network import Categories, maturity
from streamclust.online.tree import LONE, grow_tree, link_neighbours

# The finer a stream is cut, the more arbitrary the borders, and the more a mature model
# prefers the ones it has.
_LOYALTY_PER_CLUSTER, MOST_LOYALTY = 1 / 8, 8.0

# Two halves are apart if what links them weighs less than this share of one of their categories.
_FEW_LINKS = 0.2


def group(
    categories: Categories, distances: Codes, radii: Floats, max_clusters: int, then: int, now: int
) -> tuple[Indices, Flags]:
    """The group of each category, numbered from 0, and whether that group is a blob.

    `then` and `now` are the record counts at the previous review and at this one.
    """
    weights, clusters = categories.facts["weight"].copy(), categories.facts["cluster"].copy()
    loyalty = 1 + min(max_clusters * _LOYALTY_PER_CLUSTER, MOST_LOYALTY) * maturity(now)
    links = link_neighbours(distances, radii, weights)
    order, joins = grow_tree(distances, weights, links, clusters, loyalty)
    groups, in_blob = _cut(categories, order, joins, max_clusters, then, now)
    if not categories.facts["kept"].any():
        return groups, in_blob
    # Parting kept clusters makes more groups, for which a coarser cut must make room.
    while True:
        n_cut = int(groups.max()) + 1
        redrawn = respect_kept(groups, categories.facts, distances, radii, crowded=False)
        if (n_over := int(redrawn.max()) + 1 - max_clusters) <= 0:
            return redrawn, in_blob
        if n_cut == 1:
            return respect_kept(groups, categories.facts, distances, radii, crowded=True), in_blob
        groups, in_blob = _cut(categories, order, joins, max(n_cut - n_over, 1), then, now)


def _cut(
    categories: Categories,
    order: Indices,
    joins: NDArray[Any],
    max_clusters: int,
    then: int,
    now: int,
) -> tuple[Indices, Flags]:
    weights = categories.facts["weight"]
    groups, in_blob = np.zeros(len(order), np.int64), np.zeros(len(order), bool)
    n_in_blobs = [0, *categories.facts["in_blob"][order].cumsum().tolist()]
    open_runs, n_groups = {(0, len(order))}, 1
    for depth, (start, middle, stop, lighter, bridge, leak) in enumerate(joins[::-1].tolist()):
        if (start, stop) not in open_runs or lighter < LONE:
            continue
        blob = None
        apart = bridge * min(middle - start, stop - middle) < _FEW_LINKS
        was_in_blob = n_in_blobs[stop] > n_in_blobs[start]
        if leak < (STILL_ISOLATED if was_in_blob else ISOLATED) and not apart:
            if leak < ISOLATED and too_soon_to_tell(categories, order[start:stop], now):
                continue
            blob = blob_among(categories, order[start:stop], middle - start, leak, then, now)
        if blob is not None:
            members = order[start:stop]
            in_blob[members[blob]] = True
            leaving = members[~blob & (weights[members] >= LONE)]
        elif apart or depth + 1 < max_clusters:
            leaving = order[middle:stop]
        else:
            continue
        if len(leaving) and n_groups < max_clusters:
            groups[leaving] = n_groups
            n_groups += 1
            if blob is None:
                open_runs |= {(start, middle), (middle, stop)}
    return groups, in_blob
