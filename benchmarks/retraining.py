"""Test-then-train balanced accuracy with retraining, beside the first model left in place and
river's ARFClassifier on each window's statistics.

    python -m benchmarks.retraining [STREAM...] [--stages A,B] [--seed N] [--budget N]

All are scored on the same windows: the labelled ones after the first model was published. The
first has seen very little, so retraining is also stopped 40% of the way through. A label seldom
changes from one window to the next, so a learner that is updated at once gains from merely
repeating the last. ARF is therefore also run with the updates that we get: at each round.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from river.forest import ARFClassifier
from scipy.spatial.transform import Rotation
from sklearn.metrics import recall_score

from benchmarks.series import archive
from benchmarks.streams import folder
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import Windows
from streamclust.replay import Replay, ReplayFiles
from streamclust.retrain.settings import STAGES, RetrainSettings
from streamclust.storage import unpack


def skab(*_):
    """The 34 labelled runs, in the order in which they were recorded."""
    runs = folder().glob("skab/[ov]*/*.csv")
    return sorted(runs, key=lambda run: run.read_text().splitlines()[1])


def shuffled_cases(name, seed):
    X, y = map(
        np.concatenate, zip(*(archive.split(name, p) for p in ("TRAIN", "TEST")), strict=True)
    )
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order]


def as_stream(X, y, path):
    records = pl.DataFrame(np.concatenate(list(X), axis=1).T, orient="row")
    records.with_columns(label=np.repeat(y, X.shape[2])).write_csv(path)
    return [path]


def gaining_a_class(name):
    """One class, which the seed picks, is absent from the first half."""

    def make(path, seed):
        X, y = shuffled_cases(name, seed)
        classes, places = np.unique(y), np.arange(len(y))
        is_late = y == classes[seed % len(classes)]
        order = np.argsort(np.where(is_late, (len(y) + places) / 2, places * (1 - 1e-9)))
        return as_stream(X[order], y[order], path)

    return make


def remounted(path, seed):
    """Half-way through Epilepsy, the accelerometer is turned at random."""
    X, y = shuffled_cases("Epilepsy", seed)
    X[len(y) // 2 :] = Rotation.random(rng=seed).as_matrix() @ X[len(y) // 2 :]
    return as_stream(X, y, path)


def in_turn(name):
    """Pairs of classes take turns as "ok" and "fault", in spells of about 30 windows.

    After a few spells another pair follows, so both labels keep changing their meaning.
    """

    def make(path, seed):
        X, y = shuffled_cases(name, seed)
        pairs = np.random.default_rng(seed).permutation(np.unique(y))[:16].reshape(-1, 2)
        count = max(500 // X.shape[2], 1)
        spells = [
            np.flatnonzero(y == kind)[turn * count : (turn + 1) * count]
            for pair in pairs
            for turn in range(16 // len(pairs))
            for kind in pair
        ]
        labels = np.resize(["ok", "fault"], len(spells)).repeat(count)
        return as_stream(X[np.concatenate(spells)], labels, path)

    return make


# With the length of the windows.
STREAMS = {
    "SKAB": (skab, 32),
    "BasicMotions+class": (gaining_a_class("BasicMotions"), 32),
    "Epilepsy+class": (gaining_a_class("Epilepsy"), 64),
    "Epilepsy-turned": (remounted, 64),
    "Words-in-turn": (in_turn("ArticularyWordRecognition"), 32),
    "Gestures-in-turn": (in_turn("UWaveGestureLibrary"), 32),
}


def replayed(files, settings):
    """The retraining, every window with its verdict, each model, and where rounds were."""
    job = Replay(ReplayFiles(files), settings)
    retraining, parts, models, rounds = job.retraining, [], {}, []
    take_in = retraining.take_in

    def note_and_take_in():
        parts.extend(retraining.retrainer.sample.offered)
        if model := retraining.model:
            models[model.card.version] = model
        take_in()

    retraining.take_in = note_and_take_in
    retraining.on_progress = lambda _: rounds.append(retraining.windows)
    job.run()
    return retraining, Windows.joined(parts), models, set(rounds)


def forest_predictions(windows, classes, updates, seed):
    """ARF with its defaults. It learns the windows so far before each of `updates`."""
    cases = windows.readings(windows.channels)
    steps = np.abs(np.diff(cases)).mean(axis=2)
    trend = cases @ (np.arange(cases.shape[2]) - (cases.shape[2] - 1) / 2)
    statistics = [f(cases, axis=2) for f in (np.mean, np.std, np.min, np.max)] + [steps, trend]
    rows = [dict(enumerate(row)) for row in np.hstack(statistics).tolist()]
    forest, predicted, learnt = ARFClassifier(seed=seed), [], 0
    for place, row in enumerate(rows):
        if place in updates:
            for earlier in range(learnt, place):
                if classes[earlier]:
                    forest.learn_one(rows[earlier], classes[earlier])
            learnt = place
        predicted.append(forest.predict_one(row) or "")
    return np.array(predicted, object)


def compare(name, stages, seed, budget):
    make, length = STREAMS[name]
    with tempfile.TemporaryDirectory() as scratch:
        files, started = make(Path(scratch, "stream.csv"), seed), time.process_time()
        settings = RetrainSettings(window=length, stages=stages, predict_budget=budget)
        retraining, windows, models, rounds = replayed(files, settings)
    seconds = time.process_time() - started
    classes = retraining.retrainer.labeller.label(windows, np.inf).classes
    scored = (classes != "") & (windows.model > 0)

    def left_in_place(version):
        kept = Classifier.restore(unpack(models[version].content), version).classify(windows).name
        return np.where(windows.model >= version, kept, windows.named)

    rivals = [
        windows.named,
        left_in_place(1),
        left_in_place(int(windows.model[len(windows) * 2 // 5])),
        forest_predictions(windows, classes, rounds, seed),
        forest_predictions(windows, classes, range(len(windows)), seed),
    ]
    truth = classes[scored]
    scores = [
        recall_score(truth, r[scored], labels=np.unique(truth), average="macro") for r in rivals
    ]
    assert np.isclose(scores[0], retraining.balanced_accuracy)
    counts = scored.sum(), retraining.rounds.total(), len(retraining.promotions), round(seconds)
    return [name, *(f"{score:.3f}" for score in scores), *map(str, counts)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", nargs="*", default=list(STREAMS), help=", ".join(STREAMS))
    parser.add_argument("--stages", default=",".join(STAGES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, help="predict_budget; by default none")
    options = parser.parse_args()
    columns = ["Stream", "Retrained", "First model", "Stopped at 40%", "ARF, at each round"]
    columns += ["ARF, at each window", "Windows", "Rounds", "Models", "CPU s"]
    print("|", " | ".join(columns), "|\n" + "| --- " * len(columns) + "|")
    for name in options.streams:
        cells = compare(name, options.stages, options.seed, options.budget)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
