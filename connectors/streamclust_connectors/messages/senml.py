"""SenML in JSON: the packs of RFC 8428, and the objects of the drafts before it.

The readings that share a base name and a time become one record. The base name is its `device`,
and each reading's field is its name or, lacking one, its unit.
"""

import re
from typing import Any

import msgspec

from streamclust_connectors.batch import BadRecord, RejectReason, check_count, check_names
from streamclust_connectors.messages.records import Record, parse_json

START = re.compile(rb'\s*\[\s*\{\s*"(bn|bt|bu|bv|bs|bver|n|u|v|vs|vb|vd|s|t|ut)"')

_LABELS = "bn bt bu bv bs bver bct n u v vs vb vd s sv t ut l ct"
_Reading: Any = msgspec.defstruct(
    "Reading", [(label, Any, None) for label in _LABELS.split()], forbid_unknown_fields=True
)
_PACK = msgspec.json.Decoder(list[_Reading])
_BASES = ("bn", "bt", "bu", "bv", "bs")
_NO_BASES = (None,) * len(_BASES)
_DRAFT_LABELS = frozenset(["e", "bn", "bt", "bu", "ver"])


def decode_pack(message: bytes) -> list[Record]:
    """The records of a JSON array, or none if it is not SenML. Raises BadRecord."""
    try:
        readings = parse_json(message, _PACK)
    except BadRecord:
        return []
    return _records(readings, _Reading(), is_draft=False)


def decode_draft(value: Any) -> list[Record]:
    """The records of a JSON object whose readings are under `e`, or none. Raises BadRecord."""
    if type(value) is not dict or type(value.get("e")) is not list or value.keys() - _DRAFT_LABELS:
        return []
    bases = _Reading(bn=value.get("bn"), bt=value.get("bt"), bu=value.get("bu"))
    try:
        return _records(msgspec.convert(value["e"], list[_Reading]), bases, is_draft=True)
    except msgspec.ValidationError:
        return []


def _records(readings: list[Any], bases: Any, is_draft: bool) -> list[Record]:
    """Plain records may have fields called `n` or `v` too, but seldom no others, and a name."""
    if not any(type(r.n) is str or type(r.bn) is str for r in (*readings, bases)):
        return []
    check_count(len(readings))
    records = dict[tuple[str, float], Record]()
    for place, reading in enumerate(readings):
        if (
            not is_draft
            and (reading.bn, reading.bt, reading.bu, reading.bv, reading.bs) != _NO_BASES
        ):
            for label in _BASES:
                if (base := getattr(reading, label)) is not None:
                    setattr(bases, label, base)
        try:
            if (value := _value(reading, bases, is_draft)) is None:
                continue
            device, time = "" + (bases.bn or ""), 0.0 + (bases.bt or 0) + (reading.t or 0)
            name = "" + (reading.n or reading.u or bases.bu or "value")
        except (TypeError, OverflowError):
            detail = f"reading {place} has a name, time or value of the wrong type"
            raise BadRecord(RejectReason.BAD_SENML, detail) from None
        if (record := records.get((device, time))) is None:
            place_and_time = {"device": device, "time": time}
            record = records[device, time] = {n: v for n, v in place_and_time.items() if v}
        if name in record:
            raise BadRecord(RejectReason.BAD_SENML, f"reading {place} repeats a name at one time")
        record[name] = value
    for record in records.values():
        check_names(record)
    return list(records.values())


def _value(reading: Any, bases: Any, is_draft: bool) -> Any:
    if reading.v is not None:
        return _number(reading.v, bases.bv)
    for value in (reading.vs, reading.vb, reading.vd, reading.sv, reading.bv if is_draft else None):
        if type(value) in (dict, list):
            raise TypeError
        if value is not None:
            return value
    return None if reading.s is None else _number(reading.s, bases.bs)


def _number(value: Any, base: Any) -> Any:
    """Some writers quote their numbers."""
    try:
        return float(value) + (base or 0)
    except ValueError:
        return value
