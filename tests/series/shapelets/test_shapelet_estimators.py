from itertools import combinations

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.series.archive import split
from streamclust import save
from streamclust.series import DivTopKShapeletClassifier, DivTopKShapeletTransform
from tests.series.conventions import Conventions, answer, waves


class TestTransform(Conventions):
    def make(self):
        return DivTopKShapeletTransform(effort=0.02, random_state=0)


class TestClassifier(Conventions):
    def make(self):
        return DivTopKShapeletClassifier(effort=0.02, random_state=0)


class TestPublishedClassifier(Conventions):
    def make(self):
        return DivTopKShapeletClassifier.paper(classifier=RandomForestClassifier(9), random_state=0)


def spikes(cases=30, seed=0):
    """Noise in three channels. In class "spike", the middle one has a bump somewhere."""
    random = np.random.default_rng(seed)
    X, places = random.normal(0, 0.1, (cases, 3, 60)), random.integers(5, 45, cases)
    for case in range(0, cases, 2):
        X[case, 1, places[case] : places[case] + 9] += [1, 2, 3, 4, 5, 4, 3, 2, 1]
    return X, np.resize(["spike", "calm"], cases), places


@pytest.mark.parametrize("quality", ["gain", "af", "ar"])
def test_no_two_published_shapelets_are_similar(quality):
    X, y = waves(classes=3)
    shapelets = DivTopKShapeletTransform.paper(quality=quality, random_state=0).fit(X, y).shapelets_
    assert 1 < len(shapelets) <= 9
    for pair in combinations(shapelets, 2):
        short, long = sorted((shapelet.values for shapelet in pair), key=len)
        windows = zscore(np.lib.stride_tricks.sliding_window_view(long, len(short)), axis=1)
        apart = np.sqrt(((windows - short) ** 2).mean(axis=1)).min()
        assert apart > min(shapelet.threshold for shapelet in pair) - 1e-5


def test_each_shapelet_is_what_its_origin_says():
    X, y, _ = spikes()
    X = X * 40 + 1000
    transform = DivTopKShapeletTransform(200, effort=0.1, random_state=0).fit(X, y)
    kinds = {(shapelet.is_normalised, shapelet.is_of_changes) for shapelet in transform.shapelets_}
    assert len(kinds) == 4
    for shapelet in transform.shapelets_:
        signal = X[shapelet.case, shapelet.channel]
        if shapelet.is_of_changes:
            signal = np.pad(np.diff(signal), (1, 0), mode="edge")
        window = signal[shapelet.start :: shapelet.dilation][: len(shapelet.values)]
        expected = zscore(window) if shapelet.is_normalised else window
        np.testing.assert_allclose(shapelet.values, expected, atol=1e-3)
        assert shapelet.label == y[shapelet.case]


@pytest.mark.parametrize("make", [DivTopKShapeletClassifier, DivTopKShapeletClassifier.paper])
def test_a_prediction_says_which_shapelet_matched_where(make):
    model = make(random_state=0).fit(*spikes()[:2])
    X, y, places = spikes(seed=1)
    assert model.score(X, y) == 1
    for (match, *_), place in zip(model.explain(X[::2]), places[::2], strict=True):
        assert (match.shapelet.label, match.shapelet.channel) == ("spike", 1)
        assert match.steps[0] <= place + 9 and place <= match.steps[-1]


def test_every_class_gets_its_share_of_shapelets():
    X, y = waves(cases=40, classes=4)
    y[y == 3] = np.r_[3, 3, np.zeros(8)]
    shapelets = DivTopKShapeletTransform(40, effort=0.2, random_state=0).fit(X, y).shapelets_
    assert np.bincount([shapelet.label for shapelet in shapelets]).tolist() == [10] * 4


def test_units_and_offsets_of_channels_do_not_matter():
    X, y = waves(channels=2)
    scaled = X * np.array([[1e-9], [1e9]]) + np.array([[0], [1e13]])
    model = DivTopKShapeletClassifier(effort=0.05, random_state=0)
    plain = answer(model.fit(X, y), X)
    np.testing.assert_allclose(answer(model.fit(scaled, y), scaled), plain, atol=0.01)


def test_the_transform_works_in_a_pipeline_with_named_columns():
    X, y = waves()
    pipeline = make_pipeline(DivTopKShapeletTransform(4, random_state=0), LogisticRegression())
    assert pipeline.set_output(transform="pandas").fit(X, y).score(*waves(seed=1)) > 0.9
    assert pipeline[0].transform(X).columns[[0, 4, 11]].tolist() == [
        "distance_0",
        "position_0",
        "matches_3",
    ]


def test_a_classifier_that_cannot_be_exported_works_but_is_not_saved(tmp_path):
    model = DivTopKShapeletClassifier.paper(classifier=AdaBoostClassifier(), random_state=0)
    model.fit(*waves(cases=80))
    assert model.score(*waves(seed=1)) > 0.9
    with pytest.raises(TypeError, match="AdaBoostClassifier"):
        save(model, tmp_path / "model")


def test_gun_point(archive):
    model = DivTopKShapeletClassifier(random_state=0).fit(*split("GunPoint", "TRAIN"))
    assert model.score(*split("GunPoint", "TEST")) > 0.98


@pytest.mark.parametrize("quality", ["gain", "af", "ar"])
def test_a_plain_shift_of_level_is_not_outvoted_by_shapes_of_noise(quality):
    y = np.arange(122) % 3 == 0
    X = np.random.default_rng(0).normal(5 * y[:, None], 0.1, (122, 32))
    model = DivTopKShapeletClassifier(quality=quality, random_state=0).fit(X[:22], y[:22])
    assert model.score(X[22:], y[22:]) == 1
