"""The module of interval quantiles."""

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import random_generator, scale_by_effort
from streamclust.series.collection import Collection
from streamclust.series.hivecote.interval_features import interval_quantiles
from streamclust.series.hivecote.module import BudgetedModule
from streamclust.series.signals import SignalScale
from streamclust.series.stored import MOST_STEPS, is_within
from streamclust.series.tabular.calibration import Calibration
from streamclust.series.tabular.extra_trees import grow_extra_trees
from streamclust.series.work import by_pieces

_TREES = 300
_STEPS_PER_QUANTILE = 4
# Series with more values than this, over all channels, get fewer quantiles an interval.
_FULLY_DESCRIBED_VALUES = 1000


class QuantileIntervals(BudgetedModule):
    """Extremely randomised trees, 300 times `effort`, on the quantiles of fixed intervals.

    Series are stretched to the median training length.
    """

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        trees, random = scale_by_effort(_TREES, self.effort), random_generator(self.random_state)
        self.scale_ = SignalScale.of(series)
        self.length_ = max(series.typical_length, 3)
        excess = self.length_ * series.channels / _FULLY_DESCRIBED_VALUES
        self.steps_per_quantile_ = int(_STEPS_PER_QUANTILE * max(excess, 1))
        table = by_pieces(
            lambda cases: self._features(series.part(cases)), len(series), self.n_jobs, "Quantiles"
        )
        self.forest_, votes = grow_extra_trees(table, codes, trees, random, self.n_jobs)
        # Roots lift the few votes that a rare class gets, for its offset to work on.
        self.calibration_ = Calibration.of(np.sqrt(votes), codes)
        return self.calibration_.apply(np.sqrt(votes))

    def _predict_proba(self, series: Collection) -> Floats:
        votes = by_pieces(
            lambda cases: self.forest_.predict_proba(self._features(series.part(cases))),
            len(series),
            self.n_jobs,
            "Quantiles",
        )
        return self.calibration_.apply(np.sqrt(votes))

    def _features(self, series: Collection) -> Singles:
        standard = series.with_values(self.scale_.apply(series).rows[: series.channels])
        return interval_quantiles(standard.resampled(self.length_), self.steps_per_quantile_)

    def _is_sound(self) -> bool:
        return not self.__sklearn_is_fitted__() or (
            is_within(self.length_, 3, MOST_STEPS) and is_within(self.steps_per_quantile_, 1, 2**31)
        )
