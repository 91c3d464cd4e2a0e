"""The one thing that IMHIVE-COTE asks of a module, beyond being a classifier."""

from abc import abstractmethod
from typing import Any

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesClassifier
from streamclust.series.collection import Collection


class Module(SeriesClassifier):
    """A classifier that can say how it would have judged its training cases, had they been new."""

    def fit_predict_proba(self, X: Any, y: Any) -> Floats:
        """Fit, and give each training case's probabilities from a model that left it out."""
        with self._fitting(X, y) as (series, codes):
            return self._fit_out_of_sample(series, codes)

    def _fit(self, series: Collection, codes: Indices) -> None:
        self._fit_out_of_sample(series, codes)

    @abstractmethod
    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats: ...


class BudgetedModule(Module):
    """A module whose one setting is how much work to do."""

    def __init__(
        self, *, effort: float = 1.0, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state
