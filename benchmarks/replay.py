"""Times `streamclust replay` as a process, beside a river loop, and measures its peak memory.

STREAMCLUST_DATA=DIR python -m benchmarks.replay
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

KDD = "streams/kddcup99/kddcup.data_10_percent.gz"
SMALL = "streams/skab/valve1/1.csv"
RIVER_RECORDS = 10_000
REPEATS = 5


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    records: int


def replay(*arguments: object) -> Run:
    command = [sys.executable, "-m", "streamclust", "replay", "--json", *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        totals = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(
        time.perf_counter() - started,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / 1e6,
        json.loads(totals)["records"],
    )


def median_replay(*arguments: object) -> Run:
    runs = [replay(*arguments) for _ in range(REPEATS)]
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def river_seconds_per_record(path: Path) -> float:
    """river gets only the 38 numeric columns, since its scaler and KMeans cannot take text."""
    from river import cluster, preprocessing, stream

    names = [str(column) for column in range(42)]
    text = ["1", "2", "3"]
    converters = {name: float for name in names[:-1] if name not in text}
    rows = stream.iter_csv(path, target="41", converters=converters, drop=text, fieldnames=names)
    scaler, kmeans = preprocessing.StandardScaler(), cluster.KMeans(n_clusters=64, seed=0)
    started = time.perf_counter()
    for record, _ in islice(rows, RIVER_RECORDS):
        scaler.learn_one(record)
        kmeans.learn_predict_one(scaler.transform_one(record))
    return (time.perf_counter() - started) / RIVER_RECORDS


def show(name: str, run: Run) -> None:
    print(
        f"{name:<24}{run.records:>10,} records {run.seconds:>7.2f} s "
        f"{run.cpu_seconds:>7.2f} s of CPU {run.megabytes:>5.0f} MB"
    )


def main() -> None:
    data = Path(os.environ["STREAMCLUST_DATA"])
    replay(data / SMALL)  # fills the compile cache
    show("SKAB, one run", median_replay(data / SMALL))
    whole = median_replay(data / KDD)
    show("KDD", whole)
    with tempfile.TemporaryDirectory() as folder:
        tenfold = Path(folder, "kdd.gz")
        tenfold.write_bytes((data / KDD).read_bytes() * 10)  # gzip members can be joined
        show("KDD ten times over", replay(tenfold))
    # Last, since a child's peak memory starts from its parent's.
    river = river_seconds_per_record(data / KDD) * whole.records
    print(f"river loop, scaled from {RIVER_RECORDS:,} records: {river:.0f} s")
    print(f"replay is {river / whole.seconds:.0f} times as fast")


if __name__ == "__main__":
    main()
