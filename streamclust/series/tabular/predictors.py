"""What scikit-learn's classifiers become once exported: arrays, and the sums that use them."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import log_expit, softmax

from streamclust.arrays import Floats, Indices
from streamclust.series.stored import Storable, is_within
from streamclust.series.work import spans

# How many distances or kernel values are held at once.
_CELLS = 1 << 22


class Predictor(Protocol):
    def predict_proba(self, table: NDArray[Any]) -> Floats:
        """`(cases, classes)` for `(cases, features)`."""


def from_decisions(decisions: Floats) -> Floats:
    """The softmax of each class's score. A single score is the second class's lead."""
    scores = np.asarray(decisions, np.float64).reshape(len(decisions), -1)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return np.asarray(softmax(scores, axis=1))


@dataclass(frozen=True, eq=False)
class ScaledPredictor(Storable):
    """Another predictor, given `(table - offsets) / scales` clipped to `limits`."""

    offsets: Floats
    scales: Floats
    limits: tuple[float, float]
    predictor: Predictor

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        return self.predictor.predict_proba(
            np.clip((table - self.offsets) / self.scales, *self.limits)
        )


@dataclass(frozen=True, eq=False)
class LinearPredictor(Storable):
    """A score for each class, or one for two classes. `link` turns them into probabilities."""

    weights: Floats  # (scores, features)
    intercepts: Floats
    link: Literal["softmax", "logistic", "clipped"]

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        scores = table @ self.weights.T + self.intercepts
        if self.link == "softmax":
            return from_decisions(scores)
        if scores.shape[1] == 1:
            scores = np.column_stack([-scores, scores])
        if self.link == "logistic":
            return from_decisions(log_expit(scores))
        shares = np.clip(scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class GaussianPredictor(Storable):
    """Naive Bayes with a normal distribution for each class and feature."""

    priors: Floats
    means: Floats  # (classes, features)
    variances: Floats

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        # A variance is zero only if no feature varied at all; the priors then decide.
        variances = np.where(self.variances > 0, self.variances, 1)
        misfits = [
            ((table - mean) ** 2 / variance + np.log(variance)).sum(axis=1)
            for mean, variance in zip(self.means, variances, strict=True)
        ]
        with np.errstate(divide="ignore"):
            return from_decisions(np.log(self.priors) - np.column_stack(misfits) / 2)


@dataclass(frozen=True, eq=False)
class NeighbourPredictor(Storable):
    """A vote of the nearest training cases. Of cases equally near, the earlier are taken."""

    cases: Floats
    codes: Indices
    count: int
    by_distance: bool
    metric: str  # as SciPy names it
    metric_options: dict[str, Any]

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        parts = spans(len(table), _CELLS // len(self.cases))
        return np.concatenate([self._vote(table[part]) for part in parts])

    def _is_sound(self) -> bool:
        return is_within(self.codes, 0, len(self.cases) - 1)

    def _vote(self, table: NDArray[Any]) -> Floats:
        distances = cdist(table, self.cases, self.metric, **self.metric_options)
        # A row of zeros has no direction, and scikit-learn counts it as at a right angle to all.
        distances[np.isnan(distances)] = 1
        nearest = distances.argsort(axis=1, kind="stable")[:, : self.count]
        weights = np.ones(nearest.shape)
        if self.by_distance:
            gaps = np.take_along_axis(distances, nearest, axis=1)
            np.divide(gaps[:, :1], gaps, out=weights, where=gaps > 0)
        votes = np.zeros((len(table), self.codes.max() + 1))
        np.add.at(votes, (np.arange(len(table))[:, None], self.codes[nearest]), weights)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class KernelPredictor(Storable):
    """A support vector machine for each pair of classes."""

    vectors: Floats  # (vectors, features), class by class
    counts: Indices  # of each class's vectors
    weights: Floats  # (classes - 1, vectors): against each other class
    intercepts: Floats  # (pairs,)
    kernel: Literal["linear", "poly", "rbf", "sigmoid"]
    gamma: float
    offset: float
    degree: int
    names_only_the_winner: bool

    def predict_proba(self, table: NDArray[Any]) -> Floats:
        parts = spans(len(table), _CELLS // len(self.vectors))
        leads = np.concatenate([self._leads(np.asarray(table[part], float)) for part in parts])
        classes = np.eye(len(self.counts))
        if len(classes) == 2:
            return from_decisions(leads)
        first, second = classes[np.array(list(combinations(range(len(classes)), 2))).T]
        votes = (leads >= 0) @ first + (leads < 0) @ second
        if self.names_only_the_winner:
            return np.asarray(classes[votes.argmax(axis=1)])
        # As in scikit-learn's decision function, the margins can only break a tie of votes.
        margins = leads @ (first - second)
        return from_decisions(votes + margins / (3 * (np.abs(margins) + 1)))

    def _leads(self, table: Floats) -> Floats:
        """`(cases, pairs)`: the first class's lead, or with two classes the second's."""
        likeness = self._likeness(table)
        ends = np.cumsum(self.counts)
        owns = map(slice, ends - self.counts, ends)
        sums = np.stack([likeness[:, own] @ self.weights[:, own].T for own in owns], axis=1)
        first, second = np.triu_indices(len(self.counts), 1)
        return np.asarray(sums[:, first, second - 1] + sums[:, second, first] + self.intercepts)

    def _likeness(self, table: Floats) -> Floats:
        if self.kernel == "rbf":
            return np.asarray(np.exp(-self.gamma * cdist(table, self.vectors, "sqeuclidean")))
        products = table @ self.vectors.T
        if self.kernel == "linear":
            return products
        shifted = self.gamma * products + self.offset
        return shifted**self.degree if self.kernel == "poly" else np.tanh(shifted)
