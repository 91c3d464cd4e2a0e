"""A run of novel records from one key is one incident, however the stream is cut into batches."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from benchmarks.rig.traffic import readings
from streamclust.pipeline import Pipeline, Results, StreamSettings, incidents
from streamclust.pipeline.incidents import Incidents
from streamclust.storage import StorageError, pack, unpack
from streamclust_connectors.batch import ALONE, Batch


def batch_of(frame, start):
    size = frame.height
    return Batch([frame], start + np.arange(size), np.full(size, ALONE))


def track(novel, keys=None, cuts=(), rate=0.001):
    """The events for these verdicts, with the state saved and restored at each cut."""
    events, saved = [], Incidents(rate).snapshot()
    keys = pl.Series([None] * len(novel) if keys is None else keys, dtype=pl.String)
    for start, stop in zip([0, *cuts], [*cuts, len(novel)], strict=True):
        tracker = Incidents(rate)
        tracker.restore(unpack(pack(saved)))
        results = Results.for_batch(batch_of(pl.DataFrame(height=stop - start), start))
        results.novel[:], results.cluster[:] = novel[start:stop], 0
        results.novelty[:] = np.arange(start, stop) % 7 + 1
        for row in np.flatnonzero(results.novel).tolist():
            at = start + row
            results.why[row] = [{"field": f"f{at % 3}", "value": float(at), "usual": [0.0, 1.0]}]
        results.record_keys = keys[start:stop].clone
        found = tracker.track(results)
        assert [start + row for row, _ in found] == [event["position"] for _, event in found]
        events += [event for _, event in found]
        saved = tracker.snapshot()
    return events, pack(saved)


def naive(novel, keys, gain, ceiling, silence, room):
    """The rule, one record at a time."""
    runs, events = {}, []
    for row, (is_novel, key) in enumerate(zip(novel, keys, strict=True)):
        hit = None
        if is_novel:
            hit = key if key in runs or len(runs.keys() - {"*"}) < room else "*"
            run = runs.setdefault(hit, {"sum": 0, "open": False, "novel": 0})
            run.update(sum=min(run["sum"] + gain, ceiling), latest=row, novel=run["novel"] + 1)
            if run["sum"] == ceiling and not run["open"]:
                run["open"] = True
                events.append(("incident_opened", row, hit, run["novel"]))
        for owner, run in list(runs.items()):
            run["sum"] -= owner != hit and owner in (key, "*")
            ends = not run["sum"] or row - run["latest"] == silence
            if ends and runs.pop(owner)["open"]:
                events.append(("incident_closed", row, owner, run["novel"]))
    return events


@pytest.mark.parametrize("seed", range(8))
def test_any_batches_give_the_events_of_the_rule_applied_record_by_record(seed, monkeypatch):
    random, size = np.random.default_rng(seed), 12_000
    room, silence = int(random.choice([3, 50])), int(random.choice([250, 100_000]))
    monkeypatch.setattr(incidents, "MAX_WATCHED", room)
    monkeypatch.setattr(incidents, "_SILENCE", min(silence, room * 50))
    owners = random.zipf(1.6, size) % random.integers(2, 12)
    chances = random.choice([0.002, 0.002, 0.002, 0.1, 0.9], (size // 400, 12))
    novel = random.random(size) < chances[np.arange(size) // 400, owners]
    keys = [f"k{owner}" if owner else None for owner in owners]

    whole, state = track(novel, keys, rate=0.01)
    cuts = np.sort(random.integers(size, size=150)).tolist()
    assert track(novel, keys, cuts, rate=0.01) == (whole, state)
    rule = Incidents(0.01)
    expected = naive(novel, [k or "" for k in keys], rule.gain, rule.ceiling, rule._silence, room)
    found = [
        (e["kind"], e["position"], "*" if "many_keys" in e else e.get("key", ""), e["novel"])
        for e in whole
    ]
    assert found == expected
    assert len(found) > 4


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.05])
def test_strays_at_twice_the_novel_rate_open_none(rate):
    novel = np.random.default_rng(0).random(int(1000 / rate)) < 2 * rate
    assert track(novel, rate=rate)[0] == []


def test_a_fault_is_told_at_its_fifth_record_and_closed_after_199_quiet_ones():
    novel = np.zeros(3000, bool)
    novel[1000:2000] = True
    opened, closed = track(novel)[0]

    assert (opened["position"], opened["first"], opened["novel"]) == (1004, {"position": 1000}, 5)
    assert (closed["position"], closed["last"], closed["novel"]) == (2198, {"position": 1999}, 1000)
    assert (closed["incident"], closed["reason"]) == (opened["incident"], "quiet")


def test_a_fault_in_one_record_of_ten_is_one_incident():
    novel = np.random.default_rng(0).random(20_000) < 0.1
    assert [event["kind"] for event in track(novel)[0]] == ["incident_opened"]


def test_a_flood_of_keys_is_one_incident_and_its_state_stays_small():
    keys = [f"10.0.{index // 256}.{index % 256}" for index in range(20_000)]
    (event,), state = track(np.ones(len(keys), bool), keys, [5000])

    assert event["many_keys"]
    assert "key" not in event
    assert len(state) < 150 * incidents.MAX_WATCHED


def pumps(size, fault, seed=0):
    """Three pumps in turn. The pressure of the second falls during `fault`."""
    random, rows = np.random.default_rng(seed), np.arange(size)
    failing = (rows % 3 == 1) & (rows >= fault[0]) & (rows < fault[1])
    fields = {name: random.normal(10, 1, size) for name in ("rpm", "flow", "heat")}
    fields["bar"] = random.normal(6, 0.1, size) - 3 * failing
    keys = [f"pump-{row % 3}" for row in rows]
    return pl.DataFrame({"time": 1.7e9 + rows, "pump": keys, **fields})


def events_of(frame, size, **settings):
    settings, store = StreamSettings(key="pump", **settings), Store()
    pipeline, events = Pipeline(settings, store), []
    for start in range(0, frame.height, size):
        results = pipeline.process(batch_of(frame.slice(start, size), start))
        events += [event for _, event in results.events]
        pipeline.flush()
        pipeline = Pipeline.restore(unpack(pack(pipeline.snapshot())), settings, store)
    return events, pipeline


class Store(dict):
    load, save = dict.get, dict.__setitem__


@pytest.mark.parametrize("per_key", [False, True])
def test_a_pipeline_tells_one_incident_with_its_key_time_and_cause(per_key):
    frame = pumps(9000, (6000, 7500))
    events, pipeline = events_of(frame, 9000, model_per_key=per_key)
    assert events_of(frame, 701, model_per_key=per_key)[0] == events

    opened, closed = (event for event in events if "incident" in event)
    assert (opened["key"], closed["key"], closed["reason"]) == ("pump-1", "pump-1", "quiet")
    assert opened["first"]["position"] <= 6001 < opened["position"] <= 6013
    assert opened["time"] == 1_700_000_000 + opened["position"]
    assert 495 <= closed["novel"] <= 505
    for event in (opened, closed):
        cause = event["why"][0]
        assert cause["field"] == "bar"
        assert cause["value"] < 4 < cause["usual"][0]
    kinds = Counter(event["kind"] for event in events if "incident" not in event)
    assert kinds == Counter(pipeline.event_counts)
    assert all(("key" in event) == per_key for event in events if event["kind"] == "birth")


def test_a_fault_that_lasts_until_it_is_normal_does_not_close_as_if_it_were_over():
    events, pipeline = events_of(pumps(15_000, (6000, 15_000)), 5000)
    assert [event.get("reason") for event in events if "incident" in event] == [None, "learnt"]
    assert (pipeline.incidents.n_opened, pipeline.incidents.n_open) == (1, 0)


def test_a_fault_that_ends_is_not_called_learnt_because_ordinary_ids_changed_under_it():
    pipeline = Pipeline(StreamSettings(key="pump"))
    results = pipeline.judge(batch_of(pumps(9000, (6000, 7500)), 0))
    results.cluster = (np.arange(9000) > 6100).astype(np.int64)
    pipeline.conclude(results)
    assert [e["reason"] for _, e in results.events if "reason" in e] == ["quiet"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("end", "reason"), [(3100, "quiet"), (7000, "learnt")])
def test_the_reason_is_right_when_a_fault_has_the_ids_of_ordinary_clusters(seed, end, reason):
    """As it does under a shared model that has yet to hear of it."""
    frame = pl.DataFrame(readings(7000, seed)).drop("label")
    frame = frame.with_columns(pl.col("x0") + 10 * pl.int_range(7000).is_between(3000, end))
    shared, pipeline = Pipeline(StreamSettings()), Pipeline(StreamSettings())
    shared.process(batch_of(frame[:3000], 0))
    results = pipeline.judge(batch_of(frame, 0))
    results.cluster = np.asarray(shared.model.predict_many(results.features[0]))
    pipeline.conclude(results)
    assert [e["reason"] for _, e in results.events if "reason" in e] == [reason]


@pytest.mark.parametrize("content", [b"{", b'{"clock":9,"n_opened":0,"runs":{"a":[0,0,{}]}}'])
def test_malformed_state_is_refused(content):
    with pytest.raises(StorageError, match="its incidents are malformed"):
        Incidents(0.001).restore({"json": np.frombuffer(content, np.uint8)})
