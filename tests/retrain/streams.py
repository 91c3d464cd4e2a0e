"""Windows made by hand, and a classifier that is quick to fit."""

import numpy as np

from streamclust.pipeline import sliding
from streamclust.pipeline.windows import Form, Windows, texts
from streamclust.retrain import stages
from streamclust.series import stored
from streamclust.series.base import SeriesClassifier

LENGTH = 8


def windows_of(labels, levels=None, hop=4, start=0, key="a", stamp=0.0, **columns):
    """One key's windows over a label for each record. Time is the record's number.

    The channel `x` is noise around `levels`, and `columns` may give `CLUSTER` and `NOVEL`.
    """
    names = list(dict.fromkeys(filter(None, labels)))
    rows = np.zeros((len(labels), sliding.READINGS + 1))
    rows[:, sliding.NUMBER] = rows[:, sliding.TIME] = start + np.arange(len(labels))
    rows[:, sliding.LABEL] = [names.index(n) if n else sliding.UNLABELLED for n in labels]
    noise = np.random.default_rng(start).normal(0, 0.1, len(labels))
    rows[:, sliding.READINGS] = noise + (0 if levels is None else np.asarray(levels))
    for name, values in columns.items():
        rows[:, getattr(sliding, name)] = values
    ends = np.arange(LENGTH, len(labels) + 1, hop)
    count, form = len(ends), Form(LENGTH, hop, False)
    each = texts([key] * count), np.zeros(count, int), np.full(count, stamp)
    return Windows(form, ["x"], names, rows, ends, *each, texts([""] * count), np.zeros(count, int))


def spells(*parts, **options):
    """Windows of (label, level, windows) in turn."""
    labels = [label for label, _, count in parts for _ in range(4 * count + 4)]
    levels = [level for _, level, count in parts for _ in range(4 * count + 4)]
    return windows_of(labels, levels, **options)


class NearestMean(SeriesClassifier):
    """Goes by a window's mean, and by its nearest training window. It never names `blind_to`."""

    def __init__(self, blind_to=None):
        self.blind_to = blind_to

    def _fit(self, series, codes):
        seen = self.classes_[codes] != self.blind_to
        self.means_ = np.array([case.mean(axis=1) for case in series])[seen]
        self.codes_ = codes[seen]

    def _predict_proba(self, series):
        means = np.array([case.mean(axis=1) for case in series])
        nearest = np.abs(means[:, None] - self.means_).sum(axis=2).argmin(axis=1)
        return np.eye(len(self.classes_))[self.codes_[nearest]]


def use_nearest_mean(monkeypatch):
    """In place of every stage, with every channel selected."""
    monkeypatch.setitem(stored._CLASSES, "NearestMean", NearestMean)
    monkeypatch.setattr(stages, "estimator_for", lambda stage, effort: NearestMean())
    monkeypatch.setattr(stages, "select_channels", keep_every_channel)
    monkeypatch.setattr(stages, "sketch", lambda *_: ([], []))


def keep_every_channel(cases, _):
    return list(range(cases.shape[1])), ["kept"] * cases.shape[1]
