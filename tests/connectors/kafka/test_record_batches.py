"""Our reading of Kafka's batches, against what kafka-python writes and how it reads them."""

import random
import struct

import pytest
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from streamclust_connectors.kafka.interface import BrokerError, Messages
from streamclust_connectors.kafka.record_batches import RecordBatch, committed, split, unpack

TRANSACTIONAL, MARKER = 0b01_0000, 0b11_0000


def random_batch(chance, first_offset, version=2, codec=0):
    """With gaps in its offsets, as compaction leaves them."""
    builder = MemoryRecordsBuilder(version, codec, 1 << 30)

    def content():
        size = chance.choice([None, 0, 1, 63, 64, 300, 9000])
        return size and chance.randbytes(1) * size

    for _ in range(chance.randint(1, 80)):
        key, value = (b"" if part == 0 else part for part in (content(), content()))
        headers = [("trace", content() or None)] * chance.randint(0, 2) if version == 2 else []
        builder.append(chance.randrange(2**41), key, value, headers)
        builder.skip(chance.choice([0, 0, 0, 200]) if version == 2 else 0)
    builder.close()
    return struct.pack(">q", first_offset) + bytes(builder.buffer())[8:]


def read(fetched):
    messages = Messages([], [], [], [])
    for batch in split(fetched):
        unpack(batch, messages)
    return list(zip(*messages, strict=True))


@pytest.mark.parametrize(("version", "codec"), [(1, 0), (1, 1), *((2, c) for c in range(5))])
def test_messages_equal_those_of_the_librarys_parser_wherever_the_fetch_is_cut(version, codec):
    chance = random.Random(codec)
    whole = b"".join(random_batch(chance, 100_000 * n + 99, version, codec) for n in range(5))
    for fetched in (whole, *(whole[: chance.randrange(len(whole))] for _ in range(5)), whole[:9]):
        records = (record for batch in MemoryRecords(fetched) for record in batch)
        assert read(fetched) == [(r.offset, r.key, r.value, r.timestamp) for r in records]
    assert len(read(whole)) > 5


@pytest.mark.parametrize("place", [8, 18, 30, -1])
def test_a_damaged_batch_is_an_error(place):
    fetched = bytearray(random_batch(random.Random(0), 7))
    fetched[place] ^= 0x80
    with pytest.raises(BrokerError, match="offset 7 is damaged"):
        read(bytes(fetched))


def test_only_the_aborted_transactions_of_interleaved_producers_are_left_out():
    log = [
        (1, TRANSACTIONAL),  # aborted, and begun before this fetch
        (2, TRANSACTIONAL),
        (-1, 0),
        (1, MARKER),
        (1, TRANSACTIONAL),
        (2, MARKER),
        (2, TRANSACTIONAL),  # aborted
        (1, MARKER),
        (1, TRANSACTIONAL),  # aborted
        (2, TRANSACTIONAL),  # aborted
        (2, MARKER),
        (2, TRANSACTIONAL),
    ]
    batches = [
        RecordBatch(b"", 0, 0, 2, offset, flags=flags, producer=producer)
        for offset, (producer, flags) in enumerate(log, start=10)
    ]
    kept = committed(batches, [(18, 1), (3, 1), (16, 2)])
    assert [batch.offset for batch in kept] == [11, 12, 14, 21]
