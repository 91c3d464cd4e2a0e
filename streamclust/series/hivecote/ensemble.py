"""IMHIVE-COTE: modules of different kinds vote, each weighed by its record on rare classes."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesClassifier, draw_seed, random_generator
from streamclust.series.collection import Collection
from streamclust.series.hivecote.convolutions import RandomConvolutions
from streamclust.series.hivecote.dilated_shapelets import DilatedShapelets
from streamclust.series.hivecote.module import Module
from streamclust.series.hivecote.quantile_intervals import QuantileIntervals
from streamclust.series.hivecote.weighting import WEIGHTINGS
from streamclust.series.scores import Scores
from streamclust.series.tabular.calibration import Calibration
from streamclust.series.work import with_progress

_LEAST_PROBABILITY = 1e-12


class IMHIVECOTE(SeriesClassifier):
    """A classifier for series whose important classes are rare.

    Each module is fitted, and scored on training cases that it had left out. A class's
    probability is the weighted mean of the modules'. The default modules treat every class as
    equally likely beforehand, however few its cases.

    Parameters
    ----------
    modules
        Unfitted `Module`s. By default random convolutions, quantile intervals and dilated
        shapelets. Each is given this estimator's `n_jobs`, and a seed unless it has one.
    weighting
        "imbalance" is (AUC + AUCPR + G-mean) / 3, and "accuracy" is HIVE-COTE's. A function of
        `Scores` also serves, but cannot be saved.
    exponent
        Weights are raised to this power.
    calibrate
        Sharpen or soften the mean to fit the out-of-sample record. No prediction changes.
    effort
        Scales the features or trees of each module that has an `effort`, and so the time.

    Attributes
    ----------
    modules_, weights_
        The fitted modules, which know the classes as 0, 1, 2…, and their shares of the vote.
    module_scores_ : list of Scores
        Each module's out-of-sample record.

    References
    ----------
    IMHIVE-COTE: doi 10.11772/j.issn.1001-9081.2020091493.
    """

    def __init__(
        self,
        modules: Sequence[Module] | None = None,
        *,
        weighting: str | Callable[[Scores], float] = "imbalance",
        exponent: float = 4.0,
        calibrate: bool = True,
        effort: float = 1.0,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.modules = modules
        self.weighting = weighting
        self.exponent = exponent
        self.calibrate = calibrate
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **parameters: Any) -> Self:
        """The published system. `parameters` are the constructor's, and override it."""
        from streamclust.series.hivecote.published import published_modules

        published = {"modules": published_modules(), "exponent": 1.0, "calibrate": False}
        return cls(**{**published, **parameters})

    def _fit(self, series: Collection, codes: Indices) -> None:
        weigh = self.weighting if callable(self.weighting) else WEIGHTINGS.get(self.weighting)
        if weigh is None:
            raise ValueError(
                f"weighting must be a function or one of {list(WEIGHTINGS)}, not {self.weighting!r}"
            )
        check_scalar(self.exponent, "exponent", Real, min_val=0, max_val=100)
        check_scalar(self.effort, "effort", Real)
        self.modules_ = self._unfitted_modules()
        steps = with_progress(self.modules_, "IMHIVE-COTE", len(self.modules_))
        left_out = [module.fit_predict_proba(series, codes) for module in steps]
        self.module_scores_ = [Scores.of(codes, votes) for votes in left_out]
        merits = np.array([weigh(scores) for scores in self.module_scores_], np.float64)
        if not np.all((merits >= 0) & np.isfinite(merits)):
            raise ValueError(f"weighting must give finite weights of 0 or more, not {merits}")
        weights = merits**self.exponent
        weights = weights if weights.any() else np.ones(len(weights))
        self.weights_ = weights / weights.sum()
        self.calibration_ = None
        if self.calibrate:
            self.calibration_ = Calibration.of(_log(self._mean(left_out)), codes, has_offsets=False)

    def _predict_proba(self, series: Collection) -> Floats:
        mean = self._mean([module.predict_proba(series) for module in self.modules_])
        return mean if self.calibration_ is None else self.calibration_.apply(_log(mean))

    def _mean(self, votes: list[Floats]) -> Floats:
        return np.asarray((np.array(votes) * self.weights_[:, None, None]).sum(axis=0))

    def _unfitted_modules(self) -> list[Module]:
        defaults = RandomConvolutions(), QuantileIntervals(), DilatedShapelets()
        given = defaults if self.modules is None else self.modules
        if not given or not all(isinstance(module, Module) for module in given):
            raise ValueError(f"modules must be a list of one or more Modules, not {given!r}")
        random, modules = random_generator(self.random_state), []
        for module in given:
            own, seed = module.get_params(deep=False), draw_seed(random)
            passed = {
                "n_jobs": self.n_jobs,
                "random_state": seed if own.get("random_state") is None else own["random_state"],
                "effort": self.effort * own.get("effort", 1),
            }
            modules.append(clone(module).set_params(**{n: passed[n] for n in passed if n in own}))
        return modules


def _log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
