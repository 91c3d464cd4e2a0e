"""What this package's scikit-learn classifiers of tables share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from streamclust.arrays import Floats, Indices
from streamclust.series.base import AnyLabelClassifier
from streamclust.series.labels import encode_labels
from streamclust.series.stored import Storable


class TableClassifier(Storable, AnyLabelClassifier, BaseEstimator, ABC):  # type: ignore[misc]
    """A subclass sees only checked `(cases, features)` tables, and classes numbered from 0."""

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(*self._accept_training(X, y))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """`(cases, classes)`, in the order of `classes_`."""
        check_is_fitted(self)
        return self._predict_proba(validate_data(self, X, reset=False, dtype=np.float64))

    def _accept_training(self, X: Any, y: Any) -> tuple[Floats, Indices]:
        table = validate_data(self, X, dtype=np.float64)
        self.classes_, codes = encode_labels(y, len(table))
        return table, codes

    @abstractmethod
    def _fit(self, table: Floats, codes: Indices) -> None: ...

    @abstractmethod
    def _predict_proba(self, table: Floats) -> Floats: ...


def deviations(table: Floats) -> Floats:
    """What standardises each feature: its standard deviation, or 1 if it never varies."""
    spread = table.std(axis=0)
    return np.where((spread > 0) & (np.ptp(table, axis=0) > 0), spread, 1.0)
