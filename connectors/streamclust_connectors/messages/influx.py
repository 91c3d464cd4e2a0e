"""InfluxDB's line protocol: `measurement,tag=value field=1.5,other="text" 1693578651702386000`."""

import re
from functools import lru_cache

from streamclust_connectors.batch import BadRecord, RejectReason, check_names
from streamclust_connectors.messages import holes
from streamclust_connectors.messages.holes import Hole
from streamclust_connectors.messages.records import Record, read_number

_NAME = r"(?:[^,= \\\n]++|\\.)++"
_VALUE = r'"(?:[^"\\]|\\.)*+"|[^,"\s]++'
_MEASUREMENT = r"(?![#\[{\"\s])(?:[^, \\\n]++|\\.)++"
_SERIES = rf"{_MEASUREMENT}(?:,{_NAME}={_NAME})*+"
_FIELDS = rf"{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+"

START = re.compile(rf"[ \t]*+{_SERIES} ++{_NAME}=".encode())

_LINE = re.compile(rf"[ \t]*+({_SERIES}) ++({_FIELDS})(?: ++(-?\d{{1,19}}))?\s*", re.ASCII)
_FIELD = re.compile(rf"({_NAME})=({_VALUE})", re.ASCII)
_TAG = re.compile(rf"^({_MEASUREMENT})|,({_NAME})=({_NAME})", re.ASCII)
_NUMBER = re.compile(
    r"(-?\d{1,19})i|(\d{1,20})u|(-?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)", re.ASCII
)
_ESCAPED_IN_NAME = re.compile(r"\\([,= \\])")
_ESCAPED_IN_TEXT = re.compile(r'\\(["\\])')
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], 0)
# What Go's zero time, which Telegraf writes for a reading with none, overflows to in nanoseconds.
_NO_TIME = "-6795364578871345152"
_LONGEST_REMEMBERED_SERIES = 512


def is_line(line: bytes) -> bool:
    try:
        return bool(START.match(line) and decode_line(line))
    except BadRecord:
        return False


def decode_line(line: bytes) -> Record:
    """The `measurement`, tags, fields and any `time`, side by side. Raises BadRecord."""
    try:
        parts = _LINE.fullmatch(line.decode())
    except UnicodeDecodeError as error:
        raise BadRecord(RejectReason.NOT_UTF8, f"byte {error.start} is not UTF-8") from None
    if not parts:
        raise _bad("it is not a measurement, its fields and a time, with a space between each")
    series, fields, time = parts.groups()
    tags = (_tags if len(series) > _LONGEST_REMEMBERED_SERIES else _known_tags)(series)
    record = dict(tags)
    for escaped, value in _FIELD.findall(fields):
        name = _unescaped(escaped)
        record[f"{name}.1" if name in tags else name] = _value(name, value)
    if time and time != _NO_TIME:
        record["time"] = int(time)
    check_names(record)
    return record


def find_holes(line: bytes) -> list[Hole]:
    """The measurement, the value of each tag and field, and the time."""
    text = line.decode("latin-1")  # so that places count bytes
    if not (parts := _LINE.fullmatch(text)):
        return []
    tags = _TAG.finditer(text, 0, parts.end(1))
    found = [Hole(*tag.span(1 if tag[1] else 3), holes.BARE) for tag in tags]
    for field in _FIELD.finditer(text, *parts.span(2)):
        start, end = field.span(2)
        if not (number := _NUMBER.fullmatch(field[2])):
            found.append(Hole(start, end, holes.FLAG if field[2] in _BOOLEANS else holes.STRING))
        elif number[3]:
            found.append(Hole(start, end, holes.NUMBER))
        else:
            hole = Hole(start, end - 1, holes.INTEGER)
            found.append(hole._replace(least=0) if number[2] else hole)
    if parts[3] and parts[3] != _NO_TIME:
        found.append(Hole(*parts.span(3), holes.INTEGER, least=0))
    return found


def _tags(series: str) -> Record:
    (measurement, _, _), *tags = _TAG.findall(series)
    named = {_unescaped(name): _unescaped(value) for _, name, value in tags}
    return {"measurement": _unescaped(measurement), **named}


_known_tags = lru_cache(maxsize=10_000)(_tags)


def _value(name: str, text: str) -> float | str:
    if number := _NUMBER.fullmatch(text):
        return read_number(number[3] or text[:-1])
    if text.startswith('"'):
        return _ESCAPED_IN_TEXT.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    if text not in _BOOLEANS:
        raise _bad(f"the field {name[:40]!r} is neither a number, a boolean nor quoted text")
    return _BOOLEANS[text]


def _unescaped(name: str) -> str:
    return _ESCAPED_IN_NAME.sub(r"\1", name) if "\\" in name else name


def _bad(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_LINE_PROTOCOL, detail)
