"""Times IBFsART on one core beside each peer, through each interface.

STREAMCLUST_DATA=DIR python -m benchmarks.clusterer [paper] [batches] [dicts] [flat]
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
from artlib.optimized.backends.cpp.FuzzyART import FuzzyART
from river import cluster
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks.streams import STREAMS, Stream
from streamclust import IBFsART
from streamclust.online import compile_kernels
from streamclust.online.basis import expand

PAPER_RUNS = {"Powersupply": (0.8, 0.95), "KDD": (0.85, 0.95), "CoverType": (0.8, 0.9)}
PAPER_ROWS = 200_000
BATCH = 1024


@functools.cache
def stream(name: str) -> Stream:
    return STREAMS[name]()


def microseconds(work: Callable[..., object], *given, repeats: int = 5) -> float:
    """CPU time for each record of the last argument: the best of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work(*given)
        times.append(time.process_time() - started)
    return min(times) / len(given[-1]) * 1e6


def report(name: str, ours: float, peer: float, note: str = "") -> float:
    print(f"{name:<34}{ours:>8.2f} µs {peer:>9.2f} µs {peer / ours:>7.1f}x  {note}", flush=True)
    return peer / ours


def paper() -> None:
    print("\nThe published form with the power basis, and artlib's C++ FuzzyART")
    ratios = []
    for name, vigilances in PAPER_RUNS.items():
        records = stream(name).take(slice(PAPER_ROWS)).scaled()
        features = expand(records, "power", 0.5)
        for vigilance in vigilances:
            peer, model = FuzzyART(vigilance, alpha=1e-3, beta=1.0), IBFsART.paper(vigilance)
            theirs = microseconds(peer.fit, np.hstack([features, 1 - features]), repeats=1)
            same = (model.learn_predict_many(records) == peer.labels_).all()
            ours = microseconds(lambda m, X: m.clone().learn_predict_many(X), model, records)
            note = f"{model.n_clusters} categories, {'the same' if same else 'OTHER'} labels"
            ratios.append(report(f"{name}, vigilance {vigilance}", ours, theirs, note))
    print(f"geometric mean {statistics.geometric_mean(ratios):.0f}x")


def batches() -> None:
    def kmeans(records):
        model = MiniBatchKMeans(64, random_state=0)
        for start in range(0, len(records), BATCH):
            model.partial_fit(records[start : start + BATCH]).predict(
                records[start : start + BATCH]
            )

    def in_batches(records):
        model = IBFsART()
        for start in range(0, len(records), BATCH):
            model.learn_predict_many(records[start : start + BATCH])

    def whole(records):
        IBFsART().learn_predict_many(records)

    print("\nThe default's learn_predict_many, and MiniBatchKMeans(64) on scaled batches of 1,024")
    for name in PAPER_RUNS:
        records, theirs = stream(name).records, microseconds(kmeans, stream(name).scaled())
        report(f"{name}, one array", microseconds(whole, records), theirs)
        report(f"{name}, arrays of 1,024", microseconds(in_batches, records), theirs)
        report(f"{name}, pandas", microseconds(whole, pd.DataFrame(records)), theirs)
        report(f"{name}, polars", microseconds(whole, pl.from_numpy(records)), theirs)


def dicts() -> None:
    def one_by_one(template, records):
        model = template.clone()
        for record in records:
            model.learn_one(record)
            model.predict_one(record)

    def as_dicts(records):
        return pd.DataFrame(records).add_prefix("field").to_dict("records")

    peers = cluster.KMeans(64, seed=0), cluster.STREAMKMeans(100, 64, seed=0)
    print("\nThe default's learn_one and predict_one, and river's quickest at 64 clusters")
    for name in ("Powersupply", "KDD"):
        part = stream(name).thinned(30_000)
        scaled = as_dicts(part.scaled()[::10])
        theirs = {str(peer): microseconds(one_by_one, peer, scaled, repeats=3) for peer in peers}
        quickest = min(theirs, key=theirs.get)
        ours = microseconds(one_by_one, IBFsART(), as_dicts(part.records))
        report(name, ours, theirs[quickest], quickest)


def flat() -> None:
    print("\nTen million records: µs a record, and the model's kB, in each million")
    random, kdd = np.random.default_rng(0), stream("KDD").records
    sources = {
        "uniform noise, 8 fields": lambda: random.random((1_000_000, 8)),
        "Cauchy noise, 8 fields": lambda: random.standard_cauchy((1_000_000, 8)),
        "KDD over and over": lambda: np.resize(kdd, (1_000_000, kdd.shape[1])),
    }
    for name, million in sources.items():
        model = IBFsART()
        costs = [
            (microseconds(model.learn_many, million(), repeats=1), model.nbytes) for _ in range(10)
        ]
        print(name, *(f"{cost:.2f}/{size // 1000}" for cost, size in costs), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (paper, batches, dicts, flat)}
    compile_kernels()
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
