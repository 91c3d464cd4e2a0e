"""Opens the record batches of a fetch. The layout is in Kafka's manual, under "Message Format".

kafka-python's own parser makes several objects of each message, and cannot read any of a batch
that follows a header whose name is not UTF-8. Headers are of no use here, so they are skipped.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crc32c import crc32c
from kafka import codec
from kafka.record import MemoryRecords
from kafka.record.util import decode_varint

from streamclust_connectors.kafka.interface import BrokerError, Messages

_PREFIX = struct.Struct(">qi4xb")  # offset, size and version, which every version begins with
_SIZE_END = 12  # where the bytes that the size counts begin
_HEADER = struct.Struct(">IHiqqq6xi")  # the rest of version 2's
_CHECKSUM_END = _PREFIX.size + 4
_BODY = _PREFIX.size + _HEADER.size

_CODEC, _BROKERS_TIME, _TRANSACTIONAL, _MARKER = 0b111, 1 << 3, 1 << 4, 1 << 5
_DECOMPRESS = (None, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)


class RecordBatch(NamedTuple):
    fetched: bytes
    start: int  # where it lies in `fetched`, which is too large to copy
    stop: int
    version: int
    offset: int  # of its first message; before version 2, of its last
    checksum: int = 0
    flags: int = 0
    last_step: int = 0  # from `offset` to its last message, even if compaction has removed that
    first_time: int = 0
    latest_time: int = 0
    producer: int = -1
    size: int = 0  # in messages

    @property
    def content(self) -> memoryview:
        return memoryview(self.fetched)[self.start : self.stop]

    @property
    def end(self) -> int:
        return self.offset + self.last_step + 1


def split(fetched: bytes) -> list[RecordBatch]:
    """The whole batches. A broker cuts the last one short where the fetch is full."""
    batches, start = [], 0
    while start + _PREFIX.size <= len(fetched):
        offset, size, version = _PREFIX.unpack_from(fetched, start)
        if (stop := start + _SIZE_END + size) > len(fetched):
            break
        if stop - start < (_BODY if version >= 2 else _PREFIX.size):
            raise BrokerError(f"the batch at offset {offset} is damaged")
        header = _HEADER.unpack_from(fetched, start + _PREFIX.size) if version >= 2 else ()
        batches.append(RecordBatch(fetched, start, stop, version, offset, *header))
        start = stop
    return batches


def committed(
    batches: Iterable[RecordBatch], aborted: Iterable[tuple[int, int]]
) -> Iterator[RecordBatch]:
    """Without markers and aborted batches. `aborted` has each one's first offset and producer."""
    coming = sorted(aborted, reverse=True)
    aborting: set[int] = set()
    for batch in batches:
        while coming and coming[-1][0] < batch.end:
            aborting.add(coming.pop()[1])
        if batch.flags & _MARKER:
            aborting.discard(batch.producer)
        elif not (batch.flags & _TRANSACTIONAL and batch.producer in aborting):
            yield batch


def unpack(batch: RecordBatch, messages: Messages) -> None:
    """Add its messages to `messages`."""
    offsets, keys, values, times = messages
    if batch.version < 2:
        _unpack_old(batch, messages)
        return
    if crc32c(batch.content[_CHECKSUM_END:]) != batch.checksum:
        raise BrokerError(f"the batch at offset {batch.offset} is damaged")
    body, end = batch.fetched, batch.start + _BODY
    if decompress := _DECOMPRESS[batch.flags & _CODEC]:
        body, end = decompress(body[end : batch.stop]), 0
    first_offset = batch.offset
    for _ in range(batch.size):
        length, at = decode_varint(body, end)
        end = at + length
        delay, at = decode_varint(body, at + 1)
        step, at = decode_varint(body, at)
        offsets.append(first_offset + step)
        length, at = decode_varint(body, at)
        if length < 0:
            keys.append(None)
        else:
            keys.append(body[at : (at := at + length)])
        length, at = decode_varint(body, at)
        values.append(None if length < 0 else body[at : at + length])
        if times is not None:
            stamped = batch.flags & _BROKERS_TIME
            times.append(batch.latest_time if stamped else batch.first_time + delay)


def _unpack_old(batch: RecordBatch, messages: Messages) -> None:
    """What was written before Kafka 0.11 stays in its own format, which has no headers."""
    for record in MemoryRecords(batch.content).next_batch():
        messages.extend(
            Messages([record.offset], [record.key], [record.value], [record.timestamp or -1])
        )
