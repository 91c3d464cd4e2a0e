"""Scores the default clusterer and its alarm on real streams, and takes its basis functions away.

STREAMCLUST_DATA=DIR python -m benchmarks.quality
"""

import math
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks import streams
from benchmarks.scores import nmi, purity
from benchmarks.streams import Stream
from streamclust import IBFsART
from streamclust.online import scaling
from streamclust.online.basis import expand

Clusterer = Callable[[Stream, int], np.ndarray]


def learnt(records: np.ndarray, **settings) -> IBFsART:
    model = IBFsART(**settings)
    model.learn_many(records)
    return model


def ours(stream: Stream, budget: int) -> np.ndarray:
    return learnt(stream.records, max_clusters=budget).predict_many(stream.records)


def minibatch_kmeans(stream: Stream, budget: int) -> np.ndarray:
    model, scaled = MiniBatchKMeans(budget, random_state=0), stream.scaled()
    for start in range(0, len(scaled), 256):
        model.partial_fit(scaled[start : start + 256])
    return model.predict(scaled)


def compressing_from(skewness: float) -> Clusterer:
    return mock.patch.object(scaling, "SKEWED", skewness)(lambda *given: ours(*given))


def with_features_of(basis: str) -> Clusterer:
    """The paper's way: a basis feature beside each field."""
    return lambda stream, budget: ours(
        stream._replace(records=expand(stream.scaled(), basis, 0.5)), budget
    )


def figures(clusterer: Clusterer, stream: Stream) -> dict[str, float]:
    """After one pass the final model labels every record."""
    n_classes = len(np.unique(stream.labels))
    return {
        "purity": purity(stream.labels, clusterer(stream, 64)),
        "nmi": nmi(stream.labels, clusterer(stream, n_classes)),
    }


def robustness(stream: Stream) -> dict[str, float]:
    random, n_fields = np.random.default_rng(0), stream.records.shape[1]
    units, offsets = 10 ** random.uniform(-3, 3, n_fields), random.normal(0, 1000, n_fields)
    converted = stream._replace(records=(stream.records + offsets) * units)
    shuffled = stream.shuffled()
    first_half, second_half = np.array_split(shuffled.records, 2)
    model = learnt(first_half)
    halfway = model.predict_many(first_half)
    novel = model.observe_many(second_half).novel
    return {
        "purity shuffled": purity(shuffled.labels, ours(shuffled, 64)),
        "purity converted": purity(stream.labels, ours(converted, 64)),
        "ids kept": (model.predict_many(first_half) == halfway).mean(),
        "novel % shuffled": 100 * novel.mean(),
        "novel % in order": 100 * IBFsART().observe_many(stream.records).novel.mean(),
    }


def novelty_trials() -> Iterator[tuple[str, np.ndarray, Stream]]:
    """Each task's name, its normal records, and later records labelled true where novel."""
    for run in streams.skab_runs():
        yield "SKAB", run.records[:400], run.take(slice(400, None))
    for name, test in ("NSL-KDD", "nsl-kdd/KDDTest+.txt.gz"), ("KDD", "kddcup99/corrected.gz"):
        past, later = streams.STREAMS[name](), streams.kdd(test).thinned()
        normal = past.take(np.char.startswith(past.labels.astype(str), "normal")).thinned()
        attack = ~np.char.startswith(later.labels.astype(str), "normal")
        yield name, normal.records, later._replace(labels=attack)
    shuttle = streams.STREAMS["Shuttle"]()
    past = shuttle.take(slice(10_000))
    yield "Shuttle", past.records[past.labels == 0], shuttle.take(slice(10_000, 30_000))


def novelty_table() -> pd.DataFrame:
    rows = []
    for task, normal, later in novelty_trials():
        forest = IsolationForest(random_state=0).fit(normal)
        scores = {
            "IBFsART": learnt(normal).score_many(later.records),
            "IsolationForest": -forest.score_samples(later.records),
        }
        rows.append({"task": task} | {k: roc_auc_score(later.labels, s) for k, s in scores.items()})
    return pd.DataFrame(rows).groupby("task", sort=False).mean()


def show(title: str, table: pd.DataFrame, with_mean: bool = True) -> None:
    if with_mean:
        table.loc["mean"] = table.mean()
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def main() -> None:
    variants = {
        "default: logarithm of skewed fields": ours,
        "no basis function": compressing_from(math.inf),
        "logarithm of every field": compressing_from(0.0),
        "default plus power features": with_features_of("power"),
        "default plus product features": with_features_of("product"),
        "MiniBatchKMeans, scaled": minibatch_kmeans,
    }
    for title, sources in ("Main streams", streams.STREAMS), ("Others", streams.OTHER_STREAMS):
        named = {name: load().thinned() for name, load in sources.items()}
        show(title, pd.DataFrame({n: figures(ours, s) | robustness(s) for n, s in named.items()}).T)
        means = {
            name: pd.DataFrame(figures(variant, stream) for stream in named.values()).mean()
            for name, variant in variants.items()
        }
        show(f"{title}: means by variant", pd.DataFrame(means).T, with_mean=False)
    show("Novelty, ROC AUC", novelty_table())


if __name__ == "__main__":
    main()
