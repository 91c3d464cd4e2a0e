import sys
from typing import NamedTuple

import pytest

from streamclust.cli import main
from tests.cli.plant import plant


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `streamclust` in this process, in a folder that holds plant.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    plant().write_csv("plant.csv")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["streamclust", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
