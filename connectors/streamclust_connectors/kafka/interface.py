"""What the service asks of a Kafka client. No call waits for ever, and each fails one way."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol, TypeVar

from streamclust_connectors.errors import ExpectedError
from streamclust_connectors.kafka.connection import Connection

T = TypeVar("T")

DEADLINE = 15.0  # seconds that any one call may take
REQUEST_TIMEOUT = 10.0  # seconds before a silent broker is given up for another
LEAVE_TIMEOUT = 5.0  # seconds that a member which is closed has to tell the group
TRANSACTION_TIMEOUT = 60.0  # seconds before the broker aborts a transaction that nobody ends
STALL_TIMEOUT = 300.0  # seconds before the group evicts a member whose work has stopped


class BrokerError(ExpectedError):
    """A call to Kafka failed or ran out of time. The object that raised it is spent."""

    exit_code = 3


class SessionTimeoutRefused(ExpectedError):
    exit_code = 2

    def __init__(self) -> None:
        super().__init__(
            "Kafka refuses this session_timeout: it must be within the brokers' "
            "group.min.session.timeout.ms and group.max.session.timeout.ms, usually 6 to 1,800 s"
        )


def abandon_if_late(call: Callable[[], T]) -> T:
    """Run `call` on a thread that can be left behind: both libraries have calls that can hang."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(DEADLINE)
    except TimeoutError:
        raise BrokerError(f"Kafka did not answer within {DEADLINE:.0f} s") from None


class _Unreadable(bytes):
    pass


# The value of a message that the client cannot open. To all that does not ask, it is empty.
UNREADABLE = _Unreadable()


class Messages(NamedTuple):
    """Consecutive messages of one partition, as columns."""

    offsets: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]
    times: list[int] | None = None  # in milliseconds since 1970, from a reader that is `timed`

    def extend(self, later: "Messages") -> None:
        self.offsets.extend(later.offsets)
        self.keys.extend(later.keys)
        self.values.extend(later.values)
        if self.times is not None:
            self.times.extend(later.times or ())

    def take(self, count: int) -> "Messages":
        """Remove the first `count` messages, and return them."""
        times = self.times and self.times[:count]
        first = Messages(self.offsets[:count], self.keys[:count], self.values[:count], times)
        del self.offsets[:count], self.keys[:count], self.values[:count], (self.times or [])[:count]
        return first


class Reader(Protocol):
    """Reads the committed messages of chosen partitions of one topic."""

    def start(self, partition: int, offset: int) -> None:
        """Add a partition that is not being read. An offset outside its log fails a poll."""

    def stop(self, partition: int) -> None: ...

    def poll(self, timeout: float, limit: int) -> dict[int, Messages]:
        """Wait up to `timeout` seconds for a message, then take up to `limit` that are at hand."""

    def position(self, partition: int) -> int:
        """The next offset to read. It moves past transaction markers, which no poll returns."""

    def close(self) -> None: ...


class Writer(Protocol):
    """Sends messages, in transactions if it was given a transactional id.

    Making one with an id fences every earlier writer with that id, and settles the transaction
    that the last one left open.
    """

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        partition: int,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
    ) -> None: ...

    def flush(self) -> None:
        """Confirm every delivery."""

    def send_offset(self, topic: str, partition: int, offset: int) -> None:
        """Add the group's next input offset to the transaction."""

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Member(Protocol):
    """A place in a consumer group. It is given partitions but reads nothing from them."""

    def poll(self) -> frozenset[int] | None:
        """Take part in the group for a moment.

        Returns the partitions held; None until it has joined, and again if it has lost its place.
        """

    def close(self) -> None: ...


class Client(Protocol):
    """Makes readers, writers and members for one connection and group."""

    def reader(self, topic: str, *, wait: float, timed: bool = False) -> Reader:
        """`wait` is how many seconds the broker may hold a fetch that finds nothing."""

    def writer(self, transactional_id: str | None, *, message_limit: int) -> Writer: ...

    def member(self, topic: str, *, session_timeout: float) -> Member: ...


def open_client(connection: Connection, group: str) -> Client:
    """The client that the connection names."""
    if connection.client == "kafka-python":
        from streamclust_connectors.kafka.kafka_python import KafkaPython

        return KafkaPython(connection, group)
    try:
        from streamclust_connectors.kafka.librdkafka import Librdkafka
    except ModuleNotFoundError:
        raise BrokerError(
            "the client librdkafka is not installed: pip install confluent-kafka"
        ) from None
    return Librdkafka(connection, group)
