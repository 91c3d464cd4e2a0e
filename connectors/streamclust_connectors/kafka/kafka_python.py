"""The interface on kafka-python."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import KafkaError
from kafka.net import KafkaConnectionManager, KafkaNetClient, NetworkSelector
from kafka.structs import MemberState

from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.fetcher import Fetcher
from streamclust_connectors.kafka.interface import (
    DEADLINE,
    STALL_TIMEOUT,
    TRANSACTION_TIMEOUT,
    BrokerError,
    abandon_if_late,
)

T = TypeVar("T")

CONNECT_TIMEOUT_MS = 4000
_MEMBER_POLL_MS = 250
_RETRY_MS = 20
_MAX_REPLY_BYTES = 1 << 30  # a fetch holds a whole batch, however large the topic lets it be

_OPTION_NAMES = {
    "bootstrap_servers": "bootstrap_servers",
    "security_protocol": "security_protocol",
    "ssl_ca_file": "ssl_cafile",
    "ssl_certificate_file": "ssl_certfile",
    "ssl_key_file": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
    "sasl_mechanism": "sasl_mechanism",
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
}


def options(connection: Connection) -> dict[str, Any]:
    """What every kafka-python object is made with."""
    return {
        "ssl_password": "",  # without one, OpenSSL would prompt for it
        **connection.options(_OPTION_NAMES),
        "client_id": "streamclust",
        "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS,
        "request_timeout_ms": 10_000,
        "reconnect_backoff_max_ms": 1000,
    }


@contextmanager
def _as_broker_errors(*others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError, *others) as error:
        cause = next((item for item in error.args if isinstance(item, KafkaError)), error)
        raise BrokerError(str(cause)) from error


def within_deadline(call: Callable[[], T]) -> T:
    with _as_broker_errors():
        return abandon_if_late(call)


def _network(**settings: Any) -> Any:
    """The library takes these two settings, but does not hand them on to where they are used."""
    network = KafkaNetClient(**settings)
    network.cluster.config.update(allow_auto_create_topics=False, retry_backoff_ms=_RETRY_MS)
    return network


class KafkaPython:
    def __init__(self, connection: Connection, group: str) -> None:
        self._group = group
        self._options = {**options(connection), "kafka_client": _network, "metrics_enabled": False}

    def reader(self, topic: str, *, wait: float, timed: bool = False) -> Fetcher:
        loop = NetworkSelector(**self._options)
        connections = KafkaConnectionManager(
            loop, **self._options, receive_message_max_bytes=_MAX_REPLY_BYTES
        )
        network = _network(net=loop, manager=connections)
        # Both begin once the loop does, so that the first reply has the topic's leaders.
        connections.bootstrap_async(CONNECT_TIMEOUT_MS)
        connections.cluster.add_topic(topic)
        loop.start()

        def close() -> None:
            with suppress(BrokerError):
                within_deadline(network.close)

        try:
            within_deadline(lambda: connections.bootstrap(refresh=False))
        except BrokerError:
            close()
            raise
        return Fetcher(connections, topic, wait, timed, close)

    def writer(self, transactional_id: str | None, *, message_limit: int) -> "_Writer":
        with _as_broker_errors():
            producer = KafkaProducer(
                **self._options,
                transactional_id=transactional_id,
                transaction_timeout_ms=int(TRANSACTION_TIMEOUT * 1000),
                delivery_timeout_ms=int(DEADLINE * 1000),
                max_block_ms=int(DEADLINE * 1000),
                max_request_size=message_limit,
                batch_size=message_limit // 2,
                linger_ms=1000,  # a batch leaves when it is full or flushed
                retry_backoff_ms=_RETRY_MS,
            )
        writer = _Writer(producer, self._group)
        if transactional_id:
            try:
                within_deadline(producer.init_transactions)
            except BrokerError:
                writer.close()
                raise
        return writer

    def member(self, topic: str, *, session_timeout: float) -> "_Member":
        with _as_broker_errors():
            consumer = KafkaConsumer(
                **self._options,
                enable_auto_commit=False,
                group_id=self._group,
                partition_assignment_strategy=[CooperativeStickyAssignor],
                session_timeout_ms=int(session_timeout * 1000),
                heartbeat_interval_ms=min(1000, int(session_timeout * 250)),
                max_poll_interval_ms=int(STALL_TIMEOUT * 1000),
                max_partition_fetch_bytes=1,
                retry_backoff_ms=_MEMBER_POLL_MS,  # also how often an idle poll wakes
            )
        return _Member(consumer, topic, session_timeout + DEADLINE)


class _Writer:
    def __init__(self, producer: Any, group: str) -> None:
        self._producer = producer
        self._group = group
        self._deliveries: list[Any] = []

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
        send = self._producer.send
        # A ValueError is for a partition so new that the broker asked has yet to hear of it.
        with _as_broker_errors(ValueError):
            self._deliveries += [
                send(topic, value, key, None, partition)
                for key, value in zip(keys, values, strict=True)
            ]

    def flush(self) -> None:
        deliveries, self._deliveries = self._deliveries, []
        with _as_broker_errors():
            self._producer.flush(DEADLINE)
            # The library's flush only logs a failed delivery.
            for delivery in deliveries:
                if not delivery.is_done or delivery.exception:
                    delivery.get(DEADLINE)

    def send_offset(self, topic: str, partition: int, offset: int) -> None:
        offsets = {TopicPartition(topic, partition): OffsetAndMetadata(offset)}
        within_deadline(lambda: self._producer.send_offsets_to_transaction(offsets, self._group))

    def commit(self) -> None:
        within_deadline(self._producer.commit_transaction)

    def close(self) -> None:
        # With a timeout, the library's close gives up before it stops the sending thread.
        def finish() -> None:
            with suppress(KafkaError):
                self._producer.flush()
                self._producer.close(timeout=1)

        closing = threading.Thread(target=finish, daemon=True)
        closing.start()
        closing.join(timeout=0.2)


class _Member:
    """The library can lose track of a join that it began because the topic's metadata changed.

    So the metadata is fetched before the first join, and any join gets only `patience` seconds.
    """

    def __init__(self, consumer: Any, topic: str, patience: float) -> None:
        self._consumer = consumer
        self._topic = topic
        self._patience = patience
        self._joined = False
        self._stable_at = time.monotonic()

    def poll(self) -> frozenset[int] | None:
        with _as_broker_errors():
            if not self._consumer.subscription():
                self._consumer.subscribe([self._topic])
                self._consumer.end_offsets([TopicPartition(self._topic, 0)], DEADLINE * 1000)
            self._consumer.poll(_MEMBER_POLL_MS, 1)
        held = self._consumer.assignment()
        self._consumer.pause(*held)
        if self._consumer.group_metadata().state == MemberState.STABLE:
            self._joined, self._stable_at = True, time.monotonic()
        elif time.monotonic() - self._stable_at > self._patience:
            raise BrokerError(f"could not join the group within {self._patience:.0f} s")
        elif not held:
            self._joined = False
        return frozenset(place.partition for place in held) if self._joined else None

    def close(self) -> None:
        with suppress(BrokerError):
            within_deadline(lambda: self._consumer.close(autocommit=False, timeout_ms=1000))
