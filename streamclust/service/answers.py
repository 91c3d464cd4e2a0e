"""The messages that answer a batch: its results and its rejects, each small enough to send."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from streamclust.pipeline import Results, result_objects
from streamclust_connectors.batch import ALONE, Reject
from streamclust_connectors.kafka.interface import UNREADABLE, Messages

MAX_KEY_BYTES = 4096
_MAX_DETAIL_CHARS = 500
_REJECT_FIELDS_BYTES = 4096  # all of a reject but its key and the original, at most
_ENCODER = msgspec.json.Encoder()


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
    objects = result_objects(results, {"partition": partition, "offset": offsets})
    if (parts == ALONE).all():
        keys = [messages.keys[position] for position in positions.tolist()]
        return Outgoing(keys, _encode_each(objects, room))

    outgoing = Outgoing([], [])
    starts = np.flatnonzero(np.diff(positions, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(objects)], strict=True):
        key = messages.keys[positions[start]]
        if parts[start] == ALONE:
            values = _encode_each(objects[start:end], room)
        else:
            values = _encode_together(objects[start:end], room, len(key or b""))
        outgoing.keys.extend([key] * len(values))
        outgoing.values.extend(values)
    return outgoing


def _encode_each(objects: list[Any], room: int) -> list[bytes]:
    """Only an explanation can make a result too large, and then it is left out."""
    encoded, limit = _ENCODER.encode_lines(objects).splitlines(), room - MAX_KEY_BYTES - len("[]")
    if max(map(len, encoded), default=0) <= limit:
        return encoded
    return [
        value if len(value) <= limit else _ENCODER.encode(replace(result, why=msgspec.UNSET))
        for result, value in zip(objects, encoded, strict=True)
    ]


def _encode_together(objects: list[Any], room: int, key_size: int) -> list[bytes]:
    whole = _ENCODER.encode(objects)
    if key_size + len(whole) <= room:
        return [whole]
    return list(json_arrays(_encode_each(objects, room), room - key_size))


def json_arrays(objects: list[bytes], room: int) -> Iterator[bytes]:
    """The objects in order, in as few arrays of at most `room` bytes as will hold them."""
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
        value = None if value is UNREADABLE else value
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
        outgoing.values.append(_ENCODER.encode(message))
    return outgoing


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
