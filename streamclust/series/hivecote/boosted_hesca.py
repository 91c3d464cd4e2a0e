"""Boosted rounds of HESCA, each on cases that SMOM has balanced."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import draw_seed, random_generator
from streamclust.series.hivecote.weighting import three_metric_mean
from streamclust.series.scores import Scores
from streamclust.series.tabular.classifier import TableClassifier
from streamclust.series.tabular.hesca import HESCA
from streamclust.series.tabular.smom import SMOM
from streamclust.series.work import with_progress

# Keeps a round's say finite, and above zero.
_LEAST_ERROR, _LEAST_SAY = 1e-3, 1e-3


class BoostedHESCA(TableClassifier):
    """SBST-HESCA's classifier, for any table.

    A round oversamples, fits HESCA, and cross-validates it on the real cases alone. With s the
    mean of AUC, AUCPR and G-mean there, its say in the vote is SAMME's, log(s / (1 - s)) +
    log(classes - 1), and the weight of each case that it missed grows by e to that power.
    The paper's rule is lost, so this one is ours. Boosting ends early after a round that misses
    nothing or earns no say. `rounds_` holds the ensembles, and `weights_` their shares of the vote.
    """

    def __init__(
        self,
        n_rounds: int = 3,
        *,
        n_trees: int = 500,
        n_folds: int = 5,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.n_trees = n_trees
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, table: Floats, codes: Indices) -> None:
        check_scalar(self.n_rounds, "n_rounds", Integral, min_val=1)
        random, weights = random_generator(self.random_state), np.ones(len(codes))

        def resample(cases: Indices, own: Indices, seed: int) -> tuple[Floats, Indices]:
            return oversample_by_weight(table[cases], own, weights[cases], seed)

        self.rounds_: list[HESCA] = []
        says: list[float] = []
        for _ in with_progress(range(self.n_rounds), "Boosting", self.n_rounds):
            ensemble = HESCA(
                self.n_trees,
                n_folds=self.n_folds,
                n_jobs=self.n_jobs,
                random_state=draw_seed(random),
            )
            accepted = ensemble._accept_training(table, codes)
            votes = ensemble._fit_resampled(*accepted, resample, three_metric_mean)
            merit = np.clip(
                three_metric_mean(Scores.of(codes, votes)), _LEAST_ERROR, 1 - _LEAST_ERROR
            )
            say = np.log(merit / (1 - merit) * (len(self.classes_) - 1))
            if say > 0 or not says:
                self.rounds_.append(ensemble)
                says.append(max(say, _LEAST_SAY))
            is_missed = votes.argmax(axis=1) != codes
            if say <= 0 or not is_missed.any():
                break
            weights *= np.exp(say * is_missed)
            weights /= weights.mean()
        self.weights_ = np.array(says) / np.sum(says)

    def _predict_proba(self, table: Floats) -> Floats:
        votes = [ensemble._predict_proba(table) for ensemble in self.rounds_]
        return np.asarray(np.average(votes, axis=0, weights=self.weights_))


def oversample_by_weight(
    table: Floats, codes: Indices, weights: Floats, seed: int
) -> tuple[Floats, Indices]:
    """SMOM's table, in which a new case has the mean weight of its class's real ones.

    Some members take no weights, so a case is repeated for each time that it holds the mean
    weight. None is dropped, so the table at most doubles or so.
    """
    balanced, labels = SMOM(random_state=seed).fit_resample(table, codes)
    class_means = np.bincount(codes, weights) / np.bincount(codes)
    weights = np.r_[weights, class_means[labels[len(codes) :]]]
    copies = np.maximum(np.round(weights / weights.mean()), 1).astype(np.int64)
    return balanced.repeat(copies, axis=0), labels.repeat(copies)
