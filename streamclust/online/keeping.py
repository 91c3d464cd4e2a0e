"""Keeping a cluster that has a name or a pin.

The categories that it had then are marked as kept, and so are those that ordinary records found
beside them. These never change cluster, and are pooled only with each other. Categories that come
to it in any other way are free to leave again, so a kept cluster cannot creep over its neighbours.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Flags, Floats, Indices
from streamclust.online.learning import SUPPORT
from streamclust.online.network import NO_CLUSTER

# A kept cluster as a whole does not fade below this weight. So it ages only by its own records,
# and is still known in detail when it returns after any absence.
_LASTING_WEIGHT = 20_000.0

# It is not pooled further once it is down to this many categories, or its share of half of all.
_LASTING_CATEGORIES = 32

_REACH = 3.0  # of a category, in its radii


def keep(facts: NDArray[Any], cluster: int, kept: bool) -> None:
    """Start or stop keeping a cluster. What is on probation at its edge is left free."""
    members = facts["cluster"] == cluster
    if not kept:
        facts["kept"][members] = False
    elif not facts["kept"][members].any():
        core = members & ((facts["release_at"] == 0) | facts["in_new_cluster"])
        facts["kept"][core if core.any() else members] = True


def kept_weights(facts: NDArray[Any]) -> dict[int, float]:
    """Each kept cluster, with the weight of its kept categories."""
    kept = facts[facts["kept"]]
    clusters, index_of = np.unique(kept["cluster"], return_inverse=True)
    weights = np.bincount(index_of, kept["weight"])
    return dict(zip(clusters.tolist(), weights.tolist(), strict=True))


def hold_weights(facts: NDArray[Any], before: dict[int, float]) -> None:
    """Give each kept cluster back what it has lost of its lasting weight since `before`."""
    for cluster, weight in kept_weights(facts).items():
        if weight < (lasting := min(before[cluster], _LASTING_WEIGHT)):
            facts["weight"][facts["kept"] & (facts["cluster"] == cluster)] *= lasting / weight


def spared(facts: NDArray[Any], budget: int) -> Flags:
    """The categories of kept clusters that have none to give up."""
    flags: Flags = facts["kept"].copy()
    _, index_of, counts = np.unique(
        facts["cluster"][flags], return_inverse=True, return_counts=True
    )
    flags[facts["kept"]] = counts[index_of] <= min(_LASTING_CATEGORIES, budget // 2 // len(counts))
    return flags


def respect_kept(
    groups: Indices, facts: NDArray[Any], distances: Codes, radii: Floats, crowded: bool
) -> Indices:
    """`groups`, redrawn so that each kept cluster is one group and no other kept one is in it.

    What else is in their group joins them only if it is near, and they outweigh the other clusters
    there; or if things are too `crowded` for it to stay apart.
    """
    kept, former, weights = facts["kept"], facts["cluster"], facts["weight"]
    distances = distances[:, : len(groups)]
    # A kept cluster reaches as far beyond its categories as it is wide.
    reach = _REACH * radii
    for cluster in np.unique(former[kept]).tolist():
        own = np.flatnonzero(kept & (former == cluster))
        reach[own] += distances[np.ix_(own, own)].max()

    owners = np.where(kept, former, NO_CLUSTER)
    for group in np.unique(groups[kept]).tolist():
        anchors = np.flatnonzero((groups == group) & kept)
        rest = np.flatnonzero((groups == group) & ~kept)
        nearest = anchors[distances[np.ix_(rest, anchors)].argmin(axis=1)]
        far = distances[rest, nearest] > reach[nearest]
        near = ~far | (weights[rest[far]].sum() < SUPPORT)
        theirs = near & np.isin(former[rest], former[anchors])
        rivals = near & ~theirs & (former[rest] != NO_CLUSTER)
        outweigh = (
            weights[anchors].sum() + weights[rest[theirs]].sum() >= weights[rest[rivals]].sum()
        )
        joining = crowded | theirs | (near & outweigh)
        owners[rest[joining]] = former[nearest[joining]]
    redrawn: Indices = np.unique(
        np.where(owners == NO_CLUSTER, groups, len(groups) + owners), return_inverse=True
    )[1]
    return redrawn
