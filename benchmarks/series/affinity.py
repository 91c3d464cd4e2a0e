"""DTWAffinityClassifier on random halves of CharacterTrajectories, on one core.

python -m benchmarks.series.affinity [--halves N]
"""

import argparse
import time

import numpy as np
from sklearn.metrics import log_loss

from benchmarks.series.archive import character_trajectories, take
from streamclust.series import DTWAffinityClassifier, dtw_matrix

FORMS = {"Default": DTWAffinityClassifier, "`.paper()`": DTWAffinityClassifier.paper}


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def trial(make, X, y, later, truth):
    model, fitting = timed(make(n_jobs=1, random_state=0).fit, X, y)
    probabilities, pruned = timed(lambda: [model.predict_proba([case])[0] for case in later])
    _, unpruned = timed(lambda: [dtw_matrix([case], model.exemplars_, n_jobs=1) for case in later])
    accuracy = np.mean(model.classes_[np.argmax(probabilities, axis=1)] == truth)
    times = np.array([pruned, unpruned]) / len(later) * 1e3
    return accuracy, len(model.exemplars_) / len(X), log_loss(truth, probabilities), fitting, *times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--halves", type=int, default=10)
    X, y = character_trajectories()
    halves = []
    # The tests use the seeds below 100.
    for seed in range(100, 100 + parser.parse_args().halves):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 2])
        halves.append((take(X, train), y[train], take(X, test), y[test]))
    DTWAffinityClassifier().fit(X[::9], y[::9]).predict(X[:1])
    print("| Form | Accuracy (range) | Most kept | Log loss | Fit, s | ms a case | Unpruned |")
    print("| --- " * 7 + "|")
    for name, make in FORMS.items():
        accuracy, kept, *rest = np.array([trial(make, *half) for half in halves]).T
        spread = f"{accuracy.mean():.3f} ({accuracy.min():.3f} to {accuracy.max():.3f})"
        means = " | ".join(f"{column.mean():.2f}" for column in rest)
        print(f"| {name} | {spread} | {kept.max():.1%} | {means} |", flush=True)
    scores = [np.mean(y[dtw_matrix(Z, X).argmin(axis=1)] == truth) for X, y, Z, truth in halves]
    print(f"With every training series as a neighbour: {np.mean(scores):.3f}")


if __name__ == "__main__":
    main()
