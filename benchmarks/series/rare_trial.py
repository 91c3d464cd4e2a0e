"""Ten balanced sets with half of their classes cut to a tenth, and MultiRocket's score on them.

Run by the peers' Python, this prints MultiRocket's balanced accuracies as JSON.
"""

import json

import numpy as np

from benchmarks.series.archive import BALANCED, split

SEEDS = 3
RATIO = 10


def largest_sets():
    """The ten with the largest classes, which leaves the most of a cut one."""
    return sorted(BALANCED, key=lambda name: -max(_sizes(split(name, "TRAIN")[1])))[:10]


def cut_training_set(name, seed):
    X, y = split(name, "TRAIN")
    random, classes = np.random.default_rng(seed), np.unique(y)
    rare = random.permutation(classes)[: len(classes) // 2]
    kept = max(round(max(_sizes(y[~np.isin(y, rare)])) / RATIO), 1)
    dropped = np.concatenate([random.permutation(np.flatnonzero(y == c))[kept:] for c in rare])
    return np.delete(X, dropped, axis=0), np.delete(y, dropped)


def balanced_accuracies(make):
    from sklearn.metrics import balanced_accuracy_score

    def score(name, seed):
        test, truth = split(name, "TEST")
        model = make(random_state=seed).fit(*cut_training_set(name, seed))
        return balanced_accuracy_score(truth, model.predict(test))

    return [np.mean([score(name, seed) for seed in range(SEEDS)]) for name in largest_sets()]


def _sizes(y):
    return np.unique(y, return_counts=True)[1]


if __name__ == "__main__":
    from functools import partial

    from aeon.classification.convolution_based import MultiRocketClassifier

    print(json.dumps(balanced_accuracies(partial(MultiRocketClassifier, class_weight="balanced"))))
