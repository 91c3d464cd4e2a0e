"""The labelled streams that the clusterer's benchmarks use, as raw numbers in file order.

Files are read from the folder in STREAMCLUST_DATA. Text columns are left out, since the peers
cannot take them.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from river import datasets as river_datasets
from sklearn import datasets as sklearn_datasets

KDD_NUMBERS = [0, *range(4, 41)]


class Stream(NamedTuple):
    records: np.ndarray
    labels: np.ndarray

    def take(self, rows) -> "Stream":
        return Stream(self.records[rows], self.labels[rows])

    def thinned(self, most: int = 20_000) -> "Stream":
        """At most this many records, drawn at random and kept in order."""
        if len(self.labels) <= most:
            return self
        drawn = np.random.default_rng(0).choice(len(self.labels), most, replace=False)
        return self.take(np.sort(drawn))

    def shuffled(self, seed: int = 0) -> "Stream":
        return self.take(np.random.default_rng(seed).permutation(len(self.labels)))

    def scaled(self) -> np.ndarray:
        """Min-max scaled over the whole stream, which only peers and the paper form are given."""
        extent = np.ptp(self.records, axis=0)
        return (self.records - self.records.min(axis=0)) / np.where(extent > 0, extent, 1)


def folder() -> Path:
    return Path(os.environ["STREAMCLUST_DATA"], "streams")


def stream_of(records, labels) -> Stream:
    return Stream(np.ascontiguousarray(records, float), np.asarray(labels))


def label_last(table: pd.DataFrame) -> Stream:
    return stream_of(table.iloc[:, :-1], table.iloc[:, -1])


def table(name: str, **options) -> Stream:
    return label_last(pd.read_csv(folder() / name, **options))


def kdd(name: str) -> Stream:
    return table(name, header=None, usecols=[*KDD_NUMBERS, 41])


def shipped_with_river(name: str) -> Stream:
    records, labels = zip(*getattr(river_datasets, name)(), strict=True)
    return stream_of(pd.DataFrame(records), labels)


def keystroke() -> Stream:
    parts = (np.loadtxt(folder() / f"keystroke/keystroke.{part}") for part in ("data", "labels"))
    return stream_of(*parts)


def occupancy() -> Stream:
    names = ("datatest.txt", "datatraining.txt", "datatest2.txt")
    rooms = pd.concat(pd.read_csv(folder() / "occupancy" / name) for name in names)
    return label_last(rooms.drop(columns="date"))


def skab_runs() -> list[Stream]:
    runs = (pd.read_csv(path, sep=";") for path in sorted(folder().glob("skab/[ov]*/*.csv")))
    return [stream_of(run.iloc[:, 1:9], run["anomaly"] > 0) for run in runs]


STREAMS: dict[str, Callable[[], Stream]] = {
    "Powersupply": lambda: table(
        "powersupply/powersupply.arff", skiprows=8, header=None, usecols=range(3)
    ),
    "KDD": lambda: kdd("kddcup99/kddcup.data_10_percent.gz"),
    "NSL-KDD": lambda: kdd("nsl-kdd/KDDTrain+_20Percent.txt.gz"),
    "CoverType": lambda: table("covertype/covtype.csv.gz"),
    "DS1": lambda: table("gstream/DS1.txt", header=None, usecols=range(3)),
    "Keystroke": keystroke,
    "Occupancy": occupancy,
    "Shuttle": lambda: shipped_with_river("Shuttle"),
    "Segment": lambda: shipped_with_river("ImageSegments"),
}

OTHER_STREAMS: dict[str, Callable[[], Stream]] = {
    "Digits": lambda: stream_of(*sklearn_datasets.load_digits(return_X_y=True)).shuffled(),
    "Cancer": lambda: stream_of(*sklearn_datasets.load_breast_cancer(return_X_y=True)).shuffled(),
    "Phishing": lambda: shipped_with_river("Phishing"),
    "Bananas": lambda: shipped_with_river("Bananas"),
    "Electricity": lambda: table("electricity/elec.csv.gz"),
    "CICIDS": lambda: table("cicids2017/web_attacks_balanced.zip", usecols=range(7, 84)),
}
