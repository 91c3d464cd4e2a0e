from itertools import combinations, product

import numpy as np
import pytest

from benchmarks.series.archive import split
from benchmarks.series.channels_data import with_noise
from streamclust.series import FuzzyRoughChannelSelector
from streamclust.series.channels.evidence import _cohesions, labellings_of
from streamclust.series.channels.rough import (
    FuzzyRoughSystem,
    lower_approximation,
    upper_approximation,
)
from streamclust.series.collection import Collection
from tests.series import naive_elastic as naive
from tests.series.conventions import Conventions, waves

SUBSETS = [set(subset) for size in range(4) for subset in combinations(range(3), size)]
ROUNDING = 1e-5


class TestDefault(Conventions):
    def make(self):
        return FuzzyRoughChannelSelector(random_state=0)


class TestPaper(Conventions):
    def make(self):
        return FuzzyRoughChannelSelector.paper(random_state=0)


def correlated(seed, cases=12):
    X, y = waves(cases, channels=3, length=12, classes=3, seed=seed, unequal=True)
    mixing = np.random.default_rng(seed).normal(size=(3, 3))
    X = [mixing @ case for case in X]
    return X, y, FuzzyRoughSystem(Collection.of(X), y)


def test_the_published_model_follows_its_definitions():
    X, y, system = correlated(0)
    steps = np.hstack(X)
    X = [(case - steps.min(axis=1)[:, None]) / np.ptp(steps, axis=1)[:, None] for case in X]
    covariance = np.cov(np.hstack(X), bias=True) + 1e-6 * np.eye(3)

    def distances(subset):
        root = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(subset, subset)])).T
        return naive.dtw_matrix([root @ case[subset] for case in X])

    whole = distances([0, 1, 2])
    width = np.median(whole[whole > 0])
    near = np.exp(-whole / width) * (np.exp(-whole / width) >= 0.5)
    decision = [[row[y == k].sum() / row.sum() for k in range(3)] for row in near]
    np.testing.assert_allclose(system.decision, decision, atol=ROUNDING)
    positive = [
        max(min(max(1 - r, d[k]) for r, d in zip(row, decision, strict=True)) for k in range(3))
        for row in np.exp(-distances([0, 2]) / width)
    ]
    assert system.dependency([0, 2]) == pytest.approx(np.mean(positive), abs=ROUNDING)
    gain = system.dependency([0, 1, 2]) - np.mean(positive)
    assert system.outer_significance(1, [0, 2]) == pytest.approx(gain, abs=ROUNDING)
    assert system.inner_significance(1, [0, 1, 2]) == pytest.approx(gain, abs=ROUNDING)


@pytest.mark.parametrize("seed", range(5))
def test_theorem_1(seed):
    system = correlated(seed)[2]
    decision = system.decision
    larger = np.maximum(decision, np.random.default_rng(seed).random(decision.shape))
    for subset in SUBSETS:
        relation = system.relation(subset)
        lower, upper = (f(relation, decision) for f in (lower_approximation, upper_approximation))
        assert (lower <= decision).all() and (decision <= upper).all()
        for superset in filter(subset.issubset, SUBSETS):
            finer = system.relation(superset)
            assert (lower <= lower_approximation(finer, decision) + ROUNDING).all()
            assert (upper_approximation(finer, decision) <= upper + ROUNDING).all()
        assert (lower <= lower_approximation(relation, larger)).all()
        assert (upper <= upper_approximation(relation, larger)).all()
        np.testing.assert_allclose(
            1 - lower, upper_approximation(relation, 1 - decision), atol=1e-12
        )
        np.testing.assert_allclose(
            1 - upper, lower_approximation(relation, 1 - decision), atol=1e-12
        )


@pytest.mark.parametrize("seed", range(5))
def test_property_1(seed):
    system = correlated(seed)[2]
    for subset, superset in product(SUBSETS, SUBSETS):
        if subset <= superset:
            gains = system.positive_region(superset) - system.positive_region(subset)
            assert gains.min() >= -ROUNDING
            assert system.dependency(subset) <= system.dependency(superset) + ROUNDING


@pytest.mark.parametrize("seed", range(5))
def test_the_published_choice_is_a_reduct(seed):
    X, y = waves(12, channels=3, length=12, seed=seed)
    X = np.hstack([X, X[:, :2], X[:, :1] * 0])
    selector = FuzzyRoughChannelSelector.paper(random_state=0)
    system = FuzzyRoughSystem(Collection.of(X), y)
    kept, goal = set(selector.fit(X, y).channels_selected_), system.dependency(range(6)) - 0.01
    assert system.dependency(kept) >= goal
    assert all(system.dependency(kept - {channel}) < goal for channel in kept)
    assert len(kept) <= 3
    assert {c for c, reason in enumerate(selector.reasons_) if reason.startswith("kept")} == kept


def test_cohesion_sums_the_pairs_of_each_class():
    random = np.random.default_rng(0)
    relation, codes = random.random((9, 9), np.float32), np.array([1, 0, 2, 1, 1, 0, 1, 0, 1])
    relation += relation.T
    expected = [
        sum(relation[p] for p in combinations(np.flatnonzero(codes == k), 2)) for k in range(3)
    ]
    sums = _cohesions(relation, labellings_of(codes, random), np.bincount(codes))
    np.testing.assert_allclose(sums[0], expected, rtol=1e-6)


@pytest.mark.parametrize("fault", ["level", "bursts"])
@pytest.mark.parametrize("seed", range(3))
def test_a_channel_that_matters_only_to_a_rare_class_is_kept(seed, fault):
    random = np.random.default_rng(seed)
    signal, codes = waves(600, length=24, seed=seed)
    X = np.hstack([signal, random.normal(size=(600, 2, 24)), signal * 0, signal])
    y = np.array(["idle", "busy"])[codes]
    y[:5] = "leak"
    X[:5, 1] += 3 if fault == "level" else random.normal(0, 6, (5, 24))
    X = X * [[1], [1e-6], [1e6], [1], [8]] + [[0], [5], [1e12], [3], [0]]
    selector = FuzzyRoughChannelSelector(max_cases=150, random_state=0).fit(X, y)
    assert selector.channels_selected_ == [0, 1]
    assert "'leak'" in selector.reasons_[1]
    assert "shuffled labels do as well" in selector.reasons_[2]
    assert "the same in every case" in selector.reasons_[3]
    assert "repeats channel 0" in selector.reasons_[4]


def test_with_no_evidence_every_channel_that_varies_is_kept():
    X = np.random.default_rng(0).normal(size=(20, 3, 15)) * [[1], [0], [1]]
    selector = FuzzyRoughChannelSelector(random_state=0).fit(X, np.arange(20) % 2)
    assert selector.channels_selected_ == [0, 2]
    assert "no channel beats shuffled labels" in selector.reasons_[0]


@pytest.mark.parametrize("unequal", [False, True])
def test_transform_gives_the_kept_channels_in_the_form_given(unequal):
    X, y = waves(40, unequal=unequal)
    noisy = with_noise(X)
    found = FuzzyRoughChannelSelector(random_state=0).fit_transform(noisy, y)
    assert type(found) is type(X)
    np.testing.assert_array_equal(np.hstack(found), np.hstack(X))


@pytest.mark.parametrize("name", ["BasicMotions", "RacketSports"])
def test_the_default_drops_the_noise_that_the_published_form_prefers(name, archive):
    X, y = split(name, "TRAIN")
    noisy = with_noise(X)
    assert max(FuzzyRoughChannelSelector(random_state=0).fit(noisy, y).channels_selected_) < 6
    system = FuzzyRoughSystem(Collection.of(noisy), np.unique(y, return_inverse=True)[1])
    real, white = (np.mean([system.dependency([c]) for c in range(s, s + 6)]) for s in (0, 6))
    assert white > real


def test_a_channel_that_adds_nothing_to_a_clearer_one_is_dropped():
    X, y = waves(60)
    blurred = X + np.random.default_rng(0).normal(0, 0.7, X.shape)
    selector = FuzzyRoughChannelSelector(random_state=0).fit(np.hstack([blurred, X]), y)
    assert selector.channels_selected_ == [1]
    assert "as well with the other channels" in selector.reasons_[0]
