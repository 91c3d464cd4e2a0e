import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest

import streamclust
from tests.cli.plant import plant


def verdicts(path):
    return pl.read_ndjson(path).select("cluster", "novelty", "novel").rows()


def test_the_summary_shows_roles_clusters_strangers_and_scores(command):
    code, out, _ = command("replay plant.csv --key pump")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert code == 0
    assert lines[:5] == [
        "plant.csv: comma-separated",
        "numbers temp, flow",
        "label Class (used for scoring only)",
        "key pump",
        "time when",
    ]
    assert re.search(r"line 3992 .*\n +temp is 5,000, usually", out)
    assert re.search(r"busy \((99|100)%\) .*temp 7[\d.]+ to 8", out)
    assert "4,000 records" in out
    assert "purity 0.99" in out or "purity 1.000" in out


def test_json_is_one_object_of_totals(command):
    totals = json.loads(command("replay plant.csv --json").out)
    assert (
        " ".join(totals)
        == "records rejected clusters novel incidents seconds purity nmi rand_index"
    )
    assert (totals["records"], totals["rejected"]) == (4_000, 0)
    assert "purity" not in json.loads(command("replay plant.csv --json --ignore class").out)


def test_every_format_gives_the_same_results(command):
    frame = plant().drop("pump")
    frame.write_csv("a.csv")
    frame.write_csv(
        "b.csv", separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n"
    )
    frame.write_ndjson("c.jsonl")
    frame[:, ::-1].write_csv("d.tsv", separator="\t")
    declarations = ["when date", "temp real", "flow real", "mode {idle,busy}"]
    head = "".join(f"@attribute {declaration}\n" for declaration in declarations)
    Path("e.arff").write_text(f"@relation r\n{head}@data\n{frame.write_csv(include_header=False)}")
    frame[:1_234].write_csv("f1.csv")
    frame[1_234:].rename(str.upper).write_csv("f2.csv")
    results = []
    for files in ("a.csv", "b.csv", "c.jsonl", "d.tsv", "e.arff", "f1.csv f2.csv"):
        assert command(f"replay {files} --output out.jsonl").code == 0
        results.append(verdicts("out.jsonl"))
    assert all(result == results[0] for result in results)


def test_outputs_agree_and_place_each_record(command):
    lines = Path("plant.csv").read_text().splitlines()
    Path("plant.csv").write_text("\n".join([*lines[:2], "", "broken", *lines[2:]]))
    for suffix in ("csv", "jsonl", "parquet"):
        _, out, _ = command(f"replay plant.csv --key pump --output r.{suffix} --rejects bad.csv")
    table = pl.read_parquet("r.parquet")
    assert table.equals(pl.read_csv("r.csv", schema=table.schema))
    assert table.select("cluster", "novelty", "novel").rows() == verdicts("r.jsonl")
    assert table.select("row", "line").rows()[:2] == [(0, 2), (2, 5)]
    assert set(table["key"]) == {"007", "7"}
    assert json.loads(table["why"][-10])[0]["value"] == 5_000
    assert pl.read_csv("bad.csv").row(0)[:3] == ("plant.csv", 4, "bad_row")
    assert "line 4: the table has 5 columns, and this row has 1" in out


@pytest.mark.parametrize("flags", ["--max-clusters 8 --ignore flow", "--key pump --model-per-key"])
def test_save_and_load_carry_on_with_the_same_settings_and_roles(command, flags):
    plant()[:2_500].write_csv("first.csv")
    plant()[2_500:].write_csv("second.csv")
    command(f"replay plant.csv {flags} --output whole.jsonl")
    command(f"replay first.csv {flags} --save plant.model")
    assert command("replay second.csv --load plant.model --output rest.jsonl").code == 0
    assert verdicts("rest.jsonl") == verdicts("whole.jsonl")[2_500:]


def test_the_library_and_the_command_open_each_others_models(command):
    command("replay plant.csv --key pump --save plant.model")
    model = streamclust.load("plant.model")
    assert sorted(model.fields) == ["flow", "temp"]
    streamclust.save(model, "plain.model")
    assert command("replay plant.csv --key pump --load plain.model --save plain.model").code == 0
    assert streamclust.load("plain.model").n_records == 8_000


def test_one_config_file_serves_replay_and_run(command):
    Path("stream.toml").write_text('topic = "plant"\nmax_clusters = 1\n')
    assert json.loads(command("replay plant.csv --config stream.toml --json").out)["clusters"] == 1


def test_stray_text_and_a_likely_label_are_pointed_out(command):
    Path("odd.csv").write_text("x,y,kind\n1.5,1,1\nERR\x1b[2J,2,2\n2.5,3,1\n")
    out = " ".join(command("replay odd.csv").out.split())
    assert "x holds numbers, but also text in 1 record" in out
    assert "'ERR\\x1b[2J' on line 3" in out
    assert "the last column, kind, has only 2 values" in out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("gone.csv", 1, "gone.csv: No such file"),
        (".", 1, "Is a directory"),
        ("names.csv", 1, "no records in names.csv"),
        ("labels.csv", 1, "no field is a feature: label (label)"),
        ("plant.csv other.csv", 1, "other.csv has none of the fields learnt so far"),
        ("plant.csv --load plant.csv", 1, "plant.csv cannot be loaded"),
        ("plant.csv --label kind", 2, "--label kind: no field has that name; the fields are when,"),
        ("lines.jsonl --ignore y", 2, "--ignore y: no field has that name"),
        ("plant.csv --max-clusters 0", 2, "--max-clusters: should be"),
        ("plant.csv --model-per-key", 2, "--model-per-key needs --key"),
        ("plant.csv --save plant.csv", 2, "already uses that file"),
        ("plant.csv --save gone/plant.model", 2, "folder is missing"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(command, arguments, code, message):
    Path("names.csv").write_text("x,y\n")
    Path("labels.csv").write_text("label\n1\n")
    Path("other.csv").write_text("a,b\n1,2\n")
    Path("lines.jsonl").write_text('{"x": 1}\n')
    before = set(Path().iterdir())
    outcome = command(f"replay {arguments} --output out.csv")
    assert (outcome.code, outcome.out) == (code, "")
    assert message in outcome.err.splitlines()[-1]
    assert set(Path().iterdir()) == before


def test_the_demo_fits_a_plain_terminal_and_ignores_the_environment(command, monkeypatch):
    monkeypatch.setenv("STREAMCLUST_LABEL", "f1")
    code, out, _ = command("demo")
    assert code == 0
    assert max(map(len, out.splitlines())) <= 80
    for text in (
        "49,097 records",
        "anomaly (used for scoring",
        "strangest",
        ", usually ",
        "purity",
    ):
        assert text in out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streamclust", "replay", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numba", "sklearn", "polars", "kafka", "numpy"})


def test_the_version_is_the_packages(command):
    assert command("--version")[:2] == (0, f"streamclust {version('streamclust')}\n")


def test_a_sensor_that_goes_blank_or_says_err_is_pointed_out(command):
    rows = [
        f"{row % 7},{row % 5 if row < 300 else ''},{row % 3 if row < 350 else 'ERR'}"
        for row in range(400)
    ]
    Path("dying.csv").write_text("\n".join(["rpm,bar,volts", *rows]))
    said = " ".join(command("replay dying.csv").out.split())
    assert "some records have no reading: bar in 100." in said
    assert "volts holds numbers, but also text in 50 records" in said
