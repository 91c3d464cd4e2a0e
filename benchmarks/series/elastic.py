"""The elastic ensemble's eleven measures checked against aeon's, and its cost on GunPoint.

python -m benchmarks.series.elastic --peer-python PATH
"""

import argparse
import json

import numpy as np

from benchmarks.series.archive import split
from benchmarks.series.dtw_peers import ask, cpu_seconds, elastic_rows
from streamclust.series.hivecote import elastic_measures as kinds
from streamclust.series.hivecote.elastic_ensemble import ElasticEnsemble, measures, slopes

AEON = {
    kinds.DTW: ("dtw", []),
    kinds.WDTW: ("wdtw", ["g"]),
    kinds.LCSS: ("lcss", ["epsilon"]),
    kinds.ERP: ("erp", ["g"]),
    kinds.TWE: ("twe", ["nu", "lmbda"]),
    kinds.MSM: ("msm", ["c"]),
}


def comparisons(X):
    """Each measure at some of its settings: its name, aeon's arguments, and our distances."""
    others = np.arange(1, len(X))
    for name, (kind, on_slopes, settings) in measures(X.shape[2]).items():
        # aeon's slopes leave out both ends.
        cases = slopes(X)[..., 1:-1].copy() if on_slopes else X
        method, names = AEON[kind]
        for setting in settings[::9]:
            # With no warping allowed, aeon's LCSS forgets its matches at each mismatch.
            if kind == kinds.LCSS and not setting[0]:
                continue
            options = dict(zip(names, setting[1:], strict=False))
            options["window"] = min((setting[0] + 0.5) / X.shape[2], 1.0)
            ours = kinds.elastic_distances(kind, setting[None], cases, cases, others * 0, others)
            yield name, (method.replace("dtw", "ddtw") if on_slopes else method, options), ours[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", required=True, help="one with requirements.txt")
    X, y = split("GunPoint", "TRAIN")
    cases = X[:20].astype(np.float32)
    # aeon's ERP charges a whole series for any gap at the start. With equal starts none is needed.
    cases[..., 0] = 0
    names, requests, ours = zip(*comparisons(cases), strict=True)
    python = parser.parse_args().peer_python
    theirs = np.array(
        ask(python, elastic_rows, X=cases.astype(float), requests=json.dumps(requests))
    )
    errors = (np.abs(np.array(ours) - theirs) / np.maximum(theirs, 1e-30)).max(axis=1)
    for name in dict.fromkeys(names):
        print(f"{name}: within {errors[np.array(names) == name].max():.0e} of aeon")
    model = ElasticEnsemble(n_jobs=1, random_state=0)
    fitting = cpu_seconds(lambda: model.fit(X, y))
    predicting = cpu_seconds(lambda: model.predict(X[:1]), 20)
    accuracy = model.score(*split("GunPoint", "TEST"))
    print(
        f"GunPoint: fit {fitting:.2f} s, {predicting * 1e3:.2f} ms a case, accuracy {accuracy:.3f}"
    )
    if errors.max() > 1e-4:
        raise SystemExit("A measure differs from aeon's.")


if __name__ == "__main__":
    main()
