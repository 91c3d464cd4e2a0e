"""How well clusters agree with labels."""

from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.metrics import rand_score as rand_index
from sklearn.metrics.cluster import contingency_matrix

__all__ = ["nmi", "purity", "rand_index"]


def purity(labels, clusters) -> float:
    return contingency_matrix(labels, clusters, sparse=True).max(axis=0).sum() / len(labels)
