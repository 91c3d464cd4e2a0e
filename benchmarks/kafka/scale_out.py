"""Purity and NMI on the second half of KDD, with one partition and with six.

    python -m benchmarks.kafka.scale_out [--client NAME]

The whole file is waiting when the workers get their partitions, which is the hardest case for
the shared model: it has to keep up with workers that read at full speed.
"""

import argparse
import tempfile
from contextlib import ExitStack

import msgspec
import numpy as np
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.kafka.cost import CLIENTS, fresh_topic
from benchmarks.kafka.service import Bench
from benchmarks.rig.broker import Broker
from benchmarks.rig.local import wait_until
from benchmarks.rig.traffic import real_records


def cluster(bench, records, partitions, workers):
    """Each record's cluster, and the most clusters that any worker reported as live."""
    broker, live = bench.broker, 0
    with fresh_topic(broker, partitions) as topic, ExitStack() as stack:
        running = [stack.enter_context(bench.start(topic)) for _ in range(workers)]

        def gauges(name):
            return [worker.metric(f"streamclust_{name}") for worker in running]

        def is_done():
            nonlocal live
            live = max(live, *gauges("clusters"))
            return broker.progress(f"streamclust.{topic}") >= len(records)

        even = [partitions // workers] * workers
        wait_until(lambda: gauges("partitions") == even, "an even share", timeout=180)
        broker.send_at_once(topic, records, partitions)()
        wait_until(is_done, "the backlog", timeout=900)
        ids = np.full(len(records), -2)
        for result in broker.answers(f"{topic}.clusters"):
            ids[result["offset"] * partitions + result["partition"]] = result["cluster"]
    assert ids.min() > -2
    return ids, live


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    client = parser.parse_args().client
    records = real_records("kdd")
    half = len(records) // 2
    labels = [msgspec.json.decode(record)["label"] for record in records[half:]]
    print("| Partitions | Workers | Purity | NMI | Most live clusters | Ids in the second half |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        for partitions, workers in ((1, 1), (6, 1), (6, 3)):
            ids, live = cluster(Bench(broker, folder, client), records, partitions, workers)
            purity = contingency_matrix(labels, ids[half:]).max(axis=0).sum() / len(labels)
            nmi = normalized_mutual_info_score(labels, ids[half:])
            row = f"{purity:.4f} | {nmi:.3f} | {live:.0f} | {len(np.unique(ids[half:]))}"
            print(f"| {partitions} | {workers} | {row} |", flush=True)


if __name__ == "__main__":
    main()
