"""Decodes a list of messages, each holding one record or many, into one batch."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, cast

import msgspec
import numpy as np
import polars as pl

from streamclust_connectors.batch import (
    ALONE,
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_RECORDS,
    BadRecord,
    Batch,
    Reject,
    RejectReason,
    check_count,
    plain_name,
)
from streamclust_connectors.messages import arrow
from streamclust_connectors.messages.records import as_record, parse_json, to_frames
from streamclust_connectors.messages.shape import MISMATCH, Shape

_ANY = msgspec.json.Decoder()
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])


class _Collector:
    """The records of a batch, in order."""

    def __init__(self) -> None:
        self.frames: list[pl.DataFrame] = []
        self.rows: list[Any] = []  # those after `frames`: each a dict, or a row of the shape
        self.has_dicts = False
        self.rejects: list[Reject] = []
        self._runs: list[tuple[int, int, int]] = []  # position, first part, number of records
        self._records = 0

    def __len__(self) -> int:
        return self._records + len(self.rejects)

    def add(self, rows: list[Any], position: int, first_part: int) -> None:
        self.rows += rows
        self._runs.append((position, first_part, len(rows)))
        self._records += len(rows)

    def add_table(self, table: pl.DataFrame, position: int) -> None:
        if self.frames and table.width and self.frames[-1].schema == table.schema:
            self.frames[-1].vstack(table, in_place=True)
        else:
            self.frames.append(table)
        self._runs.append((position, 0, table.height))
        self._records += table.height

    def to_batch(self) -> Batch:
        position, first_part, count = np.array(self._runs, np.int64).reshape(-1, 3).T
        part = np.arange(self._records) + np.repeat(first_part - (count.cumsum() - count), count)
        frames = [frame.rechunk() if frame.n_chunks() > 1 else frame for frame in self.frames]
        return Batch(frames, np.repeat(position, count), part, self.rejects)


class MessageDecoder:
    """Keep one for each stream: it is quickest on records like those it has already seen.

    `text_fields`, such as a key, are never read as numbers. With `many`, a message may hold a
    JSON array of records, a record on each line, or an Arrow table.
    """

    def __init__(self, text_fields: Iterable[str] = (), many: bool = True) -> None:
        self._text_fields = frozenset(map(plain_name, text_fields))
        self._many = many
        self._shape: Shape | None = None

    def decode(self, messages: Sequence[bytes | None], max_records: int = sys.maxsize) -> Batch:
        """Each message gives at least one record or reject. No content makes this raise.

        Decoding stops after the message with which records and rejects reach `max_records`.
        """
        messages = messages[:max_records]
        batch = self._decode_alike(messages) or self._decode_each(messages, max_records)
        return batch.reject_long_text()

    def _decode_alike(self, messages: Sequence[bytes | None]) -> Batch | None:
        """None unless each message is one record of the known shape."""
        values = cast("Sequence[bytes]", messages)
        with suppress(*MISMATCH):
            if self._shape and values and max(map(len, values)) <= MAX_MESSAGE_BYTES:
                frame = self._shape.to_frame(list(map(self._shape.decode, values)))
                return Batch([frame], np.arange(len(values)), np.full(len(values), ALONE))
        return None

    def _decode_each(self, messages: Sequence[bytes | None], max_records: int) -> Batch:
        found = _Collector()
        for position, message in enumerate(messages):
            try:
                self._decode_message(_checked(message), position, found)
            except BadRecord as bad:
                found.rejects.append(bad.at(position))
            if len(found) >= max_records:
                break
        self._make_frames(found)
        return found.to_batch()

    def _decode_message(self, message: bytes, position: int, found: _Collector) -> None:
        if self._many and message.startswith(arrow.SIGNATURES):
            table = arrow.decode_arrow(message, self._text_fields)
            self._make_frames(found)
            found.add_table(table, position)
            return
        if self._many and message[:64].lstrip().startswith(b"["):
            self._decode_array(message, position, found)
            return
        try:
            found.add([self._decode_record(message, found)], position, ALONE)
        except BadRecord as bad:
            is_json = bad.reason not in (RejectReason.NOT_JSON, RejectReason.NOT_UTF8)
            if not self._many or is_json:
                raise
            self._decode_lines(message, position, found, bad)

    def _decode_record(self, content: bytes | msgspec.Raw, found: _Collector) -> Any:
        if self._shape:
            try:
                return self._shape.decode(content)
            except MISMATCH:
                pass
        record = as_record(parse_json(content, _ANY))
        found.has_dicts = True
        return record

    def _decode_array(self, message: bytes, position: int, found: _Collector) -> None:
        if self._shape and message.count(b"{") <= MAX_MESSAGE_RECORDS:
            with suppress(*MISMATCH):
                if rows := self._shape.decode_array(message):
                    found.add(rows, position, 0)
                    return
        elements = parse_json(message, _ELEMENTS)
        if not elements:
            raise BadRecord(RejectReason.EMPTY, "it is an empty array")
        check_count(len(elements))
        if not any(memoryview(element)[0] == ord("{") for element in elements):
            raise BadRecord(RejectReason.NOT_AN_OBJECT, "it is an array with no object in it")
        self._decode_parts(elements, position, found)

    def _decode_lines(
        self, message: bytes, position: int, found: _Collector, whole: BadRecord
    ) -> None:
        """Raises `whole`, the fault of the message as one record, unless a line is a record."""
        lines = message.split(b"\n", 2 * MAX_MESSAGE_RECORDS)
        lines = [line for line in lines if line and not line.isspace()]
        if len(lines) < 2 or not any(line[:1] + line.rstrip()[-1:] == b"{}" for line in lines):
            raise whole
        check_count(len(lines))
        if self._shape:
            with suppress(*MISMATCH):
                found.add(list(map(self._shape.decode, lines)), position, 0)
                return
        self._decode_parts(lines, position, found)

    def _decode_parts(
        self, contents: Sequence[bytes | msgspec.Raw], position: int, found: _Collector
    ) -> None:
        for part, content in enumerate(contents):
            try:
                found.add([self._decode_record(content, found)], position, part)
            except BadRecord as bad:
                found.rejects.append(bad.at(position, part, bytes(content)))

    def _make_frames(self, found: _Collector) -> None:
        """Lay out the collected rows as columns. If any did not fit the shape, learn it afresh."""
        rows, has_dicts, shape = found.rows, found.has_dicts, self._shape
        found.rows, found.has_dicts = [], False
        if not rows:
            return
        if shape and not has_dicts:
            found.frames.append(shape.to_frame(rows))
            return
        if shape:
            rows = [row if type(row) is dict else shape.to_record(row) for row in rows]
        found.frames += to_frames(rows, self._text_fields)
        schema = found.frames[-1].schema
        if schema and not (shape and shape.schema == schema):
            with suppress(ValueError):
                self._shape = Shape(schema, self._text_fields)


def _checked(message: bytes | None) -> bytes:
    if message is None:
        raise BadRecord(RejectReason.NULL, "the message has no value")
    if len(message) > MAX_MESSAGE_BYTES:
        detail = f"it is {len(message):,} bytes long, and the limit is {MAX_MESSAGE_BYTES:,}"
        raise BadRecord(RejectReason.TOO_LARGE, detail)
    if not message or message.isspace():
        raise BadRecord(RejectReason.EMPTY, "the message is empty")
    return message
