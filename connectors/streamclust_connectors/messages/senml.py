"""SenML in JSON: the packs of RFC 8428, and the objects of the drafts before it.

The readings that share a base name and a time become one record. The base name is its `device`,
and each reading's field is its name or, lacking one, its unit.
"""

import re
from typing import Any

import msgspec

from streamclust_connectors.batch import BadRecord, RejectReason, check_count, check_names
from streamclust_connectors.messages import holes
from streamclust_connectors.messages.holes import QUOTED, Hole
from streamclust_connectors.messages.records import Record, parse_json, read_number

START = re.compile(rb'\s*\[\s*\{\s*"(bn|bt|bu|bv|bs|bver|n|u|v|vs|vb|vd|s|t|ut)"')

_PACK = msgspec.json.Decoder(list[dict[str, Any]])
_BASES = frozenset(["bn", "bt", "bu", "bv", "bs", "bver"])
_LABELS = _BASES | {"bct", "n", "u", "v", "vs", "vb", "vd", "s", "sv", "t", "ut", "l", "ct"}
_DRAFT_LABELS = frozenset(["e", "bn", "bt", "bu", "ver"])
_VERSION = 10
_FIRST_ABSOLUTE_TIME = 2**28  # an earlier one counts from "now", which the pack does not give

# A zero adds nothing to the other part of a sum, so it can stay in the template.
_ADDEND = rb'(?!0\s*[,}])[-0-9][^\s,}"]*+'
_VALUE = re.compile(
    rb'"b?t"\s*:\s*(?P<time>%s)|"bn"\s*:\s*(?P<device>%s)|"(?:b[vs]|ut)"\s*:\s*(?P<base>%s)'
    rb'|"[vs]"\s*:\s*"?(?P<number>[-0-9][-+.0-9eE]*+)"?|"(?:vs|vd|sv)"\s*:\s*(?P<text>%s)'
    rb'|"vb"\s*:\s*(?P<boolean>true|false)|%s' % (_ADDEND, QUOTED, _ADDEND, QUOTED, QUOTED)
)
_ACCEPTS = {
    "device": holes.STRING,
    "text": holes.STRING | holes.ODD_STRING,
    "boolean": holes.BOOLEAN,
}


def decode_pack(message: bytes) -> list[Record]:
    """The records of a JSON array, or none if it is not SenML. Raises BadRecord."""
    try:
        readings = parse_json(message, _PACK) if START.match(message) else []
    except BadRecord:
        return []
    return _records(readings, {}, is_draft=False)


def decode_draft(value: Any) -> list[Record]:
    """The records of a JSON object whose readings are under `e`, or none. Raises BadRecord."""
    return _records(value["e"], value, is_draft=True) if has_draft_form(value) else []


def has_draft_form(value: Any) -> bool:
    if type(value) is not dict or type(value.get("e")) is not list:
        return False
    return value.keys() <= _DRAFT_LABELS and all(type(each) is dict for each in value["e"])


def find_holes(content: bytes, first_place: int) -> list[Hole]:
    """The values, times and base names. Names and units say what a field is, so they stay."""
    found: list[Hole] = []
    places: dict[tuple[str, bytes], int] = {}
    for value in _VALUE.finditer(content):
        if not (kind := value.lastgroup):
            continue
        place = first_place + len(found)
        hole = Hole(*value.span(kind), _ACCEPTS.get(kind, holes.NUMBER))
        if kind in ("time", "device") and places.setdefault((kind, value[kind]), place) < place:
            hole = hole._replace(accepts=holes.REPEAT, least=places[kind, value[kind]])
        elif kind == "time":
            hole = hole._replace(least=_FIRST_ABSOLUTE_TIME)
        found.append(hole)
    return found


def _records(readings: list[Record], bases: Record, is_draft: bool) -> list[Record]:
    if not _is_senml(readings, bases):
        return []
    check_count(len(readings))
    records = dict[tuple[str, float], Record]()
    for place, reading in enumerate(readings):
        if not is_draft and not _BASES.isdisjoint(reading):
            bases = bases | {k: reading[k] for k in _BASES if reading.get(k) is not None}
        try:
            if bases.get("bver", 0) > _VERSION:
                raise _bad(f"it is of a later version than {_VERSION}")
            device = "" + (bases.get("bn") or "")
            time = 0 + (bases.get("bt") or 0) + (reading.get("t") or 0)
            name = "" + (reading.get("n") or reading.get("u") or bases.get("bu") or "value")
            values = _values(name, reading, bases, is_draft)
        except (TypeError, OverflowError):
            raise _bad(f"reading {place} has a name, time or value of the wrong type") from None
        if not values:
            continue
        if (record := records.get((device, time))) is None:
            record = records[device, time] = {"device": device} if device else {}
            if time >= _FIRST_ABSOLUTE_TIME:
                record["time"] = time
        for name, value in values:
            if name in record:
                raise _bad(f"reading {place} repeats a name at one time")
            record[name] = value
    for record in records.values():
        check_names(record)
    return [records[key] for key in sorted(records, key=lambda key: key[1])]


def _is_senml(readings: list[Record], bases: Record) -> bool:
    """Plain records may have fields called `n` or `v` too, but seldom a base name, or no others."""
    others = set[str]().union(*readings) - _LABELS
    if any(type(each.get("bn")) is str or "bver" in each for each in (bases, *readings)):
        for label in sorted(others):
            if label.endswith("_"):
                raise _bad(f"its field {label[:40]!r} must be understood, and is unknown")
        return True
    return not others and any(type(reading.get("n")) is str for reading in readings)


def _values(name: str, reading: Record, bases: Record, is_draft: bool) -> list[tuple[str, Any]]:
    values = []
    if (value := reading.get("v")) is not None:
        values.append((name, _number(value, bases.get("bv"))))
    else:
        for label in ("vs", "vb", "vd", "sv", "bv" if is_draft else "v"):
            if type(value := reading.get(label)) in (dict, list):
                raise TypeError
            if value is not None:
                values.append((name, value))
                break
    if (value := reading.get("s")) is not None:
        values.append((f"{name}.sum", _number(value, bases.get("bs"))))
    return values


def _number(value: Any, base: Any) -> Any:
    """Some writers quote their numbers."""
    if type(value) not in (float, int):
        try:
            value = read_number(value) if type(value) is str else float(value)
        except ValueError:
            return value
    return value + base if base else value


def _bad(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_SENML, detail)
