"""How well IMHIVE-COTE's default classifies, and how its cost grows.

python -m benchmarks.series.imhive_cote accuracy|modules|effort|growth
python -m benchmarks.series.imhive_cote rare PEER_PYTHON
"""

import json
import multiprocessing
import resource
import subprocess
import sys
import time
from itertools import combinations

import numpy as np

from benchmarks.series import rare_trial
from benchmarks.series.archive import (
    BALANCED,
    IMBALANCED,
    MULTIVARIATE,
    TRAINING_ONLY,
    split,
    take,
)
from benchmarks.series.scoring import mean_of, print_row, scores_of, scores_on
from streamclust.persistence import to_snapshot
from streamclust.series import IMHIVECOTE
from streamclust.series.hivecote.boss import BOSS
from streamclust.series.hivecote.convolutions import RandomConvolutions
from streamclust.series.hivecote.dilated_shapelets import DilatedShapelets
from streamclust.series.hivecote.quantile_intervals import QuantileIntervals
from streamclust.series.hivecote.rise import RISE
from streamclust.series.hivecote.time_series_forest import TimeSeriesForest
from streamclust.series.hivecote.weighting import three_metric_mean
from streamclust.series.sampling import shuffled_classes
from streamclust.series.scores import Scores
from streamclust.storage import pack

FIGURES = "accuracy", "balanced_accuracy", "log_loss"


def accuracy():
    scores, sizes, confidences, hits = {}, [], [], []
    for name in IMBALANCED + BALANCED + MULTIVARIATE:
        model = IMHIVECOTE(random_state=0)
        scores[name], (test, truth) = scores_on(name, model), split(name, "TEST")
        sizes.append(len(pack(to_snapshot(model))) / 1e6)
        confidences += list(model.predict_proba(test).max(axis=1))
        hits += list(model.predict(test) == truth)
        print_row(name, *mean_of([scores[name]], *FIGURES), f"{sizes[-1]:.1f} MB")
    groups = {"25": IMBALANCED + BALANCED, "imbalanced": IMBALANCED, "multivariate": MULTIVARIATE}
    for title, names in groups.items():
        print_row(title, *mean_of([scores[name] for name in names], *FIGURES))
    print(f"Saved models: median {np.median(sizes):.1f} MB, largest {max(sizes):.1f} MB")
    edges = [0, 0.5, 0.7, 0.9]
    bins = np.digitize(confidences, edges) - 1
    for index, edge in enumerate(edges):
        stated, right = (np.mean(np.array(x)[bins == index]) for x in (confidences, hits))
        print(f"Confidence from {edge}: {stated:.2f} stated, {right:.2f} right")


def rare(peer_python):
    peers = json.loads(subprocess.check_output([peer_python, "-m", rare_trial.__name__]))
    ours = rare_trial.balanced_accuracies(IMHIVECOTE)
    for row in zip(rare_trial.largest_sets(), ours, peers, strict=True):
        print_row(*row)
    print_row("Mean", np.mean(ours), np.mean(peers))


def training_resamples():
    """Each training split in two: 60% or at most 300 cases to fit, and at most 250 to score."""
    for name in IMBALANCED + BALANCED + TRAINING_ONLY + MULTIVARIATE:
        X, y = split(name, "TRAIN")
        codes, random = np.unique(y, return_inverse=True)[1], np.random.default_rng(0)
        for _ in range(3 if len(y) <= 70 else 1):
            share, by_class = min(0.6, 300 / len(y)), shuffled_classes(codes, random)
            fit = np.concatenate([cases[: max(round(len(cases) * share), 1)] for cases in by_class])
            held = random.permutation(np.setdiff1d(np.arange(len(y)), fit))[:250]
            yield take(X, fit), codes[fit], take(X, held), codes[held]


def modules():
    """Sets of modules under the default weighting. No test split is read."""
    newer = RandomConvolutions, QuantileIntervals, DilatedShapelets
    older = TimeSeriesForest, RISE, BOSS
    sets = [chosen for size in (1, 2, 3) for chosen in combinations(newer, size)]
    sets += [(*newer, kind) for kind in older] + [older]
    scores, seconds = {chosen: [] for chosen in sets}, dict.fromkeys(newer + older, 0.0)
    for X, codes, held, truth in training_resamples():
        weights, votes = {}, {}
        for kind in newer + older:
            start, module = time.process_time(), kind(n_jobs=1, random_state=0)
            weight = three_metric_mean(Scores.of(codes, module.fit_predict_proba(X, codes)))
            weights[kind], votes[kind] = weight ** IMHIVECOTE().exponent, module.predict_proba(held)
            seconds[kind] += time.process_time() - start
        for chosen in sets:
            mean = np.average([votes[k] for k in chosen], 0, [weights[k] for k in chosen])
            scores[chosen].append(Scores.of(truth, mean))
    for chosen in sets:
        title = " + ".join(kind.__name__ for kind in chosen)
        cost = f"{sum(seconds[kind] for kind in chosen):.0f} s"
        print_row(title, *mean_of(scores[chosen], "balanced_accuracy", "auc"), cost)


def effort():
    for share in (0.03, 0.1, 0.3, 1, 3):
        start = time.process_time()
        model = IMHIVECOTE(effort=share, n_jobs=1, random_state=0)
        scores = [scores_on(name, model) for name in IMBALANCED + BALANCED]
        print_row(str(share), *mean_of(scores, *FIGURES), f"{time.process_time() - start:.1f} s")


def noisy_waves(cases, seed):
    """Five classes of 3 channels and 200 steps, the rarest 2% of the cases."""
    random = np.random.default_rng(seed)
    y = random.choice(5, cases, p=[0.6, 0.2, 0.12, 0.06, 0.02])
    angles = np.arange(200) * (0.2 + 0.02 * y[:, None, None]) + random.uniform(0, 7, (cases, 3, 1))
    return np.sin(angles) + random.normal(0, 1.5, angles.shape), y


def fit_waves(cases):
    IMHIVECOTE(effort=0.01).fit(*noisy_waves(50, 0))
    X, y = noisy_waves(cases, 0)
    cpu, wall = time.process_time(), time.perf_counter()
    model = IMHIVECOTE(random_state=0).fit(X, y)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    score = scores_of(model, *noisy_waves(2000, 1)).balanced_accuracy
    print_row(str(cases), f"{cpu:.1f} CPU s", f"{wall:.1f} s", f"{peak:.0f} MB", score)


def growth():
    for cases in (500, 1000, 2000, 5000, 10_000):
        child = multiprocessing.get_context("spawn").Process(target=fit_waves, args=[cases])
        child.start()
        child.join()


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (accuracy, rare, modules, effort, growth)}
    measures[sys.argv[1]](*sys.argv[2:])
