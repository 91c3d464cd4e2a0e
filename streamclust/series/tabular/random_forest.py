"""Breiman's random forest, without a Python call for each tree."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import random_generator
from streamclust.series.tabular.classifier import TableClassifier
from streamclust.series.tabular.forest import Forest
from streamclust.series.tabular.trees import TreeGrower, as_singles, bootstrap
from streamclust.series.work import run_tasks, spans

_TREES_PER_TASK = 100


class RandomForest(TableClassifier):
    """Unpruned trees on bootstrap samples; a split is the best by gain of √features tried."""

    def __init__(
        self, n_trees: int = 500, *, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.n_trees = n_trees
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, table: Floats, codes: Indices) -> None:
        check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        grower = TreeGrower(as_singles(table), codes)

        def grow(task: tuple[slice, np.random.Generator]) -> Forest:
            trees, random = task
            copies = bootstrap(trees.stop - trees.start, len(codes), random)
            return grower.grow(copies, random, math.isqrt(table.shape[1]), share_features=True)

        parts = spans(self.n_trees, _TREES_PER_TASK)
        tasks = list(zip(parts, random_generator(self.random_state).spawn(len(parts)), strict=True))
        self.forest_ = Forest.joined(run_tasks(grow, tasks, self.n_jobs, "Random forest"))

    def _predict_proba(self, table: Floats) -> Floats:
        return self.forest_.predict_proba(as_singles(table))
