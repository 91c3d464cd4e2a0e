import numpy as np
import pytest

from streamclust.series.hivecote import elastic_measures as kinds
from streamclust.series.hivecote.elastic_ensemble import (
    ElasticEnsemble,
    hits_without_each,
    measures,
    slopes,
)
from tests.series import naive_elastic as naive
from tests.series.conventions import Conventions, waves

NAIVE = {
    kinds.DTW: lambda x, y, radius, *_: naive.dtw(x, y, int(radius), "squared"),
    kinds.WDTW: lambda x, y, _, steepness, __: naive.wdtw(x, y, steepness),
    kinds.LCSS: lambda x, y, radius, epsilon, _: naive.lcss(x, y, radius, epsilon),
    kinds.ERP: lambda x, y, radius, gap, _: naive.erp(x, y, radius, gap),
    kinds.TWE: lambda x, y, _, stiffness, penalty: naive.twe(x, y, stiffness, penalty),
    kinds.MSM: lambda x, y, _, price, __: naive.msm(x, y, price),
}


class TestElasticEnsemble(Conventions):
    def make(self):
        return ElasticEnsemble(max_cases=20, random_state=0)


@pytest.mark.parametrize("name", measures(1))
@pytest.mark.parametrize(("channels", "length"), [(1, 1), (1, 14), (2, 5)])
def test_each_measure_agrees_with_a_naive_version(name, channels, length):
    cases = np.random.default_rng(0).normal(size=(18, channels, length)).astype(np.float32)
    kind, _, settings = measures(length)[name]
    settings, first, second = settings[:: len(settings) // 7 + 1], np.arange(17), np.arange(1, 18)
    expected = [
        [
            sum(NAIVE[kind](x, y, *setting) for x, y in zip(cases[i], cases[i + 1], strict=True))
            for i in first
        ]
        for setting in settings
    ]
    found = kinds.elastic_distances(kind, settings, cases, cases, first, second)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-7)


def test_there_are_eleven_measures_and_eight_have_a_hundred_settings():
    assert sorted(len(each.settings) for each in measures(150).values()) == [1] * 3 + [100] * 8


def test_slopes():
    np.testing.assert_array_equal(slopes(np.array([[[0.0, 1, 4, 9]]])), [[[1.5, 1.5, 3.5, 3.5]]])


def test_a_case_has_no_say_in_the_setting_that_judges_it():
    random = np.random.default_rng(0)
    distances, codes = random.random((4, 9, 9)) + 9 * np.eye(9), random.integers(2, size=9)
    found = hits_without_each(distances.argsort(axis=2)[..., :2], codes)
    for setting, case in np.ndindex(4, 9):
        rest = np.delete(np.arange(9), case)
        nearest = distances[setting][np.ix_(rest, rest)].argmin(axis=1)
        assert found[setting, case] == np.sum(codes[rest][nearest] == codes[rest])


def test_shuffled_labels_score_near_chance_though_the_search_flatters_itself():
    honest, flattering = [], []
    for seed in range(20):
        X, y = np.random.default_rng(seed).normal(size=(24, 20)), np.arange(24) % 2
        model = ElasticEnsemble(n_jobs=1, random_state=0)
        honest.append(model.fit_predict_proba(X, y)[np.arange(24), y].mean())
        flattering.append(np.mean(list(model.accuracies_.values())))
    assert abs(np.mean(honest) - 0.5) < 0.05 < np.mean(flattering) - 0.5


def test_cases_outside_the_sample_are_judged_too():
    X, y = waves(40)
    probabilities = ElasticEnsemble(max_cases=10, random_state=0).fit_predict_proba(X, y)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), y)
