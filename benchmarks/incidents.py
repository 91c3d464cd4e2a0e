"""How many incidents healthy and faulty streams open, how soon, and what tracking them costs.

Run `python -m benchmarks.incidents`. Real streams are read from STREAMCLUST_DATA.
"""

import os
import time
from pathlib import Path

import numpy as np
import polars as pl

from streamclust.observe.phrases import count
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust_connectors.batch import ALONE, Batch
from streamclust_connectors.files import read_files

BATCH = 50_000
REAL = {
    "SKAB, anomaly-free": "skab/anomaly-free/anomaly-free.csv",
    "Powersupply": "powersupply/powersupply.arff",
    "Electricity": "electricity/elec.csv.gz",
    "NAB machine temperature": "nab/realKnownCause/machine_temperature_system_failure.csv",
    "KDD Cup 99, 10%": "kddcup99/kddcup.data_10_percent.gz",
}


def made_up(n_records, n_keys, seed=0, fault=None):
    """Five blobs in eight fields. `fault` is the first row and the share of key 0 that is moved."""
    random = np.random.default_rng(seed)
    centers = random.uniform(0, 40, (5, 8))
    for start in range(0, n_records, BATCH):
        rows = np.arange(start, min(start + BATCH, n_records))
        values = centers[random.integers(5, size=len(rows))] + random.normal(size=(len(rows), 8))
        if fault:
            faulty = (
                (rows >= fault[0]) & (rows % n_keys == 0) & (random.random(len(rows)) < fault[1])
            )
            values[faulty, 0] += 10
        keys = pl.Series("device", rows % n_keys).cast(pl.String)
        yield Batch([pl.DataFrame(values).with_columns(keys)], rows, np.full(len(rows), ALONE))


def follow(batches, **settings):
    """Records, novel ones, the row at which each incident opened, and tracking's share of time."""
    pipeline, records, novel, opened = Pipeline(StreamSettings(**settings)), 0, 0, []
    judging = tracking = 0.0
    for batch in batches:
        started = time.process_time()
        results = pipeline.judge(batch)
        judged = time.process_time()
        pipeline.conclude(results)
        judging, tracking = judging + judged - started, tracking + time.process_time() - judged
        opened += [records + row for row, e in results.events if e["kind"] == "incident_opened"]
        records, novel = records + len(results), novel + int(results.novel.sum())
    return records, novel, opened, tracking / judging


def show(name, batches, **settings):
    records, novel, opened, cost = follow(batches, **settings)
    print(f"| {name} | {records:,} | {novel:,} | {len(opened)} | {cost:.0%} |", flush=True)


def main():
    follow(made_up(2000, 1), key="device")
    print("| Stream | Records | Novel | Incidents | Time, against judging |")
    for n_keys in (1, 100, 100_000):
        show(f"Healthy, {count(n_keys, 'key')}", made_up(3_000_000, n_keys), key="device")
    if folder := os.environ.get("STREAMCLUST_DATA"):
        for name, file in REAL.items():
            show(name, read_files([Path(folder, "streams", file)]))

    print("\n| Share of one key's records at fault | Told | Its records until then, median |")
    for share in (1, 0.3, 0.1, 0.03):
        runs = (follow(made_up(40_000, 10, s, (20_000, share)), key="device") for s in range(20))
        delays = [(rows[0] - 20_000) // 10 + 1 for _, _, rows, _ in runs if rows]
        print(f"| {share:.0%} | {len(delays)} of 20 | {np.median(delays):.0f} |", flush=True)


if __name__ == "__main__":
    main()
