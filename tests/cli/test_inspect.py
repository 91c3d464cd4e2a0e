import json
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

from tests.cli.plant import plant


def mixed_events():
    lines = []
    for row in range(400):
        kind = "dns" if row % 4 == 0 else "flow"
        detail = {"query": "a", "ttl": 5} if kind == "dns" else {"bytes": row % 17, "age": row % 3}
        event = {"n": row, "kind": kind, "src_ip": f"10.0.0.{row % 5}", kind: detail}
        lines.append(json.dumps(event))
    Path("events.json").write_text("\n".join([*lines, "{oops"]))


def test_it_shows_roles_ranges_and_problems(command):
    mixed_events()
    shown = " ".join(command("inspect events.json").out.split())
    for part in (
        "400 records looked at",
        "# n ignore 0 to 399",
        "# src_ip category 10.0.0.0,",
        "# flow.bytes number 25% 0 to 16",
        "events.json, line 401:",
        '# where = "kind=flow"',
        '# key = "src_ip"',
    ):
        assert part in shown


def test_what_it_prints_configures_a_replay_with_its_suggestions_taken(command):
    mixed_events()
    printed = command("inspect events.json").out
    Path("it.toml").write_text(printed.replace("# where", "where").replace("# key", "key"))
    totals = json.loads(command("replay events.json --config it.toml --json --output o.csv").out)
    assert (totals["records"], totals["passed_over"], totals["rejected"]) == (300, 100, 1)
    assert (pl.read_csv("o.csv").select(pl.col("line") - pl.col("row")).to_series() == 1).all()


def test_a_users_text_cannot_become_a_setting(command):
    name = 'x\nmax_keys = 1\x1b"'
    records = ({name: f"a\nwindow = {row % 2}", f"{name}_label": 1} for row in range(9))
    Path("odd.jsonl").write_text("\n".join(map(json.dumps, records)))
    printed = command("inspect odd.jsonl").out
    assert "\x1b" not in printed
    expected = {"ignore": [f"{name}_label"], "max_clusters": 64, "novel_rate": 0.001}
    assert tomllib.loads(printed) == expected


def test_a_condition_that_nothing_meets_is_an_error(command):
    outcome = command("replay plant.csv --where temp=nothing")
    assert outcome.code == 2
    assert "--where temp=nothing: none of the 4,000 records" in outcome.err


def test_standard_input_parquet_and_a_numbered_spreadsheet_give_the_same_clusters(command):
    plant().write_parquet("plant.parquet")
    numbered = plant().with_row_index("Lfd. Nr.", 501).write_csv(separator=";", decimal_comma=True)
    Path("sheet.csv").write_text(f"\ufeffPlant 7;;;\n;;;\n{numbered}", newline="\r\n")
    for file in ("plant.csv", "plant.parquet", "sheet.csv"):
        assert command(f"replay {file} --output {file}.out.csv").code == 0
    piped = [sys.executable, "-m", "streamclust", "replay", "-", "--output", "piped.out.csv"]
    subprocess.run(piped, input=Path("plant.csv").read_bytes(), check=True, capture_output=True)
    first, *others = (pl.read_csv(p)["cluster", "novelty"] for p in Path().glob("*.out.csv"))
    assert [first.equals(other) for other in others] == [True] * 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--where moed!=idle", "no record has a field called moed"),
        ("--where temp>=20", "should be FIELD=VALUE"),
        ("--report r.pdf", "must end in .html"),
        ("--events e.csv", "must end in .jsonl"),
    ],
)
def test_a_slip_in_a_flag_is_not_passed_over(command, flags, message):
    outcome = command(f"replay plant.csv {flags}")
    assert (outcome.code, message in outcome.err) == (2, True)


def test_a_column_that_a_later_file_lacks_is_pointed_out(command):
    plant().rename({"temp": "heat"}).write_csv("later.csv")
    shown = " ".join(command("replay plant.csv later.csv").out.split())
    assert "lacks 1 field that the model has from other records" in shown


def test_with_nothing_to_look_at_it_names_both_choices(command):
    refused = command("inspect")
    assert refused.code == 2
    assert "give either --topic or files" in refused.err
