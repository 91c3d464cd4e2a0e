"""Joining categories into a tree: Ward's method, guided by which categories touch.

Each category is linked to its few nearest neighbours, if they are within reach. Groups that are
well linked join sooner than their distance alone would say, so that a long or bent pattern
stays whole and a valley between two patterns is respected.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Floats, Indices
from streamclust.compiled import kernel, step
from streamclust.online.network import NO_CLUSTER

Singles: TypeAlias = NDArray[np.float32]

# The share of a category's weight that links it to its nearest neighbour, its second…
_LINK_SHARES = (0.44, 0.22, 0.15, 0.11, 0.08)

# Two categories are within reach at this many times the sum of their radii.
_REACH = 1.5

# Groups with no link at all are joined as if this share of the lighter one linked them. With much
# more, a bent pattern is cut across; with much less, strays outlast the borders of large groups.
_LINK_FLOOR = 0.01

# Less weight than this is a lone record, which joins first and is never a cluster.
LONE = 1.5

_NEVER = np.float32(np.inf)
_UNKNOWN = -1

JOIN = np.dtype(
    [
        ("start", "i8"),  # the two sides are order[start:middle] and order[middle:stop]
        ("middle", "i8"),
        ("stop", "i8"),
        ("lighter", "f8"),  # the weight of the lighter side
        ("bridge", "f8"),  # the share of that weight which links the two sides
        ("leak", "f8"),  # the share of the joined group's weight that links it to others
    ]
)


@kernel
def link_neighbours(distances: Codes, radii: Floats, weights: Floats) -> Singles:
    count = len(weights)
    links, left = np.empty((count, count), np.float32), np.empty(count, np.float32)
    for category in range(count):
        for other in range(count):
            links[category, other] = 0
    for category in range(count):
        for other in range(count):
            left[other] = distances[category, other]
        left[category] = _NEVER
        for share in _LINK_SHARES:
            other = _least(left)
            if left[other] <= _REACH * (radii[category] + radii[other]):
                links[category, other] += share * weights[category]
                links[other, category] += share * weights[category]
            left[other] = _NEVER
    return links


def grow_tree(
    distances: Codes, weights: Floats, links: Singles, clusters: Indices, loyalty: float
) -> tuple[Indices, NDArray[Any]]:
    """Join the cheapest pair of groups until one is left. Uses up `links` and `clusters`.

    A join within one of the present `clusters` costs `loyalty` times less. Returns an order of
    the categories in which every group is a run, and the joins, first to last.
    """
    joins = np.empty(len(weights) - 1, JOIN)
    return _grow(distances, weights.astype(np.float32), links, clusters, loyalty, joins), joins


@kernel
def _grow(
    distances: Codes,
    weight: Singles,
    links: Singles,
    cluster: Indices,
    loyalty: float,
    joins: NDArray[Any],
) -> Indices:
    count = len(weight)
    ward, costs = np.empty((count, count), np.float32), np.empty(count, np.float32)
    # Each group remembers its cheapest partner. When a join outdates that, the old cost stands
    # in, and the partner is only looked for again once it is the least.
    cheapest, outward = np.empty(count, np.float32), np.empty(count, np.float32)
    partner, size = np.empty(count, np.int64), np.empty(count, np.int64)
    for a in range(count):
        cheapest[a], outward[a], partner[a], size[a] = 0, 0, _UNKNOWN, 1
    for a in range(count):
        own, row = weight[a], distances[a]
        for b in range(count):
            distance = np.float32(row[b])
            ward[a, b] = distance * distance * (own * weight[b] / (own + weight[b]))
            outward[b] += links[a, b]

    n_joins = a = 0
    while n_joins < count - 1:
        a = _least(cheapest)
        b = partner[a]
        if b == _UNKNOWN:
            _price_joins(a, ward[a], links[a], weight, cluster, loyalty, costs)
            partner[a] = _least(costs)
            cheapest[a] = costs[partner[a]]
            continue
        join = joins[n_joins]
        n_joins += 1
        # Until the order is known, these hold the two groups and the size of the second.
        join.start, join.middle, join.stop = a, b, size[b]
        join.lighter = min(weight[a], weight[b])
        join.bridge = links[a, b] / join.lighter
        outward[a] += outward[b] - 2 * links[a, b]
        join.leak = outward[a] / (weight[a] + weight[b])
        if cluster[b] != NO_CLUSTER and (weight[b] > weight[a] or cluster[a] == NO_CLUSTER):
            cluster[a] = cluster[b]
        size[a] += size[b]
        _join(a, b, ward, links, weight)
        for other in range(count):
            outdated = (partner[other] == a) | (partner[other] == b)
            partner[other] = _UNKNOWN if outdated else partner[other]
        cheapest[a], cheapest[b] = 0, _NEVER

    first, order = partner, np.empty(count, np.int64)
    first[a] = 0
    for index in range(n_joins - 1, -1, -1):
        join = joins[index]
        a, b = join.start, join.middle
        size[a] -= join.stop
        first[b] = first[a] + size[a]
        join.start, join.middle, join.stop = first[a], first[b], first[b] + join.stop
    for category in range(count):
        order[first[category]] = category
    return order


@step
def _least(costs: Singles) -> int:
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
    ward: Singles,
    links: Singles,
    weight: Singles,
    cluster: Indices,
    loyalty: float,
    costs: Singles,
) -> None:
    own_weight = weight[group]
    own_cluster = cluster[group] if cluster[group] != NO_CLUSTER else NO_CLUSTER - 1
    one, discount, lone_discount = np.float32(1), np.float32(loyalty), np.float32(1e9)
    for other in range(len(costs)):
        lighter = min(own_weight, weight[other])
        ease = np.float32(_LINK_FLOOR) + links[other] / lighter
        ease *= discount if cluster[other] == own_cluster else one
        ease *= lone_discount if lighter < np.float32(LONE) else one
        cost = abs(ward[other]) / ease
        costs[other] = cost if lighter > 0 else _NEVER
    costs[group] = _NEVER


@step
def _join(a: int, b: int, ward: Singles, links: Singles, weight: Singles) -> None:
    """Lance and Williams' update of the Ward costs, as group `b` goes into `a`."""
    weight_a, weight_b, between = weight[a], weight[b], ward[a, b]
    ward_a, ward_b, links_a, links_b = ward[a], ward[b], links[a], links[b]
    for other in range(len(weight)):
        own = weight[other]
        total = (weight_a + own) * ward_a[other] + (weight_b + own) * ward_b[other] - own * between
        ward_a[other] = max(total / (weight_a + weight_b + own), np.float32(0))
    for other in range(len(weight)):
        links_a[other] += links_b[other]
    weight[a], weight[b] = weight_a + weight_b, 0
    for other in range(len(weight)):
        if weight[other] > 0:
            ward[other, a], links[other, a] = ward_a[other], links_a[other]
