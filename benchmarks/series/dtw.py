"""DTW matrices and single pairs on one core, beside aeon, dtaidistance and tslearn.

python -m benchmarks.series.dtw --peer-python PATH
"""

import argparse
from functools import partial
from itertools import product

import numpy as np

from benchmarks.series.dtw_peers import ask, cpu_seconds, dtw_seconds, pair_seconds
from streamclust.series import dtw_matrix

COSTS = ("squared", "euclidean")


def walks(count, channels, length):
    return np.random.default_rng(0).normal(size=(count, channels, length)).cumsum(axis=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", required=True, help="one with requirements.txt")
    parser.add_argument("--channels", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--lengths", type=int, nargs="+", default=[24, 150, 500])
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 2000])
    options = parser.parse_args()
    shapes = list(product(options.channels, options.lengths))
    sets = {f"{c} | {length}": walks(max(*options.counts, 400), c, length) for c, length in shapes}
    theirs = ask(options.peer_python, dtw_seconds, **sets)
    print(
        "| Channels | Length | Series | Fastest peer | Its time | Squared cost | Euclidean cost |"
    )
    print("| --- " * 7 + "|")
    for name, X in sets.items():
        np.testing.assert_allclose(
            dtw_matrix(X[:1], X[:10], cost="squared")[0], theirs[name]["row"], 1e-5
        )
        peer, seconds = min(theirs[name]["pair"].items(), key=lambda item: item[1])
        x, y, cells = X[:1], X[1:2], []
        for cost in COSTS:
            ours = pair_seconds(lambda: dtw_matrix(x, y, cost=cost), X.shape[2])  # noqa: B023
            cells.append(f"{ours * 1e6:,.1f} µs, {seconds / ours:.1f} times")
        print(f"| {name} | one pair | {peer} | {seconds * 1e6:,.1f} µs | {' | '.join(cells)} |")
        peer, a_pair = min(theirs[name]["matrix"].items(), key=lambda item: item[1])
        for count in options.counts:
            seconds, cells = a_pair * count * (count - 1) / 2, []
            for cost in COSTS:
                job = partial(dtw_matrix, X[:count], n_jobs=1, cost=cost)
                ours = cpu_seconds(job, repeat=1 if seconds > 10 else 5)
                cells.append(f"{ours:.3g} s, {seconds / ours:.0f} times")
            print(
                f"| {name} | {count:,} | {peer} | {seconds:,.3g} s | {' | '.join(cells)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
