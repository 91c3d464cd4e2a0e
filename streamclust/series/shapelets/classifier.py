"""Diversified top-k shapelets, and a classifier on what they measure."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesClassifier, draw_seed, random_generator
from streamclust.series.collection import Collection
from streamclust.series.shapelets.inspection import Match, Shapelet
from streamclust.series.shapelets.linear import fit_ridge, predict_with_ridge
from streamclust.series.shapelets.transform import DivTopKShapeletTransform
from streamclust.series.tabular.export import probabilities
from streamclust.series.tabular.ridge import RidgeVote
from streamclust.series.work import spans

_CASES_EXPLAINED_AT_ONCE = 64


class DivTopKShapeletClassifier(SeriesClassifier):
    """A `DivTopKShapeletTransform`, whose parameters these are, followed by a classifier.

    Parameters
    ----------
    classifier
        Any scikit-learn classifier. By default, ridge regression with calibrated probabilities.
    prior
        "uniform" makes the default classifier treat every class as equally likely, which
        finds more of a rare class. "observed" expects classes as often as they were in training.

    Attributes
    ----------
    shapelets_ : list of Shapelet
    """

    def __init__(
        self,
        n_shapelets: int | None = None,
        *,
        classifier: Any = None,
        prior: str = "observed",
        quality: str | None = "gain",
        dilated: bool = True,
        per_class: bool = True,
        effort: float = 1.0,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_shapelets = n_shapelets
        self.classifier = classifier
        self.prior = prior
        self.quality = quality
        self.dilated = dilated
        self.per_class = per_class
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, n_shapelets: int = 9, **parameters: Any) -> Self:
        """The published form, by default before a random forest, one of the paper's six."""
        published = DivTopKShapeletTransform.paper(n_shapelets).get_params()
        return cls(**{**published, "classifier": RandomForestClassifier(), **parameters})

    @property
    def shapelets_(self) -> list[Shapelet]:
        self._require_fit()
        return self.transform_.shapelets_

    def explain(self, X: Any, top: int = 3) -> list[list[Match]]:
        """For each case, the best shapelets of its predicted class that it holds, and where.

        If it holds too few, those of that class that it lacks follow: see `is_within_threshold`.
        """
        check_scalar(top, "top", Integral, min_val=1)
        series, explained = self._accept(X), []
        origins = self.transform_.origins_
        for cases in spans(len(series), _CASES_EXPLAINED_AT_ONCE):
            table = self.transform_.table(series.part(cases))
            predicted = probabilities(self.classifier_, table).argmax(axis=1)
            margins = table[:, : len(origins["codes"])] - np.nan_to_num(origins["thresholds"])
            is_foreign = origins["codes"] != predicted[:, None]
            weakness = np.broadcast_to(-origins["qualities"].round(6), margins.shape)
            ranked = np.lexsort([margins, weakness, margins > 0, is_foreign])
            explained += self.transform_.locate(series.part(cases), ranked[:, :top])
        return explained

    def _fit(self, series: Collection, codes: Indices) -> None:
        if self.prior not in ("observed", "uniform"):
            raise ValueError(f"prior must be 'observed' or 'uniform', not {self.prior!r}")
        if self.prior == "uniform" and self.classifier is not None:
            raise ValueError(
                "prior is for the default classifier; give yours its own class weights"
            )
        random = random_generator(self.random_state)
        shared = {name: getattr(self, name) for name in DivTopKShapeletTransform().get_params()}
        self.transform_ = DivTopKShapeletTransform(**{**shared, "random_state": draw_seed(random)})
        self.transform_.fit(series, self.classes_[codes])
        if self.classifier is None:
            self.classifier_: Any = fit_ridge(
                self.transform_, series, codes, random, is_balanced=self.prior == "uniform"
            )[0]
        else:
            classifier = clone(self.classifier)
            unseeded = {
                name: draw_seed(random)
                for name, value in classifier.get_params().items()
                if name.endswith("random_state") and value is None
            }
            table = self.transform_.table(series)
            self.classifier_ = classifier.set_params(**unseeded).fit(table, codes)

    def _predict_proba(self, series: Collection) -> Floats:
        if not isinstance(self.classifier_, RidgeVote):
            return probabilities(self.classifier_, self.transform_.table(series))
        return predict_with_ridge(self.transform_, self.classifier_, series, self.n_jobs)
