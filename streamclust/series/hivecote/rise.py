"""RISE, the random interval spectral ensemble of Lines, Taylor and Bagnall."""

import math
from typing import Any

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from streamclust.arrays import Floats, Indices
from streamclust.series.hivecote.interval_forest import IntervalForest

_SHORTEST = 16
_MOST_LAGS = 100


class RISE(IntervalForest):
    """Each tree sees the spectrum and autocorrelation of one interval of one channel.

    One tree's interval is the whole series. A split is the best by gain of √features tried.
    """

    def __init__(
        self, n_trees: int = 500, *, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.n_trees = n_trees
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _draw_intervals(self, random: np.random.Generator) -> Indices:
        shortest = min(_SHORTEST, (self.length_ + 1) // 2)
        # In order of length, so that the intervals of a block need little padding.
        lengths = np.sort(random.integers(shortest, self.length_ + 1, self.n_trees))
        lengths[-1] = self.length_
        starts = random.integers(self.length_ - lengths + 1)
        channels = random.integers(self.n_channels_in_, size=self.n_trees)
        return np.stack([channels, starts, lengths], axis=1)[:, None]

    def _describe(self, cases: Floats, intervals: Indices) -> Floats:
        return spectral_features(cases, intervals[:, 0])

    def _features_tried(self, features: int) -> int:
        return math.isqrt(features)


def spectral_features(cases: Floats, intervals: Indices) -> Floats:
    """`(cases, intervals, features)` for rows of `(channel, start, length)`.

    The features are the size of the interval's sum; the magnitudes of its other frequencies, with
    its mean removed and zeros added up to one length for all; and its autocorrelation from lag 1.
    """
    channels, starts, lengths = intervals.T[:, :, None]
    longest = int(lengths.max())
    steps = np.arange(longest)
    is_inside = steps < lengths
    places = channels * cases.shape[2] + starts + steps * is_inside
    pieces = cases.reshape(len(cases), -1).take(places, axis=1)
    levels = pieces[..., :1].copy()
    pieces -= levels
    means = pieces.sum(axis=2, keepdims=True) / lengths
    pieces -= means * is_inside
    # At twice the length no lag wraps round, and every other frequency is the usual spectrum.
    magnitudes = np.abs(rfft(pieces, 2 * next_fast_len(longest, real=True)))
    lags = min(longest, _MOST_LAGS + 1)
    products = irfft(magnitudes**2)[..., :lags] * is_inside[:, :lags]
    correlations = products[..., 1:] / np.maximum(products[..., :1], np.finfo(float).tiny)
    sums = np.abs(means + levels) * lengths
    return np.concatenate([sums, magnitudes[..., 2::2], correlations], axis=2)
