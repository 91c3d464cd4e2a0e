"""SMOM: synthetic cases of the rare classes, placed so as not to stray among other classes."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from streamclust.arrays import Indices
from streamclust.series.base import random_generator
from streamclust.series.labels import encode_labels
from streamclust.series.stored import Storable
from streamclust.series.tabular.classifier import deviations
from streamclust.series.tabular.smom_directions import Density, directions
from streamclust.series.work import require_memory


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
        density = Density(self.cluster_neighbors, self.core_share, self.min_cluster_size)
        parts = [table]
        for code in np.flatnonzero(wanted).tolist():
            members = np.flatnonzero(codes == code)
            partners, weights = directions(standard, codes, code, self.k_neighbors, density)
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
        cells = 4 * int(wanted.sum()) * table.shape[1]
        require_memory(8 * cells, "SMOM", "ask for fewer cases")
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
