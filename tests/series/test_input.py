import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.exceptions import NotFittedError

from streamclust.series import DTWAffinityClassifier, work
from streamclust.series.collection import Collection
from streamclust.series.glitches import centres_and_deviations
from streamclust.series.labels import encode_labels
from streamclust.series.sampling import balanced_sample
from streamclust.series.scores import Scores
from streamclust.series.stored import restore, snapshot
from streamclust.storage import StorageError, pack, unpack
from tests.series.conventions import waves

TABLE = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "X",
    [
        TABLE[:, None],
        TABLE.astype(int),
        TABLE.tolist(),
        list(TABLE[:, None]),
        pd.DataFrame(TABLE),
        pl.DataFrame(TABLE),
        pd.Series(list(TABLE)),
    ],
)
def test_every_shape_gives_the_same_collection(X):
    np.testing.assert_array_equal(list(Collection.of(X)), TABLE[:, None])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([np.ones((2, 5)), np.ones((3, 5))], "case 1 has 3 channels, but case 0 has 2"),
        ([np.ones((1, 5)), np.ones((1, 0))], "case 1 must be"),
        ([np.ones(3), np.array(["a", "b"])], "case 1 is not an array of real numbers"),
        ([np.ones(3), np.array([1, np.inf])], "case 1, channel 0, step 1 is inf"),
        (np.ones((2, 2, 2, 2)), "not of shape"),
        (np.ones(5), r"one series x is \[x\]"),
        (np.ma.masked_equal(TABLE, 6), "case 1, channel 0, step 2 is NaN"),
    ],
)
def test_bad_series_are_refused_with_their_place(X, message):
    with pytest.raises(ValueError, match=message):
        Collection.of(X)


def test_taking_and_resampling_unequal_cases():
    cases = [np.random.default_rng(n).normal(size=(2, n)) for n in (1, 5, 9)]
    series = Collection.of(cases).take(np.array([2, 0, 1]))
    for case, stretched in zip([cases[2], cases[0], cases[1]], series.resampled(7), strict=True):
        places = np.linspace(0, case.shape[1] - 1, 7)
        expected = [np.interp(places, np.arange(case.shape[1]), channel) for channel in case]
        np.testing.assert_allclose(stretched, expected)


@pytest.mark.parametrize(
    "pair",
    [
        ["ok", "fault"],
        [True, False],
        [0.5, 1.5],
        [1, "1"],
        [("pump", 1), ("pump", 2)],
        [b"a", b"bc"],
        list(np.array(["2020-01-01", "2021-01-01"], "datetime64[D]")),
    ],
)
def test_labels_of_any_type_come_back_from_storage(pair):
    classes, codes = encode_labels(pair * 2, 4)
    stored = restore(unpack(pack({"classes": snapshot(classes)}))["classes"])
    assert list(stored[codes]) == pair * 2
    assert stored.dtype == classes.dtype


def test_a_missing_label_is_refused_with_its_case():
    with pytest.raises(ValueError, match="label of case 2 is None"):
        encode_labels(["a", "b", None], 3)


@pytest.mark.parametrize("stored", [{"class": "Popen", "attributes": {}}, {"scikit-learn": "os"}])
def test_only_known_classes_are_restored(stored):
    with pytest.raises(StorageError):
        restore(stored)


def test_a_sample_thins_only_the_large_classes():
    codes = np.repeat([0, 1, 2], [500, 7, 90])
    sample = balanced_sample(codes, 100, np.random.default_rng(0))
    assert np.bincount(codes[sample]).tolist() == [46, 7, 46]


def test_work_that_cannot_fit_is_refused_before_it_starts():
    calls = []
    with pytest.raises(MemoryError, match="Matching needs"):
        work.by_pieces(lambda _: calls.append(1) or np.empty((1, 10**6)), 10**9, 1, "Matching")
    assert len(calls) == 1


def test_long_work_shows_progress_and_short_work_does_not(capsys, monkeypatch):
    assert work.run_tasks(abs, [-1, -2], 2, "Signs") == [1, 2]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(work, "_SECONDS_BETWEEN_LOG_LINES", 0)
    work.run_tasks(abs, [-1, -2], 2, "Signs")
    assert "Signs" in capsys.readouterr().err


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    codes = random.choice(3, 90, p=[0.6, 0.3, 0.1])
    votes = random.dirichlet(np.ones(3), 90)
    scores, predicted = Scores.of(codes, votes), votes.argmax(axis=1)
    recalls = metrics.recall_score(codes, predicted, average=None)
    assert scores.balanced_accuracy == pytest.approx(recalls.mean())
    assert scores.g_mean == pytest.approx(recalls.prod() ** (1 / 3))
    assert scores.f == pytest.approx(metrics.f1_score(codes, predicted, average="macro"))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(codes, votes, multi_class="ovr"))
    assert scores.aucpr == pytest.approx(metrics.average_precision_score(codes, votes))
    assert scores.log_loss == pytest.approx(metrics.log_loss(codes, votes))


@pytest.mark.parametrize("pair", [[1, "a"], [("pump", 1), ("pump", 2)], [0.5, 1.5], [b"a", b"b"]])
def test_labels_that_scikit_learn_refuses_can_be_scored(pair):
    X = waves(cases=8)[0]
    model = DTWAffinityClassifier(random_state=np.random.default_rng(0)).fit(X, pair * 4)
    assert model.score(X[:4], [*pair, pair[1], pair[1]]) == 0.75


def test_a_failed_refit_leaves_no_old_model_under_new_names():
    X, y = waves(cases=8)
    model = DTWAffinityClassifier(random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="keep"):
        model.set_params(keep=7).fit(X, y + 5)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e140])
def test_a_scale_is_the_plain_one_of_the_cases_without_a_glitch(unit):
    rows = np.random.default_rng(0).normal(5, 2, size=(4, 200))
    rows[1, 7], rows[2], rows[3, 10:] = -9999, 0.1, 0
    centres, deviations = centres_and_deviations(rows * unit, np.arange(0, 201, 10))
    plain = [rows[0], rows[1, 10:], rows[2], rows[3]]
    np.testing.assert_allclose(centres / unit, [row.mean() for row in plain])
    np.testing.assert_allclose(deviations / unit, [row.std() for row in plain], atol=1e-12)
    assert deviations[2] == 0
