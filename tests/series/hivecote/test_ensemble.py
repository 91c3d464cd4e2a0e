import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks.series.archive import split
from streamclust import load, save
from streamclust.series import IMHIVECOTE
from streamclust.series.hivecote.convolutions import RandomConvolutions
from streamclust.series.hivecote.module import Module
from tests.series.conventions import Conventions, waves


class TestDefault(Conventions):
    def make(self):
        return IMHIVECOTE(effort=0.03, random_state=0)


def test_the_published_system_learns_survives_saving_and_is_not_fooled_by_shuffling(tmp_path):
    X, y = waves(cases=20, channels=2, length=24, unequal=True)
    later, truth = waves(channels=2, length=24, unequal=True, seed=1)
    model = IMHIVECOTE.paper(random_state=0)
    for module in model.modules:
        module.set_params(**{"n_trees": 20} if hasattr(module, "n_trees") else {})
    assert model.fit(X, y).score(later, truth) > 0.9
    assert len(model.weights_) == 6 and min(s.auc for s in model.module_scores_) > 0.9
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(later), model.predict_proba(later))
    X, y = waves(cases=48, length=24)
    model.fit(X, np.random.default_rng(0).permutation(y))
    assert 0.3 < np.mean([scores.auc for scores in model.module_scores_]) < 0.65


@pytest.mark.parametrize("wrong", [{"exponent": -1}, {"weighting": lambda scores: np.nan}])
def test_weights_that_make_no_sense_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        IMHIVECOTE([Majority()], **wrong).fit(*waves())


class Majority(Module):
    def _fit_out_of_sample(self, series, codes):
        self.shares_ = np.bincount(codes) / len(codes)
        return self._predict_proba(series)

    def _predict_proba(self, series):
        return np.tile(self.shares_, (len(series), 1))


def rare_fault(cases, seed):
    """One case in twenty has a faint ripple."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(cases, 50)), np.arange(cases) % 20 == 0
    X[y] += 0.7 * np.sin(np.arange(50) * 0.6)
    return X, y


def test_shuffled_labels_score_near_chance():
    X, y = waves(cases=200)
    model = IMHIVECOTE(effort=0.2, random_state=0).fit(X, np.random.default_rng(0).permutation(y))
    for scores in model.module_scores_:
        assert scores.auc < 0.6 and scores.balanced_accuracy < 0.6
    assert model.predict_proba(waves(seed=1)[0]).max() < 0.7


def test_a_rare_class_is_recalled():
    model = IMHIVECOTE(effort=0.3, random_state=0).fit(*rare_fault(300, 0))
    X, y = rare_fault(1000, 1)
    assert balanced_accuracy_score(y, model.predict(X)) > 0.85


def test_a_class_of_one_can_be_named():
    X, y = waves(cases=40)
    kept = np.r_[np.flatnonzero(y == 0), 1]
    assert IMHIVECOTE(effort=0.3, random_state=0).fit(X[kept], y[kept]).score(*waves(seed=1)) > 0.9


def test_one_faint_example_is_enough_to_find_most_others_with_few_false_alarms():
    X, y = rare_fault(100, 0)
    X[0] += 0.5 * np.sin(np.arange(50) * 0.6)
    kept = np.r_[0, np.flatnonzero(~y)]
    model = IMHIVECOTE(effort=0.3, random_state=0).fit(X[kept], y[kept])
    X, y = rare_fault(1000, 1)
    X[y] += 0.5 * np.sin(np.arange(50) * 0.6)
    named = model.predict(X)
    assert named[y].mean() > 0.7 and named[~y].mean() < 0.04


@pytest.mark.parametrize(
    ("weighting", "majoritys_weight"),
    [("imbalance", (0.5 + 0.5 + 0) / 3), ("accuracy", 0.9), (lambda scores: scores.f, 9 / 19)],
)
def test_the_vote_is_the_mean_of_any_modules_under_any_weighting(weighting, majoritys_weight):
    X, y = waves(cases=100)
    kept = np.r_[np.flatnonzero(y == 0)[:45], np.flatnonzero(y)[:5]]
    modules = [Majority(), RandomConvolutions(effort=0.1)]
    model = IMHIVECOTE(modules, weighting=weighting, exponent=1, calibrate=False, random_state=0)
    model.fit(X[kept], y[kept])
    weights = np.array([majoritys_weight, 1]) / (majoritys_weight + 1)
    np.testing.assert_allclose(model.weights_, weights)
    votes = [module.predict_proba(X) for module in model.modules_]
    np.testing.assert_allclose(model.predict_proba(X), np.tensordot(weights, votes, 1))


def test_a_module_of_ones_own_is_refused_by_name_on_saving(tmp_path):
    with pytest.raises(TypeError, match="a Majority cannot be saved"):
        save(IMHIVECOTE([Majority()]).fit(*waves()), tmp_path / "model")


def test_a_case_gets_the_same_answer_alone_as_in_a_batch():
    X, y = waves(cases=70, channels=2, unequal=True)
    model = IMHIVECOTE(effort=0.1, random_state=0).fit(X, y)
    alone = np.concatenate([model.predict_proba([case]) for case in X])
    np.testing.assert_array_equal(alone, model.predict_proba(X))


def test_wild_values_still_give_probabilities():
    X, y = waves()
    model = IMHIVECOTE(effort=0.1, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X * 1e140).sum(axis=1), 1)


def test_medical_images(archive, tmp_path):
    model = IMHIVECOTE(random_state=0).fit(*split("MedicalImages", "TRAIN"))
    X, y = split("MedicalImages", "TEST")
    assert balanced_accuracy_score(y, model.predict(X)) > 0.78
    save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 10e6
