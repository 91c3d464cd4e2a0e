"""Sends the records of files to a topic, as JSON that `run` clusters just as `replay` would."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

from kafka.partitioner import murmur2

from streamclust.pipeline import Roles
from streamclust.pipeline.where import Where
from streamclust.service.answers import json_arrays
from streamclust.service.settings import ServiceSettings
from streamclust.service.topics import Topic, message_limit
from streamclust_connectors.batch import Batch
from streamclust_connectors.errors import InputError
from streamclust_connectors.kafka.admin import Admin, TopicInfo
from streamclust_connectors.kafka.interface import open_client
from streamclust_connectors.messages import encode_records

_BROKER_DEFAULT = -1
_MAX_UNCONFIRMED = 10_000  # records
_PACING_INTERVAL = 0.02  # seconds


class Feeder:
    """Makes the topic, with `partitions`, if it is missing. `rate` is in records a second."""

    def __init__(
        self, settings: ServiceSettings, partitions: int, rate: float | None, per_message: int
    ) -> None:
        self.sent = 0
        self.roles = Roles(settings)
        self._where = Where(settings.where)
        self._rate = rate
        self._per_message = per_message
        client = open_client(settings, settings.group_id)
        with closing(Admin(settings)) as admin:
            shape = admin.describe(settings.topic)
            self.created = shape is None
            if shape is None:
                admin.create(settings.topic, shape := TopicInfo(partitions, _BROKER_DEFAULT), {})
            limit = message_limit(admin.configuration(settings.topic))
        self.topic = Topic(settings.topic, shape.partitions, limit)
        self._writer = client.writer(None, message_limit=limit)
        self._turns = itertools.cycle(range(shape.partitions))
        self._started = 0.0

    def send(self, batch: Batch) -> None:
        """Returns once Kafka has confirmed every record."""
        if batch.source:
            self.roles.declare(batch.source)
        paced = int(self._rate * _PACING_INTERVAL) if self._rate else _MAX_UNCONFIRMED
        step = max(min(paced, _MAX_UNCONFIRMED) // self._per_message, 1) * self._per_message
        for frame in self._where.choose(batch).frames:
            records = encode_records(self.roles.for_feeding(frame))
            keys = [key and key.encode() for key in self.roles.keys(frame).to_list()]
            for start in range(0, len(records), step):
                if self._rate:
                    time.sleep(max(self._started + self.sent / self._rate - time.monotonic(), 0))
                self._deliver(keys[start : start + step], records[start : start + step])
                # The first delivery also connects, and time lost to that is not made up.
                self._started = self._started or time.monotonic()

    def close(self) -> None:
        self._writer.close()

    def _deliver(self, keys: list[bytes | None], records: list[bytes]) -> None:
        outgoing: dict[int, list[tuple[bytes | None, bytes]]] = defaultdict(list)
        for key, value in self._messages(keys, records):
            if len(value) + len(key or b"") > self.topic.room:
                raise InputError(
                    f"after {self.sent:,} records, a message of {len(value):,} bytes is too large "
                    f"for {self.topic.name}, which takes {self.topic.room:,}"
                )
            partition = _home(key, self.topic.partitions) if key else next(self._turns)
            outgoing[partition].append((key or None, value))
        for partition, messages in outgoing.items():
            self._writer.send(self.topic.name, partition, *zip(*messages, strict=True))
        self._writer.flush()
        self.sent += len(records)

    def _messages(
        self, keys: list[bytes | None], records: list[bytes]
    ) -> Iterator[tuple[bytes | None, bytes]]:
        if self._per_message == 1:
            yield from zip(keys, records, strict=True)
            return
        by_key = defaultdict(list)
        for key, record in zip(keys, records, strict=True):
            by_key[key].append(record)
        for key, its_records in by_key.items():
            for start in range(0, len(its_records), self._per_message):
                group = its_records[start : start + self._per_message]
                for array in json_arrays(group, self.topic.room - len(key or b"")):
                    yield key, array


@lru_cache(maxsize=100_000)
def _home(key: bytes, partitions: int) -> int:
    """The partition that Kafka's own producer would choose."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions
