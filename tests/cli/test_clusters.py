"""`streamclust clusters` on saved models, and what a replay then makes of them."""

import json
from pathlib import Path
from unittest.mock import MagicMock

import polars as pl
import pytest

import streamclust
from streamclust import IBFsART
from streamclust.cli import app
from tests.cli.plant import plant


def listed(command, where):
    return json.loads(command(f"clusters list --json {where}").out)


def hottest(listing):
    return max(listing["clusters"], key=lambda c: (c["size"] > 100, c["center"]["temp"]))


def test_a_name_and_a_pin_are_listed_loaded_and_written_with_results(command):
    command("replay plant.csv --key pump --save m")
    busy = hottest(listed(command, "--model m"))["id"]
    assert (
        command(f"clusters name {busy} =busy --model m").out == f"cluster {busy} is called =busy\n"
    )
    pinned = json.loads(command(f"clusters pin {busy} --model m --json").out)
    assert pinned == {"id": busy, "name": "=busy", "pinned": True}
    assert f"{busy} =busy yes" in " ".join(command("clusters list --model m").out.split())

    command("replay plant.csv --load m --output out.jsonl --save later")
    results = pl.read_ndjson("out.jsonl", infer_schema_length=None)
    assert results["name"].to_list() == ["=busy" if c == busy else None for c in results["cluster"]]
    assert 1900 < results["name"].count() < 2100
    assert streamclust.load("later").names == {busy: "=busy"}
    command("replay plant.csv --load m --output out.csv")
    assert ",'=busy," in Path("out.csv").read_text()

    assert "its name still keeps it" in command(f"clusters unpin {busy} --model m").out
    command(f"clusters name {busy} --remove --model m")
    assert (streamclust.load("m").names, streamclust.load("m").pinned) == ({}, set())


def test_a_frozen_model_judges_but_does_not_learn_until_it_is_resumed(command):
    command("replay plant.csv --key pump --save m")
    plant().with_columns(pl.col("flow") + 20).write_csv("leak.csv")
    assert command("clusters freeze --model m").out == "learning is frozen\n"
    assert listed(command, "--model m")["frozen"]
    totals = json.loads(command("replay leak.csv --load m --save m --json").out)
    assert (totals["novel"], streamclust.load("m").n_records) == (4000, 4000)

    command("clusters resume --model m")
    command("replay leak.csv --load m --save m")
    assert streamclust.load("m").n_records == 8000


def test_with_a_model_for_each_key_names_and_freezes_belong_to_their_key(command):
    command("replay plant.csv --key pump --model-per-key --save m")
    before = {key: hottest(listed(command, f"--model m --of {key}")) for key in ("7", "007")}
    command(f"clusters name {before['007']['id']} busy --model m --of 007")
    command("clusters freeze --model m --of 7")
    command("replay plant.csv --load m --output out.parquet --save m")

    named = pl.read_parquet("out.parquet").drop_nulls("name")
    assert named.select("key", "cluster").unique().rows() == [("007", before["007"]["id"])]
    assert hottest(listed(command, "--model m --of 7")) == before["7"]
    assert hottest(listed(command, "--model m --of 007"))["size"] > 1.9 * before["007"]["size"]

    command("clusters freeze --model m")
    everything = listed(command, "--model m")
    plant().with_columns(pl.col("pump").replace("7", "new")).write_csv("more.csv")
    command("replay more.csv --load m --output out.parquet --save m")
    assert listed(command, "--model m") == everything
    assert set(pl.read_parquet("out.parquet").filter(key="new")["cluster"]) == {-1}
    assert "stays frozen" in command("clusters resume --model m --of 007").out
    assert "but for 1 key" in command("clusters resume --model m").out
    assert listed(command, "--model m")["frozen_keys"] == ["7"]


def test_a_model_saved_from_python_can_be_named_and_a_full_one_is_warned_of(command):
    model = IBFsART(max_clusters=1)
    model.learn_many(plant().select("temp", "flow").to_numpy())
    streamclust.save(model, "m")
    (cluster,) = model.cluster_ids
    assert "All 1 clusters" in command(f"clusters name {cluster} all --model m").err
    assert streamclust.load("m").names == {cluster: "all"}


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("name 999 x --model one", 4, "one has no cluster 999; the live ones are: "),
        ("unpin 999 --model one", 4, "one has no cluster 999"),
        ("pin 999 --model each --of 7", 4, "the key '7' has no cluster 999"),
        ("freeze --model each --of 8", 4, "each has no model for the key '8'"),
        ("list --model each --of 8", 4, "each has no model for the key '8'"),
        ("pin 0 --model each", 2, "say whose cluster it is with --of KEY"),
        ("pin 0 --model one --of 7", 2, "one has one model for all keys"),
        ("name 0 --model one", 2, "give either a NAME or --remove"),
        ("name 0 \x1b[2J --model one", 2, "1 to 100 printable characters"),
        ("list --model one --topic t", 2, "give either --topic or --model"),
        ("list", 2, "give either --topic or --model"),
        ("list --model plant.csv", 1, "plant.csv cannot be loaded: it is not a streamclust model"),
        ("list --model missing", 1, "missing: No such file"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(command, line, code, message):
    plant(300).write_csv("plant.csv")
    command("replay plant.csv --key pump --save one")
    command("replay plant.csv --key pump --model-per-key --save each")
    before = Path("one").read_bytes(), Path("each").read_bytes()
    outcome = command(f"clusters {line}")
    assert (outcome.code, outcome.out) == (code, "")
    assert message in " ".join(outcome.err.split())
    assert (Path("one").read_bytes(), Path("each").read_bytes()) == before


def test_a_replay_writes_events_and_an_open_incident_goes_on_after_a_save(command):
    leak = pl.int_range(pl.len()).is_between(2900, 3100) & (pl.col("pump") == "7")
    frame = plant().with_columns(pl.col("flow") + 30 * leak)
    frame[:3000].write_csv("a.csv")
    frame[3000:].write_csv("b.csv")
    command("replay a.csv b.csv --key pump --events whole.jsonl")
    command("replay a.csv --key pump --events a.jsonl --save m")
    command("replay b.csv --load m --events b.jsonl")

    whole = Path("whole.jsonl").read_text()
    assert whole == Path("a.jsonl").read_text() + Path("b.jsonl").read_text()
    opened, closed = (e for e in map(json.loads, whole.splitlines()) if "incident" in e)
    assert (opened["file"], closed["file"], closed["key"]) == ("a.csv", "b.csv", "7")
    assert opened["time"] == frame["when"][opened["line"] - 2]
    assert opened["why"][0]["field"] == "flow"
    assert "must end in .jsonl" in command("replay a.csv --events events.csv").err


def test_padding_is_no_part_of_a_name(command):
    command("replay plant.csv --key pump --save m")
    busy = hottest(listed(command, "--model m"))["id"]
    app(["clusters", "name", str(busy), " busy ", "--model", "m"], standalone_mode=False)
    assert streamclust.load("m").names == {busy: "busy"}


def test_a_label_is_read_back_in_utc(command, monkeypatch):
    link = MagicMock()
    link.__enter__().topics.labels.name = "t.labels"
    monkeypatch.setattr("streamclust.service.link.open_link", lambda settings: link)
    said = command("label dip --topic t --of p --from 2031-05-17T10:00:00+02:00 --to 2031-05-18")
    assert "p is dip from 2031-05-17 08:00:00 UTC to 2031-05-18 00:00:00 UTC" in said.out
