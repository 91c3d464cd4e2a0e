"""Decodes a list of messages, each holding one record or many, into one batch."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from streamclust_connectors.batch import (
    ALONE,
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_RECORDS,
    BadRecord,
    Batch,
    RejectReason,
    check_count,
    count_byte,
    plain_name,
)
from streamclust_connectors.messages import arrow, influx, senml
from streamclust_connectors.messages.collector import BLOCK, Collector
from streamclust_connectors.messages.records import as_record, parse_json
from streamclust_connectors.messages.shape import MISMATCH, Shape

_ANY = msgspec.json.Decoder()
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ARRAY_START = re.compile(rb"\s*\[")
_TIME_BEFORE_JSON = re.compile(rb"(\d{9,19}),(?=\{)")
_NOT_ONE_VALUE = (RejectReason.NOT_JSON, RejectReason.NOT_UTF8)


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
            if _add_alike(block, start, ALONE, found):
                continue
            for position, message in enumerate(block, start):
                if len(found) >= max_records:
                    break
                try:
                    self._decode_message(_checked(message), position, found)
                except BadRecord as bad:
                    found.add_reject(bad.at(position))
        batch = found.to_batch()
        self._shape = found.shape
        return batch.reject_long_text()

    def _decode_message(self, message: bytes, position: int, found: Collector) -> None:
        if message.startswith(arrow.SIGNATURES):
            found.add_table(arrow.decode_arrow(message, self._text_fields), position)
        elif _ARRAY_START.match(message):
            _decode_array(message, position, found)
        elif influx.START.match(message) and b"\n" in message.rstrip():
            _decode_parts(_lines_of(message), position, found)
        else:
            try:
                _decode_text(message, position, ALONE, found)
            except BadRecord as bad:
                lines = _lines_of(message) if bad.reason in _NOT_ONE_VALUE else []
                if b"\n" not in message.strip() or not any(map(_is_record, lines)):
                    raise
                _decode_parts(lines, position, found)


def _add_alike(contents: Sequence[Any], position: int, part: int, found: Collector) -> bool:
    """Add them all at once, if each is a record of the known shape, or each is a line."""
    try:
        if not contents or max(map(len, contents)) > MAX_MESSAGE_BYTES:
            return False
        are_lines = influx.are_lines(contents)
        rows = list(map(found.shape.decode, contents)) if found.shape and not are_lines else []
    except MISMATCH:
        return False
    if are_lines:
        found.add_lines(contents, position, part)
    elif rows:
        found.add_rows(rows, position, part)
    return are_lines or bool(rows)


def _decode_text(content: bytes, position: int, part: int, found: Collector) -> int:
    """Add a message, line or element, and count its records. The older SenML gives several."""
    timed = _TIME_BEFORE_JSON.match(content)
    if not timed and _add_alike([content], position, part, found):
        return 1
    value = parse_json(content[timed.end() :] if timed else content, _ANY)
    records = senml.decode_draft(value) or [as_record(value, found.branches)]
    if timed:
        records = [{"time": int(timed[1])} | record for record in records]
    found.add_dicts(records, position, max(part, 0) if len(records) > 1 else part)
    return len(records)


def _decode_array(message: bytes, position: int, found: Collector) -> None:
    if records := senml.decode_pack(message):
        found.add_dicts(records, position, 0)
        return
    if found.shape and count_byte(message, "{") <= MAX_MESSAGE_RECORDS:
        with suppress(*MISMATCH):
            if rows := found.shape.decode_array(message):
                found.add_rows(rows, position, 0)
                return
    elements = parse_json(message, _ELEMENTS)
    if not elements:
        raise BadRecord(RejectReason.EMPTY, "it is an empty array")
    if not any(memoryview(element)[0] == ord("{") for element in elements):
        raise BadRecord(RejectReason.NOT_AN_OBJECT, "it is an array with no object in it")
    _decode_parts(elements, position, found)


def _lines_of(message: bytes) -> list[bytes]:
    """Those that are not blank or comments, up to one more than a message may hold."""
    lines = (line.rstrip(b"\r\n") for line in io.BytesIO(message))
    filled = (line for line in lines if line.lstrip()[:1] not in (b"", b"#"))
    return list(islice(filled, MAX_MESSAGE_RECORDS + 1))


def _is_record(line: bytes) -> bool:
    is_object = line[:1] + line.rstrip()[-1:] == b"{}"
    return is_object or bool(influx.START.match(line) or _TIME_BEFORE_JSON.match(line))


def _decode_parts(contents: Sequence[bytes | msgspec.Raw], position: int, found: Collector) -> None:
    check_count(len(contents))
    part = 0
    for start in range(0, len(contents), BLOCK):
        block = contents[start : start + BLOCK]
        if _add_alike(block, position, part, found):
            part += len(block)
            continue
        for content in map(bytes, block):
            try:
                part += _decode_text(content, position, part, found)
            except BadRecord as bad:
                found.add_reject(bad.at(position, part, content))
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
