"""The broker of deploy/kafka/start, and a plain client's view of it."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import msgspec
import psutil
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import KafkaError as AdminError

from benchmarks.rig.local import free_port, wait_until

START = Path(__file__).parents[2] / "deploy" / "kafka" / "start"


class Broker:
    """Keeps its data in `folder`, so it can be restarted. `properties` override its settings."""

    def __init__(self, folder, port=None, properties=""):
        self.port = port or free_port(2)
        self.address = f"127.0.0.1:{self.port}"
        self._folder = Path(folder)
        (self._folder / "broker.properties").write_text(properties)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.kill()

    def start(self):
        environment = {
            **os.environ,
            "KAFKA_DATA": str(self._folder / "data"),
            "KAFKA_PROPERTIES": str(self._folder / "broker.properties"),
            "TMPDIR": str(self._folder),
        }
        with (self._folder / "broker.log").open("a") as log:
            self._process = subprocess.Popen(
                [START, str(self.port)], env=environment, stdout=log, stderr=log
            )
        try:
            wait_until(self._connect, "the broker to start", timeout=300)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """An orderly shutdown."""
        self.admin.close()
        self._process.terminate()
        self._process.wait(timeout=120)

    def kill(self):
        """A crash."""
        self._process.send_signal(signal.SIGUSR1)
        self._process.wait()

    def freeze(self):
        """As when its machine is lost: connections stay open, and nothing answers."""
        for java in psutil.Process(self._process.pid).children():
            java.suspend()

    def create(self, topic, partitions=1, **configuration):
        """Keywords are topic settings, with underscores for dots."""
        shape = {"num_partitions": partitions, "replication_factor": -1}
        shape["configs"] = _with_dots(configuration)
        self.admin.create_topics({topic: shape}, wait_for_metadata=True)

    def grow(self, topic, partitions):
        def has_grown():
            return len(self.admin.describe_topics([topic])[0]["partitions"]) == partitions

        self.admin.create_partitions({topic: partitions})
        wait_until(has_grown, f"{topic} to grow")

    def settle(self):
        """A commit returns, and its offsets show, before all of its messages can be read."""

        def has_settled():
            with contextlib.suppress(AdminError):
                return not any(self.admin.list_transactions(None, None, ["PrepareCommit"]).values())

        wait_until(has_settled, "commits to show")

    def configure(self, topic, **configuration):
        wanted = _with_dots(configuration)
        self.admin.alter_configs([ConfigResource("TOPIC", topic, wanted)])

        def has_changed():
            found = self.admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
            return all(found.get(name, {}).get("value") == wanted[name] for name in wanted)

        wait_until(has_changed, f"the settings of {topic} to change")

    def producer(self, **settings):
        return Producer(
            {
                "bootstrap.servers": self.address,
                "enable.idempotence": True,
                "message.max.bytes": 32 << 20,
                "queue.buffering.max.messages": 0,
                "log_level": 0,
                **settings,
            }
        )

    def send(self, topic, values, keys=None, partitions=1, **settings):
        """Message I goes to partition I modulo `partitions`, or to `partitions[I]`."""
        producer, failures = self.producer(**settings), []

        def note(failure, _):
            if failure:
                failures.append(failure)

        for place, value in enumerate(values):
            value = msgspec.json.encode(value) if isinstance(value, dict | list) else value
            partition = place % partitions if isinstance(partitions, int) else partitions[place]
            producer.produce(topic, value, keys[place] if keys else None, partition, note)
        if producer.flush(120) or failures:
            raise RuntimeError(f"could not send to {topic}: {failures[:1]}")

    def send_at_once(self, topic, messages, partitions):
        """Send in a transaction. Readers see them all when the returned function is called."""
        producer = self.producer(**{"transactional.id": topic})
        producer.init_transactions()
        producer.begin_transaction()
        for place, message in enumerate(messages):
            producer.produce(topic, message, partition=place % partitions)
        producer.flush()
        return producer.commit_transaction

    @contextlib.contextmanager
    def consumer(self, topic):
        """A `read_committed` reader of the whole topic. It reports each partition's end."""
        settings = {
            "bootstrap.servers": self.address,
            "group.id": "observer",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "log_level": 0,
        }
        (found,) = self.admin.describe_topics([topic])
        with Consumer(settings) as consumer:
            consumer.assign([TopicPartition(topic, p, -2) for p in range(len(found["partitions"]))])
            yield consumer

    def messages(self, topic, timeout=120):
        """Every committed message that the topic holds now."""
        self.settle()
        deadline = time.monotonic() + timeout
        with self.consumer(topic) as consumer:
            unfinished = {place.partition for place in consumer.assignment()}
            while unfinished:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"waited {timeout} s for the end of {topic}")
                for message in consumer.consume(10_000, 0.02):
                    if not message.error():
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise RuntimeError(message.error())

    def answers(self, topic):
        """The JSON objects in a topic of results or rejects, with arrays opened."""
        for message in self.messages(topic):
            value = msgspec.json.decode(message.value())
            yield from value if isinstance(value, list) else [value]

    def committed(self, group):
        """A group's offset for each partition that has one."""
        try:
            offsets = self.admin.list_group_offsets(group)[group]
        except AdminError:
            return {}
        return {place.partition: max(entry.offset, 0) for place, entry in offsets.items()}

    def progress(self, group):
        return sum(self.committed(group).values())

    def _connect(self):
        if self._process.poll() is not None:
            raise RuntimeError((self._folder / "broker.log").read_text()[-3000:])
        probe = self.producer(**{"reconnect.backoff.max.ms": 200})
        with contextlib.suppress(Exception):
            if probe.list_topics(timeout=1).brokers:
                self.admin = KafkaAdminClient(bootstrap_servers=self.address)
                return True
        return False


def _with_dots(configuration):
    return {name.replace("_", "."): str(value) for name, value in configuration.items()}
