import numpy as np
import pytest
from sklearn import metrics

from streamclust.series.folds import cross_validate, stratified_folds
from streamclust.series.scores import Scores


def test_folds_share_out_each_class_evenly():
    codes = np.repeat([0, 1, 2], [11, 5, 1])
    folds = stratified_folds(codes, 5, np.random.default_rng(0))
    assert sorted(np.concatenate(folds)) == list(range(17))
    sizes = np.array([np.bincount(codes[fold], minlength=3) for fold in folds])
    assert np.ptp(sizes, axis=0).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("codes", "alone"), [([0, 0, 0, 1, 2, 2], [0.6, 0, 0.4]), ([0, 0, 0, 1], [1, 0])]
)
def test_a_class_that_a_fold_lacks_gets_no_probability(codes, alone):
    def priors(training, own, held_out, seed):
        assert not set(training) & set(held_out)
        return np.tile(np.bincount(own) / len(own), (len(held_out), 1))

    probabilities = cross_validate(priors, np.array(codes), 10, np.random.default_rng(0))
    np.testing.assert_allclose(probabilities[3], alone)


def test_areas_agree_with_scikit_learn_where_scores_tie():
    random = np.random.default_rng(0)
    codes, probabilities = np.arange(40) % 3, random.dirichlet([1, 1, 1], 40).round(1)
    scores, members = Scores.of(codes, probabilities), np.eye(3)[codes]
    assert scores.auc == pytest.approx(metrics.roc_auc_score(members, probabilities))
    assert scores.aucpr == pytest.approx(metrics.average_precision_score(members, probabilities))
