"""The interface on librdkafka, through confluent-kafka."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import (
    DEADLINE,
    LEAVE_TIMEOUT,
    REQUEST_TIMEOUT,
    STALL_TIMEOUT,
    TRANSACTION_TIMEOUT,
    BrokerError,
    Messages,
    SessionTimeoutRefused,
    abandon_if_late,
)

# What matters comes back as an error, so the library's own log is silent unless we log.
_LOG = logging.getLogger("librdkafka")
_LOG.addHandler(logging.NullHandler())

_OPTION_NAMES = {
    "bootstrap_servers": "bootstrap.servers",
    "security_protocol": "security.protocol",
    "ssl_ca_file": "ssl.ca.location",
    "ssl_certificate_file": "ssl.certificate.location",
    "ssl_key_file": "ssl.key.location",
    "ssl_key_password": "ssl.key.password",
    "sasl_mechanism": "sasl.mechanism",
    "sasl_username": "sasl.username",
    "sasl_password": "sasl.password",
}


@contextmanager
def _as_broker_errors() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise BrokerError(error.args[0].str()) from error
    except BufferError as error:  # the producer's queue is full
        raise BrokerError(str(error)) from error


class Librdkafka:
    def __init__(self, connection: Connection, group: str) -> None:
        self._group = group
        self._options: dict[str, Any] = {
            **connection.options(_OPTION_NAMES),
            "client.id": "streamclust",
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            "socket.timeout.ms": int(REQUEST_TIMEOUT * 1000),
            "socket.connection.setup.timeout.ms": int(REQUEST_TIMEOUT * 1000),
            "socket.nagle.disable": True,
            "logger": _LOG,
            "log_level": 4,  # warnings
        }

    def reader(self, topic: str, *, wait: float, timed: bool = False) -> "_Reader":
        consumer = self._consumer(
            {
                "isolation.level": "read_committed",
                "auto.offset.reset": "error",
                "check.crcs": True,
                "fetch.wait.max.ms": int(wait * 1000),
                "fetch.queue.backoff.ms": 10,  # by default a full queue stops fetching for 1 s
                "queued.max.messages.kbytes": 16 << 10,
            }
        )
        return _Reader(consumer, topic, timed)

    def writer(self, transactional_id: str | None, *, message_limit: int) -> "_Writer":
        failures: list[KafkaError] = []
        settings = {
            **self._options,
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            "on_delivery": lambda failure, _: failures.append(failure),
            "message.timeout.ms": int(DEADLINE * 1000),
            "message.max.bytes": message_limit,
            "batch.size": message_limit // 2,
            "linger.ms": 1000,  # a batch leaves when it is full or flushed
            "queue.buffering.max.messages": 0,  # no limit: callers flush each batch
            "retry.backoff.ms": 20,
        }
        with _as_broker_errors():
            if not transactional_id:
                return _Writer(Producer(settings), failures, None)
            settings["transactional.id"] = transactional_id
            settings["transaction.timeout.ms"] = int(TRANSACTION_TIMEOUT * 1000)
            producer = Producer(settings)
            abandon_if_late(lambda: producer.init_transactions(DEADLINE))
        return _Writer(producer, failures, self._group_metadata)

    def member(self, topic: str, *, session_timeout: float) -> "_Member":
        consumer = self._consumer(
            {
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": int(session_timeout * 1000),
                "heartbeat.interval.ms": min(1000, int(session_timeout * 250)),
                "max.poll.interval.ms": int(STALL_TIMEOUT * 1000),
                "queued.min.messages": 1,
            }
        )
        return _Member(consumer, topic)

    @cached_property
    def _group_metadata(self) -> object:
        """The group's name with no generation: transactional ids do the fencing."""
        consumer = self._consumer({})
        metadata = consumer.consumer_group_metadata()
        _close_consumer(consumer)
        return metadata

    def _consumer(self, settings: dict[str, Any]) -> Consumer:
        with _as_broker_errors():
            return Consumer(
                {**self._options, "group.id": self._group, "enable.auto.commit": False, **settings}
            )


class _Reader:
    def __init__(self, consumer: Consumer, topic: str, timed: bool) -> None:
        self._timed = timed
        self._consumer = consumer
        self._topic = topic
        self._starts: dict[int, int] = {}

    def start(self, partition: int, offset: int) -> None:
        with _as_broker_errors():
            self._consumer.incremental_assign([TopicPartition(self._topic, partition, offset)])
        self._starts[partition] = offset

    def stop(self, partition: int) -> None:
        with _as_broker_errors():
            self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])
        del self._starts[partition]

    def poll(self, timeout: float, limit: int) -> dict[int, Messages]:
        with _as_broker_errors():
            # Asking for many at once would wait out the timeout, or until there are that many.
            polled: list[Any] = self._consumer.consume(1, timeout)
            if polled and limit > 1:
                polled += self._consumer.consume(limit - 1, 0)
        by_partition: dict[int, list[Any]] = {partition: [] for partition in self._starts}
        for message in polled:
            if error := message.error():
                raise BrokerError(error.str())
            by_partition[message.partition()].append(message)
        return {
            partition: Messages(
                [message.offset() for message in messages],
                [message.key() for message in messages],
                [message.value() for message in messages],
                [message.timestamp()[1] for message in messages] if self._timed else None,
            )
            for partition, messages in by_partition.items()
            if messages
        }

    def position(self, partition: int) -> int:
        with _as_broker_errors():
            (place,) = self._consumer.position([TopicPartition(self._topic, partition)])
        return max(place.offset, self._starts[partition])  # negative until something is read

    def close(self) -> None:
        _close_consumer(self._consumer)


class _Writer:
    def __init__(self, producer: Producer, failures: list[KafkaError], group: object) -> None:
        self._producer = producer
        self._failures = failures
        self._group_metadata = group

    def begin(self) -> None:
        with _as_broker_errors():
            self._producer.begin_transaction()

    def send(
        self,
        topic: str,
        partition: int,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
    ) -> None:
        produce = self._producer.produce
        with _as_broker_errors():
            for key, value in zip(keys, values, strict=True):
                produce(topic, value, key, partition)

    def flush(self) -> None:
        deadline = time.monotonic() + DEADLINE
        with _as_broker_errors():
            # After one failure, a transaction's other messages stay queued until it is aborted.
            while self._producer.flush(0.2) and not self._failures:
                if time.monotonic() > deadline:
                    raise BrokerError(f"Kafka did not answer within {DEADLINE:.0f} s")
        if self._failures:
            raise BrokerError(self._failures[0].str())

    def send_offset(self, topic: str, partition: int, offset: int) -> None:
        with _as_broker_errors():
            offsets = [TopicPartition(topic, partition, offset)]
            # After a cut connection, this call can outlast its own timeout.
            send = self._producer.send_offsets_to_transaction
            abandon_if_late(lambda: send(offsets, self._group_metadata, DEADLINE))

    def commit(self) -> None:
        with _as_broker_errors():
            abandon_if_late(lambda: self._producer.commit_transaction(DEADLINE))

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge()
            self._producer.poll(0)


class _Member:
    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._consumer = consumer
        self._joined = joined = threading.Event()
        consumer.subscribe(
            [topic], on_assign=lambda *_: joined.set(), on_lost=lambda *_: joined.clear()
        )

    def poll(self) -> frozenset[int] | None:
        with _as_broker_errors():
            message = self._consumer.poll(0.25)
            if message is not None and (error := message.error()):
                if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
                    raise SessionTimeoutRefused
                raise BrokerError(error.str())
            held = self._consumer.assignment()
            self._consumer.pause(held)
        return frozenset(place.partition for place in held) if self._joined.is_set() else None

    def close(self) -> None:
        _close_consumer(self._consumer, wait=LEAVE_TIMEOUT)


def _close_consumer(consumer: Consumer, wait: float = 0) -> None:
    # Closing has no timeout, and waits for a broker that is away.
    closing = threading.Thread(target=consumer.close, daemon=True)
    closing.start()
    closing.join(wait)
