"""Seeded streams, each built to show one behaviour."""

import numpy as np

from streamclust import IBFsART
from streamclust.storage import pack


def blobs(n_records, centers, seed=0):
    """Records with unit noise around the centres, and which centre each came from."""
    random, centers = np.random.default_rng(seed), np.asarray(centers, float)
    labels = random.integers(len(centers), size=n_records)
    return centers[labels] + random.normal(size=(n_records, centers.shape[1])), labels


def corners(n_blobs, n_fields, side=20.0):
    """Centres at different corners of a cube."""
    bits = np.arange(n_blobs)[:, None] >> (np.arange(n_fields) % max(n_blobs - 1, 1).bit_length())
    return side * (bits & 1)


def untidy_records(n_records, seed=0):
    """Every kind of value, with fields that come late, go missing, and turn to text."""
    random = np.random.default_rng(seed)
    for index in range(n_records):
        kind = int(random.integers(3))
        record = {
            "load": 10.0 * kind + random.normal() + 60 * (0.7 < index / n_records < 0.75),
            "bytes": str(round(random.lognormal(2 * kind, 1), 2)),
            "up": bool(kind),
            "port": int(random.integers(3)) + 100 * kind,
            "service": f"s{kind}-{random.integers(1 + index // 300)}",
        }
        if index > n_records // 3:
            record["late"] = random.normal(kind)
        if index > n_records // 2:
            del record["port"]
        if random.random() < 0.03:
            record["load"] = [None, float("nan"), "", "ERR", float("inf")][random.integers(5)]
        yield record


def learnt(records, **settings):
    model = IBFsART(**settings)
    model.learn_many(records)
    return model


def state_of(model):
    return pack(model.snapshot())


def purity(labels, clusters):
    return sum(np.bincount(labels[clusters == c]).max() for c in set(clusters)) / len(labels)


def commonest(clusters):
    ids, counts = np.unique(clusters, return_counts=True)
    return ids[counts.argmax()]
