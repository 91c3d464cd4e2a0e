"""Which neighbours SMOM may draw a new case towards, and how much it favours each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors

from streamclust.arrays import Flags, Floats, Indices
from streamclust.series.work import spans

# The paper's w1, w2, r1 and r2.
_ROOM_WEIGHT, _MAJORITY_WEIGHT, _COUNT_WEIGHT, _ENTROPY_WEIGHT = 0.2, 0.5, 1 / 3, 0.2
# The weight of a direction along which lies no other class.
_SAFE = 1 + _ROOM_WEIGHT / np.e
_CELLS_AT_ONCE, _MEMBERS_AT_ONCE = 1 << 22, 128
# scikit-learn's own choice, a tree for up to 15 features, can take five times as long.
_MOST_FEATURES_FOR_A_TREE = 6
_ROUNDING = 1e-9


class Density(NamedTuple):
    """What makes a cluster dense: the paper's k2, rTh and nTh."""

    neighbours: int
    core_share: float
    least_size: int


def directions(
    table: Floats, codes: Indices, code: int, choices: int, density: Density
) -> tuple[Indices, Floats]:
    """For each case of a class: its partners, as places in the class, and their weights.

    A case is its own first partner.
    """
    members, sizes = np.flatnonzero(codes == code), np.bincount(codes)
    choices, reach = min(choices, len(members) - 1), min(density.neighbours, len(members) - 1)
    place_of = np.full(len(codes), -1)
    place_of[members] = np.arange(len(members))
    partners = np.empty((len(members), choices + 1), np.int64)
    nearest = np.empty((len(members), reach), np.int64)
    counts, one_hot = np.empty((len(members), choices, len(sizes)), np.float32), np.eye(len(sizes))
    for place, near, offsets, squares in _around(table, members, max(choices, reach)):
        kin = np.flatnonzero(codes[near] == code)[: choices + 1]
        partners[place], nearest[place] = place_of[near[kin]], place_of[near[1 : reach + 1]]
        # By Thales, the ball on a diameter holds the points that see it at an obtuse angle.
        slack = _ROUNDING / 2 * (1 + squares[kin[1:], None])
        counts[place] = (squares <= offsets[kin[1:]] @ offsets.T + slack) @ one_hot[codes[near]]

    is_outstanding = _outstanding(nearest, density)
    weights = np.ones(partners.shape)
    weights[:, 0] = 0
    trapped = np.flatnonzero(~is_outstanding)
    neighbours = partners[trapped, 1:]
    is_mutual = (partners[neighbours] == trapped[:, None, None]).any(axis=2)
    counted = _direction_weights(counts[trapped].astype(float), code, sizes)
    weights[trapped, 1:] = np.where(is_outstanding[neighbours] & is_mutual, _SAFE, counted)
    weights[trapped, 0] = _SAFE * (weights[trapped] <= 1).all(axis=1)
    return partners, weights


def _around(
    table: Floats, members: Indices, kin: int
) -> Iterator[tuple[int, Indices, Floats, Floats]]:
    """Each member's place, and the cases as far out as so many others: places, offsets, squares.

    The member comes first, then the nearest, and of equals the earlier. scikit-learn finds them,
    to within rounding, and they are then measured exactly.
    """
    algorithm = "kd_tree" if table.shape[1] <= _MOST_FEATURES_FOR_A_TREE else "brute"
    own, everyone = table[members], NearestNeighbors(algorithm=algorithm).fit(table)
    radii = NearestNeighbors(algorithm=algorithm).fit(own).kneighbors(own, kin + 1)[0][:, -1]
    radii = np.sqrt(radii**2 + _ROUNDING * (1 + radii**2 + (own**2).sum(axis=1)))
    # A search has one radius, so like radii go together.
    by_radius = radii.argsort()
    for block in spans(len(members), min(_CELLS_AT_ONCE // len(table), _MEMBERS_AT_ONCE)):
        places = by_radius[block]
        found = everyone.radius_neighbors(own[places], radii[places[-1]])
        for place, distances, near in zip(places.tolist(), *found, strict=True):
            near = near[distances <= radii[place]]
            offsets = table[near] - own[place]
            squares = np.einsum("ij,ij->i", offsets, offsets)
            order = np.lexsort([near, squares, near != members[place]])
            yield place, near[order], offsets[order], squares[order]


def _outstanding(neighbours: Indices, density: Density) -> Flags:
    """`neighbours` holds each member's nearest cases, with -1 for those of other classes."""
    count, reach = neighbours.shape
    is_core = (neighbours >= 0).sum(axis=1) >= density.core_share * reach
    links: list[list[int]] = [[] for _ in range(count)]
    for case, near in enumerate(neighbours.tolist()):
        for other in (other for other in near if other >= 0):
            links[case].append(other)
            links[other].append(case)
    is_taken, is_outstanding = np.zeros((2, count), bool)
    for seed in np.flatnonzero(is_core).tolist():
        if is_taken[seed]:
            continue
        cluster, is_taken[seed] = [seed], True
        for case in cluster:
            for other in links[case] if is_core[case] else ():
                if not is_taken[other]:
                    is_taken[other] = True
                    cluster.append(other)
        is_outstanding[cluster] = len(cluster) >= density.least_size
    return np.asarray(is_outstanding)


def _direction_weights(counts: Floats, code: int, sizes: Indices) -> Floats:
    """From how many cases of each class (last axis) lie in the ball between two of class `code`."""
    is_other, is_major = np.arange(len(sizes)) != code, sizes > sizes.mean()
    own = np.maximum(counts[..., code], 2)

    def harm(present: Floats) -> Floats:
        total = present.sum(axis=-1, keepdims=True)
        entropy = entr(present / np.maximum(total, 1)).sum(axis=-1)
        mixture = entropy / np.log(max(present.shape[-1], 2))
        return np.asarray(_COUNT_WEIGHT * total[..., 0] / own + _ENTROPY_WEIGHT * mixture)

    minor, major = harm(counts[..., is_other & ~is_major]), harm(counts[..., is_other & is_major])
    room = np.exp(-own / (own + counts[..., is_other].sum(axis=-1)))
    return np.asarray(np.exp(-minor - _MAJORITY_WEIGHT * major) + _ROOM_WEIGHT * room)
