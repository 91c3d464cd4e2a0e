"""CPU time of the shapelet classifier and IMHIVE-COTE on one core, beside aeon's.

    python -m benchmarks.series.classifier_cost shapelets|imhive-cote --peer-python PATH [SET...]

Each side runs in a process of its own, and first fits a few cases so that compiling is not
counted. HIVE-COTE 2 predicts only 30 test cases, and its time a case is taken from those.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from importlib import import_module

import numpy as np

from benchmarks.series.archive import split

CLASSIFIERS = {
    "ours": "streamclust.series:DivTopKShapeletClassifier",
    "STC": "aeon.classification.shapelet_based:ShapeletTransformClassifier",
    "RDST": "aeon.classification.shapelet_based:RDSTClassifier",
    "IMHIVECOTE": "streamclust.series:IMHIVECOTE",
    "IMHIVECOTE.paper": "streamclust.series:IMHIVECOTE",
    "HC2": "aeon.classification.hybrid:HIVECOTEV2",
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def cpu_seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def measure(classifier, names):
    """Runs in the child. Prints, for each set, seconds to fit and seconds a predicted case."""
    module, kind = CLASSIFIERS[classifier].split(":")
    make = getattr(import_module(module), kind)
    make = make.paper if classifier.endswith(".paper") else make
    few = np.random.default_rng(0).normal(size=(12, 1, 40))
    make(n_jobs=1, random_state=0).fit(few, np.arange(12) % 2).predict(few)
    for name in names:
        model, (test, _) = make(n_jobs=1, random_state=0), split(name, "TEST")
        test, (X, y) = test[: 30 if classifier == "HC2" else None], split(name, "TRAIN")
        fit = cpu_seconds(lambda: model.fit(X, y))  # noqa: B023
        batch = cpu_seconds(lambda: model.predict(test)) / len(test)  # noqa: B023
        alone = cpu_seconds(lambda: [model.predict(case[None]) for case in test[:5]]) / 5  # noqa: B023
        print(json.dumps([fit, batch, alone]), flush=True)


def costs(classifier, names, peer_python):
    python = peer_python if CLASSIFIERS[classifier].startswith("aeon") else sys.executable
    code = f"from {__spec__.name} import measure; measure({classifier!r}, {names!r})"
    command = [python, "-W", "ignore", "-c", code]
    printed = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True)
    return np.array([json.loads(line) for line in printed.splitlines()])


def shapelets(names, peer_python):
    names = names or ["GunPoint", "ECG200", "MedicalImages", "Strawberry"]
    tested = np.array([len(split(name, "TEST")[1]) for name in names])
    found = [costs(classifier, names, peer_python) for classifier in ("ours", "STC", "RDST")]
    totals = [cost[:, 0] + cost[:, 1] * tested for cost in found]
    print("| Set | Fit and predict, s | STC | Ratio | RDST | Ratio |")
    for name, ours, *peers in zip(names, *totals, strict=True):
        cells = " | ".join(f"{peer:.1f} | {peer / ours:.0f}" for peer in peers)
        print(f"| {name} | {ours:.2f} | {cells} |")


def imhive_cote(names, peer_python):
    names = names or ["GunPoint", "ECG200", "MedicalImages"]
    found = [costs(classifier, names, peer_python) for classifier in ("IMHIVECOTE", "HC2")]
    print("| Set | Fit, s | HC2 | Ratio | A case, ms | HC2 | Ratio | One alone, ms | HC2 | Ratio |")
    for name, ours, peer in zip(names, *found, strict=True):
        pairs = zip(ours * [1, 1e3, 1e3], peer * [1, 1e3, 1e3], strict=True)
        print(f"| {name} |", *(f"{a:.2f} | {b:.0f} | {b / a:.0f} |" for a, b in pairs))
    fit, batch, _ = costs("IMHIVECOTE.paper", names[:1], peer_python)[0]
    print(f"The published form fits {names[0]} in {fit:.1f} s; {batch * 1e3:.1f} ms a case.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["shapelets", "imhive-cote"])
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--peer-python", required=True)
    options = parser.parse_intermixed_args()
    compare = shapelets if options.method == "shapelets" else imhive_cote
    compare(options.sets, options.peer_python)
