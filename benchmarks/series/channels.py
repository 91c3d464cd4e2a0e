"""Channel selection among added noise, beside aeon's ElbowClassPairwise and TSelect.

    python -m benchmarks.series.channels --peer-python PATH [--seed N]

Each selector sees the training split. 1-NN DTW on its choice is scored on the test split.
"""

import argparse
import time

import numpy as np

from benchmarks.series.archive import MULTIVARIATE, split
from benchmarks.series.channels_data import with_noise
from benchmarks.series.dtw_peers import ask, chosen_channels
from streamclust.series import FuzzyRoughChannelSelector, dtw_matrix
from streamclust.series.collection import Collection

COLUMNS = ["Clean", "All channels", "Default", "ElbowClassPairwise", "TSelect"]


def accuracy(channels, X, y, later, truth):
    X, later = ([case[channels] for case in cases] for cases in (X, later))
    return np.mean(y[dtw_matrix(later, X).argmin(axis=1)] == truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", required=True, help="one with requirements.txt")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    sets, arrays = {}, {}
    for name in MULTIVARIATE:
        (X, y), (later, truth) = split(name, "TRAIN"), split(name, "TEST")
        sets[name] = with_noise(X, options.seed), y, with_noise(later, options.seed + 1), truth
        # The peers take only equal lengths.
        series = Collection.of(sets[name][0])
        arrays |= {f"X{name}": series.resampled(series.typical_length), f"y{name}": y}
    theirs = ask(options.peer_python, chosen_channels, **arrays)
    FuzzyRoughChannelSelector().fit(*split("ERing", "TRAIN"))
    print(f"| Set | Real channels kept | CPU s | {' | '.join(COLUMNS)} |\n" + "| --- " * 8 + "|")
    scores, passed, added = [], [], 0
    for name, data in sets.items():
        real, started = len(data[0][0]) // 3, time.process_time()
        kept = FuzzyRoughChannelSelector(n_jobs=1, random_state=0).fit(*data[:2]).channels_selected_
        seconds = time.process_time() - started
        choices = [list(range(real)), list(range(3 * real)), kept, *theirs[name].values()]
        scores.append([accuracy(channels, *data) for channels in choices])
        passed.append([sum(channel >= real for channel in channels) for channels in choices])
        added += 2 * real
        cells = " | ".join(f"{score:.3f}" for score in scores[-1])
        print(f"| {name} | {len(kept) - passed[-1][2]} of {real} | {seconds:.1f} | {cells} |")
    print("| Mean | | |", " | ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0)), "|")
    dropped = " | ".join(f"{share:.0%}" for share in 1 - np.sum(passed, axis=0)[1:] / added)
    print(f"| Of {added} added channels, dropped | | | | {dropped} |")
    for make in (FuzzyRoughChannelSelector, FuzzyRoughChannelSelector.paper):
        started = time.process_time()
        kept = make(n_jobs=1, random_state=0).fit(*split("NATOPS", "TRAIN")).channels_selected_
        seconds = time.process_time() - started
        print(f"{make.__name__} keeps {len(kept)} channels of clean NATOPS in {seconds:.1f} s")


if __name__ == "__main__":
    main()
