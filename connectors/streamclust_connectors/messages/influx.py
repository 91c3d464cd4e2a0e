"""InfluxDB's line protocol: `measurement,tag=value field=1.5,other="text" 1693578651702386000`."""

import re
from functools import lru_cache

from streamclust_connectors.batch import BadRecord, RejectReason, check_names
from streamclust_connectors.messages.records import Record

_NAME = r"(?:[^,= \\\n]++|\\.)++"
_VALUE = r'"(?:[^"\\]|\\.)*+"|[^," \n]++'
_SERIES = rf"(?![#\[{{\"])(?:[^, \\\n]++|\\.)++(?:,{_NAME}={_NAME})*+"

START = re.compile(rf"{_SERIES} {_NAME}=".encode())

_LINE = re.compile(
    rf"({_SERIES}) ({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: (-?\d{{1,19}}))?\s*"
)
_PAIR = re.compile(rf"({_NAME})=({_VALUE})")
_PLAIN_NUMBERS = re.compile(r"(?:[^,=\\]++=-?[0-9]++(?:\.[0-9]++|i)?+(?:,|$))++")
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_MEASUREMENT = re.compile(r"(?:[^,\\]|\\.)+")
_NUMBER = re.compile(r"(-?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)[iu]?")
_ESCAPED_IN_NAME = re.compile(r"\\([,= ])")
_ESCAPED_IN_TEXT = re.compile(r'\\(["\\])')
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1.0)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], 0.0)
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
    record = dict((_tags if len(series) > _LONGEST_REMEMBERED_SERIES else _known_tags)(series))
    if _PLAIN_NUMBERS.fullmatch(fields):
        cells = f"{fields},".replace("i,", ",").replace("=", ",").split(",")
        record.update(zip(cells[:-1:2], map(float, cells[1::2]), strict=True))
    else:
        for name, value in _PAIR.findall(fields):
            record[_unescaped(name)] = _value(name, value)
    if time and time != _NO_TIME:
        record["time"] = float(time)
    check_names(record)
    return record


def _tags(series: str) -> Record:
    measurement = _MEASUREMENT.findall(series)[0]
    tags = _TAG.findall(series, len(measurement))
    named = {_unescaped(name): _unescaped(value) for name, value in tags}
    return {"measurement": _unescaped(measurement), **named}


_known_tags = lru_cache(maxsize=10_000)(_tags)


def _value(name: str, text: str) -> float | str:
    if number := _NUMBER.fullmatch(text):
        return float(number[1])
    if text.startswith('"'):
        return _ESCAPED_IN_TEXT.sub(r"\1", text[1:-1])
    if text not in _BOOLEANS:
        raise _bad(f"the field {name[:40]!r} is neither a number, a boolean nor quoted text")
    return _BOOLEANS[text]


def _unescaped(name: str) -> str:
    return _ESCAPED_IN_NAME.sub(r"\1", name) if "\\" in name else name


def _bad(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_LINE_PROTOCOL, detail)
