import pickle
from collections import Counter

import numpy as np
import pytest

from benchmarks.rig.traffic import readings
from streamclust.observe.page import digest, incidents, keys, timeline
from streamclust.observe.page.digest import Digest, Standing
from streamclust.observe.page.incidents import IncidentLog
from streamclust.observe.page.timeline import MAX_BINS, Timeline
from tests.observe.page.pages import Stream


def faulty(count, seed=0):
    """With a lasting fault in x0 from two thirds on, and one wild x1 before it."""
    records = readings(count, seed)
    records[count // 2]["x1"] = 900.0
    for record in records[2 * count // 3 :][:200]:
        record["x0"] += 5000
    return records


@pytest.mark.parametrize("seed", range(3))
def test_slices_count_what_a_slow_tally_does_whatever_the_batches(seed):
    records, stream = faulty(6000, seed), Stream()
    cuts = sorted(np.random.default_rng(seed).integers(6000, size=10 * seed + 1).tolist())
    for start, end in zip([0, *cuts], [*cuts, 6000], strict=True):
        stream.add(records[start:end])
    results, facts = Stream().process(records), stream.facts()

    assert MAX_BINS / 2 <= len(facts.slices) <= MAX_BINS
    assert sum(part.records for part in facts.slices) == facts.records == 6000
    for part in facts.slices:
        rows = slice(int(part.start), int(part.end))
        assert part.clusters == Counter(results.cluster[rows].tolist())
        assert part.novel == results.novel[rows].sum()
        assert part.top_novelty == results.novelty[rows].max()
        assert part.mean_novelty == pytest.approx(results.novelty[rows].mean())
    [view] = facts.views
    for point in view.points:
        assert point.values == {k: v for k, v in records[int(point.at)].items() if k != "label"}
        assert point.cluster == results.cluster[int(point.at)]
    strangest = max(facts.strangers, key=lambda stranger: stranger.novelty)
    assert strangest.novelty == results.novelty[results.novel].max()
    assert (3000, ("x1", 900.0)) in [(s.at, s.why[0][:2]) for s in facts.strangers]
    changes = [(row, e["kind"], e["cluster"]) for row, e in results.events if "other" in e]
    assert [(c.at, c.kind, c.cluster) for c in view.changes] == changes != []
    assert any(i.why[0][0] == "x0" and 4000 <= i.start < i.end for i in facts.incidents)


def test_a_copy_is_left_alone_by_later_records():
    stream = Stream(key="label", model_per_key=True).add([*faulty(900), b"{"])
    copy = stream.digest.copy()
    before = pickle.dumps(copy)
    stream.add([*faulty(3000, seed=1), b"{"])
    assert pickle.dumps(copy) == before != pickle.dumps(stream.digest.copy())


def test_an_endless_stream_of_new_ids_keys_and_events_takes_no_more_room(monkeypatch):
    for module, limit in (digest, "KEPT_CHANGES"), (keys, "COUNTED_KEYS"), (timeline, "MAX_BINS"):
        monkeypatch.setattr(module, limit, 20)
    monkeypatch.setattr(timeline, "CLUSTERS_PER_BIN", 8)
    stream = Stream(key="label", model_per_key=True)
    results, sizes = stream.process([*faulty(600), b"{"]), []
    names = results.key
    for turn in range(64):
        results.cluster += 10
        results.key = names + f"-{turn}" if turn % 2 else names
        stream.digest.add(results, np.arange(600.0) + 600 * turn)
        sizes.append(len(pickle.dumps(stream.digest)))
    assert max(sizes[32:]) < 1.1 * max(sizes[:32])


def test_by_the_clock_the_oldest_bins_go_and_a_silence_stays_a_gap():
    stream = Stream()
    results = stream.process(faulty(3000))
    kept = Digest(stream.pipeline.settings, lambda: Timeline(1, widest=4))
    for start in (0, 10_000, 10_300):
        kept.add(results, np.linspace(start, start + 99.9, 3000))
    facts = kept.facts("", Standing(), {})

    assert facts.records == 9000
    assert sum(part.records for part in facts.slices) == 6000
    assert {part.start // 100 for part in facts.slices} == {100, 103}
    assert min(stranger.at for stranger in facts.strangers) >= 10_000
    assert min(incident.end for incident in facts.incidents) >= 10_000


def test_a_key_that_goes_wrong_late_takes_a_place_among_the_followed():
    stream = Stream(key="pump", model_per_key=True)
    records = [r | {"pump": f"p{n % 12}"} for n, r in enumerate(readings(6000, patterns=1))]
    stream.add(records[:4800])
    late = next(f"p{n}" for n in range(12) if f"p{n}" not in stream.digest.shown_keys)
    stream.add([r | {"x2": 1e4} if r["pump"] == late else r for r in records[4800:]])
    facts = stream.facts()

    assert (facts.n_keys, len(facts.keys), len(facts.views)) == (12, 12, keys.FOLLOWED_KEYS)
    assert facts.keys[0].key == facts.views[0].key == facts.incidents[0].key == late
    assert (facts.keys[0].records, facts.keys[0].novel) == (500, 100)
    assert sum(part.records for part in facts.views[0].slices) == 100


def test_a_flood_of_small_incidents_does_not_push_out_a_large_one():
    log, event = IncidentLog({"logs/a.csv": "a.csv"}), {"novelty": 9.0, "cluster": 0, "why": []}
    for line in range(3 * incidents.KEPT_CLOSED):
        event |= {"incident": str(line), "first": {"file": "logs/a.csv", "line": line}}
        log.note(event | {"kind": "incident_closed", "novel": 500 if line == 3 else 5}, line)
    listed = log.listed([], since=0)

    assert len(listed) == incidents.KEPT_CLOSED
    assert {"line 3 of a.csv", f"line {line} of a.csv"} <= {each.place for each in listed}


def test_skipped_records_are_counted_with_the_latest_of_each_reason():
    facts = Stream().add([b"", *[b"{"] * 9, {"x": 1}]).facts()

    assert facts.skipped == {"not_json": 9, "empty": 1}
    places = [(skip.reason, skip.place) for skip in facts.skipped_examples]
    assert places == [("empty", "message 0"), *(("not_json", f"message {n}") for n in range(5, 10))]
