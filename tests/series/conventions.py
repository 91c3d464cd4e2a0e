"""What every series estimator must do. A test class inherits these and sets `make`."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import estimator_checks_generator

from streamclust import load, save

ANY_LENGTH = "series may differ in length, so there is no fixed number of features"
CHECKS_THAT_DO_NOT_APPLY = {
    "check_n_features_in": ANY_LENGTH,
    "check_n_features_in_after_fitting": ANY_LENGTH,
    "check_classifiers_train": ANY_LENGTH,
    "check_transformer_general": ANY_LENGTH,
}


def waves(cases=24, channels=1, length=40, classes=2, seed=0, unequal=False):
    """Noisy sine waves whose frequency gives their class."""
    random = np.random.default_rng(seed)
    y = np.arange(cases) % classes
    X = []
    for label in y:
        steps = np.arange(length - (random.integers(length // 4) if unequal else 0))
        phases = random.uniform(0, 1, (channels, 1))
        noise = random.normal(0, 0.1, (channels, len(steps)))
        X.append(np.sin(steps * 0.3 * (label + 1) + phases) + noise)
    return (X if unequal else np.array(X)), y


def answer(model, X):
    result = model.predict_proba(X) if is_classifier(model) else model.transform(X)
    return np.concatenate([np.ravel(case) for case in result])


class Conventions:
    """`make()` gives a quick, seeded estimator."""

    def test_passes_the_scikit_learn_checks_that_apply(self):
        for estimator, check in estimator_checks_generator(self.make()):
            if check.func.__name__ not in {*CHECKS_THAT_DO_NOT_APPLY, "check_array_api_input"}:
                check(estimator)

    @pytest.mark.parametrize(("channels", "unequal"), [(1, False), (3, True)])
    def test_learns_repeats_and_survives_saving(self, channels, unequal, tmp_path):
        X, y = waves(channels=channels, unequal=unequal)
        later, truth = waves(channels=channels, unequal=unequal, seed=1)
        names = np.array(["idle", "fault"])
        model = self.make().set_params(n_jobs=2).fit(X, names[y])
        if is_classifier(model):
            assert model.score(later, names[truth]) > 0.85
            np.testing.assert_allclose(model.predict_proba(later).sum(axis=1), 1, rtol=1e-6)
        again = clone(model).set_params(n_jobs=1).fit(X, names[y])
        np.testing.assert_array_equal(answer(again, later), answer(model, later))
        save(model, tmp_path / "model")
        loaded = load(tmp_path / "model")
        np.testing.assert_array_equal(answer(loaded, later), answer(model, later))
        np.testing.assert_array_equal(loaded.classes_, model.classes_)

    def test_takes_flat_series_a_class_of_one_and_a_single_step(self):
        X, y = waves(cases=12)
        X[:3], y[5] = 7.0, 2
        assert np.isfinite(answer(self.make().fit(X, y), [*X, X[4][:, :1]])).all()
        assert np.isfinite(answer(self.make().fit(np.ones_like(X), y), X)).all()

    def test_a_glitch_in_one_training_case_does_not_spoil_the_rest(self):
        (X, y), (later, truth) = waves(cases=30), waves(seed=1)
        X[3, 0, 7] = 3.4e38
        model = self.make().fit(X, y)
        assert np.isfinite(answer(model, X)).all()
        if is_classifier(model):
            assert model.score(later, truth) > 0.85

    def test_refuses_nan_and_one_class_by_name(self):
        X, y = waves(cases=6)
        with pytest.raises(ValueError, match="one class"):
            self.make().fit(X, y * 0)
        X[4, 0, 9] = np.nan
        with pytest.raises(ValueError, match="case 4, channel 0, step 9 is NaN"):
            self.make().fit(X, y)
