import subprocess
import sys

import polars as pl

from benchmarks.rig.traffic import readings
from streamclust.pipeline import StreamSettings
from streamclust.replay import Replay, ReplayFiles
from streamclust.retrain.settings import RetrainSettings
from tests.observe.page.pages import Document
from tests.retrain.streams import use_nearest_mean


def report_of(folder, records, settings):
    pl.DataFrame(records).write_csv(file := folder / "pumps.csv")
    Replay(ReplayFiles([file], report=folder / "report.html"), settings).run()
    return " ".join(Document((folder / "report.html").read_text(encoding="utf-8")).text.split())


def test_a_report_names_lines_and_labels_but_not_a_label_that_few_records_have(tmp_path):
    names = ["idle", "load", None]
    records = [r | {"label": names[r["label"]]} for r in readings(2000, patterns=3)]
    next(record for record in records if not record["label"])["label"] = "rare"
    records[1500]["x3"] = 9999
    text = report_of(tmp_path, records, StreamSettings())

    assert "pumps.csv: comma-separated" in text
    assert "line 1502" in text
    assert "x3 is 9,999" in text
    assert "idle (" in text
    assert "rare" not in text


def test_a_report_of_retraining(tmp_path, monkeypatch):
    use_nearest_mean(monkeypatch)
    levels = [n // 100 % 2 for n in range(2000)]
    records = [
        r | {"x0": r["x0"] + 50 * level, "label": ["low", "high"][level]}
        for r, level in zip(readings(2000, patterns=1), levels, strict=True)
    ]
    text = report_of(tmp_path, records, RetrainSettings(window=8, stages=("dtw-ap",)))

    assert "Confusion of model 1" in text
    assert "Confusion over the replay" in text


def test_nothing_that_draws_is_imported_until_a_page_is_asked_for():
    program = (
        "import sys, streamclust.replay, streamclust.service.worker;"
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_files_of_one_name_are_told_apart(tmp_path):
    files, records = [tmp_path / day / "pumps.csv" for day in ("may", "june")], readings(1200)
    records[900]["x3"] = 9999
    for file, part in zip(files, (records[:600], records[600:]), strict=True):
        file.parent.mkdir()
        pl.DataFrame(part).write_csv(file)
    Replay(ReplayFiles(files, report=tmp_path / "report.html"), StreamSettings()).run()

    assert "line 302 of june/pumps.csv" in (tmp_path / "report.html").read_text(encoding="utf-8")
