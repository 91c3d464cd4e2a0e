"""Counters, clocks and ids that only their values give away; categories; --where; dates."""

import json
import random
import uuid

import numpy as np
import polars as pl
import pytest

from streamclust.pipeline import Pipeline, Role, Roles, SettingsError, StreamSettings
from streamclust.pipeline.times import to_seconds
from streamclust.storage import pack, unpack
from streamclust_connectors.batch import Source
from streamclust_connectors.messages import MessageDecoder

CHANCE = random.Random(0)
ROWS = range(300)
NOISE = [CHANCE.gauss(0, 1) for _ in ROWS]
KEPT_OUT = {
    "a counter": [7000 + row for row in ROWS],
    "uneven milliseconds": np.cumsum([CHANCE.randint(8, 12) for _ in ROWS]).tolist(),
    "newest first": [9000 - row for row in ROWS],
    "a jittery stopwatch": [100 * row + 3 * NOISE[row] for row in ROWS],
    "a counter that starts again": [row % 130 for row in ROWS],
    "elapsed seconds": [round(row * 0.01, 2) for row in ROWS],
    "a tick of three devices": [row // 3 for row in ROWS],
    "unique ids": [str(uuid.UUID(int=CHANCE.getrandbits(128))) for _ in ROWS],
    "a clock": [1.9e12 + 1000 * row + CHANCE.randint(-3000, 3000) + 0.5 for row in ROWS],
}
KEPT_IN = {
    "a warming temperature": [20 + row**0.5 for row in ROWS],
    "a slowly rising level": [int(row**0.6) for row in ROWS],
    "the hour": [row % 24 for row in ROWS],
    "a constant of a clock's size": [2**31 for _ in ROWS],
    "noise of a clock's size": [1.9e9 + 1e6 * noise for noise in NOISE],
    "forty devices": [f"d{row % 40}" for row in ROWS],
    "numbers as text": [str(noise) for noise in NOISE],
}


def as_table(columns, **settings):
    frame = pl.DataFrame(columns).with_columns(pl.selectors.numeric().cast(pl.Float64))
    roles = Roles(StreamSettings(**settings))
    roles.declare(Source("file", "", frame.columns))
    return roles, roles.features(frame), frame


def decoded(records):
    return MessageDecoder().decode([json.dumps(record).encode() for record in records])


@pytest.mark.parametrize("kind", KEPT_OUT)
def test_a_table_has_them_out_from_its_first_row_unless_told_otherwise(kind):
    columns = {"v": KEPT_OUT[kind], "x": NOISE}
    roles, features, _ = as_table(columns)
    assert features.columns == ["x"]
    assert roles.known["v"] == (Role.TIME if kind == "a clock" else Role.IGNORE)
    assert as_table(columns, feature=["v"])[1].columns == ["v", "x"]


@pytest.mark.parametrize("kind", KEPT_IN)
def test_readings_stay(kind):
    roles, features, _ = as_table({"v": KEPT_IN[kind], "x": NOISE})
    assert (features.columns, roles.samples) == (["v", "x"], {})


def test_growing_memory_is_no_clock():
    assert "heap_bytes" in as_table({"heap_bytes": KEPT_OUT["a clock"], "x": NOISE})[1]


def test_the_last_feature_stays():
    assert as_table({"a": ROWS, "b": ROWS})[1].columns == ["b"]


@pytest.mark.parametrize("kind", KEPT_OUT)
def test_messages_have_them_out_from_the_hundredth_value_whatever_the_batches(kind):
    records = [{"v": v, "x": x} for v, x in zip(KEPT_OUT[kind], NOISE, strict=True)]
    outcomes = []
    for size in (300, 33, 99):
        pipeline, given, novelty = Pipeline(StreamSettings()), [], []
        for start in range(0, 300, size):
            results = pipeline.process(decoded(records[start : start + size]))
            given += (row.get("v") for f in results.features for row in f.to_dicts())
            novelty += results.novelty.tolist()
            pipeline = Pipeline.restore(unpack(pack(pipeline.snapshot())), pipeline.settings)
        assert given == [*KEPT_OUT[kind][:99], *[None] * 201]
        assert pipeline.roles.known["v"] == Role.IGNORE
        outcomes.append(novelty)
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_ramp_is_a_feature_again_once_it_ends():
    ramp = [min(row, 150) for row in range(500)]
    assert as_table({"v": ramp, "x": (NOISE * 2)[:500]})[1]["v"].to_list() == ramp
    records = [{"v": v, "x": NOISE[v]} for v in ramp]
    for size in (500, 33, 99):
        pipeline, given = Pipeline(StreamSettings()), []
        for start in range(0, 500, size):
            results = pipeline.process(decoded(records[start : start + size]))
            given += (row.get("v") for f in results.features for row in f.to_dicts())
            pipeline = Pipeline.restore(unpack(pack(pipeline.snapshot())), pipeline.settings)
        assert given == [*ramp[:99], *[None] * 199, *ramp[298:]]
        assert pipeline.roles.learnt() == ["v", "x"]


def test_a_date_in_parts_is_ignored_but_an_hour_alone_is_not():
    parts = {"Year": [2031], "Month": [3], "hour": [8], "x": [1]}
    assert as_table(parts)[1].columns == ["x"]
    assert as_table({"hour": [8], "x": [1]})[1].columns == ["hour", "x"]


def test_an_ignored_field_can_be_brought_back():
    assert Roles(StreamSettings(feature=["n"]), {"n": Role.IGNORE}).learnt() == ["n"]


@pytest.mark.parametrize(
    ("name", "values", "spelt"),
    [
        (" Destination Port", [80, 8080, 50_000, None], ["#80", "#8080", "#32768+", None]),
        ("id.orig_p", [53, 1157, 60_000], ["#53", "#1024+", "#1024+"]),
        ("srcPort", ["53", "-", "NaN", "4000"], ["#53", "-", None, "#1024+"]),
        ("Source IP", [845, 3232235777], ["#845", "#3232235777"]),
        ("deviceID", [1, 2], ["#1", "#2"]),
        ("exhaust_port", [451, 452], [451, 452]),
        ("Id", [0.0, 20.13], [0, 20.13]),
        ("port", [0.0, 1.5], [0, 1.5]),
        ("pressure_ip", [1.5, 2], [1.5, 2]),
        ("orig_ip_bytes", [40, 48], [40, 48]),
    ],
)
def test_ports_and_addresses_are_not_quantities(name, values, spelt):
    assert as_table({name: values})[1][name].to_list() == spelt


def test_feeding_carries_a_named_category_and_a_found_clock():
    columns = {"t": KEPT_OUT["a clock"], "gear": [row % 3 for row in ROWS], "x": NOISE}
    roles, features, frame = as_table(columns, category=["gear"])
    fed, unaided = roles.for_feeding(frame), Roles(StreamSettings())
    assert unaided.features(fed).equals(features)
    assert fed[unaided.time()].equals(frame["t"])


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["Kind=FLOW"], [0, 3]),
        (["kind=flow", "kind == dns"], [0, 1, 3]),
        (["kind!=flow"], [1, 2]),
        (["kind=flow", "port=80.0"], [3]),
        (["up=true"], [0, 1]),
        (["absent=1"], []),
    ],
)
def test_where_passes_over_other_records(where, kept):
    records = [
        {"kind": "flow", "port": 53, "up": True},
        {"kind": "dns", "port": "80", "up": 1},
        {"port": 80, "up": False},
        {"kind": "Flow ", "port": 80},
    ]
    batch = Pipeline(StreamSettings(where=where)).process(decoded(records)).batch
    assert (batch.position.tolist(), batch.rejects) == (kept, [])
    assert sorted([*kept, *batch.passed_over]) == [0, 1, 2, 3]


def test_a_condition_needs_a_field_and_a_sign():
    with pytest.raises(SettingsError, match="--where: should be FIELD=VALUE"):
        StreamSettings.load(None, {"where": ["flow"]})


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("2030.03.17 17:46:40", None),
        ("2030-03-17 17:46:40 UTC", None),
        ("17.03.2030 17:46:40", None),
        ("17.3.30 17:46:40", "month-first"),
        ("17-Mar-30 17:46:40", None),
        ("Sun, 17 March 2030 17:46:40 GMT", None),
        ("Mar 17th, 2030 5:46:40 pm", None),
        ("17/Mar/2030:10:46:40 -0700", None),
        ("3/17/2030 5:46:40 PM", "month-first"),
        ("17/03/30 17:46:40", "day-first"),
    ],
)
def test_other_spellings_of_a_date_are_the_same_moment(text, order):
    np.testing.assert_equal(
        to_seconds(pl.Series([text, None, "x"]), order), [1.9e9, np.nan, np.nan]
    )


def test_a_table_shows_its_own_order_of_day_and_month_or_is_refused():
    def days(spelt, **settings):
        roles, _, frame = as_table({"date": spelt, "x": [1, 2]}, **settings)
        return np.diff(roles.times(frame)).item() / 86_400

    assert days(["12/03/2030", "13/03/2030"]) == days(["3/12/2030", "3/13/2030"]) == 1
    assert days(["1/3/2030", "2/3/2030"], dates="month-first") == 31
    assert days(["7/7/2017 0:00", "7/7/2017 12:00"]) == 0.5
    with pytest.raises(SettingsError, match=r"'1/3/2030'.*--dates"):
        days(["1/3/2030", "2/3/2030"])
