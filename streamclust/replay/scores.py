"""How well clusters agree with labels, from a table of counts that grows a batch at a time."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import polars as pl

from streamclust.pipeline.values import label_text

# A field with more values than this is a quantity or an id, and would make the table grow for ever.
MAX_LABELS = 10_000


class Agreement:
    """Counts the records of each cluster and label."""

    def __init__(self) -> None:
        self.too_many_labels = False
        self._counts: Counter[tuple[Hashable, str]] = Counter()
        self._labels: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, clusters: pl.Series, labels: pl.Series) -> None:
        """Count records. Those without a label are left out."""
        if self.too_many_labels:
            return
        pairs = pl.DataFrame({"cluster": clusters, "label": labels})
        for cluster, value, count in pairs.group_by("cluster", "label").len().iter_rows():
            if value is not None and (label := label_text(value)):
                self._counts[cluster, label] += count
                self._labels[label] += count
        if len(self._labels) > MAX_LABELS:
            self.too_many_labels = True
            self._counts.clear()

    @property
    def n_labels(self) -> int:
        return len(self._labels)

    def commonest_labels(self) -> dict[Hashable, tuple[str, int, int]]:
        """For each cluster: its commonest label, that label's records, and all its records."""
        sizes = self._cluster_sizes()
        ascending = sorted(self._counts.items(), key=lambda item: (item[1], item[0][1]))
        return {cluster: (label, count, sizes[cluster]) for (cluster, label), count in ascending}

    def scores(self) -> dict[str, float]:
        """Purity, NMI over the arithmetic mean of the entropies, and the plain Rand index."""
        cells, labels, clusters = (
            self._counts.values(),
            self._labels.values(),
            self._cluster_sizes(),
        )
        total = sum(cells)
        entropies = _entropy(labels) + _entropy(clusters.values())
        information = max(entropies - _entropy(cells), 0.0)
        disagreeing = _pairs(labels) + _pairs(clusters.values()) - 2 * _pairs(cells)
        return {
            "purity": sum(count for _, count, _ in self.commonest_labels().values()) / total,
            "nmi": 2 * information / entropies if entropies else 1.0,
            "rand_index": 1 - disagreeing / _pairs([total]) if total > 1 else 1.0,
        }

    def _cluster_sizes(self) -> Counter[Hashable]:
        sizes = Counter[Hashable]()
        for (cluster, _), count in self._counts.items():
            sizes[cluster] += count
        return sizes


def _entropy(counts: Iterable[int]) -> float:
    counts = list(counts)
    total = sum(counts)
    return -math.fsum(count / total * math.log(count / total) for count in counts)


def _pairs(counts: Iterable[int]) -> int:
    return sum(math.comb(count, 2) for count in counts)
