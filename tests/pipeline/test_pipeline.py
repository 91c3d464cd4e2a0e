import json
import random

import numpy as np
import pytest

from streamclust import IBFsART
from streamclust.pipeline import Pipeline, Role, SettingsError, StreamSettings, encode_results
from streamclust.storage import StorageError, pack, unpack
from streamclust_connectors.messages import MessageDecoder

PER_KEY = {"key": "device", "model_per_key": True}


class Store(dict):
    """Keeps models in memory, and counts the writes."""

    writes = 0
    load = dict.get

    def save(self, key, model):
        self[key] = model
        self.writes += 1


def make_records(count=3_000, devices=3):
    chance, records = random.Random(0), []
    for row in range(count):
        kind = chance.randrange(3)
        record = {
            "device": f"{chance.randrange(devices):03}",
            "when": f"2024-03-01 10:{row // 60 % 60:02}:{row % 60:02}",
            "x": 1e4 if row == count - 5 else chance.gauss(10 * kind, 1),
            "y": chance.choice([None, "off", True]) if row % 97 == 0 else chance.gauss(-kind, 0.1),
            "Label": kind,
        }
        records.append(record | ({"late": chance.random()} if row > count // 2 else {}))
    return records


def process(pipeline, records, size=10**6):
    """The encoded results of the records, taken `size` at a time."""
    decoder, results = MessageDecoder(pipeline.settings.text_fields), []
    for start in range(0, len(records), size):
        batch = decoder.decode([json.dumps(r).encode() for r in records[start : start + size]])
        done = pipeline.process(batch)
        results += map(json.loads, encode_results(done, {"offset": done.batch.position + start}))
    return results


def verdicts(results):
    return [(result["cluster"], result["novelty"], result["novel"]) for result in results]


def test_results_are_those_of_the_clusterer_on_the_features_alone():
    records = make_records()
    pipeline = Pipeline(StreamSettings(key="device"))
    results = process(pipeline, records)
    features = [{name: r[name] for name in ("x", "y", "late") if name in r} for r in records]
    seen = IBFsART().observe_many(features)
    assert verdicts(results) == list(zip(*seen[:3], strict=True))
    assert sorted(pipeline.model.fields) == ["late", "x", "y"]
    assert results[-5]["novel"]
    assert results[-5]["why"][0]["field"] == "x"
    assert list(results[0]) == ["offset", "cluster", "novelty", "novel"]


@pytest.mark.parametrize("settings", [{}, PER_KEY], ids=["one model", "per key"])
def test_batch_sizes_change_nothing(settings):
    records, outcomes = make_records(1_200), []
    for size in (1, 37, 1_200):
        pipeline = Pipeline(StreamSettings(**settings), Store())
        outcomes.append((process(pipeline, records, size), pipeline.roles.known))
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("settings", [{}, PER_KEY], ids=["one model", "per key"])
def test_a_restored_pipeline_carries_on_as_if_it_had_never_stopped(settings):
    records, settings, store = make_records(), StreamSettings(**settings), Store()
    # This field's role came from its first value, which the restored pipeline never sees.
    records[2_000]["when"] = "unknown"
    unbroken, first = Pipeline(settings, Store()), Pipeline(settings, store)
    expected = process(unbroken, records)
    process(first, records[:2_000])
    first.flush()
    second = Pipeline.restore(unpack(pack(first.snapshot())), settings, store)
    assert verdicts(process(second, records[2_000:])) == verdicts(expected[2_000:])
    assert second.roles.known["when"] == Role.TIME
    assert (second.n_clusters, second.event_counts) == (unbroken.n_clusters, unbroken.event_counts)


@pytest.mark.parametrize("change", [{"max_clusters": 8}, {"novel_rate": 0.01}, PER_KEY])
def test_state_made_under_other_settings_is_refused(change):
    with pytest.raises(SettingsError, match="the saved state was made with"):
        Pipeline.restore(Pipeline(StreamSettings()).snapshot(), StreamSettings(**change), Store())


@pytest.mark.parametrize("damage", [{"pipeline": {"roles": 3}}, {"model": {}}, {"model": 3}])
def test_unsound_state_is_refused(damage):
    with pytest.raises(StorageError):
        Pipeline.restore(Pipeline(StreamSettings()).snapshot() | damage, StreamSettings())


@pytest.mark.parametrize(("make", "cause"), [(IBFsART.paper, "paper's form"), (IBFsART, "arrays")])
def test_a_model_that_cannot_take_named_raw_fields_is_refused(make, cause):
    model = make()
    model.learn_many(np.eye(2))
    with pytest.raises(StorageError, match=cause):
        Pipeline.restore({"kind": "IBFsART", "model": model.snapshot()}, StreamSettings())


def test_a_record_with_no_feature_is_rejected():
    messages = [b"{}", b'{"x": 1}', b'{"label": 1}', b'{"x": null}', b'{"x": ""}', b"oops"]
    results = Pipeline(StreamSettings()).process(MessageDecoder().decode(messages))
    assert results.batch.position.tolist() == [1]
    assert [reject.reason for reject in results.batch.rejects] == ["no_features"] * 4 + ["not_json"]


def test_only_records_among_many_have_an_index():
    batch = MessageDecoder().decode([b'{"x": 1}', b'[{"x": 1}, 7, {"x": 2}]'])
    place = {"partition": 3, "offset": np.array([10, 11])[batch.position]}
    results = map(json.loads, encode_results(Pipeline(StreamSettings()).process(batch), place))
    assert [(r["partition"], r["offset"], r.get("index", "none")) for r in results] == [
        (3, 10, "none"),
        (3, 11, 0),
        (3, 11, 2),
    ]


def test_each_key_gets_what_a_stream_of_its_own_would():
    records = make_records()
    pipeline = Pipeline(StreamSettings(**PER_KEY), Store())
    results = process(pipeline, records, size=500)
    clusters = 0
    for device in ("000", "001", "002"):
        alone = Pipeline(StreamSettings(key="device"))
        expected = process(alone, [record for record in records if record["device"] == device])
        assert verdicts(r for r in results if r["key"] == device) == verdicts(expected)
        clusters += alone.n_clusters
    assert pipeline.n_clusters == clusters


def test_idle_models_leave_memory_without_being_lost():
    records, store = make_records(900, devices=9), Store()
    settings = StreamSettings(**PER_KEY)
    cramped = Pipeline(settings, store, resident=2)
    assert process(cramped, records, size=50) == process(Pipeline(settings, Store()), records)
    assert (len(store), cramped.keyed.n_keys) == (9, 9)


def test_large_models_leave_memory_before_the_count_is_reached():
    store = Store()
    pipeline = Pipeline(StreamSettings(**PER_KEY), store, resident=4)
    wide = [{"device": n % 3} | {f"x{i}": n * i % 7 for i in range(200)} for n in range(30)]
    process(pipeline, wide)
    assert sorted(store) == ["0", "1"]


def test_only_changed_models_are_written():
    store = Store()
    pipeline = Pipeline(StreamSettings(**PER_KEY), store)
    process(pipeline, [{"device": device, "x": 1} for device in "abc"])
    assert (pipeline.flush(), store.writes) == (["a", "b", "c"], 3)
    process(pipeline, [{"device": "b", "x": 2}])
    assert (pipeline.flush(), pipeline.flush(), store.writes) == (["b"], [], 4)


def test_keys_past_the_limit_and_missing_keys_are_rejected():
    pipeline = Pipeline(StreamSettings(model_per_key=True, max_keys=2), Store(), resident=1)
    keys = [b"a", None, b"\xff", b"c", b"", b"k" * 300, b"a"]
    for _ in range(2):
        results = pipeline.process(MessageDecoder().decode([b'{"x": 1}'] * len(keys)), keys)
        assert results.key.to_list() == ["a", "\\xff", "a"]
        assert [(reject.position, reject.reason) for reject in results.batch.rejects] == [
            (1, "bad_key"),
            (3, "too_many_keys"),
            (4, "bad_key"),
            (5, "bad_key"),
        ]
