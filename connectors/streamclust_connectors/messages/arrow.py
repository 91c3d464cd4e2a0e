"""Messages that hold an Arrow IPC stream or file.

nanoarrow reads them, since it checks every offset; polars aborts the process on a wrong one.
"""

import struct
from collections.abc import Collection

import polars as pl

from streamclust_connectors.batch import (
    MAX_MESSAGE_BYTES,
    BadRecord,
    RejectReason,
    check_count,
    check_names,
    frame_of,
    plain_name,
)
from streamclust_connectors.messages.names import without_patterns

_FILE = b"ARROW1\0\0"
_CONTINUATION = b"\xff\xff\xff\xff"
SIGNATURES = (_FILE, _CONTINUATION)

# Columns can share their bytes, so a small message could otherwise unfold without limit.
MAX_UNPACKED_BYTES = 4 * MAX_MESSAGE_BYTES

_FAULTS = (
    RuntimeError,
    ValueError,
    TypeError,
    struct.error,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)

# From Message.fbs: the kinds of header, and the places of fields in their tables.
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
_HEADER_TYPE, _HEADER, _BODY_LENGTH = 1, 2, 3
_DICTIONARY_DATA = 1
_LENGTH, _COMPRESSION = 0, 3


def decode_arrow(message: bytes, text_fields: Collection[str]) -> pl.DataFrame:
    """The table in a message, with Float64 and String columns. Raises BadRecord."""
    import nanoarrow  # here, since few streams need it and every command would wait for it

    stream = message.removeprefix(_FILE)
    try:
        if not stream.startswith(_CONTINUATION):
            raise ValueError("write it in the streaming format, as polars' write_ipc_stream does")
        rows = _count_rows(stream)
        if not rows:
            raise BadRecord(RejectReason.EMPTY, "it is an Arrow table with no rows")
        with nanoarrow.ArrayStream.from_readable(stream) as batches:
            fields = list(batches.schema.fields)
            check_names([field.name for field in fields])
            _check_unpacked_size(8 * rows * len(fields))
            for field in fields:
                if field.n_fields:
                    raise ValueError(f"the column {field.name!r} is nested: flatten it")
            table = without_patterns(pl.DataFrame(batches.read_all()))
        _check_unpacked_size(sum(map(text_size, table)))
        return frame_of({c.name: plain_column(c, text_fields) for c in table}, table.height)
    except _FAULTS as error:
        problem = str(error).partition("\n")[0][:200]
        raise BadRecord(RejectReason.BAD_ARROW, f"it is not usable Arrow IPC: {problem}") from None


def plain_column(column: pl.Series, text_fields: Collection[str]) -> pl.Series:
    """Any flat column as Float64 or String. A duration is in seconds."""
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True)
    elif column.dtype == pl.Time:
        column = column.dt.to_string("%T%.f")  # a cast would drop the fraction
    elif column.dtype == pl.Binary:
        column = pl.Series(column.name, [*map(_as_text, column.to_list())], pl.String)
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    wanted = pl.Float64 if is_number and plain_name(column.name) not in text_fields else pl.String
    return column if column.dtype == wanted else column.cast(wanted)


def _as_text(value: bytes | None) -> str | None:
    """Some writers store text as plain bytes. Others, such as a UUID, are given in hexadecimal."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError as error:
        return f"0x{error.object.hex()}"


def text_size(column: pl.Series) -> int:
    """The bytes of text in a column, once each cell has its own."""
    if column.dtype in (pl.Categorical, pl.Enum):
        sizes = column.cat.len_bytes()
    elif column.dtype in (pl.String, pl.Binary):
        sizes = column.cast(pl.Binary).bin.size()
    else:
        return 0
    return int(sizes.cast(pl.Int64).sum())


def _check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        detail = f"it would unpack to more than {MAX_UNPACKED_BYTES:,} bytes"
        raise BadRecord(RejectReason.TOO_LARGE, detail)


def _count_rows(stream: bytes) -> int:
    """Walk the headers, to learn what no reader tells before it has allocated the memory."""
    rows = start = 0
    while start < len(stream):
        (size,) = struct.unpack_from("<I", stream, start + len(_CONTINUATION))
        if not size and stream.startswith(_CONTINUATION, start + 8):
            raise ValueError("a second stream follows the first: send each as its own message")
        if not size:
            break
        start += 8
        message = _Table(stream[start : start + size], 0)
        kind = message.number(_HEADER_TYPE, "<B")
        if kind in (_DICTIONARY_BATCH, _RECORD_BATCH):
            header = message.table(_HEADER)
            batch = header if kind == _RECORD_BATCH else header.table(_DICTIONARY_DATA)
            if batch.find(_COMPRESSION):
                raise ValueError("its buffers are compressed: leave compression to Kafka")
            check_count(batch.number(_LENGTH, "<Q"))
            rows += batch.number(_LENGTH, "<Q") if kind == _RECORD_BATCH else 0
            check_count(rows)
        start += size + message.number(_BODY_LENGTH, "<Q")
    if start > len(stream):
        raise ValueError("it is cut short")
    return rows


class _Table:
    """The FlatBuffers table to which the offset stored at `pointer` leads."""

    def __init__(self, buffer: bytes, pointer: int) -> None:
        self._buffer = buffer
        self._start = pointer + self._read("<I", pointer)
        self._vtable = self._start - self._read("<i", self._start)

    def find(self, field: int) -> int:
        """Where a field is stored, or 0 if it is absent."""
        entry = 4 + 2 * field
        offset = entry < self._read("<H", self._vtable) and self._read("<H", self._vtable + entry)
        return offset and self._start + offset

    def number(self, field: int, code: str) -> int:
        return self._read(code, place) if (place := self.find(field)) else 0

    def table(self, field: int) -> "_Table":
        return _Table(self._buffer, self.find(field))

    def _read(self, code: str, place: int) -> int:
        return int(struct.unpack_from(code, self._buffer, place)[0])
