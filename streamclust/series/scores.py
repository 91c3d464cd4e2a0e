"""How well probabilities name the classes, counting a rare class as much as a common one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import gmean

from streamclust.arrays import Floats, Indices
from streamclust.series.stored import Storable


@dataclass(frozen=True)
class Scores(Storable):
    """F, AUC and AUCPR are unweighted means of each class against the rest.

    Classes that no case belongs to are left out of the means. With one class, AUC is ½.
    """

    accuracy: float
    balanced_accuracy: float
    f: float
    g_mean: float
    auc: float
    aucpr: float
    log_loss: float

    @classmethod
    def of(cls, codes: Indices, probabilities: Floats) -> Self:
        """`codes` holds each case's true column of `probabilities`."""
        present = np.unique(codes)
        counts = confusion(codes, probabilities.argmax(axis=1), probabilities.shape[1])
        hits, sizes = counts.diagonal()[present], counts.sum(axis=1)[present]
        areas = np.array([_areas(codes == code, probabilities[:, code]) for code in present])
        likelihoods = probabilities[np.arange(len(codes)), codes]
        return cls(
            accuracy=float(hits.sum() / len(codes)),
            balanced_accuracy=float(np.mean(hits / sizes)),
            f=float(np.mean(2 * hits / (sizes + counts.sum(axis=0)[present]))),
            g_mean=float(gmean(hits / sizes)),
            auc=float(areas[:, 0].mean()),
            aucpr=float(areas[:, 1].mean()),
            log_loss=float(-np.log(np.maximum(likelihoods, np.finfo(float).eps)).mean()),
        )


def confusion(codes: Indices, predicted: Indices, classes: int) -> Indices:
    """How many cases of each class (row) were given each class (column)."""
    return np.bincount(codes * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _areas(is_member: np.ndarray, scores: Floats) -> tuple[float, float]:
    """AUC and average precision. scikit-learn's take a millisecond a class, which adds up."""
    if is_member.all():
        return 0.5, 1.0
    ranks = np.unique(-scores, return_inverse=True)[1]
    tied, members = np.bincount(ranks), np.bincount(ranks, is_member)
    hits, others = members.cumsum(), tied - members
    auc = others @ (hits - members / 2) / (hits[-1] * others.sum())
    return float(auc), float(members @ (hits / tied.cumsum()) / hits[-1])
