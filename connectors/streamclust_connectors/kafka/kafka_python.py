"""The interface on kafka-python."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
)
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import CorruptRecordError, KafkaError
from kafka.structs import MemberState

from streamclust_connectors.kafka.connecting import (
    RETRY_MS,
    as_broker_errors,
    connect,
    within_deadline,
)
from streamclust_connectors.kafka.connection import Connection
from streamclust_connectors.kafka.interface import (
    DEADLINE,
    LEAVE_TIMEOUT,
    STALL_TIMEOUT,
    TRANSACTION_TIMEOUT,
    UNREADABLE,
    BrokerError,
    Messages,
)

_MEMBER_POLL_MS = 250
_PROBE_SECONDS = 5.0


class KafkaPython:
    def __init__(self, connection: Connection, group: str) -> None:
        self._group = group
        self._connection = connection

    def reader(self, topic: str, *, wait: float, timed: bool = False) -> "_Reader":
        consumer = partial(
            self._consumer,
            isolation_level="read_committed",
            auto_offset_reset="none",
            fetch_max_wait_ms=int(wait * 1000),
            fetch_max_bytes=16 << 20,
            max_partition_fetch_bytes=4 << 20,
        )
        return _Reader(consumer, topic, timed)

    def writer(self, transactional_id: str | None, *, message_limit: int) -> "_Writer":
        with as_broker_errors():
            producer = connect(
                KafkaProducer,
                self._connection,
                metrics_enabled=False,
                transactional_id=transactional_id,
                transaction_timeout_ms=int(TRANSACTION_TIMEOUT * 1000),
                delivery_timeout_ms=int(DEADLINE * 1000),
                max_block_ms=int(DEADLINE * 1000),
                max_request_size=message_limit,
                batch_size=message_limit // 2,
                linger_ms=1000,  # a batch leaves when it is full or flushed
                retry_backoff_ms=RETRY_MS,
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
        consumer = self._consumer(
            group_id=self._group,
            partition_assignment_strategy=[CooperativeStickyAssignor],
            session_timeout_ms=int(session_timeout * 1000),
            heartbeat_interval_ms=min(1000, int(session_timeout * 250)),
            max_poll_interval_ms=int(STALL_TIMEOUT * 1000),
            retry_backoff_ms=_MEMBER_POLL_MS,  # also how often a poll with nothing to fetch wakes
        )
        return _Member(consumer, topic, session_timeout + DEADLINE)

    def _consumer(self, **settings: Any) -> Any:
        with as_broker_errors():
            return connect(
                KafkaConsumer,
                self._connection,
                metrics_enabled=False,
                enable_auto_commit=False,
                **settings,
            )


class _Reader:
    def __init__(self, make_consumer: Callable[..., Any], topic: str, timed: bool) -> None:
        self._timed = timed
        self._make_consumer = make_consumer
        self._consumer = make_consumer()
        self._topic = topic

    def start(self, partition: int, offset: int) -> None:
        place = TopicPartition(self._topic, partition)
        self._consumer.assign([*self._consumer.assignment(), place])
        self._consumer.seek(place, offset)

    def stop(self, partition: int) -> None:
        self._consumer.assign([p for p in self._consumer.assignment() if p.partition != partition])

    def poll(self, timeout: float, limit: int) -> dict[int, Messages]:
        with as_broker_errors():
            if (polled := _poll(self._consumer, timeout, limit)) is None:
                return self._pass_unreadable(limit)
        return {
            place.partition: Messages(
                [record.offset for record in records],
                [record.key for record in records],
                [record.value for record in records],
                [record.timestamp for record in records] if self._timed else None,
            )
            for place, records in polled.items()
        }

    def position(self, partition: int) -> int:
        with as_broker_errors():
            place = TopicPartition(self._topic, partition)
            return int(self._consumer.position(place, timeout_ms=0))

    def close(self) -> None:
        _close_consumer(self._consumer)

    def _pass_unreadable(self, limit: int) -> dict[int, Messages]:
        """The error names no partition or offset, and the consumer that raised it is spent."""
        starts = {place: self.position(place.partition) for place in self._consumer.assignment()}
        spent, self._consumer = self._consumer, self._make_consumer()
        _close_consumer(spent)
        found = {}
        for place, start in starts.items():
            # A batch at a time, so that markers and aborted messages are passed before it fails.
            prober = self._make_consumer(max_partition_fetch_bytes=1)
            try:
                offsets, reached = _probe(prober, place, start, limit)
            finally:
                _close_consumer(prober)
            self.start(place.partition, reached)
            if count := len(offsets):
                times = [0] * count if self._timed else None
                found[place.partition] = Messages(
                    offsets, [None] * count, [UNREADABLE] * count, times
                )
        return found


def _poll(consumer: Any, timeout: float, limit: int) -> Any:
    """None at a header whose name is not UTF-8, or after one in the same batch."""
    try:
        return consumer.poll(timeout * 1000, limit)
    except CorruptRecordError as error:
        if not isinstance(error.__context__, UnicodeDecodeError):
            raise
        return None


def _probe(consumer: Any, place: Any, position: int, limit: int) -> tuple[list[int], int]:
    """The unreadable offsets that come next, and where to read on.

    It stops after a few seconds, which may all go on aborted messages. Those must stay passed.
    """
    consumer.assign([place])
    consumer.seek(place, position)
    end = consumer.end_offsets([place], DEADLINE * 1000)[place]
    offsets: list[int] = []
    deadline = time.monotonic() + _PROBE_SECONDS
    while position < end and len(offsets) < limit and time.monotonic() < deadline:
        if polled := _poll(consumer, 0.1, 1):
            return offsets, polled[place][0].offset
        position = consumer.position(place, timeout_ms=0)
        if polled is None:
            offsets.append(position)
            position += 1
            consumer.seek(place, position)
    return offsets, position


class _Writer:
    def __init__(self, producer: Any, group: str) -> None:
        self._producer = producer
        self._group = group
        self._deliveries: list[Any] = []

    def begin(self) -> None:
        with as_broker_errors():
            self._producer.begin_transaction()

    def send(
        self,
        topic: str,
        partition: int,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
    ) -> None:
        # One time for all saves reading the clock, and makes each message's smaller.
        send, now, headers = self._producer.send, int(time.time() * 1000), list[Any]()
        # A ValueError is for a partition so new that the broker asked has yet to hear of it.
        with as_broker_errors(ValueError):
            self._deliveries += [
                send(topic, value, key, headers, partition, now)
                for key, value in zip(keys, values, strict=True)
            ]

    def flush(self) -> None:
        deliveries, self._deliveries = self._deliveries, []
        with as_broker_errors():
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


class _Pause(ConsumerRebalanceListener):  # type: ignore[misc]
    """Or the poll that joins would go on to fetch, and might meet a header that it cannot read."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._consumer.pause(*assigned)

    def on_partitions_revoked(self, revoked: Any) -> None:
        pass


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
        with as_broker_errors():
            if not self._consumer.subscription():
                self._consumer.subscribe([self._topic], listener=_Pause(self._consumer))
                self._consumer.end_offsets([TopicPartition(self._topic, 0)], DEADLINE * 1000)
            self._consumer.poll(_MEMBER_POLL_MS, 1)
        held = self._consumer.assignment()
        if self._consumer.group_metadata().state == MemberState.STABLE:
            self._joined, self._stable_at = True, time.monotonic()
        elif time.monotonic() - self._stable_at > self._patience:
            raise BrokerError(f"could not join the group within {self._patience:.0f} s")
        elif not held:
            self._joined = False
        return frozenset(place.partition for place in held) if self._joined else None

    def close(self) -> None:
        _close_consumer(self._consumer)


def _close_consumer(consumer: Any) -> None:
    with suppress(BrokerError):
        within_deadline(lambda: consumer.close(autocommit=False, timeout_ms=LEAVE_TIMEOUT * 1000))
