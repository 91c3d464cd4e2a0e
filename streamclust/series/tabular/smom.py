"""SMOM: synthetic cases of the rare classes, placed so as not to stray among other classes."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import entr
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from streamclust.arrays import Flags, Floats, Indices
from streamclust.series.base import random_generator
from streamclust.series.labels import encode_labels
from streamclust.series.stored import Storable
from streamclust.series.tabular.classifier import deviations
from streamclust.series.work import require_memory

# The paper's w1, w2, r1 and r2.
_ROOM_WEIGHT, _MAJORITY_WEIGHT, _COUNT_WEIGHT, _ENTROPY_WEIGHT = 0.2, 0.5, 1 / 3, 0.2
# The weight of a direction along which lies no other class.
_SAFE = 1 + _ROOM_WEIGHT / np.e


class SMOM(Storable, BaseEstimator):  # type: ignore[misc]
    """Oversampling for many classes (Zhu, Lin and Liu, 2017), as an imbalanced-learn sampler.

    A new case lies between a real one and a neighbour of its class. A case in a dense cluster of
    its class is *outstanding*, and takes any neighbour. Any other is *trapped*, and favours the
    neighbours with the fewest cases of other classes, above all rare ones, in between.
    A class of one is repeated.

    Parameters
    ----------
    sampling_strategy
        "auto" makes each class as large as the largest, and a number up to 1 that share of it.
        A dict gives the size wanted for each label.
    k_neighbors
        The paper's k1: how many neighbours of its class a case chooses among.
    cluster_neighbors, core_share, min_cluster_size
        k2, rTh and nTh: a case is a cluster's core if that share of that many neighbours is of
        its class, and a cluster needs so many cases to be outstanding.

    Attributes
    ----------
    sampling_strategy_ : dict of how many cases were added to each class that needed any
    """

    def __init__(
        self,
        *,
        sampling_strategy: str | float | Mapping[Any, int] = "auto",
        k_neighbors: int = 12,
        cluster_neighbors: int = 8,
        core_share: float = 5 / 8,
        min_cluster_size: int = 10,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.k_neighbors = k_neighbors
        self.cluster_neighbors = cluster_neighbors
        self.core_share = core_share
        self.min_cluster_size = min_cluster_size
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input, and set `sampling_strategy_`."""
        self._plan(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The given `(cases, features)` and labels, then the new ones. pandas stays pandas."""
        table, classes, codes, wanted = self._plan(X, y)
        random = random_generator(self.random_state)
        standard = (table - table.mean(axis=0, dtype=float)) / deviations(table.astype(float))
        parts = [table]
        for code in np.flatnonzero(wanted).tolist():
            members = np.flatnonzero(codes == code)
            partners, weights = self._directions(standard, codes, code)
            sources = np.resize(random.permutation(len(members)), wanted[code])
            bounds = weights.cumsum(axis=1)[sources]
            picks = (bounds < random.random((len(sources), 1)) * bounds[:, -1:]).sum(axis=1)
            starts, ends = table[members[sources]], table[members[partners[sources, picks]]]
            parts.append(starts + random.random(starts.shape, table.dtype) * (ends - starts))
        values = np.concatenate(parts)
        labels = classes[np.r_[codes, np.repeat(np.arange(len(classes)), wanted)]]
        return (
            type(X)(values, columns=X.columns) if hasattr(X, "iloc") else values,
            type(y)(labels, name=y.name, dtype=y.dtype)
            if hasattr(y, "iloc") and y.ndim == 1
            else labels,
        )

    def _plan(self, X: Any, y: Any) -> tuple[Any, Any, Indices, Indices]:
        for name in ("k_neighbors", "cluster_neighbors", "min_cluster_size"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.core_share, "core_share", Real, min_val=0, max_val=1)
        table = validate_data(self, X, dtype=[np.float64, np.float32])
        classes, codes = encode_labels(y, len(table))
        labels, sizes = classes.tolist(), np.bincount(codes)
        wanted = self._sizes_wanted(labels, sizes) - sizes
        self.sampling_strategy_ = {a: b for a, b in zip(labels, wanted.tolist(), strict=True) if b}
        distances = 3 * len(table) * int(sizes[wanted > 0].max(initial=0))
        cells = distances + 4 * int(wanted.sum()) * table.shape[1]
        require_memory(8 * cells, "SMOM", "give it fewer cases, or ask for fewer")
        return table, classes, codes, wanted

    def _sizes_wanted(self, labels: list[Any], sizes: Indices) -> Indices:
        strategy = 1 if self.sampling_strategy == "auto" else self.sampling_strategy
        if isinstance(strategy, int | float) and 0 < strategy <= 1:
            return np.asarray(np.maximum(sizes, int(strategy * sizes.max())))
        if not isinstance(strategy, Mapping):
            raise ValueError(
                "sampling_strategy must be 'auto', a share above 0 and up to 1, or a dict of "
                f"sizes, not {strategy!r}"
            )
        size_of = dict(zip(labels, sizes.tolist(), strict=True))
        for label, size in strategy.items():
            if label not in size_of:
                raise ValueError(f"sampling_strategy names the class {label!r}, which y lacks")
            check_scalar(size, f"sampling_strategy[{label!r}]", Integral, min_val=size_of[label])
        return np.array([strategy.get(label, size) for label, size in size_of.items()])

    def _directions(self, standard: Floats, codes: Indices, code: int) -> tuple[Indices, Floats]:
        """Each member's possible partners among the members, itself first, and their weights."""
        members = np.flatnonzero(codes == code)
        itself = np.arange(len(members))
        norms = np.einsum("ij,ij->i", standard, standard)
        squares = norms[members, None] + norms
        squares -= 2 * standard[members] @ standard.T
        squares[itself, members] = -np.inf
        partners = _nearest(squares[:, members], min(self.k_neighbors + 1, len(members)))
        reach = min(self.cluster_neighbors, len(members) - 1)
        nearest = _nearest(squares, reach + 1)[:, 1:]
        place_of = np.full(len(codes), -1)
        place_of[members] = itself
        is_outstanding = self._outstanding(place_of[nearest])
        squares[itself, members] = 0

        weights = np.ones(partners.shape)
        weights[:, 0] = 0
        trapped = np.flatnonzero(~is_outstanding)
        one_hot = np.eye(codes.max() + 1, dtype=np.float32)[codes]
        counts = np.empty((len(trapped), partners.shape[1] - 1, one_hot.shape[1]))
        for row, case in enumerate(trapped):
            others = partners[case, 1:]
            # By Thales, the ball on a diameter holds the points that see it at an obtuse angle.
            diameters = squares[case, members[others]][:, None]
            is_inside = squares[case] + squares[others] <= diameters + 1e-9 * (1 + diameters)
            counts[row] = is_inside @ one_hot
        neighbours = partners[trapped, 1:]
        is_mutual = (partners[neighbours] == trapped[:, None, None]).any(axis=2)
        counted = _direction_weights(counts, code, np.bincount(codes))
        weights[trapped, 1:] = np.where(is_outstanding[neighbours] & is_mutual, _SAFE, counted)
        weights[trapped, 0] = _SAFE * (weights[trapped] <= 1).all(axis=1)
        return partners, weights

    def _outstanding(self, neighbours: Indices) -> Flags:
        """`neighbours` holds each member's nearest cases, with -1 for those of other classes."""
        count, reach = neighbours.shape
        is_core = (neighbours >= 0).sum(axis=1) >= self.core_share * reach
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
            is_outstanding[cluster] = len(cluster) >= self.min_cluster_size
        return np.asarray(is_outstanding)


def _nearest(squares: Floats, count: int) -> Indices:
    """The places of each row's least values, least first. A tie goes to the earlier place."""
    places = np.empty((len(squares), count), np.int64)
    for row, values in enumerate(squares):
        near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
        places[row] = near[values[near].argsort(kind="stable")[:count]]
    return places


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
