"""The time series forest of Deng, Runger, Tuv and Martyanov."""

import math
from typing import Any

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.hivecote.interval_forest import IntervalForest
from streamclust.series.tabular.trees import TreeGrower

_SHORTEST = 3


class TimeSeriesForest(IntervalForest):
    """Each tree sees the mean, deviation and slope of √(channels · length) random intervals.

    Parameters
    ----------
    quality
        What chooses a split: "gain", as in HIVE-COTE, or "ar", as in IMHIVE-COTE. Ours: AR is
        that of the class lying lowest or highest on a feature, and the cut is at its best F.
    """

    def __init__(
        self,
        n_trees: int = 500,
        *,
        quality: str = "ar",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_trees = n_trees
        self.quality = quality
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _draw_intervals(self, random: np.random.Generator) -> Indices:
        shape = self.n_trees, math.isqrt(self.n_channels_in_ * self.length_)
        shortest = min(_SHORTEST, self.length_)
        starts = random.integers(self.length_ - shortest + 1, size=shape)
        lengths = random.integers(shortest, self.length_ - starts + 1)
        return np.stack([random.integers(self.n_channels_in_, size=shape), starts, lengths], axis=2)

    def _describe(self, cases: Floats, intervals: Indices) -> Floats:
        return interval_summaries(cases, intervals)

    def _grower(self, table: Singles, codes: Indices) -> TreeGrower:
        return TreeGrower(table, codes, self.quality)


def interval_summaries(cases: Floats, intervals: Indices) -> Floats:
    """Mean, deviation and least-squares slope (last axis) of each `(channel, start, length)`."""
    channels, starts, lengths = np.moveaxis(intervals, -1, 0)
    count, steps = len(cases), cases.shape[2]
    # Measured from each series' first value, a level far from zero costs the sums no digits.
    levels = cases[:, :, :1]
    shifted = cases - levels
    running = np.zeros((3, *cases.shape[:2], steps + 1))
    np.cumsum([shifted, shifted**2, shifted * np.arange(steps)], axis=3, out=running[..., 1:])
    running, firsts = running.reshape(3, count, -1), channels * (steps + 1) + starts
    ends = running.take(firsts + lengths, axis=2)
    means, squares, moments = (ends - running.take(firsts, axis=2)) / lengths
    variances = squares - means**2
    slopes = (moments - means * (starts + (lengths - 1) / 2)) * 12 / np.maximum(lengths**2 - 1, 1)
    # What rounding leaves of a flat stretch is no feature.
    varies = variances > 1e-13 * ends[1]
    summaries = means + levels[:, channels, 0], np.sqrt(variances * varies), slopes * varies
    return np.stack(summaries, axis=-1)
