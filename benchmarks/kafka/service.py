"""What it is like to be on call for a worker.

python -m benchmarks.kafka.service latency|idle|takeover|keys|soak [--client NAME]
"""

import argparse
import itertools
import tempfile
import threading
import time
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.kafka.cost import CLIENTS, backlog_of, fresh_topic, ours
from benchmarks.rig.broker import Broker
from benchmarks.rig.local import cpu_seconds, memory_mb, wait_until
from benchmarks.rig.traffic import STREAMS, in_arrays, readings, real_records
from benchmarks.rig.worker import WorkerProcess


class Bench:
    def __init__(self, broker, folder, client):
        self.broker, self.folder, self.client = broker, folder, client

    def start(self, topic, *flags):
        log = Path(self.folder, f"{time.monotonic_ns()}.log")
        return WorkerProcess(self.broker.address, topic, log, "--client", self.client, *flags)

    def catch_up(self, topic, messages):
        group = f"streamclust.{topic}"
        wait_until(lambda: self.broker.progress(group) >= messages, "the backlog", timeout=900)

    def send_steadily(self, topic, records, rate, seconds, partitions=1, times=None):
        """Appends to `times` the moment at which each record was handed to the producer."""
        producer, started, sent = self.broker.producer(), time.perf_counter(), 0
        source = itertools.cycle(records)
        while sent < int(rate * seconds):
            time.sleep(0.005)
            now = time.perf_counter()
            due = min(int((now - started) * rate), int(rate * seconds))
            for place in range(sent, due):
                producer.produce(topic, next(source), partition=place % partitions)
            if times is not None:
                times += [now] * (due - sent)
            sent = due
            producer.poll(0)
        producer.flush()

    def latency(self):
        """From produce to a result that a `read_committed` reader sees, at half the top rate.

        The first 8 seconds of 20 are left out, as the worker and the broker have just started.
        """
        for name in STREAMS:
            records = backlog_of(name)[:200_000]
            rate = ours(self.broker, self.folder, records, self.client).rate / 2
            sent, seen, seconds = [], [], 20
            with fresh_topic(self.broker) as topic, self.start(topic) as worker:
                worker.wait_until_ready()
                arguments = (topic, records, rate, seconds, 1, sent)
                feeder = threading.Thread(target=self.send_steadily, args=arguments)
                with self.broker.consumer(f"{topic}.clusters") as consumer:
                    feeder.start()
                    while len(seen) < int(rate * seconds):
                        found = sum(not m.error() for m in consumer.consume(50_000, 0.01))
                        seen += [time.perf_counter()] * found
                feeder.join()
            p50, p99 = np.percentile(np.subtract(seen, sent)[int(rate * 8) :], [50, 99]) * 1000
            print(f"{name}: at {rate:,.0f} records a second, p50 {p50:.0f} ms, p99 {p99:.0f} ms")

    def idle(self):
        """CPU of a worker whose topic has gone quiet."""
        for partitions in (1, 6):
            with fresh_topic(self.broker, partitions) as topic, self.start(topic) as worker:
                self.broker.send(topic, readings(6000), partitions=partitions)
                self.catch_up(topic, 6000)
                time.sleep(5)
                before = cpu_seconds(worker.process)
                time.sleep(20)
                share = (cpu_seconds(worker.process) - before) / 20
            print(f"{partitions} partitions: {share:.2%} of a core")

    def takeover(self):
        """From the group giving a spare worker a killed one's partition, to its first commit."""
        records, delays = real_records("kdd"), []
        with fresh_topic(self.broker) as topic:
            owner = self.start(topic)
            try:
                self.broker.send(topic, records[:150_000])
                self.catch_up(topic, 150_000)
                for turn in range(4):
                    spare = self.start(topic).wait_until_ready()
                    owner, killed = spare, owner
                    clusters = killed.metric("streamclust_clusters")
                    self.broker.send(topic, records[150_000 + turn * 50_000 :][:50_000])
                    killed.kill()
                    wait_until(lambda: self._holders(topic) == [True], "the partition to move")
                    given = time.perf_counter()
                    self.broker.send(topic, records[:1])
                    wait_until(lambda w=spare: w.metric("streamclust_records_total"), "a commit")
                    delays.append(time.perf_counter() - given)
            finally:
                owner.kill()
        print(f"{clusters:.0f} clusters of KDD: {', '.join(f'{d:.2f}' for d in delays)} s")

    def keys(self):
        """10,000 keys of 8 fields. Each sends 150 records, and 150 more after a restart."""
        keys = [b"device%d" % number for number in range(10_000)]
        pool = in_arrays(list(map(msgspec.json.encode, readings(150 * 97, fields=8))), 150)
        messages = itertools.cycle(pool)
        with fresh_topic(self.broker) as topic:
            for turn in (1, 2):
                self.broker.send(topic, [next(messages) for _ in keys], keys)
                with self.start(topic, "--model-per-key") as worker:
                    self.catch_up(topic, turn * len(keys))
                    print(
                        f"run {turn}: peak {memory_mb(worker.process, 'VmHWM'):.0f} MB, "
                        f"{cpu_seconds(worker.process) / len(keys) * 1000:.1f} ms a key, "
                        f"restore {worker.metric('streamclust_restore_seconds_sum'):.1f} s",
                        flush=True,
                    )
                    worker.stop()

    def soak(self):
        """Resident memory through 20 minutes of KDD at 1,000 records a second, on 2 partitions."""
        records, rate = real_records("kdd"), 1000
        with fresh_topic(self.broker, 2) as topic, self.start(topic) as worker:
            worker.wait_until_ready()
            for minute in range(20):
                rows = (row % len(records) for row in range(minute * 60 * rate, 1 << 62))
                self.send_steadily(
                    topic, [records[next(rows)] for _ in range(60 * rate)], rate, 60, 2
                )
                print(f"minute {minute + 1}: {memory_mb(worker.process):.0f} MB", flush=True)
            self.catch_up(topic, 20 * 60 * rate)
            print(f"{worker.metric('streamclust_recoveries_total'):.0f} recoveries")

    def _holders(self, topic):
        """For each member of the group, whether it has been given anything."""
        group = f"streamclust.{topic}"
        described = self.broker.admin.describe_groups([group])[group]
        shares = (member["member_assignment"] for member in described["members"])
        return [bool(share and share["assigned_partitions"]) for share in shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["latency", "idle", "takeover", "keys", "soak"])
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        getattr(Bench(broker, folder, options.client), options.measure)()


if __name__ == "__main__":
    main()
