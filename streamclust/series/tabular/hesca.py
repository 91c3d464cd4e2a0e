"""HESCA: eight unlike classifiers, each of whose votes weighs what cross-validation gave it."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import draw_seed, random_generator
from streamclust.series.folds import cross_validate
from streamclust.series.scores import Scores
from streamclust.series.tabular.bayesian_network import BayesianNetwork
from streamclust.series.tabular.classifier import TableClassifier
from streamclust.series.tabular.export import export
from streamclust.series.tabular.predictors import Predictor
from streamclust.series.tabular.random_forest import RandomForest
from streamclust.series.tabular.rotation_forest import RotationForest
from streamclust.series.work import run_tasks

# Given a table's cases and their codes, and a seed: the table and codes to fit to.
Resampler = Callable[[Indices, Indices, int], tuple[Floats, Indices]]

_TREES_PER_ROTATION = 10


def hesca_members(n_trees: int = 500, random_state: int | None = None) -> dict[str, Any]:
    """The eight as unfitted scikit-learn classifiers, by name. Each can be used alone, and saved.

    The random forest has `n_trees`, and the rotation forest a tenth as many.
    """
    forests: dict[str, Any] = {"n_jobs": 1, "random_state": random_state}
    svm = partial(SVC, random_state=random_state)
    return {
        "1-NN": make_pipeline(MinMaxScaler(), KNeighborsClassifier(1, algorithm="brute")),
        "naive Bayes": GaussianNB(),
        "C4.5": DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=2, random_state=random_state
        ),
        "linear SVM": make_pipeline(MinMaxScaler(), svm(kernel="linear")),
        "quadratic SVM": make_pipeline(MinMaxScaler(), svm(kernel="poly", degree=2, coef0=1)),
        "Bayesian network": BayesianNetwork(),
        "random forest": RandomForest(n_trees, **forests),
        "rotation forest": RotationForest(-(-n_trees // _TREES_PER_ROTATION), **forests),
    }


class HESCA(TableClassifier):
    """The vote of `hesca_members`, weighted by their accuracies over `n_folds` folds.

    The forests of one fold have `n_trees / n_folds` trees, so that all the folds together cost
    what one forest does. `weights_` is in the order of `hesca_members`.
    """

    def __init__(
        self,
        n_trees: int = 500,
        *,
        n_folds: int = 10,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_trees = n_trees
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, table: Floats, codes: Indices) -> None:
        self._fit_resampled(
            table, codes, lambda cases, own, _: (table[cases], own), lambda scores: scores.accuracy
        )

    def _fit_resampled(
        self, table: Floats, codes: Indices, resample: Resampler, weigh: Callable[[Scores], float]
    ) -> Floats:
        """Fit, and give the cross-validated vote. A fold is set aside before resampling."""
        check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2)
        random = random_generator(self.random_state)
        fold_trees = -(-self.n_trees // self.n_folds)

        def judge(training: Indices, own: Indices, held_out: Indices, seed: int) -> Floats:
            members = _fit_members(*resample(training, own, seed), fold_trees, seed, n_jobs=1)
            return _votes(members, table[held_out])

        seed = draw_seed(random)
        resampled = resample(np.arange(len(codes)), codes, seed)
        self.members_ = _fit_members(*resampled, self.n_trees, seed, self.n_jobs)
        votes = cross_validate(judge, codes, self.n_folds, random, self.n_jobs)
        # If no fold had two classes to fit to, the members were not told apart.
        votes = votes.reshape(len(codes), -1, votes.shape[-1])
        merits = np.array([weigh(Scores.of(codes, member)) for member in votes.swapaxes(0, 1)])
        weights = np.ones(len(self.members_)) * (merits if merits.any() else 1)
        self.weights_ = weights / weights.sum()
        return np.asarray((votes * self.weights_[:, None]).sum(axis=1))

    def _predict_proba(self, table: Floats) -> Floats:
        return np.asarray((_votes(self.members_, table) * self.weights_[:, None]).sum(axis=1))


def _fit_members(
    table: Floats, codes: Indices, trees: int, seed: int, n_jobs: int | None
) -> list[Predictor]:
    def fit(member: Any) -> Predictor:
        # The table was checked once, and checking it again takes longer than a small fit.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return export(member.fit(table, codes))

    return run_tasks(fit, list(hesca_members(trees, seed).values()), n_jobs, "HESCA")


def _votes(members: list[Predictor], table: Floats) -> Floats:
    """`(cases, members, classes)`."""
    return np.stack([member.predict_proba(table) for member in members], axis=1)
