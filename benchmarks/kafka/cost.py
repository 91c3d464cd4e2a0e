"""CPU time a record, and records a second, beside Quix Streams with river on the same broker.

    python -m benchmarks.kafka.cost powersupply|kdd [--peer-python PATH] [--partitions N]

Each worker first answers some records, so that starting up is not counted. Then a backlog appears
all at once. The peer, being slow, gets an even sample of the same records.
"""

import argparse
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig.broker import Broker
from benchmarks.rig.local import cpu_seconds, wait_until
from benchmarks.rig.traffic import STREAMS, in_arrays, real_records
from benchmarks.rig.worker import WorkerProcess
from kafka import OffsetSpec, TopicPartition

WARM_UP = 3000
PEER_RECORDS = 40_000
CLIENTS = ("kafka-python", "librdkafka")


class Cost(NamedTuple):
    cpu_us: float
    rate: float


def backlog_of(name):
    """Half a million records: Powersupply is repeated."""
    records = real_records(name)
    return records * round(500_000 / len(records))


@contextmanager
def fresh_topic(broker, partitions=1):
    topic = f"bench{secrets.token_hex(4)}"
    broker.create(topic, partitions, max_message_bytes=4 << 20)
    yield topic
    broker.admin.delete_topics([t for t in broker.admin.list_topics() if t.startswith(topic)])


def drain(broker, topic, process, messages, per_message, answered, partitions=1):
    """`answered()` says how many messages the worker in `process` has finished."""
    warm_up = WARM_UP // per_message
    broker.send(topic, messages[:warm_up], partitions=partitions)
    wait_until(lambda: answered() >= warm_up, "the warm-up", timeout=180)
    reveal = broker.send_at_once(topic, messages[warm_up:], partitions)
    cpu, started = cpu_seconds(process), time.perf_counter()
    reveal()
    wait_until(lambda: answered() >= len(messages), "the backlog", timeout=600)
    cpu, seconds = cpu_seconds(process) - cpu, time.perf_counter() - started
    records = (len(messages) - warm_up) * per_message
    return Cost(cpu / records * 1e6, records / seconds)


def ours(broker, folder, records, client, per_message=1, partitions=1):
    whole = records[: len(records) // per_message * per_message]
    messages = in_arrays(whole, per_message) if per_message > 1 else records
    with (
        fresh_topic(broker, partitions) as topic,
        WorkerProcess(broker.address, topic, Path(folder, "log"), "--client", client) as worker,
    ):
        answered = lambda: broker.progress(f"streamclust.{topic}")  # noqa: E731
        return drain(broker, topic, worker.process, messages, per_message, answered, partitions)


def peer(broker, folder, records, python):
    with fresh_topic(broker) as topic:
        broker.create(f"{topic}.clusters")
        output = TopicPartition(f"{topic}.clusters", 0)

        def answered():
            return broker.admin.list_partition_offsets({output: OffsetSpec.LATEST})[output].offset

        script = Path(__file__).with_name("quix_peer.py")
        process = subprocess.Popen([python, "-W", "ignore", script, broker.address, topic, folder])
        try:
            sample = records[:: len(records) // PEER_RECORDS]
            return drain(broker, topic, process, sample, 1, answered)
        finally:
            process.kill()
            process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stream", choices=STREAMS)
    parser.add_argument("--peer-python", default=sys.executable, help="one that has quixstreams")
    parser.add_argument("--partitions", type=int, default=1, help="for streamclust")
    options = parser.parse_args()
    records = backlog_of(options.stream)
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        theirs = peer(broker, folder, records, options.peer_python)
        print("| Worker | CPU µs a record | Times less | Records a second | Times more |")
        print("| --- | --- | --- | --- | --- |")
        print(f"| Quix Streams with river | {theirs.cpu_us:.1f} | | {theirs.rate:,.0f} | |")
        for per_message in (1, 1000):
            for client in CLIENTS:
                cost = ours(broker, folder, records, client, per_message, options.partitions)
                print(
                    f"| {client}, {per_message:,} a message | {cost.cpu_us:.2f} "
                    f"| {theirs.cpu_us / cost.cpu_us:.1f} | {cost.rate:,.0f} "
                    f"| {cost.rate / theirs.rate:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
