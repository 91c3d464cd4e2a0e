"""Decodes a list of messages, each holding one record or many, into one batch."""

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
    plain_name,
)
from streamclust_connectors.messages.records import as_record, parse_json, to_frames
from streamclust_connectors.messages.shape import MISMATCH, Shape

_ANY = msgspec.json.Decoder()
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])


class _Collector:
    """The records of a batch in order, each as a dict or a row of the current shape."""

    def __init__(self) -> None:
        self.rows: list[Any] = []
        self.has_dicts = False
        self.rejects: list[Reject] = []
        self.runs: list[tuple[int, int, int]] = []  # position, first part, number of records

    def add(self, rows: list[Any], position: int, first_part: int) -> None:
        self.rows += rows
        self.runs.append((position, first_part, len(rows)))

    def to_batch(self, frames: list[pl.DataFrame]) -> Batch:
        position, first_part, count = np.array(self.runs, np.int64).reshape(-1, 3).T
        part = np.arange(count.sum()) + np.repeat(first_part - (count.cumsum() - count), count)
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

    def decode(self, messages: Sequence[bytes | None]) -> Batch:
        """Each message gives at least one record or reject. No content makes this raise."""
        return (self._decode_alike(messages) or self._decode_each(messages)).reject_long_text()

    def _decode_alike(self, messages: Sequence[bytes | None]) -> Batch | None:
        """None unless each message is one record of the known shape."""
        values = cast("Sequence[bytes]", messages)
        with suppress(*MISMATCH):
            if self._shape and values and max(map(len, values)) <= MAX_MESSAGE_BYTES:
                frame = self._shape.to_frame(list(map(self._shape.decode, values)))
                return Batch([frame], np.arange(len(values)), np.full(len(values), ALONE))
        return None

    def _decode_each(self, messages: Sequence[bytes | None]) -> Batch:
        found = _Collector()
        for position, message in enumerate(messages):
            try:
                self._decode_message(_checked(message), position, found)
            except BadRecord as bad:
                found.rejects.append(bad.at(position))
        return found.to_batch(self._take_frames(found))

    def _decode_message(self, message: bytes, position: int, found: _Collector) -> None:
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
        _check_count(len(elements))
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
        _check_count(len(lines))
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

    def _take_frames(self, found: _Collector) -> list[pl.DataFrame]:
        """The collected rows as columns. If any did not fit the shape, learn it afresh."""
        rows, has_dicts, shape = found.rows, found.has_dicts, self._shape
        found.rows, found.has_dicts = [], False
        if shape and not has_dicts:
            return [shape.to_frame(rows)] if rows else []
        if shape:
            rows = [row if type(row) is dict else shape.to_record(row) for row in rows]
        frames = to_frames(rows, self._text_fields)
        if frames and frames[-1].width and not (shape and shape.schema == frames[-1].schema):
            with suppress(ValueError):
                self._shape = Shape(frames[-1].schema, self._text_fields)
        return frames


def _checked(message: bytes | None) -> bytes:
    if message is None:
        raise BadRecord(RejectReason.NULL, "the message has no value")
    if len(message) > MAX_MESSAGE_BYTES:
        detail = f"it is {len(message):,} bytes long, and the limit is {MAX_MESSAGE_BYTES:,}"
        raise BadRecord(RejectReason.TOO_LARGE, detail)
    if not message or message.isspace():
        raise BadRecord(RejectReason.EMPTY, "the message is empty")
    return message


def _check_count(records: int) -> None:
    if records > MAX_MESSAGE_RECORDS:
        detail = f"it holds more than {MAX_MESSAGE_RECORDS:,} records"
        raise BadRecord(RejectReason.TOO_LARGE, detail)
