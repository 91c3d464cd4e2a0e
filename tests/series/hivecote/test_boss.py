from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from streamclust.series.hivecote import boss
from streamclust.series.hivecote.boss import BOSS, BOSSMember
from streamclust.series.hivecote.sfa import boss_distances, breakpoints_of, coefficients_of
from tests.series.conventions import waves


def naive_coefficients(row, window, drops_mean):
    windows = sliding_window_view(row, window)
    frequencies = np.arange(8) + drops_mean
    spectra = windows @ np.exp(-2j * np.pi * np.outer(np.arange(window), frequencies) / window)
    spread = np.where(np.ptp(windows, axis=1) > 0, windows.std(axis=1), 1)
    return (spectra / spread[:, None] / window**0.5).view(float).round(5)


def naive_bags(cases, training, window, drops_mean, letters):
    bags = [Counter() for _ in cases]
    for channel in range(cases.shape[1]):
        disjoint = [naive_coefficients(c[channel], window, drops_mean)[::window] for c in training]
        edges = np.quantile(np.concatenate(disjoint), [0.25, 0.5, 0.75], 0, method="inverted_cdf")
        for bag, case in zip(bags, cases, strict=True):
            found = naive_coefficients(case[channel], window, drops_mean)
            words = map(tuple, (found[:, None] > edges).sum(axis=1)[:, :letters])
            bag.update((channel, word) for word, _ in groupby(words))
    return bags


def naive_distances(queries, known):
    return np.array([[sum((q[w] - k[w]) ** 2 for w in q) for k in known] for q in queries])


@pytest.mark.parametrize("drops_mean", [True, False])
def test_sliding_coefficients_are_each_windows_transform(drops_mean):
    row = np.random.default_rng(0).normal(50, 1, 300)
    row[100:140] = 49.3
    found = coefficients_of(row[None], 17, drops_mean)[0]
    np.testing.assert_allclose(found, naive_coefficients(row, 17, drops_mean), atol=1e-5)


@pytest.mark.parametrize("form", [(10, True, 16), (13, False, 8), (40, True, 8)])
def test_distances_match_bags_built_word_by_word(form):
    training, later = waves(cases=9, channels=2)[0], waves(cases=3, channels=2, seed=1)[0]
    later[0] = training[4]
    member = BOSSMember(*form, breakpoints_of(training, *form[:2]))
    expected = naive_distances(*(naive_bags(X, training, *form) for X in (later, training)))
    np.testing.assert_array_equal(
        boss_distances(member.bags(later), member.bags(training)), expected
    )


@pytest.mark.parametrize("at_once", [5, 14])
def test_the_estimate_is_the_vote_of_an_ensemble_chosen_without_the_case(at_once, monkeypatch):
    X, y = waves(cases=14, classes=3)
    X += np.random.default_rng(0).normal(0, 0.5, X.shape)
    forms = [(window, drops) for window in (10, 20, 30, 40) for drops in (True, False)]
    bags = [[naive_bags(X, X, *form, letters) for letters in (16, 14, 12, 10, 8)] for form in forms]
    matrices = [[naive_distances(b, b) + 1e9 * np.eye(14) for b in by_length] for by_length in bags]

    def vote(case, training):
        def hits(distances):
            return np.sum(
                y[training][distances[np.ix_(training, training)].argmin(1)] == y[training]
            )

        best = [max(by_length, key=hits) for by_length in matrices]
        kept = [distances for distances in best if hits(distances) >= 0.92 * max(map(hits, best))]
        votes = [y[training][distances[case, training].argmin()] for distances in kept]
        return np.bincount(votes, minlength=3) / len(votes), len(kept)

    monkeypatch.setattr(boss, "_DISTANCES_AT_ONCE", at_once * 14)
    model = BOSS(4)
    expected = [vote(case, np.delete(np.arange(14), case))[0] for case in range(14)]
    np.testing.assert_allclose(model.fit_predict_proba(X, y), expected)
    assert len(model.members_) == vote(0, np.arange(14))[1]
