"""What every series estimator shares: checked input, labels as codes, and a seed."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.collection import Collection, channel_names
from streamclust.series.labels import as_column, encode_labels, require_same_types
from streamclust.series.stored import Storable

# More channels than this for each step, and the axes are probably the wrong way round.
_LIKELY_CHANNELS_A_STEP = 4


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator from anything that scikit-learn takes as a `random_state`, or from another."""
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(draw_seed(random_state))
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def draw_seed(generator: np.random.Generator) -> int:
    """A `random_state` for a part of an estimator."""
    return int(generator.integers(2**31 - 1))


def scale_by_effort(usual: int, effort: float) -> int:
    """How many of something to draw. Work is counted, never timed, so that a seed repeats it."""
    check_scalar(effort, "effort", Real, min_val=0, max_val=100, include_boundaries="right")
    return math.ceil(usual * effort)


def _warn_of_swapped_axes(series: Collection) -> None:
    if series.channels > _LIKELY_CHANNELS_A_STEP * (steps := series.lengths.max()):
        warnings.warn(
            f"X has {series.channels} channels of {steps} steps. If it is (cases, time, channels), "
            "give X.transpose(0, 2, 1)",
            stacklevel=5,
        )


class SeriesEstimator(Storable, BaseEstimator, ABC):  # type: ignore[misc]
    """A supervised estimator. A subclass sees only checked series, and classes numbered from 0.

    Fitting sets `classes_`, `n_channels_in_` and, if the cases are frames, `channel_names_in_`.
    """

    channel_names_in_: list[str] | None = None

    def fit(self, X: Any, y: Any) -> Self:
        with self._fitting(X, y) as (series, codes):
            self._fit(series, codes)
        return self

    @abstractmethod
    def _fit(self, series: Collection, codes: Indices) -> None: ...

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[tuple[Collection, Indices]]:
        """Checked series and codes. A fit that then fails, or is interrupted, leaves no model."""
        series = Collection.of(X)
        self.classes_, codes = encode_labels(y, len(series))
        self.n_channels_in_, self.channel_names_in_ = series.channels, channel_names(X)
        try:
            if series is not X and not self.channel_names_in_:
                _warn_of_swapped_axes(series)
            yield series, codes
        except BaseException:
            # Or an earlier fit's parts would answer under the new classes' names.
            del self.classes_
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _accept(self, X: Any) -> Collection:
        self._require_fit()
        series, name, fitted = Collection.of(X), type(self).__name__, self.channel_names_in_
        if fitted and (columns := channel_names(X)) not in (None, fitted):
            raise ValueError(f"X has the columns {columns}, but this {name} was fitted on {fitted}")
        if series.channels != self.n_channels_in_:
            raise ValueError(
                f"X has {series.channels} channels, but this {name} was fitted on "
                f"{self.n_channels_in_}; X must be (cases, channels, time), and one case x is [x]"
            )
        return series

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags


class AnyLabelClassifier(ClassifierMixin):  # type: ignore[misc]
    """`predict` and `score` from `predict_proba`. scikit-learn's score takes few types of label."""

    def predict(self, X: Any) -> NDArray[Any]:
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the cases that are named rightly."""
        predicted = self.predict(X)
        truth = as_column(y, len(predicted)).astype(object)
        require_same_types(truth, self.classes_.astype(object))
        hits = [named == true for named, true in zip(predicted.astype(object), truth, strict=True)]
        return float(np.average(hits, weights=sample_weight))


class SeriesClassifier(AnyLabelClassifier, SeriesEstimator):
    def predict_proba(self, X: Any) -> Floats:
        """`(cases, classes)`, in the order of `classes_`."""
        return self._predict_proba(self._accept(X))

    @abstractmethod
    def _predict_proba(self, series: Collection) -> Floats: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's own test of skill uses two-step series whose classes differ in level.
        tags.classifier_tags.poor_score = True
        return tags
