import gzip

import numpy as np
import pandas as pd
import pytest
from artlib.optimized.backends.cpp.FuzzyART import FuzzyART

from streamclust import IBFsART
from streamclust.online.basis import BASES, ONE, expand
from tests.online import naive
from tests.online.streams import state_of


def on_grid(n_records, n_fields, steps, seed=0):
    return np.random.default_rng(seed).integers(steps + 1, size=(n_records, n_fields)) / steps


def artlib_labels(features, vigilance):
    peer = FuzzyART(rho=vigilance, alpha=1e-3, beta=1.0)
    return peer.fit(np.hstack([features, 1 - features])).labels_


@pytest.mark.parametrize("steps", [4, 256, ONE])
@pytest.mark.parametrize(("n_fields", "vigilance"), [(1, 0.95), (2, 0.9), (5, 0.75), (30, 0.6)])
def test_without_a_basis_it_is_artlibs_fuzzy_art(n_fields, vigilance, steps):
    records = on_grid(3000, n_fields, steps)
    labels = IBFsART.paper(vigilance, basis=None).learn_predict_many(records)
    assert labels.max() > 3
    assert (labels == artlib_labels(records, vigilance)).all()


@pytest.mark.parametrize("exponent", [0.5, 0.25])
@pytest.mark.parametrize("basis", BASES)
def test_with_a_basis_it_is_fuzzy_art_on_the_expanded_features(basis, exponent):
    records = np.random.default_rng(0).random((400, 3))
    labels = IBFsART.paper(0.8, basis, exponent).learn_predict_many(records)
    features = expand(records, basis, exponent)
    assert (labels == naive.fuzzy_art(features, 0.8)).all()
    assert (labels == artlib_labels(features, 0.8)).all()


def test_it_agrees_with_artlib_on_kdd(streams):
    with gzip.open(streams / "kddcup99/kddcup.data_10_percent.gz") as file:
        records = np.loadtxt(file, delimiter=",", usecols=[0, *range(4, 41)], max_rows=60_000)
    records /= np.maximum(records.max(axis=0), 1)
    labels = IBFsART.paper(0.9).learn_predict_many(records)
    assert (labels == artlib_labels(expand(records, "power", 0.5), 0.9)).all()


def test_slow_learning_follows_the_papers_rule():
    records = on_grid(150, 2, 16)
    labels = IBFsART.paper(0.7, None, learning_rate=0.5).learn_predict_many(records)
    assert (labels == naive.fuzzy_art(records, 0.7, learning_rate=0.5)).all()
    assert (labels != naive.fuzzy_art(records, 0.7)).any()


@pytest.mark.parametrize(
    ("basis", "expected"),
    [
        ("power", 0.5),
        ("complement", 0.75**0.5),
        ("exponential", (np.exp(0.125) - 1) / (np.exp(0.5) - 1)),
        ("sum", 0.65),
        ("product", 0.4),
        ("radial", 0.445),
        ("exponential_product", 0.5 * np.exp(0.8) / np.e),
    ],
)
def test_each_basis_has_its_formula_and_stays_in_range(basis, expected):
    assert expand(np.array([[0.25, 0.64]]), basis, 0.5)[0, 2] == pytest.approx(expected, 1e-5)
    features = expand(on_grid(200, 2, 2), basis, 0.25)
    assert (features.min(), features.max()) == (0, 1)


def test_dicts_arrays_and_frames_agree():
    records = np.random.default_rng(0).random((500, 3))
    whole, parts, single = (IBFsART.paper(0.85, "product") for _ in range(3))
    labels = whole.learn_predict_many(records)
    pieces = [parts.observe_many(pd.DataFrame(some)) for some in np.split(records, [1, 8, 300])]
    for record in records:
        single.learn_one(dict(enumerate(record)))
    assert (np.concatenate([piece.cluster for piece in pieces]) == labels).all()
    assert state_of(whole) == state_of(parts) == state_of(single)
    assert sum(piece.novel.sum() for piece in pieces) == whole.n_clusters - 1
    as_dicts = [dict(enumerate(record)) for record in records]
    assert whole.predict_many(records).tolist() == list(map(whole.predict_one, as_dicts))
    assert whole.score_many(records).tolist() == list(map(whole.score_one, as_dicts))


def test_it_describes_its_boxes():
    model = IBFsART.paper(0.7, None)
    assert (model.predict_one({"a": 0.5, "b": 0.5}), model.score_one({"a": 0.5})) == (-1, 0)
    model.learn_many([{"a": 0.25, "b": 0.25}, {"a": 0.5, "b": 0.25}, {"a": 1, "b": 1}])
    assert model.centers == {0: {"a": 0.375, "b": 0.25}, 1: {"a": 1.0, "b": 1.0}}
    assert model.explain_one({"a": 0.375, "b": 0.0}) == {
        "cluster": 0,
        "novelty": 0.25,
        "novel": False,
        "fields": [{"field": "b", "value": 0.0, "usual": [0.25, 0.25]}],
    }


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"a": 0.5, "b": 1.5}, "field 'b' is 1.5 in row 1"),
        ({"a": 0.5, "b": None}, "field 'b' is nan in row 1"),
        ({"a": 0.5, "b": "tcp"}, "field 'b' holds the text 'tcp'"),
        ({"a": 0.5, "b": 0.5, "c": 0.5}, "field 'c' is new"),
    ],
)
def test_what_the_paper_cannot_take_is_refused_by_name_and_changes_nothing(record, message):
    model = IBFsART.paper()
    model.learn_one({"a": 0.1, "b": 0.2})
    before = state_of(model)
    with pytest.raises(ValueError, match=message):
        model.learn_many([{"a": 0.9, "b": 0.9}, record])
    with pytest.raises(ValueError, match=r"use IBFsART\(\)"):
        model.learn_one(record)
    assert state_of(model) == before


@pytest.mark.parametrize("learning_rate", [1.0, 0.5])
@pytest.mark.parametrize(
    ("n_fields", "vigilance", "steps"), [(1, 0.8, 8), (2, 0.7, ONE), (8, 0, 2)]
)
def test_long_batches_of_few_categories_learn_as_short_ones(
    n_fields, vigilance, steps, learning_rate
):
    records = on_grid(3000, n_fields, steps)
    whole, piecemeal = (IBFsART.paper(vigilance, learning_rate=learning_rate) for _ in range(2))
    labels = [piecemeal.learn_predict_many(part) for part in np.split(records, 100)]
    assert (whole.learn_predict_many(records) == np.concatenate(labels)).all()
    assert state_of(whole) == state_of(piecemeal)
    assert whole._engine._boxes.tile.any()
