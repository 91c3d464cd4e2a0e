import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import check_estimator

from streamclust.series.stored import restore, snapshot
from streamclust.series.tabular.bayesian_network import BayesianNetwork
from streamclust.series.tabular.export import probabilities
from streamclust.series.tabular.hesca import HESCA, hesca_members
from streamclust.series.tabular.random_forest import RandomForest
from streamclust.series.tabular.rotation_forest import RotationForest


def blobs(seed, cases=120):
    codes = np.arange(cases) % 3
    centres = np.array([[0, 0, 0, 0], [3, 3, 0, 0], [6, 0, 2, 0]])
    return np.random.default_rng(seed).normal(centres[codes]) * [1, 100, 1, 0.01], codes


@pytest.mark.parametrize("name", hesca_members())
def test_each_member_learns_alone_and_can_be_stored(name):
    member, (later, truth) = hesca_members(50, random_state=0)[name].fit(*blobs(0)), blobs(1)
    assert member.score(later, truth) > 0.85
    stored = restore(snapshot(member))
    np.testing.assert_allclose(stored.predict_proba(later), probabilities(member, later), atol=1e-6)


@pytest.mark.parametrize(
    "member",
    [RandomForest(9, random_state=0), RotationForest(3, random_state=0), BayesianNetwork()],
    ids=repr,
)
def test_our_members_pass_the_scikit_learn_checks(member):
    check_estimator(member, on_skip=None)


def test_rotations_are_rigid_and_follow_an_oblique_boundary():
    table = (
        np.random.default_rng(0).normal(size=(700, 3))
        * [3, 0.3, 1]
        @ [[1, 1, 0], [1, -1, 0], [0, 0, 1]]
    )
    codes = table[:, 0] > table[:, 1]
    forests = [
        kind(20, random_state=0).fit(table[:60], codes[:60])
        for kind in (RotationForest, RandomForest)
    ]
    turned, plain = (forest.score(table[60:], codes[60:]) for forest in forests)
    assert turned > max(0.9, plain + 0.1)
    np.testing.assert_allclose(forests[0].axes_ @ forests[0].axes_.mT - np.eye(3), 0, atol=1e-12)


def naive_cuts(values, codes):
    def bits(part):
        return entropy(np.bincount(part), base=2)

    def left_over(cut):
        return sum(side.mean() * bits(codes[side]) for side in (values <= cut, values > cut))

    distinct = np.unique(values)
    if len(distinct) < 2:
        return []
    cut = min((distinct[1:] + distinct[:-1]) / 2, key=left_over)
    sides = values <= cut, values > cut
    cost = (
        np.log2(len(values) - 1) + np.log2(3 ** len(set(codes)) - 2) - len(set(codes)) * bits(codes)
    )
    cost += sum(len(set(codes[side])) * bits(codes[side]) for side in sides)
    if bits(codes) - left_over(cut) <= cost / len(values):
        return []
    below, above = (naive_cuts(values[side], codes[side]) for side in sides)
    return [*below, cut, *above]


def test_the_bayesian_network_is_naive_bayes_on_fayyad_and_iranis_bins():
    table, codes = blobs(0, cases=61)
    cuts = [naive_cuts(column, codes) for column in table.T]
    assert len(cuts[0]) > 1 and not cuts[3]
    model = BayesianNetwork().fit(table, codes)
    np.testing.assert_allclose(model.cuts_, np.concatenate(cuts), rtol=1e-5)

    def binned(rows):
        return np.transpose([np.searchsorted(*pair) for pair in zip(cuts, rows.T, strict=True)])

    priors = (np.bincount(codes) + 0.5) / (len(codes) + 1.5)
    naive, later = (
        CategoricalNB(alpha=0.5, class_prior=priors).fit(binned(table), codes),
        blobs(1)[0],
    )
    np.testing.assert_allclose(model.predict_proba(later), naive.predict_proba(binned(later)))


def test_members_that_cannot_learn_the_table_weigh_less():
    table = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    model = HESCA(30, n_folds=3, random_state=0).fit(table, table.prod(axis=1) > 0)
    weights = dict(zip(hesca_members(), model.weights_, strict=True))
    assert max(weights["naive Bayes"], weights["linear SVM"]) < 0.75 * weights["1-NN"]
    votes = [member.predict_proba(table) for member in model.members_]
    np.testing.assert_allclose(model.predict_proba(table), np.average(votes, 0, model.weights_))
