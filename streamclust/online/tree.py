"""Joining categories into a tree: Ward's method, guided by where records actually flow.

Two categories are linked when one is the runner-up for records that the other wins. Groups
that are well linked join sooner than their distance alone would say, so that a long or bent
pattern stays whole and a valley between two patterns is respected.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamclust.online.arrays import Codes, Floats, Indices
from streamclust.online.compiled import kernel, step
from streamclust.online.network import NO_CLUSTER

# Groups with no link at all are joined as if this share of the smaller one's records linked them.
_LINK_FLOOR = 0.03

# Less weight than this is a lone record, which is never a cluster.
LONE = 1.5

_MIXED = -2
_NEVER = np.float32(np.inf)


class Tree(NamedTuple):
    """The joins, first to last. A group goes by the index of one of its categories."""

    kept: Indices
    absorbed: Indices
    lighter: Floats  # the weight of the lighter side
    bridge: Floats  # the share of that weight which links the two sides
    leak: Floats  # the share of the joined group's links that lead out of it


@kernel
def count_links(neighbours: NDArray[np.int16], weights: Floats) -> NDArray[np.float32]:
    """About how many records each pair of categories has shared as winner and runner-up."""
    links = np.zeros((len(weights), len(weights)), np.float32)
    for category in range(len(weights)):
        n_noted = 0
        for neighbour in neighbours[category]:
            n_noted += neighbour >= 0
        for neighbour in neighbours[category]:
            if neighbour >= 0 and neighbour != category:
                links[category, neighbour] += weights[category] / n_noted
                links[neighbour, category] += weights[category] / n_noted
    return links


@kernel
def grow_tree(
    distances: Codes,
    weights: Floats,
    links: NDArray[np.float32],
    clusters: Indices,
    loyalty: float,
) -> Tree:
    """Join the cheapest pair of groups until one is left. Uses up `links`.

    A join within one of the present `clusters` costs `loyalty` times less.
    """
    count = len(weights)
    weight, volume = np.empty(count, np.float32), np.empty(count, np.float32)
    cluster, inner = np.empty(count, np.int64), np.zeros(count)
    ward, costs = np.empty((count, count), np.float32), np.empty(count, np.float32)
    for a in range(count):
        weight[a], cluster[a], volume[a] = weights[a], clusters[a], 1e-6
    for a in range(count):
        for b in range(count):
            distance = np.float32(distances[a, b])
            ward[a, b] = distance * distance * (weight[a] * weight[b] / (weight[a] + weight[b]))
            volume[b] += links[a, b]

    # Each group remembers its cheapest partner. A cost that a join has outdated is a lower
    # bound at most, and is only looked at again once it is the least.
    cheapest, partner = np.zeros(count, np.float32), np.full(count, -1)
    tree = Tree(
        np.empty(count - 1, np.int64),
        np.empty(count - 1, np.int64),
        np.empty(count - 1),
        np.empty(count - 1),
        np.empty(count - 1),
    )
    join = 0
    while join < count - 1:
        a = _least(cheapest)
        b = partner[a]
        if b < 0:
            _price_joins(a, ward[a], links[a], weight, volume, cluster, loyalty, costs)
            partner[a] = _least(costs)
            cheapest[a] = costs[partner[a]]
            continue

        tree.kept[join], tree.absorbed[join] = a, b
        tree.lighter[join] = min(weight[a], weight[b])
        tree.bridge[join] = links[a, b] / min(volume[a], volume[b])
        inner[a] += inner[b] + 2 * links[a, b]
        volume[a] += volume[b]
        tree.leak[join] = 1 - inner[a] / volume[a]
        cluster[a] = _joint_cluster(cluster[a], weight[a], cluster[b], weight[b])
        _join(a, b, ward, links, weight)
        for other in range(count):
            stale = (partner[other] == a) | (partner[other] == b)
            partner[other] = -1 if stale else partner[other]
        cheapest[a], cheapest[b] = 0, _NEVER
        join += 1
    return tree


@step
def _least(costs: NDArray[np.float32]) -> int:
    # Costs are never negative, so their bits sort as they do, and integers vectorise.
    least = np.int32(2**31 - 1)
    for index in range(len(costs)):
        least = min(least, np.float32(costs[index]).view(np.int32))
    first = np.int32(len(costs))
    for index in range(len(costs)):
        found = np.float32(costs[index]).view(np.int32) == least
        first = min(first, np.int32(index) if found else np.int32(len(costs)))
    return int(first)


@step
def _price_joins(
    group: int,
    ward: NDArray[np.float32],
    links: NDArray[np.float32],
    weight: NDArray[np.float32],
    volume: NDArray[np.float32],
    cluster: Indices,
    loyalty: float,
    costs: NDArray[np.float32],
) -> None:
    own_weight, own_volume = weight[group], volume[group]
    own_cluster = cluster[group] if cluster[group] >= 0 else _MIXED - 1
    one, discount, lone_discount = np.float32(1), np.float32(loyalty), np.float32(1e9)
    for other in range(len(costs)):
        ease = np.float32(_LINK_FLOOR) + links[other] / min(own_volume, volume[other])
        ease *= discount if cluster[other] == own_cluster else one
        ease *= lone_discount if min(own_weight, weight[other]) < np.float32(LONE) else one
        costs[other] = abs(ward[other]) / ease if weight[other] > 0 else _NEVER
    costs[group] = _NEVER


@step
def _joint_cluster(cluster_a: int, weight_a: float, cluster_b: int, weight_b: float) -> int:
    if cluster_a == NO_CLUSTER or cluster_b == NO_CLUSTER:
        return cluster_a if cluster_b == NO_CLUSTER else cluster_b
    return cluster_a if weight_a >= weight_b else cluster_b


@step
def _join(
    a: int,
    b: int,
    ward: NDArray[np.float32],
    links: NDArray[np.float32],
    weight: NDArray[np.float32],
) -> None:
    """Lance and Williams' update of the Ward costs, as group `b` goes into `a`."""
    weight_a, weight_b, between = weight[a], weight[b], ward[a, b]
    ward_a, ward_b, links_a, links_b = ward[a], ward[b], links[a], links[b]
    for other in range(len(weight)):
        own = weight[other]
        total = (weight_a + own) * ward_a[other] + (weight_b + own) * ward_b[other] - own * between
        ward_a[other] = max(total / (weight_a + weight_b + own), np.float32(0))
        links_a[other] += links_b[other]
    weight[a], weight[b] = weight_a + weight_b, 0
    for other in range(len(weight)):
        if weight[other] > 0:
            ward[other, a], links[other, a] = ward_a[other], links_a[other]
