"""Decodes a list of messages, each holding one record or many, into one batch."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from typing import TYPE_CHECKING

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
from streamclust_connectors.messages import arrow, forms, holes, senml
from streamclust_connectors.messages.collector import Collector
from streamclust_connectors.messages.holes import Scanned
from streamclust_connectors.messages.records import Record, parse_json

if TYPE_CHECKING:
    from streamclust_connectors.messages.templates import Templates

# A short stream does not repay loading the scanner. After that, only some of the records that
# match no template are learnt from, since learning costs as much as decoding twenty.
RECORDS_BEFORE_LEARNING = 2_500
LEARNING_INTERVAL = 127

_BLOCK_BYTES = 4 << 20
_BLOCK_MESSAGES = 8_192
_FEWEST_SCANNED_PARTS = 100
_LONGEST_TEMPLATE = 1 << 16

_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ARRAY_START = re.compile(rb"\s*\[")
_NOT_ONE_VALUE = (RejectReason.NOT_JSON, RejectReason.NOT_UTF8, RejectReason.BAD_LINE_PROTOCOL)


class MessageDecoder:
    """Keep one for each stream: it is quickest on records like those it has already seen.

    `text_fields`, such as a key, are never read as numbers. A message may hold one JSON object,
    an array of them, one on each line, a SenML pack, InfluxDB line protocol or an Arrow table.
    """

    def __init__(self, text_fields: Iterable[str] = ()) -> None:
        self._text_fields = frozenset(map(plain_name, text_fields))
        self._templates: Templates | None = None
        self._until_learning = RECORDS_BEFORE_LEARNING

    def decode(self, messages: Sequence[bytes | None], max_records: int = sys.maxsize) -> Batch:
        """Each message gives at least one record or reject. No content makes this raise.

        Decoding stops after the message with which records and rejects reach `max_records`.
        """
        found, start = Collector(self._text_fields), 0
        while start < len(messages) and len(found) < max_records:
            most = (
                _BLOCK_MESSAGES if self._templates else max(self._until_learning, LEARNING_INTERVAL)
            )
            block = messages[start : start + min(most, max_records - len(found))]
            start += self._decode_block(block, start, found, max_records)
        return found.to_batch().reject_long_text()

    def _decode_block(
        self, messages: Sequence[bytes | None], start: int, found: Collector, max_records: int
    ) -> int:
        """Decode as many of `messages` as fit a block and the batch, and return that number."""
        contents = [message or b"" for message in messages]
        sizes = np.fromiter(map(len, contents), np.int64, len(contents))
        taken = max(int(sizes.cumsum().searchsorted(_BLOCK_BYTES)), 1)
        counts, parts, table = self._scan(contents[:taken], holes.WHOLE_MESSAGE)
        before, end = counts.cumsum() - counts, 0
        for place in np.flatnonzero(counts == 0).tolist():
            if len(found) + before.item(place) >= max_records:
                break
            end = place + 1
            try:
                self._decode_message(_checked(messages[place]), start + place, found)
            except BadRecord as bad:
                found.rejects.append(bad.at(start + place))
        end = max(end, int(before.searchsorted(max_records - len(found))))
        position = np.repeat(np.arange(start, start + end), counts[:end])
        if table is not None and (rows := len(position)):
            found.add_table(table if rows == len(parts) else table[:rows], position, parts[:rows])
        return end

    def _scan(self, contents: Sequence[bytes | msgspec.Raw], place: int) -> Scanned:
        scanned = self._templates.scan(contents, place) if self._templates else None
        return scanned or Scanned(np.zeros(len(contents), np.int64), np.empty(0, np.int64), None)

    def _decode_message(self, message: bytes, position: int, found: Collector) -> None:
        if message.startswith(arrow.SIGNATURES):
            table = arrow.decode_arrow(message, self._text_fields)
            found.add_table(table, position, np.arange(table.height))
        elif not _ARRAY_START.match(message):
            try:
                records = self._noted(message, forms.decode_text(message))
            except BadRecord as bad:
                if bad.reason not in _NOT_ONE_VALUE:
                    raise
                self._decode_parts(_lines_of(message, bad), position, found)
            else:
                found.add(records, position, ALONE if len(records) == 1 else 0)
        elif records := senml.decode_pack(message):
            found.add(self._noted(message, records), position, 0)
        else:
            self._decode_parts(_elements_of(message), position, found)

    def _decode_parts(
        self, contents: Sequence[bytes | msgspec.Raw], position: int, found: Collector
    ) -> None:
        missed: Sequence[int] = range(len(contents))
        table = None
        if len(contents) >= _FEWEST_SCANNED_PARTS:
            counts, _, table = self._scan(contents, holes.IN_LINES)
            missed = np.flatnonzero(counts == 0).tolist()
        extra = np.zeros(len(contents), np.int64)  # the older SenML can give several records
        surplus = 0
        for place in missed:
            content = bytes(contents[place])
            try:
                records = self._noted(content, forms.decode_text(content))
            except BadRecord as bad:
                found.rejects.append(bad.at(position, place + surplus, content.rstrip(b"\r\n")))
                continue
            found.add(records, position, place + surplus)
            if len(records) > 1:
                extra[place] = len(records) - 1
                surplus += len(records) - 1
        if table is not None:
            found.add_table(table, position, np.flatnonzero(counts) + extra.cumsum()[counts > 0])

    def _noted(self, content: bytes, records: list[Record]) -> list[Record]:
        """The same records, after now and then learning the template of their `content`."""
        self._until_learning -= 1
        if self._until_learning <= 0 and len(records) == 1 and len(content) <= _LONGEST_TEMPLATE:
            from streamclust_connectors.messages.templates import Templates

            self._templates = self._templates or Templates(self._text_fields)
            self._templates.learn(content.strip(b" \t\r\n"), records[0])
            self._until_learning = LEARNING_INTERVAL
        return records


def compile_scanner() -> None:
    """Load or compile now what a long stream of text would otherwise pause for."""
    from streamclust_connectors.messages.templates import Templates

    templates = Templates(())
    templates.learn(example := b'{"kind":"a"}', {"kind": "a"})
    templates.scan([example], holes.WHOLE_MESSAGE)


def _elements_of(array: bytes) -> list[msgspec.Raw]:
    elements: list[msgspec.Raw] = parse_json(array, _ELEMENTS)
    if not elements:
        raise BadRecord(RejectReason.EMPTY, "it is an empty array")
    check_count(len(elements))
    if not any(memoryview(element)[0] == ord("{") for element in elements):
        raise BadRecord(RejectReason.NOT_AN_OBJECT, "it is an array with no object in it")
    return elements


def _lines_of(message: bytes, whole: BadRecord) -> list[bytes]:
    """Raises `whole`, the fault of the message as one record, unless a line looks like a record."""
    lines = list(islice(filterfalse(bytes.isspace, io.BytesIO(message)), MAX_MESSAGE_RECORDS + 1))
    if len(lines) < 2 or not any(map(forms.looks_like_a_record, lines)):
        raise whole
    check_count(len(lines))
    return [line for line in lines if not line.lstrip().startswith(b"#")]


def _checked(message: bytes | None) -> bytes:
    if message is None:
        raise BadRecord(RejectReason.NULL, "the message has no value")
    if len(message) > MAX_MESSAGE_BYTES:
        detail = f"it is {len(message):,} bytes long, and the limit is {MAX_MESSAGE_BYTES:,}"
        raise BadRecord(RejectReason.TOO_LARGE, detail)
    if not message or message.isspace():
        raise BadRecord(RejectReason.EMPTY, "the message is empty")
    return message
