"""The IMHIVE-COTE paper's comparisons, on the nine imbalanced sets.

    python -m benchmarks.series.published_system [--cache FOLDER] [--sets ...] [--modules ...]

Each module is fitted once to a set's TRAIN split, and every ensemble reuses its out-of-sample
and TEST probabilities. With --cache they are kept, so a run can be made in pieces.
"""

import argparse
import tempfile
import time
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.series.archive import IMBALANCED, split
from streamclust.series.hivecote.weighting import WEIGHTINGS
from streamclust.series.scores import Scores

MODULES = {
    "ST-HESCA, gain": ("st_hesca", "STHESCA", {"quality": "gain"}),
    "ST-HESCA, AR": ("st_hesca", "STHESCA", {"quality": "ar"}),
    "SBST-HESCA": ("sbst_hesca", "SBSTHESCA", {}),
    "TSF, gain": ("time_series_forest", "TimeSeriesForest", {"quality": "gain"}),
    "TSF, AR": ("time_series_forest", "TimeSeriesForest", {"quality": "ar"}),
    "BOSS": ("boss", "BOSS", {}),
    "RISE": ("rise", "RISE", {}),
    "Elastic ensemble": ("elastic_ensemble", "ElasticEnsemble", {}),
}
UNCHANGED = ["BOSS", "RISE", "Elastic ensemble"]
IMHIVE_COTE = ["ST-HESCA, AR", "SBST-HESCA", "TSF, AR", *UNCHANGED]
ENSEMBLES = {
    "HIVE-COTE": (["ST-HESCA, gain", "TSF, gain", *UNCHANGED], "accuracy"),
    "IMHIVE-COTE, HIVE-COTE's weights": (IMHIVE_COTE, "accuracy"),
    "IMHIVE-COTE": (IMHIVE_COTE, "imbalance"),
}
COMPARISONS = [
    ("SBST-HESCA", "ST-HESCA, gain"),
    ("IMHIVE-COTE", "IMHIVE-COTE, HIVE-COTE's weights"),
    ("IMHIVE-COTE", "HIVE-COTE"),
]
METRICS = {"f": "F", "g_mean": "G-mean", "auc": "AUC", "aucpr": "AUCPR"}
METRICS |= {"balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy"}


def build(module, seed):
    home, kind, parameters = MODULES[module]
    make = getattr(import_module(f"streamclust.series.hivecote.{home}"), kind)
    return make(n_jobs=1, random_state=seed, **parameters)


def shuffled_row(module, sets, shuffles):
    """Mean out-of-sample AUC and balanced accuracy when the labels mean nothing."""
    found = []
    for name, seed in product(sets, range(shuffles)):
        X, y = split(name, "TRAIN")
        codes = np.random.default_rng(seed).permutation(np.unique(y, return_inverse=True)[1])
        scores = Scores.of(codes, build(module, seed).fit_predict_proba(X, codes))
        found.append([scores.auc, scores.balanced_accuracy])
    return [module, *(f"{mean:.3f}" for mean in np.mean(found, axis=0))]


def fitted(name, module, seed, cache):
    """Out-of-sample and TEST probabilities, and the CPU seconds of the fit."""
    path = cache / f"{name} {module} {seed}.npz"
    if not path.exists():
        model, (X, y) = build(module, seed), split(name, "TRAIN")
        build(module, seed).fit(X[:6, :, :24], np.arange(6) % 2)  # loads the kernels
        start = time.process_time()
        left_out = model.fit_predict_proba(X, y)
        seconds = time.process_time() - start
        test = model.predict_proba(split(name, "TEST")[0])
        np.savez(path, left_out=left_out, test=test, seconds=seconds)
    return dict(np.load(path))


def results(name, modules, seed, cache):
    """The TEST metrics and the cost of each module, and of each ensemble of those modules."""
    classes, codes = np.unique(split(name, "TRAIN")[1], return_inverse=True)
    truth = np.searchsorted(classes, split(name, "TEST")[1])
    fits = {module: fitted(name, module, seed, cache) for module in modules}
    for ensemble, (members, weighting) in ENSEMBLES.items():
        if set(members) <= set(modules):
            parts = [fits[member] for member in members]
            weights = [WEIGHTINGS[weighting](Scores.of(codes, part["left_out"])) for part in parts]
            fits[ensemble] = {
                "test": np.average([part["test"] for part in parts], axis=0, weights=weights),
                "seconds": sum(part["seconds"] for part in parts),
            }
    return {
        method: [*map(vars(Scores.of(truth, fit["test"])).get, METRICS), fit["seconds"]]
        for method, fit in fits.items()
    }


def print_table(heads, rows):
    for row in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", default=IMBALANCED)
    parser.add_argument("--modules", nargs="+", default=list(MODULES), choices=MODULES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--shuffles", type=int, help="score shuffled TRAIN labels instead")
    options = parser.parse_args()
    if options.shuffles:
        rows = [shuffled_row(module, options.sets, options.shuffles) for module in options.modules]
        print_table(["Shuffled labels", "AUC", "Balanced accuracy"], rows)
        return
    with tempfile.TemporaryDirectory() as temporary:
        cache = options.cache or Path(temporary)
        cache.mkdir(parents=True, exist_ok=True)
        by_set = [results(name, options.modules, options.seed, cache) for name in options.sets]
    found = {method: np.array([one[method] for one in by_set]) for method in by_set[0]}
    means = [
        [method, *(f"{mean:.3f}" for mean in table[:, :-1].mean(0)), f"{table[:, -1].sum():.0f}"]
        for method, table in found.items()
    ]
    print_table(["Mean over the sets", *METRICS.values(), "CPU seconds in all"], means)
    tallies = []
    for one, other in (pair for pair in COMPARISONS if set(pair) <= set(found)):
        signs = np.sign((found[one] - found[other])[:, :4].round(9)).T
        counts = ["/".join(str(np.sum(row == sign)) for sign in (1, 0, -1)) for row in signs]
        tallies.append([f"{one} against {other}", *counts])
    print_table(["Sets won/tied/lost", *list(METRICS.values())[:4]], tallies)


if __name__ == "__main__":
    main()
