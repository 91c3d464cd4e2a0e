"""The Bayesian network that Weka builds by default: the class is each feature's only parent."""

import math

import numpy as np
from scipy.special import softmax

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.quality import count_entropies, information_gain
from streamclust.series.tabular.classifier import TableClassifier
from streamclust.series.tabular.trees import as_singles
from streamclust.series.work import spans

_PRIOR_COUNT = 0.5
_COMPARED_CELLS = 1 << 22


class BayesianNetwork(TableClassifier):
    """Naive Bayes over bins, which Fayyad and Irani's description-length rule cuts.

    `cuts_` ascend within each feature, and `cut_features_` says whose each is. A feature that is
    never cut has no say.
    """

    def _fit(self, table: Floats, codes: Indices) -> None:
        columns, classes = as_singles(table.T), len(self.classes_)
        order = columns.argsort(axis=1)
        ascending = np.take_along_axis(columns, order, axis=1)
        is_cut = _find_cuts(ascending, codes[order], classes, count_entropies(len(codes)))
        self.cut_features_, above = np.nonzero(is_cut)
        lower, upper = (
            ascending[self.cut_features_, rank].astype(float) for rank in (above - 1, above)
        )
        self.cuts_ = (lower + upper) / 2

        # The bins of all the features are numbered in one run.
        is_cut[:, 0] = True
        bins = is_cut.cumsum()
        counts = np.bincount((bins - 1) * classes + codes[order].ravel(), None, bins[-1] * classes)
        sizes, owners = np.bincount(codes), np.nonzero(is_cut)[0]
        totals = sizes + _PRIOR_COUNT * is_cut.sum(axis=1)[owners, None]
        likelihoods = np.log((counts.reshape(-1, classes) + _PRIOR_COUNT) / totals)
        is_lowest = np.diff(owners, prepend=-1) > 0
        # A case starts with each feature's lowest bin, and moves up a bin at each cut below it.
        self.base_ = np.log(sizes + _PRIOR_COUNT) + likelihoods[is_lowest].sum(axis=0)
        self.rises_ = np.diff(likelihoods, axis=0)[~is_lowest[1:]]

    def _predict_proba(self, table: Floats) -> Floats:
        parts = spans(len(table), _COMPARED_CELLS // (len(self.cuts_) + 1))
        passed = (as_singles(table[part, self.cut_features_]) > self.cuts_ for part in parts)
        scores = self.base_ + np.concatenate([part @ self.rises_ for part in passed])
        return np.asarray(softmax(scores, axis=1))


@step
def _class_cost(codes: Indices, entropies: Floats, counts: Indices) -> tuple[int, float]:
    """How many classes there are, and their number times their entropy."""
    counts[:] = 0
    for code in codes:
        counts[code] += 1
    present, bits = 0, entropies[len(codes)]
    for count in counts:
        present += count > 0
        bits -= entropies[count]
    return present, present * bits / len(codes)


@threaded_kernel
def _find_cuts(ascending: Singles, codes: Indices, classes: int, entropies: Floats) -> np.ndarray:
    """For each feature (row), whether a new bin starts at each rank."""
    features, cases = ascending.shape
    is_cut, counts = np.zeros((features, cases), np.bool_), np.empty((2, classes), np.int64)
    for feature in range(features):
        values, labels, first = ascending[feature], codes[feature], 0
        # The lowest bin that may yet be cut is always the next to be tried.
        while first < cases:
            end = first + 1
            while end < cases and not is_cut[feature, end]:
                end += 1
            gain, threshold = information_gain(
                values[first:end], labels[first:end], entropies, counts
            )
            middle = first + 1
            while middle < end - 1 and values[middle] <= threshold:
                middle += 1
            if gain > 1e-9:
                present, whole = _class_cost(labels[first:end], entropies, counts[0])
                below = _class_cost(labels[first:middle], entropies, counts[0])[1]
                above = _class_cost(labels[middle:end], entropies, counts[0])[1]
                naming = present * math.log2(3) + math.log2(1 - 2 * 3.0**-present)
                cost = math.log2(end - first - 1) + naming - whole + below + above
                if gain * (end - first) > cost:
                    is_cut[feature, middle] = True
                    continue
            first = end
    return is_cut
