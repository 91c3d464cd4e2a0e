"""Tells which format a message, line or element of an array is in, and hands it to that one."""

import re

import msgspec

from streamclust_connectors.messages import holes, influx, records, senml
from streamclust_connectors.messages.holes import Hole
from streamclust_connectors.messages.records import Record, as_record, parse_json

_ANY = msgspec.json.Decoder()
_TIME_BEFORE_JSON = re.compile(rb"([1-9]\d{8,18}),(?=\{)")
_SMALLEST_TIME = 10**8


def decode_text(content: bytes) -> list[Record]:
    """The record in anything but an array. Only SenML's older form gives several."""
    if content.startswith(b"{"):
        return _decode_json(content)
    if timed := _TIME_BEFORE_JSON.match(content):
        return [{"time": int(timed[1])} | each for each in _decode_json(content[timed.end() :])]
    return [influx.decode_line(content)] if influx.START.match(content) else _decode_json(content)


def decode_whole(message: bytes) -> list[Record]:
    """The same, or the records of a SenML pack."""
    return senml.decode_pack(message) or decode_text(message)


def looks_like_a_record(line: bytes) -> bool:
    is_object = line[:1] + line.rstrip()[-1:] == b"{}"
    return is_object or bool(influx.START.match(line) or _TIME_BEFORE_JSON.match(line))


def find_holes(content: bytes) -> list[Hole]:
    """Where the values stand in the text of a sound record."""
    timed = _TIME_BEFORE_JSON.match(content)
    if not timed and not content.startswith((b"{", b"[")):
        return influx.find_holes(content)
    start = timed.end() if timed else 0
    time = [Hole(*timed.span(1), holes.INTEGER, _SMALLEST_TIME)] if timed else []
    if content.startswith(b"[") or senml.has_draft_form(parse_json(content[start:], _ANY)):
        return time + senml.find_holes(content, first_place=len(time))
    return time + records.find_holes(content, start)


def places(content: bytes) -> int:
    """Where else a record of this template is read as it is on its own."""
    is_line = b"\n" not in content and not content.startswith(b"[")
    is_element = content.startswith(b"{") and not senml.START.match(b"[" + content)
    return holes.WHOLE_MESSAGE | holes.IN_LINES * is_line | holes.IN_ARRAY * is_element


def _decode_json(content: bytes) -> list[Record]:
    value = parse_json(content, _ANY)
    return senml.decode_draft(value) or [as_record(value)]
