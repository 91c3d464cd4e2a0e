"""Decodes a list of messages, each holding one record or many, into one batch."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse, islice
from typing import Any

import msgspec
import numpy as np

from streamclust_connectors.batch import (
    ALONE,
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_RECORDS,
    BadRecord,
    Batch,
    RejectReason,
    check_count,
    plain_name,
)
from streamclust_connectors.messages import arrow, influx, senml
from streamclust_connectors.messages.collector import BLOCK, Collector
from streamclust_connectors.messages.records import Record, as_record, parse_json
from streamclust_connectors.messages.shape import MISMATCH, Shape

_ANY = msgspec.json.Decoder()
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ARRAY_START = re.compile(rb"\s*\[")
_TIMED_JSON = re.compile(rb"(\d{9,19}),(\{.*)", re.DOTALL)
_NOT_ONE_VALUE = (RejectReason.NOT_JSON, RejectReason.NOT_UTF8, RejectReason.BAD_LINE_PROTOCOL)


class MessageDecoder:
    """Keep one for each stream: it is quickest on records like those it has already seen.

    `text_fields`, such as a key, are never read as numbers. A message may hold one JSON object,
    an array of them, one on each line, a SenML pack, InfluxDB line protocol or an Arrow table.
    """

    def __init__(self, text_fields: Iterable[str] = ()) -> None:
        self._text_fields = frozenset(map(plain_name, text_fields))
        self._shape: Shape | None = None

    def decode(self, messages: Sequence[bytes | None], max_records: int = sys.maxsize) -> Batch:
        """Each message gives at least one record or reject. No content makes this raise.

        Decoding stops after the message with which records and rejects reach `max_records`.
        """
        found = Collector(self._shape, self._text_fields)
        for start in range(0, len(messages), BLOCK):
            block = messages[start : start + min(BLOCK, max(max_records - len(found), 0))]
            if rows := _decode_alike(block, found.shape):
                found.add(rows, start, ALONE)
                continue
            for position, message in enumerate(block, start):
                if len(found) >= max_records:
                    break
                try:
                    self._decode_message(_checked(message), position, found)
                except BadRecord as bad:
                    found.rejects.append(bad.at(position))
        batch = found.to_batch()
        self._shape = found.shape
        return batch.reject_long_text()

    def _decode_message(self, message: bytes, position: int, found: Collector) -> None:
        if message.startswith(arrow.SIGNATURES):
            found.add_table(arrow.decode_arrow(message, self._text_fields), position)
        elif _ARRAY_START.match(message):
            _decode_array(message, position, found)
        else:
            try:
                records = _decode_text(message, found)
            except BadRecord as bad:
                if bad.reason not in _NOT_ONE_VALUE:
                    raise
                _decode_lines(message, position, found, bad)
            else:
                found.add(records, position, ALONE if len(records) == 1 else 0)


def _decode_alike(messages: Sequence[Any], shape: Shape | None) -> list[Any]:
    """A row for each message if they are all records of this shape, and otherwise none."""
    with suppress(*MISMATCH):
        if shape and messages and max(map(len, messages)) <= MAX_MESSAGE_BYTES:
            return list(map(shape.decode, messages))
    return []


def _decode_text(content: bytes | msgspec.Raw, found: Collector) -> list[Any]:
    """The record in a message, line or element. Only SenML's older form gives several."""
    if influx.START.match(content):
        return [influx.decode_line(bytes(content))]
    if found.shape:
        try:
            return [found.shape.decode(content)]
        except MISMATCH:
            pass
    if timed := _TIMED_JSON.fullmatch(content):
        return [{"time": int(timed[1])} | record for record in _decode_json(timed[2], found)]
    return _decode_json(content, found)


def _decode_json(content: bytes | msgspec.Raw, found: Collector) -> list[Record]:
    value = parse_json(content, _ANY)
    return senml.decode_draft(value) or [as_record(value, found.branches)]


def _decode_array(message: bytes, position: int, found: Collector) -> None:
    if senml.START.match(message) and (records := senml.decode_pack(message)):
        found.add(records, position, 0)
        return
    if found.shape and _count_braces(message) <= MAX_MESSAGE_RECORDS:
        with suppress(*MISMATCH):
            if rows := found.shape.decode_array(message):
                found.add(rows, position, 0)
                return
    elements = parse_json(message, _ELEMENTS)
    if not elements:
        raise BadRecord(RejectReason.EMPTY, "it is an empty array")
    check_count(len(elements))
    if not any(memoryview(element)[0] == ord("{") for element in elements):
        raise BadRecord(RejectReason.NOT_AN_OBJECT, "it is an array with no object in it")
    _decode_parts(elements, position, found)


def _count_braces(message: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(message, np.uint8) == ord("{")))


def _decode_lines(message: bytes, position: int, found: Collector, whole: BadRecord) -> None:
    """Raises `whole`, the fault of the message as one record, unless a line looks like a record."""
    lines = list(islice(filterfalse(bytes.isspace, io.BytesIO(message)), MAX_MESSAGE_RECORDS + 1))
    if len(lines) < 2 or not any(map(_looks_like_a_record, lines)):
        raise whole
    check_count(len(lines))
    _decode_parts([line for line in lines if not line.startswith(b"#")], position, found)


def _looks_like_a_record(line: bytes) -> bool:
    is_object = line[:1] + line.rstrip()[-1:] == b"{}"
    return is_object or bool(influx.START.match(line) or _TIMED_JSON.fullmatch(line))


def _decode_parts(contents: Sequence[bytes | msgspec.Raw], position: int, found: Collector) -> None:
    part = 0
    for start in range(0, len(contents), BLOCK):
        block = contents[start : start + BLOCK]
        if rows := _decode_alike(block, found.shape):
            found.add(rows, position, part)
            part += len(rows)
            continue
        for content in block:
            try:
                found.add(rows := _decode_text(content, found), position, part)
                part += len(rows)
            except BadRecord as bad:
                found.rejects.append(bad.at(position, part, bytes(content).rstrip(b"\r\n")))
                part += 1


def _checked(message: bytes | None) -> bytes:
    if message is None:
        raise BadRecord(RejectReason.NULL, "the message has no value")
    if len(message) > MAX_MESSAGE_BYTES:
        detail = f"it is {len(message):,} bytes long, and the limit is {MAX_MESSAGE_BYTES:,}"
        raise BadRecord(RejectReason.TOO_LARGE, detail)
    if not message or message.isspace():
        raise BadRecord(RejectReason.EMPTY, "the message is empty")
    return message
