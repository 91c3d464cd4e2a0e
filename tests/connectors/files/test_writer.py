import csv
import json

import polars as pl
import pytest

from streamclust_connectors.errors import InputError
from streamclust_connectors.files import open_writer

FRAME = pl.DataFrame({"row": [0, 1], "key": ["a", 'b,"c'], "why": [None, '[{"x":1}]']})


@pytest.mark.parametrize(("name", "read"), [("r.CSV", pl.read_csv), ("r.parquet", pl.read_parquet)])
def test_frames_are_appended(tmp_path, name, read):
    with open_writer(tmp_path / name) as write:
        for frame in (FRAME.head(0), FRAME, FRAME):
            write(frame)
    assert read(tmp_path / name).equals(pl.concat([FRAME, FRAME]))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_json_lines_embed_json_columns(tmp_path):
    with open_writer(tmp_path / "r.jsonl", ["why"]) as write:
        write(FRAME)
    lines = (tmp_path / "r.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [
        {"row": 0, "key": "a"},
        {"row": 1, "key": 'b,"c', "why": [{"x": 1}]},
    ]


def test_text_cannot_become_a_formula(tmp_path):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1"]
    with open_writer(tmp_path / "r.csv") as write:
        write(pl.DataFrame({"key": [*formulas, "a=b"], "cluster": -1}))
    with (tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [*(["'" + formula, "-1"] for formula in formulas), ["a=b", "-1"]]


def test_a_failure_leaves_the_old_file(tmp_path):
    (tmp_path / "r.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_writer(tmp_path / "r.csv") as write:
        write(FRAME)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_another_suffix_is_refused(tmp_path):
    with (
        pytest.raises(InputError, match=r"\.csv, \.jsonl, \.parquet"),
        open_writer(tmp_path / "r.x"),
    ):
        pass
