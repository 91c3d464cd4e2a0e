"""Scores of a classifier on the archive's own splits, and tables of them."""

import numpy as np

from benchmarks.series.archive import split
from streamclust.series.scores import Scores


def scores_on(name, model):
    model.fit(*split(name, "TRAIN"))
    return scores_of(model, *split(name, "TEST"))


def scores_of(model, X, y):
    return Scores.of(np.searchsorted(model.classes_, y), model.predict_proba(X))


def mean_of(scores, *figures):
    return [np.mean([getattr(one, figure) for one in scores]) for figure in figures]


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else f"{c:.3f}" for c in cells), "|", flush=True)
