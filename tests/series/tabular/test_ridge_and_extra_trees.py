import numpy as np
import pytest
from sklearn.linear_model import Ridge

from streamclust.series.tabular import ridge
from streamclust.series.tabular.calibration import Calibration, softmax
from streamclust.series.tabular.extra_trees import grow_extra_trees


def blobs(cases, seed, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    codes = random.choice(3, cases, p=shares)
    table = random.normal(size=(cases, 37))
    table[:, :3] += 4 * np.eye(3)[codes]
    return table.astype(np.float32), codes


def test_leave_one_out_scores_equal_refitting():
    table, codes = blobs(15, 0)
    table, targets = table.astype(float), np.eye(3)[codes]
    duals, intercept, left_out = ridge.solve(table @ table.T, targets, np.array([2.0]))
    whole = Ridge(2.0).fit(table, targets)
    np.testing.assert_allclose(duals.T @ table, whole.coef_, atol=1e-9)
    np.testing.assert_allclose(intercept, whole.intercept_)
    for case in range(15):
        refitted = Ridge(2.0).fit(np.delete(table, case, 0), np.delete(targets, case, 0))
        np.testing.assert_allclose(left_out[case], refitted.predict(table[[case]])[0], atol=1e-9)


def test_shards_keep_a_rare_class_and_scores_are_linear(monkeypatch):
    monkeypatch.setattr(ridge, "_SHARD_CASES", 200)
    table, codes = blobs(900, 0, (0.8, 0.18, 0.02))
    importances, random = np.ones(37, np.float32), np.random.default_rng(0)
    vote, left_out = ridge.RidgeVote.fit(table.__getitem__, codes, importances, random, 1)
    later, truth = blobs(300, 1)
    assert (vote.predict_proba(later).argmax(axis=1) == truth).mean() > 0.95
    assert (left_out.argmax(axis=1) == codes).mean() > 0.95
    standard = ((later - vote.centres) * vote.scales).clip(-3, 3)
    expected = vote.calibration.apply(standard @ vote.weights[:, :37].T + vote.intercepts)
    np.testing.assert_allclose(vote.predict_proba(later), expected, atol=1e-4)


@pytest.mark.parametrize("is_balanced", [False, True])
def test_calibration_finds_the_true_probabilities(is_balanced):
    random = np.random.default_rng(0)
    priors = np.array([0.9, 0.1])
    codes = random.choice(2, 400_000, p=priors)
    scores = np.eye(2)[codes] + random.normal(size=(400_000, 2))
    truth = softmax(scores + (0 if is_balanced else np.log(priors)))
    found = Calibration.of(scores, codes, is_balanced=is_balanced).apply(scores)
    assert np.abs(found - truth).max() < 0.03


def test_trees_fit_their_cases_and_left_out_votes_know_no_more_than_new_ones():
    table, codes = blobs(200, 0)
    forest, votes = grow_extra_trees(table, codes, 50, np.random.default_rng(0), 1)
    assert forest.predict_proba(table)[np.arange(200), codes].min() >= 0.9 - 1e-6
    assert (votes.argmax(axis=1) == codes).mean() > 0.9
    shuffled = np.random.default_rng(1).permutation(codes)
    _, votes = grow_extra_trees(table, shuffled, 50, np.random.default_rng(0), 1)
    assert (votes.argmax(axis=1) == shuffled).mean() < 0.55


def test_a_tree_takes_the_purest_split_that_it_tries():
    table, codes = blobs(100, 0, (0.5, 0.5, 0))
    table = table[:, 3:19].copy()
    table[:, 5] = codes
    forest, _ = grow_extra_trees(table, codes, 20, np.random.default_rng(0), 1)
    assert forest.features.tolist() == [5] * 20
