import datetime
from decimal import Decimal
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamclust import IBFsART
from streamclust.online.batches import to_table
from streamclust.online.fields import MAX_FIELDS, MAX_TEXT_VALUES
from streamclust.online.readings import read
from tests.online.streams import blobs, corners, learnt, purity, state_of, untidy_records

RECORDS = list(untidy_records(6000))


def as_text_frame(records):
    fields = dict.fromkeys(field for record in records for field in record)
    texts = {f: [None if r.get(f) is None else str(r[f]) for r in records] for f in fields}
    return pl.DataFrame(texts, dict.fromkeys(fields, pl.String))


@pytest.fixture(scope="module")
def one_at_a_time():
    model, results = IBFsART(), []
    for record in RECORDS:
        why = model.explain_one(record)
        assert why["novelty"] == model.score_one(record)
        model.learn_one(record)
        reasons = why["fields"][:3] if why["novel"] else None
        results.append((model.predict_one(record), why["novelty"], why["novel"], reasons))
    assert sum(novel for _, _, novel, _ in results) > 200
    return results, state_of(model)


@pytest.mark.parametrize("n_cuts", [0, 3, 150])
@pytest.mark.parametrize("convert", [list, pd.DataFrame, as_text_frame])
def test_any_split_into_any_kind_of_batch_gives_the_same(one_at_a_time, convert, n_cuts):
    cuts = np.sort(np.random.default_rng(n_cuts).integers(len(RECORDS), size=n_cuts)).tolist()
    model, results = IBFsART(), []
    for start, stop in zip([0, *cuts], [*cuts, len(RECORDS)], strict=True):
        seen = model.observe_many(convert(RECORDS[start:stop]))
        reasons = map(seen.why.get, range(stop - start))
        results += zip(seen.cluster, seen.novelty, seen.novel, reasons, strict=True)
    assert results == one_at_a_time[0]
    assert state_of(model) == one_at_a_time[1]


def test_the_order_of_fields_never_matters(one_at_a_time):
    model = IBFsART()
    for record in RECORDS:
        model.learn_one(dict(reversed(record.items())))
    assert state_of(model) == one_at_a_time[1]


def test_an_array_is_records_whose_fields_are_numbered():
    records = blobs(3000, corners(3, 12))[0].astype(np.float32)
    single = IBFsART()
    for record in records:
        single.learn_one(dict(enumerate(record)))
    for batch in (records, np.asfortranarray(records, float), records.tolist()):
        assert state_of(learnt(batch)) == state_of(single)
    named = pd.DataFrame(records, columns=[f"x{index}" for index in range(12)])
    assert (learnt(named).score_many(named) == single.score_many(records)).all()


def test_spellings_of_one_value_are_one_value():
    model = learnt([{"a": index % 7, "b": index % 2} for index in range(300)])
    spellings = [1, 1.0, True, "1", " 1.0 ", "TRUE", Decimal(1), np.int8(1), np.True_]
    assert len({model.score_one({"a": 3.5, "b": value}) for value in spellings}) == 1
    absent = [None, np.nan, np.inf, 10**400, "", "nan", pd.NA, pd.NaT, datetime.date(2020, 1, 1)]
    scores = {model.score_one({"a": 3.5, "b": value}) for value in absent}
    assert scores == {model.score_one({"a": 3.5})}


def test_asking_changes_nothing():
    model = learnt(RECORDS[:1000])
    before = state_of(model)
    for ask in (model.predict_one, model.score_one, model.explain_one):
        ask({"load": 1e9, "service": "never seen", "other": 1})
    model.predict_many(RECORDS)
    model.score_many(RECORDS)
    assert model.centers
    assert state_of(model) == before


def test_an_empty_model_answers():
    model = IBFsART()
    assert (model.predict_one({"a": 1}), model.score_one({"a": 1})) == (-1, 0.0)
    assert model.explain_one({"a": 1}) == dict(cluster=-1, novelty=0.0, novel=False, fields=[])  # noqa: C408
    assert model.learn_predict_many([{}, {"a": None}]).tolist() == [-1, -1]
    assert model.learn_predict_many(np.empty((0, 3))).tolist() == []
    assert (model.centers, model.n_clusters, model.n_records, model.fields) == ({}, 0, 0, [])
    assert model.learn_predict_many([{"a": 1}]).tolist() == [0]


def test_a_record_with_missing_fields_is_placed_by_the_rest():
    records, labels = blobs(3000, [[0, 0, 0], [15, 40, 15], [40, 15, 40]])
    model = learnt(records)
    for missing in range(3):
        partial = np.where(np.arange(3) == missing, np.nan, records)
        assert purity(labels, model.predict_many(partial)) == 1
        assert model.score_many(partial).mean() <= model.score_many(records).mean()


def test_text_separates_patterns_and_a_new_value_is_novel_and_then_a_cluster():
    random = np.random.default_rng(0)

    def flows(protocols, n_records):
        return {
            "protocol": random.choice(protocols, n_records),
            "size": random.normal(size=n_records),
        }

    model = learnt(flows(["tcp", "udp"], 2000))
    assert sorted(center["protocol"] for center in model.centers.values()) == ["tcp", "udp"]
    why = model.explain_one({"protocol": "icmp", "size": 0})
    assert why["novel"]
    assert (why["fields"][0]["field"], why["fields"][0]["value"]) == ("protocol", "icmp")
    assert why["fields"][0]["usual"] in (["tcp"], ["udp"])
    model.learn_many(flows(["icmp"], 100))
    assert model.centers[model.predict_one({"protocol": "icmp", "size": 0})]["protocol"] == "icmp"


def test_a_field_that_comes_late_raises_no_alarm_and_then_counts():
    records = blobs(6000, corners(2, 3))[0]
    model = learnt(records[:3000, :2])
    assert model.observe_many(records[3000:]).novel.mean() < 0.005
    assert model.explain_one({0: 0, 1: 0, 2: -30})["fields"][0]["field"] == 2


def test_endless_text_values_neither_grow_the_model_nor_drown_the_other_fields():
    records, labels = blobs(60_000, corners(4, 2))
    columns = {"x": records[:, 0], "y": records[:, 1], "id": [f"u{i}" for i in range(60_000)]}
    model = IBFsART()
    seen = model.observe_many(columns)
    assert len(model.snapshot()["state"]["fields"]) <= 2 + MAX_TEXT_VALUES
    assert model.n_clusters == 4
    assert purity(labels[1000:], seen.cluster[1000:]) == 1
    assert seen.novel.mean() < 0.002


def test_text_values_that_are_gone_make_room_for_new_ones():
    old = [{"host": f"old{index % MAX_TEXT_VALUES}"} for index in range(1000)]
    model = learnt(old + [{"host": "new"}] * 4000)
    assert model.centers[model.predict_one({"host": "new"})] == {"host": "new"}


def test_fields_past_the_limit_wait_for_others_to_vanish():
    model = learnt([dict.fromkeys(range(MAX_FIELDS + 50), 1.0)])
    assert len(model.fields) == MAX_FIELDS
    model.learn_many([{0: index, "late": index} for index in range(1, 20)])
    assert len(model.fields) <= MAX_FIELDS
    assert "late" in model.fields


@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        ([{"load": 1, "new": 2}, {"load": {"a": 1}}], TypeError, "field 'load' holds a dict"),
        ([{"load": b"1"}], TypeError, "field 'load' holds a bytes"),
        ({"load": [1, 2], "up": [1]}, ValueError, "field 'up' has 1 values, but others have 2"),
        ({"load": 1.0}, TypeError, "use the _one methods"),
        (np.zeros(3), ValueError, r"has shape \(3,\)"),
        (np.zeros((2, 3)), ValueError, "learnt named fields"),
    ],
)
def test_a_refused_batch_is_named_and_changes_nothing(batch, error, message):
    model = learnt(RECORDS[:100])
    before = state_of(model)
    with pytest.raises(error, match=message):
        model.learn_many(batch)
    with pytest.raises(TypeError, match="field 'z' holds a list"):
        model.learn_one({"new": 1, "z": [1]})
    assert state_of(model) == before


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: IBFsART(max_clusters=0),
            "max_clusters must be a whole number from 1 to 1000, not 0",
        ),
        (lambda: IBFsART(max_clusters=2.5), "max_clusters must be a whole number"),
        (lambda: IBFsART(novel_rate=1), "novel_rate must be a number between 0 and 1"),
        (lambda: IBFsART.paper(vigilance="high"), "vigilance must be a number from 0 to 1"),
        (lambda: IBFsART.paper(basis="sqrt"), "basis must be None or one of power, "),
    ],
)
def test_a_wrong_setting_is_named_with_what_is_allowed(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_learning_goes_on_soundly_after_an_interrupt(monkeypatch):
    records = blobs(1000, corners(2, 2))[0]
    model = learnt(records[:31])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("streamclust.online.adaptive.keep_up", Mock(side_effect=KeyboardInterrupt))
        model.learn_many(records[31:])
    model.learn_one(dict(enumerate(records[model.n_records])))
    model.learn_many(records[model.n_records :])
    assert state_of(model) == state_of(learnt(records))


def test_record_types_that_share_no_field_share_no_cluster():
    noise = np.random.default_rng(0).normal(size=(4000, 2)).tolist()
    climate = [{"temperature": a, "humidity": b} for a, b in noise]
    flows = [{"bytes": a, "packets": b} for a, b in noise]
    mixed = learnt([record for pair in zip(climate, flows, strict=True) for record in pair])
    switched = learnt(climate)
    assert switched.observe_many(flows).novel[:1000].all()
    for model in (mixed, switched):
        assert not set(model.predict_many(climate)) & set(model.predict_many(flows))
        assert {len(center) for center in model.centers.values()} == {2}


def test_a_setting_cannot_be_changed_behind_the_models_back():
    with pytest.raises(AttributeError, match="max_clusters is fixed"):
        IBFsART().max_clusters = 3


@pytest.mark.parametrize(
    "value", [None, True, 2**53 + 1, 10**400, float("inf"), np.float32(0.1), np.int64(-3), -0.0]
)
def test_a_list_of_plain_numbers_is_read_as_each_one_is(value):
    expected = read("x", value)
    table = to_table([{"x": value}, {"x": 0.5}])
    assert repr(table.record(0).get("x")) == repr(expected)
    assert ("x" in to_table([{"x": value}]).numeric) == (expected is not None)
