"""The reader of the kafka-python client: fetch requests over the library's connections.

It stands in for KafkaConsumer, so that `record_batches` can open what is fetched.
"""

import math
import time
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from kafka import IsolationLevel, TopicPartition
from kafka.errors import RetriableError, for_code
from kafka.protocol.consumer import FetchRequest

from streamclust_connectors.kafka import record_batches
from streamclust_connectors.kafka.interface import BrokerError, Messages

_FETCH_BYTES = 16 << 20
_PARTITION_BYTES = 4 << 20
_RETRY_DELAY = 0.05  # seconds


class _Cursor:
    """What has been fetched of one partition, and not yet returned."""

    def __init__(self, offset: int, timed: bool) -> None:
        self.position = self.fetched_to = offset
        self._batches: deque[record_batches.RecordBatch] = deque()
        self._opened = Messages([], [], [], [] if timed else None)

    @property
    def has_unread(self) -> bool:
        return bool(self._batches or self._opened.offsets)

    def add(self, fetched: Any) -> None:
        batches = record_batches.split(fetched.records)
        aborted = [(a.first_offset, a.producer_id) for a in fetched.aborted_transactions or ()]
        # When the leader changes, the old and the new may both send a batch.
        self._batches.extend(
            batch
            for batch in record_batches.committed(batches, aborted)
            if batch.end > self.fetched_to
        )
        self.fetched_to = max([self.fetched_to, *(batch.end for batch in batches[-1:])])
        if not self.has_unread:
            self.position = self.fetched_to

    def take(self, limit: int) -> Messages:
        opened = self._opened
        while self._batches and len(opened.offsets) < limit:
            record_batches.unpack(self._batches.popleft(), opened)
        opened.take(bisect_left(opened.offsets, self.position))  # a batch is fetched whole
        taken = opened.take(limit)
        if not self.has_unread:
            self.position = self.fetched_to
        elif taken.offsets:
            self.position = taken.offsets[-1] + 1
        return taken


class Fetcher:
    """Holds one fetch from each broker, and asks for the next meanwhile.

    `connections` is a KafkaConnectionManager whose thread is running.
    """

    def __init__(
        self, connections: Any, topic: str, wait: float, timed: bool, close: Callable[[], None]
    ) -> None:
        self.close = close
        self._connections = connections
        self._topic = topic
        self._wait = wait
        self._timed = timed
        self._cursors: dict[int, _Cursor] = {}
        self._replies: SimpleQueue[tuple[int, dict[int, _Cursor], Any]] = SimpleQueue()
        self._free_at: dict[int, float] = defaultdict(float)  # when each broker may next be asked

    def start(self, partition: int, offset: int) -> None:
        self._cursors[partition] = _Cursor(offset, self._timed)

    def stop(self, partition: int) -> None:
        del self._cursors[partition]

    def position(self, partition: int) -> int:
        return self._cursors[partition].position

    def poll(self, timeout: float, limit: int) -> dict[int, Messages]:
        deadline = time.monotonic() + timeout
        while not (polled := self._take(limit)):
            patience = max(deadline - time.monotonic(), 0)
            if not self._ask():
                patience = min(patience, _RETRY_DELAY)
            with suppress(Empty):
                self._accept(*self._replies.get(timeout=patience))
                while True:
                    self._accept(*self._replies.get_nowait())
            if time.monotonic() >= deadline:
                polled = self._take(limit)
                break
        self._ask()
        return polled

    def _take(self, limit: int) -> dict[int, Messages]:
        taken = {}
        for partition, cursor in self._cursors.items():
            while limit and cursor.has_unread and partition not in taken:
                if (messages := cursor.take(limit)).offsets:
                    taken[partition] = messages
                    limit -= len(messages.offsets)
        return taken

    def _ask(self) -> bool:
        """Send a fetch to each leader that is free. False if a partition is left without one."""
        cluster, now = self._connections.cluster, time.monotonic()
        led: dict[int, dict[int, _Cursor]] = defaultdict(dict)
        for partition, cursor in self._cursors.items():
            leader = cluster.leader_for_partition(TopicPartition(self._topic, partition))
            led[-1 if leader is None else leader][partition] = cursor
        for leader, cursors in led.items():
            if self._free_at[leader] > now:
                continue
            if leader < 0:
                self._look_for_leaders(leader)
                continue
            self._free_at[leader] = math.inf
            sent = self._connections.call_soon(
                self._connections.send, self._request(cursors), leader
            )
            sent.add_both(partial(self._note_reply, leader, cursors))
        return all(self._free_at[leader] == math.inf for leader in led)

    def _request(self, cursors: dict[int, _Cursor]) -> Any:
        partitions = [
            FetchRequest.FetchTopic.FetchPartition(
                partition=partition,
                fetch_offset=cursor.fetched_to,
                partition_max_bytes=_PARTITION_BYTES,
            )
            for partition, cursor in cursors.items()
        ]
        return FetchRequest(
            topics=[FetchRequest.FetchTopic(topic=self._topic, partitions=partitions)],
            isolation_level=IsolationLevel.READ_COMMITTED,
            max_wait_ms=int(self._wait * 1000),
            min_bytes=1,
            max_bytes=_FETCH_BYTES,
            min_version=4,  # the first with transactions
            max_version=12,  # the last that knows topics by name
        )

    def _note_reply(self, leader: int, cursors: dict[int, _Cursor], reply: Any) -> None:
        self._replies.put((leader, cursors, reply))

    def _accept(self, leader: int, cursors: dict[int, _Cursor], reply: Any) -> None:
        self._free_at[leader] = 0
        if isinstance(reply, BaseException):
            self._fail(leader, reply)
            return
        if reply.error_code:
            self._fail(leader, for_code(reply.error_code)())
        for fetched in (part for topic in reply.responses for part in topic.partitions):
            partition = fetched.partition_index
            cursor = cursors[partition]
            if self._cursors.get(partition) is not cursor:
                continue  # it was stopped meanwhile
            if fetched.error_code:
                place = f"{self._topic}, partition {partition}, offset {cursor.fetched_to}"
                self._fail(leader, for_code(fetched.error_code)(place))
            elif fetched.records:
                cursor.add(fetched)
                # A broker fills a fetch in the order asked, so the others go first next time.
                self._cursors[partition] = self._cursors.pop(partition)

    def _fail(self, leader: int, error: BaseException) -> None:
        if not isinstance(error, RetriableError):
            raise BrokerError(str(error)) from error
        self._look_for_leaders(leader)

    def _look_for_leaders(self, failed: int) -> None:
        self._free_at[failed] = time.monotonic() + _RETRY_DELAY
        self._connections.cluster.request_update()
