"""Turns a classifier's scores into probabilities that can be read as confidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from streamclust.arrays import Floats, Indices
from streamclust.series.sampling import balanced_weights
from streamclust.series.stored import Storable

_OFFSET_PENALTY = 0.5
_DOUBT = 0.5
# Even a classifier that showed no skill keeps its order of preference.
_LEAST_SHARPNESS = 0.1
_UNTESTED_SHARPNESS = 3.0
# Of scores that run from 0 to 1.
_LEAST_SPREAD = 0.1


def softmax(scores: Floats) -> Floats:
    """SciPy's takes longer to start than a whole prediction takes."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Calibration(Storable):
    """Probabilities are `softmax(sharpness * scores + offsets)`."""

    sharpness: float
    offsets: Floats

    @classmethod
    def of(
        cls, scores: Floats, codes: Indices, *, is_balanced: bool = True, has_offsets: bool = True
    ) -> Self:
        """Fitted to out-of-sample scores by the log loss, if balanced with classes weighed alike.

        A class of one was unknown to the model that scored it, so its own scores are no evidence.
        It is named when a case leans to it further than the other classes' cases are wont to.
        """
        offsets = np.zeros(scores.shape[1])
        is_tested = np.bincount(codes, minlength=len(offsets)) > 1
        if not is_tested.any():
            return cls(_UNTESTED_SHARPNESS if has_offsets else 1.0, offsets)
        kept = is_tested[codes]
        tested, lone = scores[kept][:, is_tested], scores[kept][:, ~is_tested]
        if is_tested.sum() > 1:
            renumbered = (np.cumsum(is_tested) - 1)[codes[kept]]
            sharpness, offsets[is_tested] = _fit(tested, renumbered, is_balanced, has_offsets)
        else:
            sharpness = 1 / max(float((lone - tested).std()), _LEAST_SPREAD) if has_offsets else 1.0
        if has_offsets:
            rivals = (sharpness * tested + offsets[is_tested]).max(axis=1, keepdims=True)
            leanings = sharpness * lone - rivals
            spreads = np.maximum(leanings.std(axis=0), sharpness * _LEAST_SPREAD)
            # The more cases the others have, the rarer a false alarm must be. The greatest of
            # n normal values lies about √(2 ln n) deviations out.
            reach = np.sqrt((1 if is_balanced else 2) * np.log(len(leanings)))
            offsets[~is_tested] = -(leanings.mean(axis=0) + reach * spreads)
        return cls(sharpness, offsets)

    def apply(self, scores: Floats) -> Floats:
        return softmax(self.sharpness * scores + self.offsets)


def _fit(
    scores: Floats, codes: Indices, is_balanced: bool, has_offsets: bool
) -> tuple[float, Floats]:
    cases, classes = scores.shape
    weights = balanced_weights(codes) if is_balanced else np.ones(cases)
    # As in Platt's method, a faultless record on few cases earns only so much certainty.
    doubt = _DOUBT / (cases / classes + 2)
    targets = np.eye(classes)[codes] * (1 - doubt) + doubt / classes
    # A small class's cases are heavy, but say no more about its offset for that.
    penalties = _OFFSET_PENALTY * np.bincount(codes, weights) / np.bincount(codes)
    spread = max(float((scores - scores.mean(axis=1, keepdims=True)).std()), 1e-3)
    standard = scores / spread

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        offsets = parameters[1:]
        probabilities = softmax(parameters[0] * standard + offsets)
        losses = -(targets * np.log(probabilities + 1e-300)).sum(axis=1)
        errors = (probabilities - targets) * weights[:, None]
        slopes = np.r_[(errors * standard).sum(), errors.sum(axis=0) + 2 * penalties * offsets]
        return ((weights * losses).sum() + penalties @ offsets**2) / cases, slopes / cases

    offset_bounds = (None, None) if has_offsets else (0, 0)
    bounds = [(_LEAST_SHARPNESS * spread, None), *[offset_bounds] * classes]
    start = np.r_[1.0, np.zeros(classes)]
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0] / spread), best[1:]
