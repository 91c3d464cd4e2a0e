"""The module of random convolutions."""

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import random_generator, scale_by_effort
from streamclust.series.collection import Collection
from streamclust.series.hivecote.convolution_features import (
    CompetingKernels,
    ConvolutionInputs,
    ThresholdedKernels,
)
from streamclust.series.hivecote.module import BudgetedModule
from streamclust.series.sampling import balanced_weights
from streamclust.series.signals import SignalScale
from streamclust.series.tabular.ridge import RidgeVote
from streamclust.series.work import by_pieces

_THRESHOLDED_BLOCKS = 256
_COMPETING_BLOCKS = 32


class RandomConvolutions(BudgetedModule):
    """Ridge regression on pooled random convolutions: 24,576 features, times `effort`."""

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        random = random_generator(self.random_state)

        def inputs(usual: int) -> ConvolutionInputs:
            blocks = scale_by_effort(usual, self.effort)
            return ConvolutionInputs.draw(blocks, series.channels, series.typical_length, random)

        def table_of(cases: Indices) -> Singles:
            return by_pieces(
                lambda piece: self._features(series.take(cases[piece])),
                len(cases),
                self.n_jobs,
                "Convolutions",
            )

        self.scale_ = SignalScale.of(series)
        self.thresholded_ = ThresholdedKernels.draw(
            inputs(_THRESHOLDED_BLOCKS), self.scale_.apply(series), balanced_weights(codes), random
        )
        self.competing_ = CompetingKernels.draw(inputs(_COMPETING_BLOCKS), random)
        importances = np.concatenate([self.thresholded_.importances, self.competing_.importances])
        self.vote_, left_out = RidgeVote.fit(table_of, codes, importances, random, self.n_jobs)
        return left_out

    def _predict_proba(self, series: Collection) -> Floats:
        return by_pieces(
            lambda cases: self.vote_.predict_proba(self._features(series.part(cases))),
            len(series),
            self.n_jobs,
            "Convolutions",
        )

    def _features(self, series: Collection) -> Singles:
        signals = self.scale_.apply(series)
        parts = self.thresholded_.features(signals), self.competing_.features(signals)
        return np.concatenate(parts, axis=1)
