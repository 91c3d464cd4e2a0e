import numpy as np
import pytest

from streamclust.series import SBSTHESCA, SMOM
from streamclust.series.hivecote.boosted_hesca import BoostedHESCA, oversample_by_weight
from streamclust.series.hivecote.boss import BOSS
from streamclust.series.hivecote.rise import RISE, spectral_features
from streamclust.series.hivecote.st_hesca import STHESCA
from streamclust.series.hivecote.time_series_forest import TimeSeriesForest, interval_summaries
from streamclust.series.scores import Scores
from tests.series.conventions import Conventions, waves


class ModuleConventions(Conventions):
    def test_shuffled_labels_score_near_chance_and_true_ones_well(self):
        X, y = waves(cases=30)
        assert Scores.of(y, self.make().fit_predict_proba(X, y)).accuracy > 0.9
        areas = []
        for random in np.random.default_rng(0).spawn(3):
            shuffled = random.permutation(np.arange(45) % 3 // 2)
            probabilities = self.make().fit_predict_proba(random.normal(size=(45, 40)), shuffled)
            np.testing.assert_allclose(probabilities.sum(axis=1), 1)
            areas.append(Scores.of(shuffled, probabilities).auc)
        assert 0.3 < np.mean(areas) < 0.65

    def test_the_estimate_changes_no_prediction_and_takes_tiny_classes(self):
        X, y = waves(cases=7)
        for labels in (y, np.arange(7) // 6):
            model = self.make()
            assert model.fit_predict_proba(X, labels).shape == (7, 2)
            plain = self.make().fit(X, labels)
            np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))

    @pytest.mark.parametrize("unit", [1e-30, 1e100])
    def test_learns_in_any_unit(self, unit):
        (X, y), (later, truth) = waves(), waves(seed=1)
        assert self.make().fit((X + 100) * unit, y).score((later + 100) * unit, truth) > 0.85


class TestTimeSeriesForest(ModuleConventions):
    def make(self):
        return TimeSeriesForest(30, random_state=0)


class TestRISE(ModuleConventions):
    def make(self):
        return RISE(30, random_state=0)


class TestBOSS(ModuleConventions):
    def make(self):
        return BOSS(6, random_state=0)


class TestSTHESCA(ModuleConventions):
    def make(self):
        return STHESCA(8, n_trees=10, n_folds=2, n_jobs=1, random_state=0)


class TestSBSTHESCA(ModuleConventions):
    def make(self):
        return SBSTHESCA(8, n_rounds=2, n_trees=10, n_folds=2, n_jobs=1, random_state=0)


INTERVALS = np.array([[0, 0, 30], [1, 4, 3], [1, 9, 17], [0, 29, 1]])
CASES = np.random.default_rng(0).normal(size=(3, 2, 30)).cumsum(axis=2) + 1000


def test_interval_summaries_are_mean_deviation_and_slope():
    for case, found in zip(CASES, interval_summaries(CASES, INTERVALS), strict=True):
        for (channel, start, length), summary in zip(INTERVALS, found, strict=True):
            piece = case[channel, start : start + length]
            slope = np.polyfit(np.arange(length), piece, 1)[0] if length > 1 else 0
            np.testing.assert_allclose(summary, [piece.mean(), piece.std(), slope], atol=1e-9)


def test_spectral_features_are_the_spectrum_and_autocorrelation():
    waves = np.exp(-2j * np.pi * np.outer(np.arange(1, 16), np.arange(30)) / 30)
    for case, found in zip(CASES, spectral_features(CASES, INTERVALS), strict=True):
        for (channel, start, length), features in zip(INTERVALS, found, strict=True):
            piece = case[channel, start : start + length]
            centred = np.pad(piece - piece.mean(), (0, 30 - length))
            lagged = [
                centred[lag:] @ centred[:-lag] / (centred @ centred or 1) for lag in range(1, 30)
            ]
            np.testing.assert_allclose(
                features, [piece.sum(), *abs(waves @ centred), *lagged], atol=1e-9
            )


def test_oversampling_never_sees_the_cases_of_the_fold_being_scored(monkeypatch):
    given, fit_resample = [], SMOM.fit_resample

    def spy(self, table, codes):
        given.append(table[:, 0])
        return fit_resample(self, table, codes)

    monkeypatch.setattr(SMOM, "fit_resample", spy)
    cases = np.arange(20.0)
    BoostedHESCA(1, n_trees=4, n_folds=4, n_jobs=1).fit(cases[:, None], cases % 5 == 0)
    assert sorted(map(len, given)) == [15, 15, 15, 15, 20]
    assert np.bincount(np.concatenate(given).astype(int)).tolist() == [4] * 20


def test_a_heavy_case_is_repeated_and_new_cases_take_their_classes_mean_weight():
    table, codes = np.arange(12.0)[:, None], np.arange(12) // 9
    values, labels = oversample_by_weight(table, codes, np.r_[np.ones(9), 1, 1, 28], seed=0)
    # The mean weight is (9 + 30 + 6 * 10) / 18 = 5.5.
    assert [np.sum(values == case) for case in range(12)] == [1] * 11 + [5]
    assert np.bincount(labels).tolist() == [9, 7 + 6 * 2]


def test_boosting_goes_on_only_while_cases_are_missed():
    table = np.random.default_rng(0).normal(size=(60, 2))
    codes, model = np.arange(60) % 4 == 0, BoostedHESCA(n_trees=10, n_folds=3, random_state=0)
    assert len(model.fit(table + 20 * codes[:, None], codes).rounds_) == 1
    assert len(model.fit(table + 2 * codes[:, None], codes).rounds_) == 3
