"""Running a worker inside the test's process, which is much quicker to start than a command."""

import subprocess
import sys
import threading

import msgspec
from typer.testing import CliRunner

from benchmarks.rig.local import wait_until
from benchmarks.rig.worker import Endpoint
from streamclust.cli import app
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust.service.backup import export_state
from streamclust.service.settings import ServiceSettings
from streamclust.service.store import open_store
from streamclust.service.worker import Worker
from streamclust_connectors.messages import MessageDecoder


class WorkerThread(Endpoint):
    def __init__(self, settings):
        super().__init__()
        self.failure = None
        self._stop = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=[settings.model_copy(update={"http": self.http})], daemon=True
        )
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        if self.failure:
            raise self.failure

    def stop(self):
        self._stop.set()
        self._thread.join(120)
        assert not self._thread.is_alive(), "the worker did not stop"

    def wait_for_partitions(self, count):
        def holds():
            assert self._thread.is_alive(), self.failure
            return self.is_ready() and self.metric("streamclust_partitions") == count

        wait_until(holds, f"the worker to hold {count} partitions")

    def refusal(self):
        """The error with which it stops by itself."""
        self._thread.join(120)
        assert self.failure, "the worker carried on"
        return self.failure

    def _run(self, settings):
        try:
            Worker(settings).run(self._stop)
        except Exception as error:
            self.failure = error


class Service:
    """One input topic, with its workers and their output."""

    def __init__(self, broker, topic, client="kafka-python"):
        self.broker = broker
        self.topic = topic
        self.client = client
        self.group = f"streamclust.{topic}"
        self.workers = []
        self.sent = 0

    def settings(self, **changes):
        usual = {"bootstrap_servers": self.broker.address, "client": self.client}
        return ServiceSettings(**{"topic": self.topic, **usual, **changes})

    def create(self, partitions=1, **configuration):
        self.partitions = partitions
        self.broker.create(self.topic, partitions, **configuration)

    def send(self, values, keys=None, partitions=None):
        self.broker.send(self.topic, values, keys, partitions or self.partitions)
        self.sent += len(values)

    def start(self, **changes):
        self.broker.settle()
        self.workers.append(WorkerThread(self.settings(**changes)))
        return self.workers[-1]

    def catch_up(self):
        def is_done():
            if self.workers and self.workers[-1].failure:
                raise self.workers[-1].failure
            return self.broker.progress(self.group) >= self.sent

        wait_until(is_done, f"{self.sent} messages to be committed")
        self.broker.settle()

    def process(self, values, keys=None, partitions=None, **changes):
        """Send, and run a worker until all is answered."""
        self.send(values, keys, partitions)
        with self.start(**changes):
            self.catch_up()

    def results(self):
        return self._in_order("clusters")

    def rejects(self):
        return self._in_order("rejected")

    def events(self):
        return self.broker.answers(f"{self.topic}.events")

    def state(self):
        self.broker.settle()
        with open_store(self.settings()) as store:
            return export_state(store)

    def command(self, *arguments):
        return streamclust(*arguments, *self._flags())

    def invoke(self, *arguments):
        """A command in this process, which is quicker. Returns what it printed or raised."""
        self.broker.settle()
        result = CliRunner().invoke(app, [*map(str, arguments), *self._flags()])
        return result.stdout if result.exit_code == 0 else str(result.exception) + result.output

    def _flags(self):
        where = ["--topic", self.topic, "--bootstrap-servers", self.broker.address]
        return [*where, "--client", self.client]

    def _in_order(self, suffix):
        answers = self.broker.answers(f"{self.topic}.{suffix}")
        return sorted(answers, key=lambda a: (a["offset"], a["partition"], a.get("index", 0)))


def streamclust(*arguments):
    command = [sys.executable, "-m", "streamclust", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


def verdicts(results):
    return [(result["cluster"], result["novelty"], result["novel"]) for result in results]


def uninterrupted(records, **settings):
    """The verdicts of one pipeline that is given all the records at once."""
    batch = MessageDecoder().decode([msgspec.json.encode(record) for record in records])
    results = Pipeline(StreamSettings(**settings)).process(batch)
    columns = (results.cluster, results.novelty, results.novel)
    return list(zip(*(column.tolist() for column in columns), strict=True))
