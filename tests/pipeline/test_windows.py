import json
import math
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

from streamclust.pipeline import Pipeline, SettingsError, StreamSettings, encode_results, rings
from streamclust.pipeline.sliding import LABEL, TIME, UNLABELLED, UNUSABLE
from streamclust.pipeline.times import to_seconds
from streamclust.pipeline.windows import Verdicts, Windows, texts
from streamclust.storage import StorageError, pack, unpack
from streamclust_connectors.messages import MessageDecoder


class Stream:
    """A pipeline whose classifier calls each window by the number of its last record."""

    def __init__(self, **settings):
        self.settings = StreamSettings(**{"window": 4, "hop": 2, **settings})
        self.pipeline = Pipeline(self.settings)
        self.parts, self.results, self.irregular = [], [], Counter()

    def feed(self, records, size=None, keys=None, arrivals=None, restart=False):
        size = size or len(records)
        for start in range(0, len(records), size):
            messages = [json.dumps(record).encode() for record in records[start : start + size]]
            results = self.pipeline.process(MessageDecoder(["key"]).decode(messages), keys)
            cut = self.pipeline.cut_windows(results, arrivals)
            names = texts([f"{last:.0f}" for last in cut.windows.last])
            verdicts = Verdicts(names, np.full(len(names), 0.5), np.full(len(names), 7))
            results.verdicts = self.pipeline.windower.name(cut, verdicts)
            self.parts.append(cut.windows)
            self.results += map(json.loads, encode_results(results, {}))
            self.irregular.update(cut.irregular)
            if restart:
                snapshot = unpack(pack(self.pipeline.snapshot()))
                self.pipeline = Pipeline.restore(snapshot, self.settings)
        return self

    @property
    def windows(self):
        return Windows.joined(self.parts)

    def series(self, channel="x"):
        return self.windows.readings([channel])[:, 0].tolist()

    @property
    def classes(self):
        return [result.get("class") for result in self.results]


def test_a_field_that_proves_to_be_a_counter_has_no_more_readings_and_none_are_missing():
    values = np.random.default_rng(0).normal(size=400).tolist()
    stream = Stream().feed([{"x": x, "beat": beat} for beat, x in enumerate(values)], size=20)
    assert stream.series("beat")[0] == [0, 1, 2, 3]
    assert np.isnan(stream.series("beat")[-1]).all()
    assert stream.irregular["missing"] == 0


def test_a_counter_has_the_same_readings_however_it_is_batched():
    values = np.random.default_rng(0).normal(size=500).tolist()
    records = [{"x": x, "beat": beat if beat < 300 else x} for beat, x in enumerate(values)]
    whole, *others = (Stream().feed(records, size=size) for size in (500, 150, 7))
    assert whole.series("beat")[0] == [0, 1, 2, 3]
    assert whole.series("beat")[-1] == values[-4:]
    for other in others:
        np.testing.assert_array_equal(other.series("beat"), whole.series("beat"))
        assert other.irregular == whole.irregular


def timed(times):
    return [{"time": time, "x": x} for x, time in enumerate(times)]


def rough_records(count, seed):
    """Several keys, with gaps, late and repeated times, holes, and a channel that comes late."""
    random, clocks, records = np.random.default_rng(seed), defaultdict(float), []
    for number in range(count):
        key = f"k{random.integers(5)}"
        clocks[key] += random.choice([1, 0, -2, 50, -70], p=[0.88, 0.04, 0.04, 0.02, 0.02])
        record = {"key": key, "time": clocks[key], "x": number, "mode": "on"}
        if random.random() < 0.8:
            record["y"] = "ERR" if number > 20 and random.random() < 0.1 else random.normal()
        if number > count / 2:
            record["z"] = -number
        records.append(record)
    return records


def obvious_windows(records, length, hop, max_gap):
    """Each window's key and readings, and each record's latest window."""
    runs, latest, behind, named = defaultdict(list), {}, Counter(), {}
    windows, classes = [], []
    for number, record in enumerate(records):
        key = record["key"]
        pause = record["time"] - latest.get(key, record["time"])
        behind[key] = behind[key] + 1 if pause < -max_gap else 0
        if pause >= 0 or behind[key] == 3:
            if abs(pause) > max_gap:
                runs[key], named[key], behind[key] = [], None, 0
            latest[key], run = record["time"], runs[key]
            before = run[-1] if run else [math.nan] * 3
            values = [record.get(name) for name in "xyz"]
            pairs = zip(values, before, strict=True)
            run.append([old if new in (None, "ERR") else new for new, old in pairs])
            if len(run) >= length and (len(run) - length) % hop == 0:
                windows.append((key, np.array(run[-length:], float).T))
                named[key] = str(number)
        classes.append(named.get(key))
    return windows, classes


@pytest.mark.parametrize(("length", "hop"), [(4, 1), (6, 4), (5, 5)])
@pytest.mark.parametrize(("size", "restart"), [(None, False), (3, False), (37, True)])
def test_windows_and_classes_are_the_obvious_ones_whatever_the_batches(length, hop, size, restart):
    records = rough_records(400, seed=length)
    stream = Stream(key="key", window=length, hop=hop, max_gap=10, feature=["x", "z"])
    stream.feed(records, size, restart=restart)
    expected, classes = obvious_windows(records, length, hop, 10)

    assert stream.windows.channels == ["x", "y", "z"]
    assert stream.windows.key.tolist() == [key for key, _ in expected]
    np.testing.assert_array_equal(stream.windows.readings("xyz"), [case for _, case in expected])
    assert stream.classes == classes
    assert min(stream.irregular[kind] for kind in ("gap", "late", "repeated", "missing")) > 0


def test_a_result_has_the_class_of_its_keys_latest_window_and_none_before():
    results = Stream().feed(timed(range(6))).results
    assert not {"class", "confidence", "model"} & results[2].keys()
    assert [(r["class"], r["confidence"], r["model"]) for r in results[3:]] == [
        ("3", 0.5, 7),
        ("3", 0.5, 7),
        ("5", 0.5, 7),
    ]


@pytest.mark.parametrize(
    ("times", "series", "counted"),
    [
        ([0, 1, 2, 30, 31, 32, 33], [[3, 4, 5, 6]], {"gap": 1}),
        ([0, 1, 2, 9], [[0, 1, 2, 3]], {}),
        ([0, 1, 2, 1.5, 3], [[0, 1, 2, 4]], {"late": 1}),
        ([0, 1, 1, 2], [[0, 1, 2, 3]], {"repeated": 1}),
        ([0, 1, None, "soon"], [[0, 1, 2, 3]], {"untimed": 2}),
        ([500, 501, 1, 2, 3, 4, 5, 6], [[4, 5, 6, 7]], {"late": 2, "gap": 1}),
        ([0, 1, 9e9, 3, 4, 5, 6, 7, 8], [[5, 6, 7, 8]], {"late": 2, "gap": 2}),
    ],
    ids=["gap", "pause", "late", "repeated", "untimed", "clock set back", "one wild time"],
)
def test_each_irregular_time_follows_the_rule_and_is_counted(times, series, counted):
    stream = Stream().feed(timed(times))
    assert stream.series() == series
    assert +stream.irregular == counted


def test_a_key_that_slows_down_for_good_soon_has_windows_again():
    stream = Stream().feed(timed([*range(20), *range(1000, 20_000, 100)]))
    assert stream.irregular["gap"] < 10
    assert stream.series()[-1][-1] >= 208


def test_only_numeric_features_are_channels_and_the_label_is_never_one():
    record = {
        "key": "1",
        "time": 5,
        "id": 3,
        "label": 1,
        "truth": 2,
        "x": 0.5,
        "on": True,
        "m": "a",
    }
    windows = Stream(key="key", label="truth").feed([record] * 4).windows
    assert windows.channels == ["x", "on"]
    assert windows.readings(["on"]).tolist() == [[[1, 1, 1, 1]]]
    assert windows.labels == ["2"]


def test_labels_have_one_spelling_and_overlong_ones_are_unusable():
    records = [{"x": 1, "label": label} for label in (1.0, "1", None, "x" * 101)]
    windows = Stream().feed(records, size=1).windows
    assert windows.labels == ["1"]
    assert windows.column(LABEL).tolist() == [[0, 0, UNLABELLED, UNUSABLE]]


def test_kafka_keys_and_times_stand_in_but_make_no_gaps():
    keys, arrivals = [b"a", None] * 4, np.array([0.0, 0, 1, 1, 2, 2, 900, -5])
    stream = Stream().feed([{"x": x} for x in range(8)], keys=keys, arrivals=arrivals)
    assert stream.windows.key.tolist() == ["a", ""]
    assert stream.windows.column(TIME).tolist() == [[0, 1, 2, 900], [0, 1, 2, -5]]
    assert not +stream.irregular


@pytest.mark.parametrize("size", [None, 1, 13])
def test_past_the_limit_the_idlest_keys_go_and_busy_ones_keep_their_windows(size):
    keys = [key for number in range(40) for key in ("busy", f"once{number}")] + ["k" * 257]
    records = [{"key": key, "x": x} for x, key in enumerate(keys)]
    stream = Stream(key="key", max_keys=8).feed(records, size)
    assert stream.series() == [list(range(x, x + 8, 2)) for x in range(0, 74, 4)]
    assert stream.classes[::2][3:-1] == [str(6 + 4 * (n // 2)) for n in range(37)]
    assert +stream.irregular == {"evicted": 34, "long_key": 1}


def test_the_rings_stay_within_their_bytes(monkeypatch):
    monkeypatch.setattr(rings, "MAX_BYTES", 10_000)
    stream = Stream(key="key").feed([{"key": str(key), "x": 1} for key in range(500)])
    stream.feed([{"key": "0", **{f"wide{field}": 1 for field in range(50)}}])
    assert 0 < stream.pipeline.windower.rings.rows.nbytes <= 10_000


def test_a_short_hop_costs_no_more_memory_than_the_records():
    windows = Stream(window=1000, hop=1).feed(timed(range(3000))).windows
    assert (len(windows), len(windows.rows)) == (2001, 3000)


def test_windows_of_another_length_start_afresh_but_the_clusterer_carries_on():
    snapshot = Stream().feed(timed(range(7))).pipeline.snapshot()
    stream = Stream(window=5)
    stream.pipeline = Pipeline.restore(snapshot, stream.settings)
    assert stream.feed(timed(range(7, 12))).series() == [[0, 1, 2, 3, 4]]
    assert stream.pipeline.model.n_records == 12


def test_stored_windows_come_back_or_are_refused():
    stream = Stream(key="key").feed(rough_records(200, 0))
    kept = stream.windows[::5].compacted()
    restored = Windows.restore(unpack(pack(kept.snapshot())))
    np.testing.assert_array_equal(restored.readings("xyz"), stream.windows.readings("xyz")[::5])
    for damage in ({"ends": kept.ends + 1000}, {"channels": ["x"]}, {"rows": 3}, {"key": []}):
        with pytest.raises(StorageError):
            Windows.restore(kept.snapshot() | damage)
    snapshot = stream.pipeline.snapshot()
    snapshot["windows"]["patches"]["0"]["cells"] += 1000
    with pytest.raises(StorageError, match="windows are malformed"):
        Pipeline.restore(snapshot, stream.settings)


def test_a_hop_may_not_pass_over_records():
    with pytest.raises(SettingsError, match="hop is 9, and may be at most the window, 8"):
        StreamSettings.load(None, {"window": 8, "hop": 9})


def test_one_moment_has_many_spellings():
    spellings = ["2030-03-17T17:46:40Z", "2030-03-17 17:46:40", "2030/03/17 17:46:40.000"]
    spellings += ["2030-03-17T19:46:40+02:00", "1900000000", "1.9e12", "1.9e15", "1.9e18"]
    assert to_seconds(pl.Series(spellings)).tolist() == [1.9e9] * 8
    assert np.isnan(to_seconds(pl.Series(["17/03/2030", "2030-13-45", "", None, "inf"]))).all()
