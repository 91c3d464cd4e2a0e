"""What every series estimator shares: checked input, labels as codes, and a seed."""

import math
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
from streamclust.series.collection import Collection
from streamclust.series.labels import as_column, encode_labels
from streamclust.series.stored import Storable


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


class SeriesEstimator(Storable, BaseEstimator):  # type: ignore[misc]
    """A supervised estimator. Fitting sets `classes_` and `n_channels_in_`."""

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[tuple[Collection, Indices]]:
        """Checked series and codes. A fit that then fails, or is interrupted, leaves no model."""
        series = Collection.of(X)
        self.classes_, codes = encode_labels(y, len(series))
        self.n_channels_in_ = series.channels
        try:
            yield series, codes
        except BaseException:
            # Or an earlier fit's parts would answer under the new classes' names.
            del self.classes_
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _accept(self, X: Any) -> Collection:
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {name} is not fitted yet: call fit first")
        series = Collection.of(X)
        if series.channels != self.n_channels_in_:
            raise ValueError(
                f"X has {series.channels} channels, but this {name} was fitted on "
                f"{self.n_channels_in_}; X must be (cases, channels, time)"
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
        pairs = zip(
            predicted.astype(object), as_column(y, len(predicted)).astype(object), strict=True
        )
        hits = [named == true for named, true in pairs]
        return float(np.average(hits, weights=sample_weight))


class SeriesClassifier(AnyLabelClassifier, SeriesEstimator, ABC):
    """A subclass sees only checked series, and classes numbered from 0."""

    def fit(self, X: Any, y: Any) -> Self:
        with self._fitting(X, y) as (series, codes):
            self._fit(series, codes)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """`(cases, classes)`, in the order of `classes_`."""
        return self._predict_proba(self._accept(X))

    @abstractmethod
    def _fit(self, series: Collection, codes: Indices) -> None: ...

    @abstractmethod
    def _predict_proba(self, series: Collection) -> Floats: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's own test of skill uses two-step series whose classes differ in level.
        tags.classifier_tags.poor_score = True
        return tags
