"""Grows many unpruned decision trees in one call, for forests whose trees seek the best split."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from streamclust.arrays import Codes, Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.quality import (
    class_balance,
    count_entropies,
    information_gain,
    ranking_index,
)
from streamclust.series.tabular.forest import Forest

SPLIT_QUALITIES = ("gain", "ar")
# The gap between two values must fit in a float32.
_LARGEST_VALUE = 1e37


def as_singles(table: NDArray[np.floating]) -> Singles:
    """A table as trees see it."""
    return np.ascontiguousarray(table.clip(-_LARGEST_VALUE, _LARGEST_VALUE), np.float32)


def bootstrap(trees: int, cases: int, random: np.random.Generator) -> Codes:
    """How often each tree (row) draws each case."""
    draws = random.integers(cases, size=(trees, cases)) + cases * np.arange(trees)[:, None]
    return np.bincount(draws.ravel(), minlength=trees * cases).reshape(trees, -1).astype(np.int32)


class TreeGrower:
    """A table of `(cases, features)`, sorted once for all the trees that are grown on it."""

    def __init__(self, table: Singles, codes: Indices, quality: str = "gain") -> None:
        if quality not in SPLIT_QUALITIES:
            raise ValueError(f"quality must be one of {SPLIT_QUALITIES}, not {quality!r}")
        self._table, self._codes, self._uses_ar = table, codes, quality == "ar"
        self._columns = np.ascontiguousarray(table.T)
        self._order = self._columns.argsort(axis=1).astype(np.int32)
        self._ranks = np.empty_like(self._order)
        np.put_along_axis(self._ranks, self._order, np.arange(len(codes), dtype=np.int32), axis=1)

    def grow(
        self, copies: Codes, random: np.random.Generator, tried: int, share_features: bool
    ) -> Forest:
        """A tree for each row of `copies`, which counts how often that tree sees each case.

        A node tries `tried` random features of those that vary in it. Trees that do not share the
        features get equal runs of them, in order.
        """
        width = len(self._columns) // (1 if share_features else len(copies))
        entropies = count_entropies(int(copies.sum(axis=1).max()))
        sorted_table = self._columns, self._order, self._ranks
        balance = class_balance(self._codes) if self._uses_ar else 0.0
        return Forest(
            *_grow(*sorted_table, self._codes, copies, width, tried, entropies, balance, random)
        )

    def out_of_bag_votes(self, forest: Forest, copies: Codes) -> Floats:
        """For each case, the sum of the probabilities from the trees that never saw it."""
        votes = np.zeros((len(self._codes), forest.leaves.shape[1]))
        nodes = forest.features, forest.thresholds, forest.children, forest.leaves
        for root, seen in zip(forest.roots[:, None], copies, strict=True):
            votes += Forest(root, *nodes).predict_proba(self._table) * (seen == 0)[:, None]
        return votes


@step
def _sort_node(node: Codes, ranks: Codes, order: Codes, marks: Indices, ascending: Codes) -> None:
    """Sets a bit at each case's rank and reads the bits back, which is quicker than comparing."""
    for case in node:
        marks[ranks[case] >> 6] |= 1 << (ranks[case] & 63)
    filled = 0
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            ascending[filled] = order[64 * word + trailing_zeros(bits)]
            bits &= bits - 1
            filled += 1


@step
def _best_ar(
    values: Singles, codes: Indices, balance: float, counts: Indices, flipped: Singles, own: Indices
) -> tuple[float, float]:
    """AR and its threshold, for the class that lies lowest or the one that lies highest.

    Those two have the best AUC, and trying every class would multiply the cost by their number.
    """
    cases = len(values)
    counts[:] = 0
    for rank in range(cases):
        counts[0, codes[rank]] += 1
        counts[1, codes[rank]] += 2 * rank - cases + 1
    best, threshold = -1.0, 0.0
    for sign in (1, -1):
        chosen, lowest = 0, np.inf
        for code in range(counts.shape[1]):
            size = counts[0, code]
            if size > 0:
                height = sign * counts[1, code] / (size * (cases - size))
                if height < lowest:
                    chosen, lowest = code, height
        for rank in range(cases):
            source = rank if sign > 0 else cases - 1 - rank
            flipped[rank], own[rank] = sign * values[source], codes[source] == chosen
        quality, cut = ranking_index(flipped[:cases], own[:cases], balance, False)
        if quality > best and cut < flipped[cases - 1]:
            best, threshold = quality, sign * cut
    return best, threshold


@step
def _partition(node: Codes, column: Singles, threshold: float) -> int:
    below = 0
    for index in range(len(node)):
        if column[node[index]] <= threshold:
            node[below], node[index] = node[index], node[below]
            below += 1
    return below


@threaded_kernel
def _grow(
    columns: Singles,
    order: Codes,
    ranks: Codes,
    codes: Indices,
    copies: Codes,
    width: int,
    tried: int,
    entropies: Floats,
    balance: float,
    random: np.random.Generator,
) -> tuple[Codes, Codes, Singles, Codes, Singles]:
    """A Forest's arrays. Splits are by AR if `balance` is above 0, and otherwise by gain."""
    trees, cases = copies.shape
    classes, most_seen = codes.max() + 1, len(entropies)
    features, thresholds = np.empty(copies.size, np.int32), np.empty(copies.size, np.float32)
    # The roots, then the two children of each split.
    links = np.empty(trees + 2 * copies.size, np.int32)
    # The first leaves are the pure ones, which all the trees share.
    leaves = np.empty((classes + trees + copies.size // 2, classes), np.float32)
    for code in range(classes):
        leaves[code] = 0
        leaves[code, code] = 1
    members, ascending = np.empty(cases, np.int32), np.empty(cases, np.int32)
    values, flipped = np.empty(most_seen, np.float32), np.empty(most_seen, np.float32)
    labels, own = np.empty(most_seen, np.int64), np.empty(most_seen, np.int64)
    marks, counts = np.zeros(cases // 64 + 1, np.int64), np.empty((2, classes), np.int64)
    untried, pending = np.arange(width), np.empty((cases + 1, 3), np.int64)
    splits, leaf_count = 0, classes
    for tree in range(trees):
        seen, size = copies[tree], 0
        for case in range(cases):
            members[size] = case
            size += seen[case] > 0
        pending[0, 0], pending[0, 1], pending[0, 2], waiting = 0, size, tree, 1
        while waiting:
            waiting -= 1
            first, end, link = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
            node, is_pure = members[first:end], True
            for case in node:
                is_pure &= codes[case] == codes[node[0]]
            if is_pure:
                links[link] = ~codes[node[0]]
                continue
            best, rated = -1.0, 0
            for turn in range(width):
                pick = turn + int(random.random() * (width - turn))
                untried[turn], untried[pick] = untried[pick], untried[turn]
                feature = (tree * width + untried[turn]) % len(columns)
                _sort_node(node, ranks[feature], order[feature], marks, ascending)
                size = 0
                for case in ascending[: len(node)]:
                    for _ in range(seen[case]):
                        values[size], labels[size] = columns[feature, case], codes[case]
                        size += 1
                if values[0] == values[size - 1]:
                    continue
                quality, cut = -1.0, 0.0
                if balance > 0:
                    quality, cut = _best_ar(values[:size], labels, balance, counts, flipped, own)
                if quality < 0:
                    gain, cut = information_gain(values[:size], labels[:size], entropies, counts)
                    # Where the best F cuts nothing off, gain gives a cut of last resort.
                    quality = 0.0 if balance > 0 else gain
                if quality > best:
                    best, features[splits], thresholds[splits] = quality, feature, cut
                    # Between neighbouring floats, the midpoint may round to the upper.
                    if thresholds[splits] == values[size - 1]:
                        thresholds[splits] = np.nextafter(values[size - 1], values[0])
                rated += 1
                if rated >= tried:
                    break
            if not rated:
                leaves[leaf_count], total = 0, 0
                for case in node:
                    total += seen[case]
                for case in node:
                    leaves[leaf_count, codes[case]] += seen[case] / total
                links[link] = ~leaf_count
                leaf_count += 1
                continue
            middle = first + _partition(node, columns[features[splits]], thresholds[splits])
            links[link], left = splits, trees + 2 * splits
            pending[waiting, 1], pending[waiting, 2] = middle, left
            pending[waiting + 1, 0], pending[waiting + 1, 1] = middle, end
            pending[waiting + 1, 2] = left + 1
            waiting += 2
            splits += 1
    children = links[trees : trees + 2 * splits].copy().reshape(-1, 2)
    nodes = features[:splits].copy(), thresholds[:splits].copy(), children
    return links[:trees].copy(), nodes[0], nodes[1], nodes[2], leaves[:leaf_count].copy()
