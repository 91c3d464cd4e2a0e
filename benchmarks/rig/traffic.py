"""Records to send: made up, or from the real data."""

import os
from pathlib import Path

import numpy as np

from streamclust.pipeline import Roles, StreamSettings
from streamclust_connectors.files import read_files
from streamclust_connectors.messages import encode_records

STREAMS = {
    "powersupply": "powersupply/powersupply.arff",
    "kdd": "kddcup99/kddcup.data_10_percent.gz",
}

POISON = {
    "not_json": b"{truncated",
    "not_utf8": b'{"a": "\xff\xfe"}',
    "empty": b"",
    "null": None,
    "too_deep": b'{"a":' * 5000 + b"1" + b"}" * 5000,
    "too_large": b'{"a": "%s"}' % (b"x" * 950_000),
}


def readings(count, seed=0, patterns=5, fields=4):
    """Records from `patterns` well-separated blobs, each with its blob as `label`."""
    centers = np.random.default_rng(0).uniform(0, 100, (patterns, fields))
    random = np.random.default_rng(seed)
    labels = random.integers(patterns, size=count)
    values = (centers[labels] + random.normal(0, 0.5, (count, fields))).round(3)
    names = [f"x{field}" for field in range(fields)]
    return [
        {**dict(zip(names, row, strict=True)), "label": label}
        for row, label in zip(values.tolist(), labels.tolist(), strict=True)
    ]


def real_records(name):
    """One of STREAMS, as the JSON that `streamclust feed` sends."""
    if "STREAMCLUST_DATA" not in os.environ:
        raise SystemExit("set STREAMCLUST_DATA to the folder of real data")
    roles, records = Roles(StreamSettings()), []
    for batch in read_files([Path(os.environ["STREAMCLUST_DATA"], "streams", STREAMS[name])]):
        roles.declare(batch.source)
        for frame in batch.frames:
            records += encode_records(roles.for_feeding(frame))
    return records


def in_arrays(records, size):
    """Messages of `size` records each."""
    return [b"[%s]" % b",".join(records[row : row + size]) for row in range(0, len(records), size)]
