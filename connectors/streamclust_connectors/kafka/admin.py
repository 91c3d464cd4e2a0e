"""Topics, offsets and groups. Always through kafka-python, as no record passes this way."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import (
    BrokerResponseError,
    InvalidPartitionsError,
    KafkaError,
    KafkaTimeoutError,
    NotCoordinatorError,
    RequestTimedOutError,
    RetriableError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from streamclust_connectors.kafka.connecting import connect, within_deadline
from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import DEADLINE, BrokerError


class TopicInfo(NamedTuple):
    partitions: int
    replication: int
    id: str = ""  # a topic that is deleted and made again gets another


class Span(NamedTuple):
    """The offsets that a partition holds, from `start` up to but not including `end`."""

    start: int
    end: int


class Admin:
    """Spent after an error, too: the library never forgets a coordinator or controller."""

    def __init__(self, connection: Connection) -> None:
        complaints = _Complaints()
        logger = logging.getLogger("kafka.net.manager")
        logger.addHandler(complaints)
        logging.getLogger("kafka").propagate = False  # the error below says it all, once
        try:
            self._admin = connect(KafkaAdminClient, connection)
        except (KafkaError, OSError) as error:
            cause = str(complaints.cause or error).replace("KafkaConnectionError: ", "")
            if "socket disconnected" in cause:
                cause = "it hung up, so check security_protocol and the credentials"
            servers = connection.bootstrap_servers
            raise BrokerError(f"cannot connect to Kafka at {servers}: {cause}") from error
        finally:
            logger.removeHandler(complaints)
            logging.getLogger("kafka").propagate = True

    def describe(self, topic: str) -> TopicInfo | None:
        """None if there is no such topic."""
        (found,) = within_deadline(lambda: self._admin.describe_topics([topic]))
        if found["error_code"] == UnknownTopicOrPartitionError.errno:
            return None
        if found["error_code"]:
            raise BrokerError(f"cannot use topic {topic}: {for_code(found['error_code']).message}")
        replication = len(found["partitions"][0]["replica_nodes"])
        return TopicInfo(len(found["partitions"]), replication, str(found.get("topic_id") or ""))

    def configuration(self, topic: str) -> dict[str, str]:
        resources = [ConfigResource("TOPIC", topic)]

        def read() -> Any:
            # The library hides the error, which for a new topic is that this broker lags.
            found = self._admin.describe_configs(resources, config_filter="all")["topic"][topic]
            if not found:
                raise UnknownTopicOrPartitionError(f"cannot read the configuration of {topic}")
            return found

        return {name: entry["value"] for name, entry in _patiently(read).items()}

    def create(self, topic: str, shape: TopicInfo, configuration: dict[str, str]) -> None:
        """Make the topic, unless another worker just has, and wait until it can be used."""
        wanted = {
            "num_partitions": shape.partitions,
            "replication_factor": shape.replication,
            "configs": configuration,
        }

        def create() -> None:
            with suppress(TopicAlreadyExistsError):
                self._admin.create_topics({topic: wanted})
            self._admin.wait_for_topics([topic])

        within_deadline(create)

    def grow(self, topic: str, partitions: int) -> None:
        """Add partitions, unless another worker just has, and wait until they can be used."""

        def grow() -> None:
            with suppress(InvalidPartitionsError):
                self._admin.create_partitions({topic: partitions})

        within_deadline(grow)
        self.ends(topic, range(partitions))

    def span(self, topic: str, partition: int, *, settled: bool = False) -> Span:
        """With `settled`, it ends before the first open transaction and not after the last."""
        start = self._offsets(topic, [partition], OffsetSpec.EARLIEST, settled)[partition]
        return Span(start, self._offsets(topic, [partition], OffsetSpec.LATEST, settled)[partition])

    def ends(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        """How far each partition can be read now."""
        return self._offsets(topic, partitions, OffsetSpec.LATEST, settled=True)

    def committed(self, group: str, topic: str, partition: int) -> int | None:
        """The group's offset, if it has one."""
        found = _patiently(lambda: self._admin.list_group_offsets(group))
        entry = found[group].get(TopicPartition(topic, partition))
        return entry.offset if entry and entry.offset >= 0 else None

    def count_members(self, group: str) -> int:
        return len(_patiently(lambda: self._admin.describe_groups([group]))[group]["members"])

    def close(self) -> None:
        with suppress(BrokerError):
            within_deadline(self._admin.close)

    def _offsets(
        self, topic: str, partitions: Iterable[int], which: Any, settled: bool
    ) -> dict[int, int]:
        isolation = "read_committed" if settled else "read_uncommitted"
        wanted = {TopicPartition(topic, partition): which for partition in partitions}
        found = _patiently(lambda: self._admin.list_partition_offsets(wanted, isolation))
        return {place.partition: entry.offset for place, entry in found.items()}


def _patiently(question: Callable[[], Any]) -> Any:
    """Ask again while brokers say to, as they do until a new leader or topic is known to all."""

    def ask() -> Any:
        deadline = time.monotonic() + DEADLINE - 1
        while True:
            try:
                return question()
            except BrokerResponseError as error:
                # The library would go on asking the same broker, which no longer coordinates.
                is_futile = isinstance(error, NotCoordinatorError) or time.monotonic() > deadline
                if is_futile or not isinstance(error, RetriableError):
                    raise
            time.sleep(0.1)

    return within_deadline(ask)


class _Complaints(logging.Handler):
    """kafka-python raises only that it timed out. The cause, such as a certificate, it logs."""

    cause: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            for item in record.args or ():
                # The last attempt is often just cut short, which must not hide the cause.
                cut_short = isinstance(item, KafkaTimeoutError | RequestTimedOutError)
                if isinstance(item, Exception) and not (cut_short and self.cause):
                    self.cause = item
