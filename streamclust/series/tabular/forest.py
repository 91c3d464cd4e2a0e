"""Decision trees as arrays, however they were grown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Floats, Singles
from streamclust.compiled import checked_kernel
from streamclust.series.stored import Storable


@dataclass(frozen=True, eq=False)
class Forest(Storable):
    """Trees that vote equally.

    A root or a child is an index of a split or, if negative, `~index` of a row of `leaves`.
    A case goes to a split's first child if its feature, as a float32, is at most the threshold.
    A child comes after its parent.
    """

    roots: Codes  # (trees,)
    features: Codes  # (splits,)
    thresholds: Singles  # (splits,)
    children: Codes  # (splits, 2)
    leaves: Singles  # (leaves, classes); each row sums to 1

    @classmethod
    def joined(cls, forests: Sequence["Forest"]) -> Self:
        """All their trees. Equal leaves are stored once."""
        leaves = np.concatenate([forest.leaves for forest in forests])
        # As bytes, since NumPy compares rows a cell at a time, which is slow for many classes.
        as_bytes = np.ascontiguousarray(leaves).view(f"V{leaves[0].nbytes}")[:, 0]
        _, firsts, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
        roots, children, splits_before, leaves_before = [], [], 0, 0
        for forest in forests:
            # Negative indices count from the end, where the leaves are, last first.
            own_rows = rows[leaves_before : leaves_before + len(forest.leaves)]
            moved = np.r_[np.arange(len(forest.features)) + splits_before, ~own_rows[::-1]]
            roots.append(moved[forest.roots])
            children.append(moved[forest.children])
            splits_before += len(forest.features)
            leaves_before += len(forest.leaves)
        return cls(
            np.concatenate(roots, dtype=np.int32),
            np.concatenate([forest.features for forest in forests], dtype=np.int32),
            np.concatenate([forest.thresholds for forest in forests], dtype=np.float32),
            np.concatenate(children, dtype=np.int32),
            leaves[firsts],
        )

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        votes = _vote(
            np.ascontiguousarray(table, np.float32),
            self.roots,
            self.features,
            self.thresholds,
            self.children,
            self.leaves,
        )
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


@checked_kernel
def _vote(
    table: Singles,
    roots: Codes,
    features: Codes,
    thresholds: Singles,
    children: Codes,
    leaves: Singles,
) -> Floats:
    votes = np.zeros((len(table), leaves.shape[1]))
    for case in range(len(table)):
        for root in roots:
            node = root
            while node >= 0:
                child = children[node, int(table[case, features[node]] > thresholds[node])]
                if 0 <= child <= node:
                    raise ValueError("a tree's node leads back to an earlier one")
                node = child
            for column in range(leaves.shape[1]):
                votes[case, column] += leaves[~node, column]
    return votes
