import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamclust import load
from streamclust.cli import main
from tests.series.conventions import waves

SCORES = ["accuracy", "balanced_accuracy", "f", "g_mean", "auc", "aucpr"]


def write_table(name, X, labels):
    rows = ("\t".join(map(str, [label, *case[0]])) for label, case in zip(labels, X, strict=True))
    Path(name).write_text("\n".join(rows))


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    """Runs `streamclust train` in a folder that holds train.tsv and test.tsv."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["train.tsv", "test.tsv"]):
        X, y = waves(seed=seed, unequal=True)
        write_table(name, X, 2 + 8 * y)

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["streamclust", "train", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return printed

    return run


@pytest.mark.parametrize("paper", ["", "--paper"])
@pytest.mark.parametrize("method", ["shapelets", "dtw-ap", "imhive-cote"])
def test_each_method_is_scored_and_its_saved_model_predicts_the_same(train, method, paper):
    printed = train(f"train.tsv --test test.tsv --method {method} {paper} --save m --json")
    totals = json.loads(printed.out)
    assert (totals["scored_by"], totals["classes"]) == ("test", ["2", "10"])
    assert min(totals[name] for name in SCORES) > 0.85
    assert "cases 24, classes 2, channels 1, steps 31 to 40" in printed.err
    X, y = waves(seed=1, unequal=True)
    assert np.mean(load("m").predict(X) == 2 + 8 * y) == totals["accuracy"]


def test_without_a_test_file_the_scores_are_cross_validated_and_repeat(train):
    X = np.random.default_rng(0).normal(size=(40, 1, 20))
    write_table("noise.tsv", X, np.arange(40) % 2)
    line = "noise.tsv --method shapelets --paper --folds 4"
    assert "4-fold cross-validation" in train(line).out
    first, again, other = (json.loads(train(f"{line} --json --seed {s}").out) for s in (1, 1, 2))
    assert np.sum(first["confusion"]) == 40
    assert first["accuracy"] < 0.75
    assert first["log_loss"] == again["log_loss"] != other["log_loss"]


def test_a_class_only_in_the_test_file_counts_as_missed_and_its_name_stays_text(train):
    X, y = waves(seed=1)
    write_table("test.tsv", X, ["\x1b[2Jnew", *(2 + 8 * y[1:])])
    printed = train("train.tsv --test test.tsv --method dtw-ap")
    assert "\x1b" not in printed.out + printed.err
    assert "No training case is of class" in printed.err
    lines = [line.split() for line in printed.out.splitlines()]
    assert ["Accuracy", f"{23 / 24:.3f}"] in lines and ["G-mean", "0.000"] in lines
    assert [line[-3:] for line in lines[-3:]] == [
        ["11", "0", "0"],
        ["0", "12", "0"],
        ["1", "0", "0"],
    ]


def test_a_class_of_one_is_pointed_out_as_it_may_be_a_slip(train):
    X, y = waves()
    write_table("train.tsv", X, [*y[1:], "Total"])
    assert "one case 1, such as 'Total'" in train("train.tsv --test test.tsv --method dtw-ap").err


def write_in_each_format(X, labels):
    np.save("X.npy", X)
    np.save("y.npy", labels)
    cases = [[",".join(map(str, channel)) for channel in case] for case in X]
    ts, arff = "@classLabel true idle fault\n@data\n", "@attribute x relational\n@end x\n"
    arff += "@attribute class {idle,fault}\n@data\n"
    table = ""
    for number, (case, label) in enumerate(zip(cases, labels, strict=True)):
        ts += ":".join([*case, label]) + "\n"
        arff += "'" + "\\n".join(case) + f"',{label}\n"
        for step, values in enumerate(X[number].T):
            table += " ".join(map(str, [number, step, label, *values])) + "\n"
    for name, text in {"X.ts": ts, "X.arff": arff, "X.txt": table}.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("file", "method"),
    [("X.npy", "dtw-ap"), ("X.ts", "shapelets"), ("X.arff", "imhive-cote"), ("X.txt", "dtw-ap")],
)
def test_a_model_of_selected_channels_takes_all_the_channels(train, file, method):
    X, y = waves(cases=40, channels=3)
    X[:, [0, 2]] = np.random.default_rng(0).normal(size=(40, 2, 40))
    write_in_each_format(X, np.array(["idle", "fault"])[y])
    printed = train(f"{file} --test {file} --method {method} --select-channels --save m --json")
    assert json.loads(printed.out)["channels_selected"] == [1]
    reasons = json.loads(printed.out)["channel_reasons"]
    assert [reason.split(":")[0] for reason in reasons] == ["dropped", "kept", "dropped"]
    X[:, [0, 2]] = 0
    assert load("m").predict(X[:2]).tolist() == ["idle", "fault"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.tsv", "gone.tsv: No such file"),
        ("one.tsv", "one class"),
        ("unlabelled.tsv", "the label comes first"),
        ("last.csv", "'idle', is not a number; a label comes first"),
        ("arrays.npz", "unzip it"),
        ("train.tsv --test two.ts", "two.ts has 2 channels, but train.tsv has 1"),
        ("train.tsv --save no/folder", "cannot save to no/folder"),
        ("train.tsv --save train.tsv", "would overwrite the input"),
        ("train.tsv --labels test.tsv", "holds its own labels"),
        ("train.tsv --test-labels test.tsv", "needs --test"),
    ],
)
def test_a_fault_is_one_line_that_names_it(train, line, message):
    X, _ = waves()
    write_table("one.tsv", X, [1] * 24)
    write_table("unlabelled.tsv", X, X[:, 0, 0])
    Path("last.csv").write_text("0.5,0.1,0.7,0.2,0.9,idle\n")
    np.savez("arrays.npz", X=X, y=X)
    Path("two.ts").write_text("@classLabel true 2\n@data\n1,2:3,4:2\n")
    assert message in train(line, code=1).err.splitlines()[-1]


def test_a_propagation_that_never_settles_is_one_line(train, monkeypatch):
    def never_settles(*_):
        raise RuntimeError("affinity propagation did not converge")

    monkeypatch.setattr("streamclust.series.affinity.propagate", never_settles)
    printed = train("train.tsv --method dtw-ap --paper", code=1)
    assert "cannot train on train.tsv: affinity" in printed.err.splitlines()[-1]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "streamclust", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--select-channels" in done.stdout
    assert not {"numba", "sklearn", "numpy"} & set(done.stderr.split())
