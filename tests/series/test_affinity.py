import numpy as np
import pytest
from sklearn.cluster import affinity_propagation

from benchmarks.series.archive import character_trajectories, take
from streamclust.series import DTWAffinityClassifier, dtw_matrix
from streamclust.series.collection import Collection
from streamclust.series.dtw import exemplars
from streamclust.series.dtw.matrix import parse_window
from streamclust.series.dtw.nearest import nearest_in_groups, packed
from tests.series.conventions import Conventions, waves
from tests.series.naive_elastic import ragged


class TestDefault(Conventions):
    def make(self):
        return DTWAffinityClassifier(random_state=0)


class TestPaper(Conventions):
    def make(self):
        return DTWAffinityClassifier.paper(random_state=0)


def search(queries, references, groups, window, reach):
    x, y = (Collection.of(cases) for cases in (queries, references))
    x, y = ((np.ascontiguousarray(each.values.T, np.float32), each.starts) for each in (x, y))
    found = np.full((len(queries), groups.max() + 1), np.inf)
    return found, nearest_in_groups(x, y, packed(y), groups, parse_window(window), reach, found)


@pytest.mark.parametrize("window", [None, 0, 3, 0.2])
@pytest.mark.parametrize(("channels", "reach"), [(1, 1.0), (1, 2.0), (3, 1.3)])
def test_pruning_loses_no_group_within_reach(window, channels, reach):
    queries, references = ragged(60, channels, 60), ragged(150, channels, 60, seed=1)
    groups = np.arange(150) % 25
    expected = dtw_matrix(queries, references, window).reshape(60, -1, 25).min(axis=1)
    found, _ = search(queries, references, groups, window, reach)
    within = expected <= reach * expected.min(axis=1, keepdims=True)
    np.testing.assert_allclose(found[within], expected[within], rtol=1e-4)
    assert (found >= expected * (1 - 1e-4)).all()


def test_most_of_the_work_is_pruned():
    X = np.random.default_rng(0).normal(size=(340, 1, 96)).cumsum(axis=2)
    _, rows = search(X[:20], X[20:], np.arange(320), 0.1, 1.0)
    assert rows < 0.2 * 20 * (320 / 16) * 96


def test_the_published_form_is_affinity_propagation_and_the_nearest_exemplar():
    (X, y), (later, _) = waves(60, classes=4), waves(30, classes=4, seed=1)
    model, distances = DTWAffinityClassifier.paper(random_state=0).fit(X, y), dtw_matrix(X)
    preference = -np.median(distances[distances > 0])
    expected, clusters = affinity_propagation(-distances, preference=preference, random_state=0)
    np.testing.assert_array_equal(model.exemplar_indices_, expected)
    np.testing.assert_array_equal(model.clusters_, clusters)
    np.testing.assert_array_equal(model.exemplars_, X[expected])
    nearest = dtw_matrix(later, X[expected]).argmin(axis=1)
    np.testing.assert_array_equal(model.nearest_exemplar(later), nearest)
    np.testing.assert_array_equal(model.predict(later), model.exemplar_labels_[nearest])


def test_series_are_clustered_without_labels():
    X, y = waves(45, classes=3, unequal=True)
    centres = DTWAffinityClassifier(random_state=0, max_cases=30).cluster(X)
    assert 3 <= len(set(centres)) <= 6
    np.testing.assert_array_equal(y[centres], y)


def test_a_rare_class_in_a_small_unit_survives_sampling():
    def sensors(seed):
        X, y = np.random.default_rng(seed).normal(size=(300, 3, 30)), np.arange(300) < 4
        X[y, 1, 10:20] += 12
        return X * [[1e6], [1e-6], [0]] + [[1e12], [5], [7]], y

    model = DTWAffinityClassifier(max_cases=100, random_state=0).fit(*sensors(0))
    X, y = sensors(1)
    assert len(model.exemplars_) <= 20
    np.testing.assert_array_equal(model.predict(X), y)
    np.testing.assert_array_equal(model.exemplar_labels_[model.clusters_], y)
    assert np.isfinite(model.predict_proba(X * 1e100)).all()


def test_confidence_is_low_on_shuffled_labels_and_on_strange_series():
    X, y = waves(120)
    shuffled = np.random.default_rng(0).permutation(y)
    later, _ = waves(40, seed=1)
    model = DTWAffinityClassifier(random_state=0)
    assert model.fit(X, shuffled).predict_proba(later).max(axis=1).mean() < 0.7
    assert model.fit(X, y).predict_proba(later).max(axis=1).min() > 0.9
    assert model.predict_proba(later + 30).max() < 0.6


@pytest.mark.parametrize("make", [DTWAffinityClassifier, DTWAffinityClassifier.paper])
def test_copies_of_a_series_give_one_exemplar(make):
    X, y = waves(8, classes=4)
    model = make(random_state=0).fit(np.tile(X, (10, 1, 1)), np.tile(y, 10))
    assert len(np.unique(model.exemplars_, axis=0)) == len(model.exemplars_)
    assert model.score(X, y) == 1


def test_unconverged_propagation_is_retried_and_never_published(monkeypatch):
    X, y = waves()
    monkeypatch.setattr(exemplars, "_ATTEMPTS", [(0.5, 15, 5), (0.8, 30, 500)])
    assert DTWAffinityClassifier.paper(random_state=0).fit(X, y).score(X, y) == 1
    monkeypatch.setattr(exemplars, "_ATTEMPTS", [(0.5, 15, 5)])
    with pytest.raises(RuntimeError, match="did not converge"):
        DTWAffinityClassifier.paper(random_state=0).fit(X, y)


def test_character_trajectories_with_a_fifth_kept(archive):
    X, y = character_trajectories()
    scores = []
    for seed in range(3):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 2])
        model = DTWAffinityClassifier(random_state=0).fit(take(X, train), y[train])
        assert len(model.exemplars_) <= len(train) / 5
        scores.append(model.score(take(X, test), y[test]))
    assert np.mean(scores) >= 0.96
