"""The messages that answer a batch: its results and its rejects, each small enough to send."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamclust.pipeline import Results, encode_results
from streamclust_connectors.batch import ALONE, Reject
from streamclust_connectors.kafka.interface import Messages

MAX_KEY_BYTES = 4096
_MAX_DETAIL_CHARS = 500
_REJECT_FIELDS_BYTES = 4096  # all of a reject but its key and the original, at most


class Outgoing(NamedTuple):
    keys: list[bytes | None]
    values: list[bytes]


class _RejectMessage(msgspec.Struct, omit_defaults=True, kw_only=True):
    partition: int
    offset: int
    index: int | None = None
    reason: str
    detail: str
    length: int
    sha256: str
    original: bytes | None  # base64 in JSON


def result_messages(results: Results, messages: Messages, partition: int, room: int) -> Outgoing:
    """An object for a lone record; an array for a message of many, split only to fit `room`."""
    positions, parts = results.batch.position, results.batch.part
    offsets = np.array(messages.offsets, np.int64)[positions]
    objects = encode_results(results, {"partition": partition, "offset": offsets})
    for row in results.why:
        if len(objects[row]) > room - MAX_KEY_BYTES - 2:
            objects[row] = objects[row].partition(b',"why":')[0] + b"}"
    if (parts == ALONE).all():
        return Outgoing([messages.keys[position] for position in positions.tolist()], objects)

    outgoing = Outgoing([], [])
    starts = np.flatnonzero(np.diff(positions, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(objects)], strict=True):
        key = messages.keys[positions[start]]
        if parts[start] == ALONE:
            values = [objects[start]]
        else:
            values = list(json_arrays(objects[start:end], room - len(key or b"")))
        outgoing.keys.extend([key] * len(values))
        outgoing.values.extend(values)
    return outgoing


def json_arrays(objects: list[bytes], room: int) -> Iterator[bytes]:
    """The objects in order, in as few arrays of at most `room` bytes as will hold them."""
    whole = b"[%s]" % b",".join(objects)
    if len(whole) <= room:
        yield whole
        return
    start, size = 0, 1
    for row, item in enumerate(objects):
        if size + len(item) + 1 > room and row > start:
            yield b"[%s]" % b",".join(objects[start:row])
            start, size = row, 1
        size += len(item) + 1
    yield b"[%s]" % b",".join(objects[start:])


def reject_messages(
    rejects: list[Reject], messages: Messages, partition: int, room: int
) -> Outgoing:
    """One for each reject, with as much of the original as fits, and its full length and hash."""
    outgoing = Outgoing([], [])
    fitting = (room - MAX_KEY_BYTES - _REJECT_FIELDS_BYTES) * 3 // 4
    hashes: dict[int, str] = {}
    for reject in rejects:
        key, value = messages.keys[reject.position], messages.values[reject.position]
        original: bytes | None
        if reject.content is not None:
            original, length, sha256 = reject.content, len(reject.content), _hash(reject.content)
        elif reject.position in hashes:
            # Records with no bytes of their own must not each repeat their whole message.
            original, length, sha256 = b"", len(value or b""), hashes[reject.position]
        else:
            original, length, sha256 = value, len(value or b""), _hash(value or b"")
            hashes[reject.position] = sha256
        message = _RejectMessage(
            partition=partition,
            offset=messages.offsets[reject.position],
            index=None if reject.part == ALONE else reject.part,
            reason=reject.reason,
            detail=reject.detail[:_MAX_DETAIL_CHARS],
            length=length,
            sha256=sha256,
            original=original and original[:fitting],
        )
        outgoing.keys.append(key if len(key or b"") <= MAX_KEY_BYTES else None)
        outgoing.values.append(msgspec.json.encode(message))
    return outgoing


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
