"""The classes of a stream that has no labels: groups of clusters whose records come together.

One steady state is often spread over dozens of clusters, among which its records fall by chance.
No classifier could tell which of them is a window's commonest.
"""

from typing import TypeAlias

import numpy as np

from streamclust.arrays import Indices
from streamclust.pipeline.sliding import CLUSTER
from streamclust.pipeline.windows import Texts, Windows, texts

# A cluster's id, with its key if each key has a model.
ClusterId: TypeAlias = tuple[str | None, int]

# The share of a window's records that puts it in a state. A group is a state once its records'
# companions in their windows are its own as often.
_CLEAR_SHARE = 3 / 4
_VALUES_AT_ONCE = 1 << 22


class States:
    """A state is named after its commonest cluster, and keeps that name while it has that one."""

    def __init__(self) -> None:
        self._names: dict[ClusterId, str] = {}
        self._namesakes: list[ClusterId] = []  # oldest first

    def learn(self, windows: Windows) -> None:
        stride = len(windows) * windows.form.length // _VALUES_AT_ONCE + 1
        clusters, rows = _clusters_in(windows[::stride])
        state_of = dict(zip(clusters, _grouped(rows).tolist(), strict=True))
        commonest = [
            clusters[place] for place in np.argsort(-np.bincount(rows.ravel()), stable=True)
        ]
        namesakes: dict[int, ClusterId] = {}
        for cluster in (*self._namesakes, *commonest):
            if cluster in state_of:
                namesakes.setdefault(state_of[cluster], cluster)
        self._namesakes = list(namesakes.values())
        names = {s: f"{key or ''} cluster {id}".lstrip() for s, (key, id) in namesakes.items()}
        self._names = {cluster: names[state] for cluster, state in state_of.items()}

    def of(self, windows: Windows) -> Texts:
        """Each window's state; empty if it is clearly in none."""
        clusters, rows = _clusters_in(windows)
        found = texts([self._names.get(cluster, "") for cluster in clusters])
        names, codes = np.unique(found, return_inverse=True)
        states = codes[rows]
        majority = np.median(states, axis=1).astype(np.int64)
        is_clear = (states == majority[:, None]).mean(axis=1) >= _CLEAR_SHARE
        return np.where(is_clear, names[majority], "")


def _clusters_in(windows: Windows) -> tuple[list[ClusterId], Indices]:
    """The distinct clusters, and `(windows, time)` places among them."""
    owners = windows.key if windows.form.model_per_key else texts([""] * len(windows))
    keys, key_of = np.unique(owners, return_inverse=True)
    pairs = windows.column(CLUSTER).astype(np.int64) * len(keys) + key_of[:, None]
    distinct, rows = np.unique(pairs, return_inverse=True)
    ids, places = np.divmod(distinct, len(keys) or 1)
    return list(zip(keys[places].tolist(), ids.tolist(), strict=True)), rows.reshape(pairs.shape)


def _grouped(rows: Indices) -> Indices:
    """A group for each cluster. One that is not yet a state joins its closest companion."""
    from scipy.sparse import csgraph, csr_array  # only a stream with no labels pays for these

    (count, length), group_of = rows.shape, np.arange(rows.max(initial=-1) + 1)
    while count:
        groups = group_of[rows].ravel()
        members = csr_array((np.ones(rows.size), (np.arange(rows.size) // length, groups)))
        pairs, sizes = (members.T @ members).tocoo(), np.bincount(groups)
        is_loose = pairs.diagonal() - sizes < _CLEAR_SHARE * sizes * (length - 1)
        if not is_loose.any():
            break
        is_option = is_loose[pairs.row] & (pairs.row != pairs.col)
        loose, other = pairs.row[is_option], pairs.col[is_option]
        # By plain counts, a brief fault's clusters would all join the state that surrounds it.
        order = np.lexsort([other, -pairs.data[is_option] / np.sqrt(sizes[other]), loose])
        best = order[np.unique(loose[order], return_index=True)[1]]
        links = csr_array((np.ones(len(best)), (loose[best], other[best])), pairs.shape)
        group_of = csgraph.connected_components(links, directed=False)[1][group_of]
    return group_of
