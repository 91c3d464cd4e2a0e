"""The published modules beside aeon's: the same numbers from their parts, and like accuracy.

    python -m benchmarks.series.aeon_check --peer-python PATH [--sets ...]

aeon pins older libraries, so its side runs in the interpreter at PATH. Both use one core, and
are timed after a small fit has compiled them. Exits with 1 if a part disagrees.
"""

import argparse
import json
import subprocess
import sys
import time

import numpy as np

from benchmarks.series.archive import split

SETS = ["GunPoint", "ECG200", "ItalyPowerDemand", "Lightning7"]
WINDOW, LETTERS = 32, 8
START, LENGTH = 11, 64


def our_side():
    from streamclust.series.hivecote import sfa
    from streamclust.series.hivecote.boss import BOSS
    from streamclust.series.hivecote.rise import RISE, spectral_features
    from streamclust.series.hivecote.time_series_forest import TimeSeriesForest, interval_summaries
    from streamclust.series.tabular.rotation_forest import RotationForest

    X, interval = split("GunPoint", "TRAIN")[0], np.array([[0, START, LENGTH]])
    spectral = spectral_features(X, interval)[:, 0]
    words = sfa.words_of(X, WINDOW, True, sfa.breakpoints_of(X, WINDOW, True))
    bags = sfa.bags_of(words, LETTERS)
    parts = {
        "interval mean, deviation, slope": interval_summaries(X, interval)[:, 0],
        "spectrum": spectral[:, : LENGTH // 2],
        "Fourier coefficients": abs(sfa.coefficients_of(X[:, 0], WINDOW, True)[..., :LETTERS]),
        "BOSS distances": sfa.boss_distances(bags, bags),
    }
    counts = np.zeros((len(X), len(set(bags.words))))
    counts[bags.cases, np.unique(bags.words, return_inverse=True)[1]] = bags.counts
    shared = {"n_jobs": 1, "random_state": 0}
    models = {
        "BOSS": BOSS(**shared),
        "Time series forest": TimeSeriesForest(quality="gain", **shared),
        "RISE": RISE(**shared),
        "Rotation forest": RotationForest(**shared),
    }
    return parts, models, counts


def aeon_side(counts):
    from aeon.classification.dictionary_based import BOSSEnsemble
    from aeon.classification.dictionary_based._boss import pairwise_distances
    from aeon.classification.interval_based import (
        RandomIntervalSpectralEnsembleClassifier,
        TimeSeriesForestClassifier,
    )
    from aeon.classification.sklearn import RotationForestClassifier
    from aeon.transformations.collection import PeriodogramTransformer
    from aeon.transformations.collection.dictionary_based._sfa_fast import _mft
    from aeon.utils.numba.stats import row_mean, row_slope, row_std
    from scipy.sparse import csr_matrix

    X = split("GunPoint", "TRAIN")[0]
    piece = np.ascontiguousarray(X[:, :, START : START + LENGTH])
    summaries = [summary(piece[:, 0]) for summary in (row_mean, row_std, row_slope)]
    scale = 1 / np.sqrt(WINDOW)
    coefficients = _mft(
        X[:, 0], WINDOW, LETTERS, True, np.arange(LETTERS), False, False, scale, True
    )
    parts = {
        "interval mean, deviation, slope": np.transpose(summaries),
        "spectrum": PeriodogramTransformer().fit_transform(piece)[:, 0],
        "Fourier coefficients": abs(coefficients),
        "BOSS distances": pairwise_distances(csr_matrix(counts), csr_matrix(counts), True),
    }
    models = {
        "BOSS": BOSSEnsemble(random_state=0),
        "Time series forest": TimeSeriesForestClassifier(n_estimators=500, random_state=0),
        "RISE": RandomIntervalSpectralEnsembleClassifier(n_estimators=500, random_state=0),
        "Rotation forest": RotationForestClassifier(n_estimators=50, random_state=0),
    }
    return parts, models


def measure(models, sets):
    """Mean TEST accuracy, and CPU seconds in all to fit and to predict."""
    found = {}
    for method, model in models.items():
        rows = []
        for name in sets:
            (X, y), (later, truth) = split(name, "TRAIN"), split(name, "TEST")
            if not rows:
                model.fit(X[:8, 0, :24], np.arange(8) % 2).predict(X[:2, 0, :24])
            start = time.process_time()
            model.fit(X[:, 0], y)
            fitted = time.process_time()
            accuracy = np.mean(model.predict(later[:, 0]) == truth) / len(sets)
            rows.append([accuracy, fitted - start, time.process_time() - fitted])
        found[method] = np.sum(rows, axis=0).tolist()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    side = parser.add_mutually_exclusive_group(required=True)
    side.add_argument("--peer-python")
    side.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--sets", nargs="*", default=SETS)
    options = parser.parse_args()
    if options.as_peer:
        parts, models = aeon_side(np.array(json.load(sys.stdin)))
        print(json.dumps([parts, measure(models, options.sets)], default=np.ndarray.tolist))
        return
    parts, models, counts = our_side()
    command = [options.peer_python, "-m", __spec__.name, "--as-peer", "--sets", *options.sets]
    answer = subprocess.check_output(command, input=json.dumps(counts.tolist()), text=True)
    their_parts, theirs = json.loads(answer.splitlines()[-1])
    gaps = {name: np.abs(part - their_parts[name]).max() for name, part in parts.items()}
    for name, gap in gaps.items():
        print(f"{name}: differs by at most {gap:.1e}")
    if options.sets:
        print(
            "\n| | Accuracy | aeon's | Fit, s | aeon's | Predict, s | aeon's |\n"
            + "| --- " * 7
            + "|"
        )
        for method, ours in measure(models, options.sets).items():
            cells = (f"{a:.3f} | {b:.3f}" for a, b in zip(ours, theirs[method], strict=True))
            print(f"| {method} | {' | '.join(cells)} |")
    sys.exit(int(max(gaps.values()) > 1e-4))


if __name__ == "__main__":
    main()
