"""Whether a pinned cluster goes on meaning the same records, on real streams that change.

Run `python -m benchmarks.keeping`. The streams are read from STREAMCLUST_DATA.
"""

import numpy as np
import pandas as pd

from benchmarks.streams import STREAMS
from streamclust import IBFsART


def measure(stream, pin):
    """The share of the chosen clusters' records that keep their id, and the later ones' purity."""
    cut, model = len(stream.labels) // 5, IBFsART()
    model.learn_many(early := stream.records[:cut])
    chosen, before = [cluster["id"] for cluster in model.clusters[:8]], model.predict_many(early)
    for cluster in chosen if pin else ():
        model.pin(cluster)
    later = pd.crosstab(model.learn_predict_many(stream.records[cut:]), stream.labels[cut:])
    same = (model.predict_many(early) == before)[np.isin(before, chosen)].mean()
    return same, later.max(axis=1).sum() / later.to_numpy().sum()


def main():
    print("| Stream | Same id, pinned | Not pinned | Purity of the rest, pinned | Not pinned |")
    for name in ("KDD", "CoverType", "Shuttle", "Powersupply"):
        stream = STREAMS[name]()
        (same, purity), (free, free_purity) = measure(stream, True), measure(stream, False)
        print(f"| {name} | {same:.0%} | {free:.0%} | {purity:.3f} | {free_purity:.3f} |")


if __name__ == "__main__":
    main()
