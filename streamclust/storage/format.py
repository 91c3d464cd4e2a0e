"""Turns a snapshot into bytes and back. Nothing here can run code from its input.

    magic (8 bytes) | version | CRC-32C of the rest | header size | JSON header | array bytes

The three numbers are little-endian uint32. The header holds the snapshot with its arrays
taken out, and each array's place, type and shape.
"""

import math
import struct
from typing import Annotated, Any, Literal, TypeAlias

import crc32c
import msgspec
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1

# Nested dicts whose values are JSON values or NumPy arrays. Arrays inside lists are not allowed.
Snapshot: TypeAlias = dict[str, Any]

_MAGIC = b"STRMCLST"
_PREAMBLE = struct.Struct("<8sII")
_HEADER_SIZE = struct.Struct("<I")


class StorageError(ValueError):
    """Stored bytes cannot be opened. The message says why."""


class _ArrayEntry(msgspec.Struct, array_like=True):
    place: Annotated[list[str], msgspec.Meta(min_length=1)]
    dtype: Literal["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]


class _Header(msgspec.Struct):
    values: dict[str, Any]
    arrays: list[_ArrayEntry]


def pack(snapshot: Snapshot) -> bytes:
    """The bytes of a snapshot. Equal snapshots give equal bytes."""
    arrays: list[tuple[list[str], NDArray[Any]]] = []
    values = _take_out_arrays(snapshot, [], arrays)
    entries = [(place, array.dtype.str, array.shape) for place, array in arrays]
    header = msgspec.json.encode({"values": values, "arrays": entries})
    body = b"".join([_HEADER_SIZE.pack(len(header)), header, *(a.tobytes() for _, a in arrays)])
    return _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, crc32c.crc32c(body)) + body


def unpack(content: bytes) -> Snapshot:
    """The snapshot that `pack` was given. Raises StorageError for anything else."""
    if not content.startswith(_MAGIC) or len(content) < _PREAMBLE.size:
        raise StorageError("it is not a streamclust model or state")
    _, version, checksum = _PREAMBLE.unpack_from(content)
    if version == 0:
        raise StorageError("its format version is damaged")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"it is in format {version}, and this streamclust reads up to format "
            f"{FORMAT_VERSION}: upgrade streamclust"
        )
    body = memoryview(content)[_PREAMBLE.size :]
    if crc32c.crc32c(body) != checksum:
        raise StorageError("its checksum does not match: it is damaged or cut short")
    try:
        return _read_body(body)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, struct.error) as error:
        raise StorageError(f"its contents are malformed: {error}") from error


def _take_out_arrays(
    branch: Snapshot, place: list[str], arrays: list[tuple[list[str], NDArray[Any]]]
) -> Snapshot:
    values: Snapshot = {}
    for name, value in branch.items():
        if isinstance(value, np.ndarray):
            little_endian = value.astype(value.dtype.newbyteorder("<"), copy=False)
            arrays.append(([*place, name], little_endian))
        elif isinstance(value, dict):
            values[name] = _take_out_arrays(value, [*place, name], arrays)
        else:
            values[name] = value
    return values


def _read_body(body: memoryview) -> Snapshot:
    offset = _HEADER_SIZE.size + _HEADER_SIZE.unpack_from(body)[0]
    header = msgspec.json.decode(body[_HEADER_SIZE.size : offset], type=_Header)
    for entry in header.arrays:
        array = np.frombuffer(body, entry.dtype, math.prod(entry.shape), offset)
        offset += array.nbytes
        branch = header.values
        for name in entry.place[:-1]:
            branch = branch[name]
        branch[entry.place[-1]] = array.reshape(entry.shape).copy()
    return header.values
