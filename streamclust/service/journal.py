"""Named entries of any size in a compacted topic.

An entry is compressed, then cut into chunks that fit a message. Chunk I of NAME has the key
`NAME#I`, and its value begins with the number of chunks. All go in one transaction, in order.
"""

import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import zstandard

from streamclust.service.topics import Topic
from streamclust.storage import StorageError
from streamclust_connectors.kafka.admin import Admin, Span
from streamclust_connectors.kafka.interface import DEADLINE, BrokerError, Client, Messages

_COUNT = struct.Struct("<I")


class Entry(NamedTuple):
    name: str
    offsets: Span
    compressed: bytes  # empty if the entry has been deleted

    def open(self) -> bytes:
        """Its content. Raises StorageError."""
        return decompress(self.compressed)

    def open_up_to(self, limit: int) -> bytes:
        """No more than `limit` bytes of its content, whoever wrote it. Raises StorageError."""
        try:
            return zstandard.ZstdDecompressor().stream_reader(self.compressed).read(limit)
        except zstandard.ZstdError as error:
            raise StorageError(f"it is damaged ({error})") from None


def compress(content: bytes) -> bytes:
    return zstandard.compress(content, 1)


def decompress(compressed: bytes) -> bytes:
    try:
        return zstandard.ZstdDecompressor().decompressobj().decompress(compressed)
    except zstandard.ZstdError as error:
        raise StorageError(f"it is damaged ({error})") from None


def to_chunks(name: str, content: bytes, topic: Topic) -> tuple[list[bytes], list[bytes]]:
    """The keys and values of the messages that hold an entry."""
    return cut(name, compress(content), topic)


def cut(name: str, compressed: bytes, topic: Topic) -> tuple[list[bytes], list[bytes]]:
    size = topic.room - len(name.encode()) - 16
    starts = range(0, len(compressed), size)
    return (
        [f"{name}#{number}".encode() for number in range(len(starts))],
        [_COUNT.pack(len(starts)) + compressed[start : start + size] for start in starts],
    )


class Assembler:
    """Puts one partition's chunks back together, and cuts an entry short past `limit` bytes."""

    def __init__(self, limit: int = sys.maxsize) -> None:
        self._limit = self._room = limit
        self._name = ""
        self._pieces: list[bytes] = []
        self._count = self._start = self._end = 0

    def add(self, messages: Messages) -> Iterator[Entry]:
        """The entries that these messages complete."""
        for offset, key, value in zip(*messages[:3], strict=True):
            name, _, number = (key or b"").decode(errors="replace").rpartition("#")
            header, piece = (value or b"")[: _COUNT.size], (value or b"")[_COUNT.size :]
            if number == "0":
                yield from self.finish()
                self._name, self._start, self._room = name, offset, self._limit
                self._count = _COUNT.unpack(header)[0] if piece else 1
            elif (name, number) != (self._name, str(len(self._pieces))):
                continue  # the rest of an entry whose first chunk is compacted or out of view
            self._pieces.append(piece if self._room > 0 else b"")
            self._room -= len(piece)
            self._end = offset + 1
            if len(self._pieces) == self._count:
                yield from self.finish()

    def finish(self) -> Iterator[Entry]:
        """The entry in hand, even if chunks are missing: an older one must not pass for it."""
        if self._pieces:
            pieces, self._pieces = self._pieces, []
            yield Entry(self._name, Span(self._start, self._end), b"".join(pieces))


class Journal:
    """Reads one topic's entries. `progress` is called all through a long read."""

    def __init__(
        self, admin: Admin, client: Client, topic: Topic, progress: Callable[[], None]
    ) -> None:
        self.topic = topic
        self._admin = admin
        self._reader = client.reader(topic.name, wait=0.01)
        self._progress = progress
        self._read_to: dict[int, int] = {}

    def news(self, *, fenced: bool = False) -> Iterator[tuple[int, Span]]:
        """Each partition that has grown since the last call, with what it has gained."""
        if not (shape := self._admin.describe(self.topic.name)):
            raise BrokerError(f"topic {self.topic.name} has been deleted")
        ends = self._admin.ends(self.topic.name, range(shape.partitions))
        for partition, end in sorted(ends.items()):
            if fenced or end != self._read_to.get(partition, 0):
                start, end = self.span(partition, fenced=fenced)
                read_to = self._read_to.get(partition, 0)
                yield partition, Span(max(start, read_to) if read_to <= end else start, end)
                self._read_to[partition] = end

    def span(self, partition: int, *, fenced: bool) -> Span:
        """Once its writer is fenced, the whole partition; until then, the part that is settled."""
        return self._admin.span(self.topic.name, partition, settled=not fenced)

    def last(self, partition: int, span: Span, name: str) -> Entry | None:
        """The newest entry of that name, sought from the end so that a long log costs nothing."""
        start, window = span.end, 4
        while start > span.start:
            start = max(span.end - window, span.start)
            window *= 8
            newest = None
            for entry in self.entries(partition, Span(start, span.end)):
                newest = entry if entry.name == name else newest
            if newest:
                return newest
        return None

    def entries(self, partition: int, span: Span, limit: int = sys.maxsize) -> Iterator[Entry]:
        """Every entry that begins within `span`, oldest first."""
        assembler = Assembler(limit)
        for messages in self.messages(partition, span):
            yield from assembler.add(messages)
        yield from assembler.finish()

    def messages(self, partition: int, span: Span) -> Iterator[Messages]:
        """Ends by position, since a log can end in a transaction marker that no poll returns."""
        self._reader.start(partition, span.start)
        try:
            position, deadline = span.start, time.monotonic() + DEADLINE
            while position < span.end:
                if messages := self._reader.poll(0.01, 1000).get(partition):
                    yield messages.take(sum(offset < span.end for offset in messages.offsets))
                self._progress()
                if (reached := self._reader.position(partition)) > position:
                    position, deadline = reached, time.monotonic() + DEADLINE
                elif time.monotonic() > deadline:
                    raise BrokerError(
                        f"reading {self.topic.name} is stuck at offset {position} of partition "
                        f"{partition}; if this lasts, look there for a hanging transaction"
                    )
        finally:
            with suppress(BrokerError):
                self._reader.stop(partition)

    def close(self) -> None:
        self._reader.close()
