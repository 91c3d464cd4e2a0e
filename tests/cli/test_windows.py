"""`replay --window` and the demo. Only the demo uses the real classifiers."""

import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from streamclust.cli import app
from streamclust.replay.plant import USEFUL, USELESS, Incident, simulate
from streamclust.retrain import stages
from streamclust.service.model_files import read_model
from tests.retrain.streams import use_nearest_mean

INCIDENTS = [
    Incident("bearing", 0, 400, 150),
    Incident("overload", 1, 900, 150),
    Incident("bearing", 1, 1300, 150),
    Incident("overload", 0, 1600, 150),
]
PLANT = simulate(2000, INCIDENTS, pumps=2).drop(USELESS)


@pytest.fixture
def replay(monkeypatch, tmp_path):
    use_nearest_mean(monkeypatch)
    monkeypatch.chdir(tmp_path)

    def run(*frames, flags=()):
        files = [f"{number}.csv" for number in range(len(frames))]
        for frame, file in zip(frames, files, strict=True):
            frame.write_csv(file)
        usual = ["--key", "pump", "--window", "16", "--output", "out.parquet"]
        result = CliRunner().invoke(app, ["replay", *files, *usual, *flags], catch_exceptions=False)
        shown = json.loads(result.stdout) if "--json" in flags else result.stdout
        return shown, pl.read_parquet("out.parquet").select("class", "confidence", "model")

    return run


def test_only_incidents_are_labelled_and_healthy_windows_are_not_named_as_faults(replay):
    totals, results = replay(PLANT, flags=["--json"])
    late = PLANT.hstack(results)[2400:].with_columns(
        lasting=pl.col("label").eq_missing(pl.col("label").shift(24).over("pump"))
    )
    pairs = late.filter("lasting").select("label", "class").unique().sort("class").rows()
    assert pairs == [(None, "background"), ("bearing", "bearing"), ("overload", "overload")]

    last = totals["promotions"][-1]
    assert (last["channels"], last["cause"]) == (list(USEFUL), "new labels")
    assert results["model"].max() == last["model"]
    # The first windows of the second fault come before any model can name it.
    assert 0.5 < totals["recalls"]["overload"] < 1
    assert totals["balanced_accuracy"] == pytest.approx(sum(totals["recalls"].values()) / 3)


def test_each_promotion_is_an_event(replay, tmp_path):
    totals, _ = replay(*PLANT.iter_slices(999), flags=["--json", "--events", "events.jsonl"])
    events = map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines())
    published = [(e["model"], e["stage"]) for e in events if e["kind"] == "model_published"]
    assert published == [(each["model"], each["stage"]) for each in totals["promotions"]] != []


def test_it_repeats_however_the_records_are_split(replay):
    whole, results = replay(PLANT, flags=["--json"])
    split, again = replay(*PLANT.iter_slices(333), flags=["--json"])
    assert again.equals(results)
    assert split | {"seconds": 0} == whole | {"seconds": 0}


def test_labels_may_come_from_ranges_of_time(replay, tmp_path):
    zero = PLANT["time"][0]
    ranges = [
        {"key": f"pump-{pump + 1}", "start": zero + at, "end": zero + at + n - 1, "label": fault}
        for fault, pump, at, n in INCIDENTS
    ]
    (tmp_path / "labels.jsonl").write_text("\r\n".join(map(json.dumps, ranges)), "utf-8-sig")
    _, from_ranges = replay(PLANT.drop("label"), flags=["--labels", "labels.jsonl"])
    assert from_ranges.equals(replay(PLANT, flags=["--label", "label"])[1])


def test_with_no_labels_the_stages_learn_the_clusters_ids(replay):
    text, results = replay(PLANT.drop("label"))
    late = PLANT.hstack(results)[2400:].filter(
        pl.col("label").eq_missing(pl.col("label").shift(24).over("pump"))
    )
    names = late.group_by("label").agg(pl.col("class").mode().first())["class"]
    assert names.n_unique() == 3
    assert names.str.starts_with("cluster ").all()
    assert "by their clusters' ids" in text


def test_a_saved_replay_carries_on_naming_and_can_be_published(replay, tmp_path):
    _, first = replay(PLANT[:2500], flags=["--save", "plant.model"])
    _, rest = replay(PLANT[2500:], flags=["--load", "plant.model"])
    assert rest["model"].min() == first["model"].max()
    assert rest["class"].equals(replay(PLANT)[1]["class"][2500:])
    card = read_model("plant.model", (tmp_path / "plant.model").read_bytes(), None, []).card
    assert (card.window, card.channels) == (16, list(USEFUL))


def test_the_summary_tells_of_promotions_failures_and_waiting_classes(replay, monkeypatch):
    tiny = stages.estimator_for
    monkeypatch.setattr(
        stages, "estimator_for", lambda s, e: 1 / 0 if s == "dtw-ap" else tiny(s, e)
    )
    label = pl.when(pl.int_range(pl.len()).is_between(200, 260)).then(pl.lit("\x1b[2Jblip"))
    text, _ = replay(PLANT.with_columns(label=label.otherwise("label")))
    text = " ".join(text.split())
    assert "model 1 at record" in text
    assert "dtw-ap: ZeroDivisionError" in text
    assert "too few windows of '\\x1b[2Jblip'" in text
    assert "Test, then train" in text


def test_without_windows_nothing_of_the_classifiers_is_loaded(tmp_path):
    PLANT[:10].write_csv(tmp_path / "plant.csv")
    script = (
        "import sys, streamclust.service.worker; from streamclust.cli import app\n"
        "app(['replay', sys.argv[1]], standalone_mode=False)\n"
        "assert not {'sklearn', 'streamclust.series.base'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "plant.csv"], check=True)


def test_the_demos_faults_are_first_novel_and_then_named_from_the_useful_sensors(tmp_path):
    command = ["demo", "sensors", "--report", str(report := tmp_path / "plant.html")]
    story = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "cavitation" in report.read_text()
    for fault, sensor in (("bearing", "vibration"), ("cavitation", "pressure")):
        first, second = (line for line in story.splitlines() if f"has a {fault} fault" in line)
        assert f"100% of it is novel, for its {sensor}" in first
        assert "names it after" in second
    last_model = [line for line in story.splitlines() if "and drops" in line][-1]
    assert set(USELESS) <= set(last_model.partition("and drops ")[2].split(", "))
