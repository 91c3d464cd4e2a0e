"""Cutting the tree of categories into at most `max_clusters` groups.

The cut undoes the last joins first, and spends none of the budget on splitting an isolated blob.
"""

import numpy as np

from streamclust.online.arrays import Codes, Flags, Floats, Indices
from streamclust.online.blobs import N_SUMS, is_blob
from streamclust.online.compiled import kernel
from streamclust.online.learning import faded
from streamclust.online.network import Categories
from streamclust.online.tree import LONE, Tree, count_links, grow_tree

# A mature model prefers its present clusters by this factor; a young one has less to lose.
_LOYALTY, _MATURE = 3.0, 10_000

# A group is isolated, or two halves are apart, if they share less than this of their links.
_FEW_LINKS = 0.05


def group(
    categories: Categories, distances: Codes, max_clusters: int, n_records: int
) -> tuple[Indices, Flags]:
    """The group of each category, numbered from 0, and whether that group is a blob."""
    facts = categories.facts
    weights, clusters = facts["weight"].copy(), facts["cluster"].copy()
    links = count_links(facts["neighbours"].copy(), weights)
    loyalty = 1 + (_LOYALTY - 1) * min(n_records / _MATURE, 1)
    tree = grow_tree(distances, weights, links, clusters, loyalty)
    former_blobs = np.where(facts["in_blob"], clusters, -1)
    recent = faded.py_func(facts["recent"].copy(), n_records - facts["last_hit"])
    return _cut(tree, categories.moments, weights, recent, former_blobs, max_clusters)


@kernel
def _cut(
    tree: Tree,
    moments: Floats,
    weights: Floats,
    recent: Floats,
    former_blobs: Indices,
    max_clusters: int,
) -> tuple[Indices, Flags]:
    count = len(weights)
    # Chained so that a group is a run that starts at its own index, `kept` side first.
    following, last, size = np.full(count, -1), np.full(count, -1), np.full(count, 1)
    for category in range(count):
        last[category] = category
    for join in range(count - 1):
        kept, absorbed = tree.kept[join], tree.absorbed[join]
        following[last[kept]], last[kept] = absorbed, last[absorbed]
        size[kept] += size[absorbed]

    groups, in_blob = np.full(count, 0), np.zeros(count, np.bool_)
    closed = np.zeros(count, np.bool_)
    members, scratch = np.full(count, 0), np.zeros((N_SUMS, moments.shape[2]))
    n_groups = 1
    for join in range(count - 2, -1, -1):
        kept, absorbed = tree.kept[join], tree.absorbed[join]
        n_members = size[kept]
        size[kept] -= size[absorbed]
        closed[kept] |= tree.lighter[join] < LONE
        if not closed[kept]:
            member = kept
            for place in range(n_members):
                members[place], member = member, following[member]
            both, n_kept = members[:n_members], size[kept]
            isolated = tree.leak[join] < _FEW_LINKS < tree.bridge[join]
            if isolated and is_blob(moments, weights, recent, former_blobs, both, n_kept, scratch):
                closed[kept] = True
                for member in both:
                    in_blob[member] = True
            elif n_groups < max_clusters:
                for member in both[n_kept:]:
                    groups[member] = n_groups
                n_groups += 1
            else:
                closed[kept] = True
        closed[absorbed] = closed[kept]
    return groups, in_blob
