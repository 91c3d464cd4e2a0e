"""What someone used to pandas and scikit-learn would try first."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from streamclust import load, save, series
from streamclust.series.collection import Collection
from tests.series.conventions import waves

X, Y = waves(cases=20, channels=2, length=24)
NAMES = np.array(["idle", "fault"])[Y]
FRAMES = [pd.DataFrame(case.T, columns=["rpm", "bar"]) for case in X]
QUICK = {"effort": 0.02, "random_state": 0}


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.convert_dtypes, lambda frame: pl.DataFrame(frame.to_dict("list"))]
)
def test_the_columns_of_a_frame_are_its_channels(convert):
    np.testing.assert_array_equal(list(Collection.of([convert(f) for f in FRAMES])), X)


def test_frames_with_their_columns_in_another_order_are_refused(tmp_path):
    swapped = FRAMES[0][["bar", "rpm"]]
    with pytest.raises(ValueError, match=r"case 1 has the columns \['bar', 'rpm'\]"):
        Collection.of([FRAMES[0], swapped])
    save(series.DTWAffinityClassifier(random_state=0).fit(FRAMES, Y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(FRAMES, Y) == model.score(X, Y) == 1
    with pytest.raises(ValueError, match=r"fitted on \['rpm', 'bar'\]"):
        model.predict([swapped])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (FRAMES[0][["rpm"]], "24 series of one step each"),
        (FRAMES[0]["rpm"], r"one series x is \[x\]"),
        (pd.DataFrame(X[:, 0]).assign(label=NAMES), "hold only readings"),
    ],
)
def test_a_frame_of_the_wrong_layout_is_refused(wrong, message):
    with pytest.raises(ValueError, match=message):
        Collection.of(wrong)


def test_channels_that_come_last_get_a_warning_at_the_users_line():
    with pytest.warns(UserWarning, match="24 channels of 2 steps") as caught:
        series.DTWAffinityClassifier(random_state=0).fit(X.transpose(0, 2, 1), Y)
    assert caught[0].filename == __file__


def test_numbers_spelt_as_text_are_not_scored_as_misses():
    model = series.DTWAffinityClassifier(random_state=0).fit(X, Y)
    assert model.score(X[:2], [0, 7]) == 0.5
    with pytest.raises(ValueError, match="y holds '0', but the class is 0"):
        model.score(X[:1], ["0"])


@pytest.mark.parametrize("labels", [NAMES.astype("T"), Y.astype("timedelta64[h]")])
def test_a_model_of_numpys_rarer_labels_can_be_loaded(labels, tmp_path):
    save(series.DTWAffinityClassifier(random_state=0).fit(X, labels), tmp_path / "model")
    assert load(tmp_path / "model").predict(X).tolist() == labels.tolist()


@pytest.mark.parametrize("name", ["IMHIVECOTE", "DivTopKShapeletClassifier"])
def test_asking_scikit_learn_for_frames_changes_no_result(name):
    expected = getattr(series, name)(**QUICK).fit(X, Y).predict_proba(X)
    with config_context(transform_output="pandas"):
        found = getattr(series, name)(**QUICK).fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(found, expected)


def test_a_pipeline_with_a_selector_gives_frames_and_names(tmp_path):
    noisy = [frame.assign(rpm=0.0) for frame in FRAMES]
    selector = series.FuzzyRoughChannelSelector(random_state=0)
    steps = selector, series.DivTopKShapeletTransform(**QUICK), LogisticRegression()
    pipeline = make_pipeline(*steps).set_output(transform="pandas")
    assert pipeline.fit(noisy, Y).score(noisy, Y) == 1
    assert pipeline[0].get_feature_names_out().tolist() == ["bar"]
    assert pipeline[:-1].get_feature_names_out().tolist() == list(pipeline[-1].feature_names_in_)
    with pytest.raises(TypeError, match="SelectedChannelsClassifier"):
        save(pipeline, tmp_path / "model")


def test_the_parts_of_a_model_of_selected_channels_know_the_classes_by_name():
    parts = (
        series.FuzzyRoughChannelSelector(random_state=0),
        series.DTWAffinityClassifier(random_state=0),
    )
    model = series.SelectedChannelsClassifier(*parts).fit(X, NAMES)
    assert set(model.classifier_.exemplar_labels_) == {"idle", "fault"}
    assert any("'idle'" in reason or "'fault'" in reason for reason in model.selector_.reasons_)


@pytest.mark.parametrize(
    ("name", "attribute"),
    [("DTWAffinityClassifier", "exemplars_"), ("DivTopKShapeletClassifier", "shapelets_")],
)
def test_looking_into_an_unfitted_model_says_to_fit_it(name, attribute):
    with pytest.raises(NotFittedError):
        getattr(getattr(series, name)(), attribute)


def test_every_name_that_completion_offers_can_be_imported():
    assert {"BOSS", "IMHIVECOTE"} < set(dir(series))
    assert [getattr(series, name).__name__ for name in dir(series)] == dir(series)
