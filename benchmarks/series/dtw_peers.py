"""The peers' side of the DTW, channel and elastic benchmarks. It runs in their own Python.

`ask` hands a job and its arrays to that Python, and gives back the answer.
"""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

# The peers' matrices are timed on as many series as give about this many cells.
SAMPLED_CELLS = 4e7


def ask(python, job, **arrays):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), **arrays)
        command = [python, "-W", "ignore", "-m", __name__, job.__name__, path]
        return json.loads(subprocess.check_output(command).splitlines()[-1])


def cpu_seconds(function, number=1, repeat=3):
    """The least of some runs, which leaves out compiling."""
    return (
        min(timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)) / number
    )


def pair_seconds(function, length):
    return cpu_seconds(function, 10**6 // length**2, repeat=9)


def dtw_seconds(**collections):
    """For each collection and peer: seconds a pair within a matrix, and for one pair alone."""
    from aeon import distances
    from dtaidistance import dtw, dtw_ndim
    from tslearn import metrics

    found = {}
    for name, X in collections.items():
        _, channels, length = X.shape
        X = X[: int((2 * SAMPLED_CELLS) ** 0.5 / length)]
        steps = X.transpose(0, 2, 1).copy()
        module, plain = (dtw, X[:, 0]) if channels == 1 else (dtw_ndim, steps)
        peers = {
            "aeon": (X, distances.dtw_pairwise_distance, distances.dtw_distance),
            "dtaidistance": (
                plain,
                partial(module.distance_matrix_fast, parallel=False),
                module.distance_fast,
            ),
            "tslearn": (steps, metrics.cdist_dtw, metrics.dtw),
        }
        pairs = len(X) * (len(X) - 1) / 2
        found[name] = {
            "matrix": {
                peer: cpu_seconds(partial(f, x), repeat=3) / pairs
                for peer, (x, f, _) in peers.items()
            },
            "pair": {
                peer: pair_seconds(partial(f, x[0], x[1]), length)
                for peer, (x, _, f) in peers.items()
            },
            "row": distances.dtw_pairwise_distance(X[:1], X[:10])[0].tolist(),
        }
    return found


def chosen_channels(**sets):
    """For each pair of arrays `X<name>` and `y<name>`, the choice of each of aeon's selectors."""
    from aeon.transformations.collection.channel_selection import ElbowClassPairwise, TSelect

    selectors = {
        "ElbowClassPairwise": ElbowClassPairwise,
        "TSelect": partial(TSelect, random_state=0),
    }
    return {
        name: {
            peer: sorted(
                map(int, make().fit(sets[f"X{name}"], sets[f"y{name}"]).channels_selected_)
            )
            for peer, make in selectors.items()
        }
        for name in (key[1:] for key in sets if key[0] == "X")
    }


def elastic_rows(X, requests):
    """aeon's distances from the first case to the others, for each measure and its options."""
    from aeon.distances import pairwise_distance

    return [
        pairwise_distance(X[:1], X[1:], method=method, **options)[0].tolist()
        for method, options in json.loads(str(requests))
    ]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
