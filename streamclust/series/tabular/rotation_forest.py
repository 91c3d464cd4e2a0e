"""The rotation forest of Rodríguez, Kuncheva and Alonso."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import random_generator
from streamclust.series.tabular.classifier import TableClassifier, deviations
from streamclust.series.tabular.forest import Forest
from streamclust.series.tabular.trees import TreeGrower, as_singles
from streamclust.series.work import run_tasks, spans

_GROUP = 3
_ROTATED_CELLS = 1 << 21


class RotationForest(TableClassifier):
    """Each tree sees every case, with the standardised features turned another way.

    The features are dealt into groups of three. A group is turned onto the principal axes of
    about half the cases of a random choice of classes. The trees are unpruned, and split by gain.
    """

    def __init__(
        self, n_trees: int = 50, *, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.n_trees = n_trees
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, table: Floats, codes: Indices) -> None:
        check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        self.centres_, self.deviations_ = table.mean(axis=0), deviations(table)
        standard = self._standardised(table)
        width = -(-table.shape[1] // _GROUP) * _GROUP

        def grow(task: tuple[int, np.random.Generator]) -> tuple[Indices, Floats, Forest]:
            tree, random = task
            groups = np.resize(random.permutation(table.shape[1]), width).reshape(-1, _GROUP)
            axes = _principal_axes(standard[groups], codes, random)
            grower = TreeGrower(_rotated(standard, groups, axes), codes)
            grown = grower.grow(np.ones((1, len(codes)), np.int32), random, width, True)
            return groups, axes, replace(grown, features=grown.features + np.int32(tree * width))

        tasks = list(enumerate(random_generator(self.random_state).spawn(self.n_trees)))
        trees = run_tasks(grow, tasks, self.n_jobs, "Rotation forest")
        groups, axes, grown = zip(*trees, strict=True)
        self.groups_, self.axes_ = np.concatenate(groups), np.concatenate(axes)
        self.forest_ = Forest.joined(grown)

    def _predict_proba(self, table: Floats) -> Floats:
        parts = spans(len(table), _ROTATED_CELLS // self.groups_.size)
        rotated = (_rotated(self._standardised(table[p]), self.groups_, self.axes_) for p in parts)
        return np.concatenate([self.forest_.predict_proba(part) for part in rotated])

    def _standardised(self, table: Floats) -> Floats:
        """`(features, cases)`."""
        return np.ascontiguousarray(((table - self.centres_) / self.deviations_).T)


def _principal_axes(values: Floats, codes: Indices, random: np.random.Generator) -> Floats:
    """`(groups, axes, 3)` for `(groups, 3, cases)`."""
    groups, classes = len(values), codes.max() + 1
    is_chosen = random.random((groups, classes)) < 0.5
    is_chosen[np.arange(groups), random.integers(classes, size=groups)] = True
    is_used = (is_chosen[:, codes] & (random.random((groups, len(codes))) < 0.5))[:, None]
    used = values * is_used
    means = used.sum(axis=2, keepdims=True) / np.maximum(is_used.sum(axis=2, keepdims=True), 1)
    used -= means * is_used
    return np.ascontiguousarray(np.linalg.eigh(used @ used.mT)[1].mT)


def _rotated(standard: Floats, groups: Indices, axes: Floats) -> Singles:
    return as_singles((axes @ standard[groups]).reshape(groups.size, -1).T)
