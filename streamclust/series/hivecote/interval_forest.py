"""What the time series forest and RISE share: each tree describes its own random intervals."""

from abc import abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import random_generator
from streamclust.series.collection import Collection
from streamclust.series.hivecote.module import Module
from streamclust.series.signals import SignalScale
from streamclust.series.stored import MOST_STEPS, is_within
from streamclust.series.tabular.forest import Forest
from streamclust.series.tabular.trees import TreeGrower, as_singles, bootstrap
from streamclust.series.work import by_pieces, require_memory, run_tasks, spans

_TREES_PER_BLOCK = 20
_CASES_AT_ONCE = 64
# In standard deviations. A wilder value is just as strange, and its powers would overflow.
_FARTHEST = 1e6


class IntervalForest(Module):
    """Series are stretched to the median length. Each tree is grown on every case, as published.

    For the out-of-sample estimate, each tree has a twin that is grown on a bootstrap sample of the
    same features and judges the cases that the sample missed. `blocks_` holds runs of trees, each
    with its intervals: `(trees, intervals, 3)` of channel, start and length.
    """

    n_trees: int
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _draw_intervals(self, random: np.random.Generator) -> Indices:
        """`(trees, intervals, 3)`."""

    @abstractmethod
    def _describe(self, cases: Floats, intervals: Indices) -> Floats:
        """`(cases, trees, ...)` for `(cases, channels, time)`."""

    def _grower(self, table: Singles, codes: Indices) -> TreeGrower:
        return TreeGrower(table, codes)

    def _features_tried(self, features: int) -> int:
        return features

    def _fit(self, series: Collection, codes: Indices) -> None:
        self._grow(series, codes, with_twins=False)

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        # A case that every twin saw gets even odds.
        votes = self._grow(series, codes, with_twins=True) + 1e-12
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def _predict_proba(self, series: Collection) -> Floats:
        def vote(part: slice) -> Floats:
            cases = self._prepare(series.part(part))
            votes = sum(
                len(intervals) * forest.predict_proba(self._table(cases, intervals))
                for intervals, forest in self.blocks_
            )
            return np.asarray(votes / sum(len(intervals) for intervals, _ in self.blocks_))

        return by_pieces(vote, len(series), self.n_jobs, type(self).__name__)

    def _grow(self, series: Collection, codes: Indices, with_twins: bool) -> Floats:
        check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        name, random = type(self).__name__, random_generator(self.random_state)
        self.length_, self.scale_ = series.typical_length, SignalScale.of(series)
        cases, drawn = self._prepare(series), self._draw_intervals(random)
        blocks = [drawn[part] for part in spans(len(drawn), _TREES_PER_BLOCK)]
        widest = self._table(cases[:1], blocks[-1]).nbytes
        require_memory(6 * widest * len(cases), name, "give it fewer or shorter series")

        def grow(task: tuple[Indices, np.random.Generator]) -> tuple[Forest, Floats]:
            intervals, random = task
            table, shape = self._table(cases, intervals), (len(intervals), len(cases))
            grower = self._grower(table, codes)
            tried = self._features_tried(table.shape[1] // len(intervals))
            forest = grower.grow(np.ones(shape, np.int32), random, tried, share_features=False)
            if not with_twins:
                return forest, np.zeros(0)
            copies = bootstrap(*shape, random)
            twins = grower.grow(copies, random, tried, share_features=False)
            return forest, grower.out_of_bag_votes(twins, copies)

        tasks = list(zip(blocks, random.spawn(len(blocks)), strict=True))
        forests, votes = zip(*run_tasks(grow, tasks, self.n_jobs, name), strict=True)
        self.blocks_ = list(zip(blocks, forests, strict=True))
        return np.asarray(np.sum(votes, axis=0))

    def _prepare(self, series: Collection) -> Floats:
        own = np.s_[: series.channels, None]
        cases = (
            series.resampled(self.length_) - self.scale_.centres[own]
        ) / self.scale_.deviations[own]
        return np.asarray(cases.clip(-_FARTHEST, _FARTHEST))

    def _table(self, cases: Floats, intervals: Indices) -> Singles:
        parts = (self._describe(cases[p], intervals) for p in spans(len(cases), _CASES_AT_ONCE))
        return np.concatenate([as_singles(part.reshape(len(part), -1)) for part in parts])

    def _is_sound(self) -> bool:
        return not self.__sklearn_is_fitted__() or (
            is_within(self.length_, 1, MOST_STEPS)
            and all(is_within(intervals[..., 1:], 0, self.length_) for intervals, _ in self.blocks_)
        )
