"""The fault campaign's load, and the audit of what came of it."""

import itertools
import threading
import time

import msgspec
import numpy as np

from benchmarks.rig.traffic import POISON, readings
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust_connectors.messages import MessageDecoder

_TICK = 0.05
_TRICKLE = 12  # messages a tick, so that there is always a transaction for a fault to meet


class Ledger:
    """Sends messages from a thread, and remembers each."""

    def __init__(self, broker, topic, partitions, seed):
        self._broker, self._topic = broker, topic
        self._sent = [[] for _ in range(partitions)]
        self._records = itertools.cycle(map(msgspec.json.encode, readings(100_003, seed, 80, 6)))
        self._turns = itertools.cycle(range(partitions))
        self._owed = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        # By default the load itself would wait a minute for a silent broker.
        impatient = {"reconnect.backoff.max.ms": 500, "socket.timeout.ms": 10_000}
        self._producer = broker.producer(**impatient)
        self._send(itertools.islice(self._records, 1000))
        self._thread = threading.Thread(target=self._keep_sending, daemon=True)
        self._thread.start()

    def add(self, records):
        """Send this many more over the next few seconds."""
        with self._lock:
            self._owed += records

    def poison(self):
        with self._lock:
            self._send(POISON.values())

    def counts(self):
        return [len(sent) for sent in self._sent]

    def stop(self):
        self._stopping.set()
        self._thread.join()
        self._send(itertools.islice(self._records, self._owed))
        self._owed = 0
        assert not self._producer.flush(60), "the load was not all delivered"

    def audit(self):
        """Count answers that are missing, repeated, or unlike those of a run with no faults.

        A record learnt twice, or not at all, would change the novelty of those after it.
        """
        answers = [np.zeros(count, int) for count in self.counts()]
        expected = [self._undisturbed(sent) for sent in self._sent]
        compared = 3 if len(self._sent) == 1 else 2  # several partitions' ids depend on timing
        totals = {"records": 0, "rejects": 0, "wrong": 0}
        for result in self._broker.answers(f"{self._topic}.clusters"):
            partition, offset = result["partition"], result["offset"]
            verdict = (result["novelty"], result["novel"], result["cluster"])
            totals["wrong"] += verdict[:compared] != expected[partition][offset][:compared]
            totals["records"] += 1
            answers[partition][offset] += 1
        for reject in self._broker.answers(f"{self._topic}.rejected"):
            partition, offset = reject["partition"], reject["offset"]
            totals["wrong"] += self._sent[partition][offset] != POISON[reject["reason"]]
            totals["rejects"] += 1
            answers[partition][offset] += 1
        every = np.concatenate(answers)
        return {**totals, "lost": int((every == 0).sum()), "doubled": int((every > 1).sum())}

    def _undisturbed(self, messages):
        verdicts, pipeline = [()] * len(messages), Pipeline(StreamSettings())
        for start in range(0, len(messages), 50_000):
            results = pipeline.process(MessageDecoder().decode(messages[start : start + 50_000]))
            columns = (results.batch.position, results.novelty, results.novel, results.cluster)
            for position, *verdict in zip(*(column.tolist() for column in columns), strict=True):
                verdicts[start + position] = tuple(verdict)
        return verdicts

    def _keep_sending(self):
        while not self._stopping.is_set():
            with self._lock:
                extra = -(-self._owed // 40)
                self._owed -= extra
                self._send(itertools.islice(self._records, _TRICKLE + extra))
            time.sleep(_TICK)

    def _send(self, messages):
        for message, partition in zip(messages, self._turns, strict=False):
            self._producer.produce(self._topic, message, partition=partition)
            self._sent[partition].append(message)
        self._producer.poll(0)
