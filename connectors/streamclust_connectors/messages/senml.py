"""SenML in JSON: the packs of RFC 8428, and the objects of the drafts before it.

The readings that share a base name and a time become one record. The base name is its `device`,
and each reading's field is its name or, lacking one, its unit.
"""

import re
from itertools import repeat
from operator import itemgetter
from typing import Any

import msgspec

from streamclust_connectors.batch import BadRecord, RejectReason, check_count, check_names
from streamclust_connectors.messages.records import Record, parse_json

START = re.compile(rb'\s*\[\s*\{\s*"(bn|bt|bu|bv|bs|bver|n|u|v|vs|vb|vd|s|t|ut)"')


class _Reading(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The labels that most packs keep to. Any other pack is first put in their terms."""

    bn: str | None = None
    bt: float | None = None
    n: str | None = None
    u: str | None = None
    t: float | None = None
    v: int | float | None = None


class _AnyReading(_Reading, forbid_unknown_fields=False, gc=False):
    v: int | float | str | None = None  # type: ignore[assignment]  # some writers quote it
    s: int | float | str | None = None
    bu: str | None = None
    bv: int | float | bool | None = None  # in the drafts, a boolean value
    bs: int | float | None = None
    bver: int = 0
    vs: str | None = None
    vb: bool | None = None
    vd: str | None = None
    sv: str | None = None


_USUAL = msgspec.json.Decoder(list[_Reading])
_OBJECTS = msgspec.json.Decoder(list[dict[str, Any]])
_LABELS = frozenset([*_AnyReading.__struct_fields__, "bct", "ut", "l", "ct"])
_DRAFT_BASES = frozenset(["bn", "bt", "bu"])
_DRAFT_LABELS = _DRAFT_BASES | {"e", "ver"}
_VERSION = 10
_FIRST_ABSOLUTE_TIME = 2**28  # an earlier one counts from "now", which a pack does not give


def decode_pack(message: bytes) -> list[Record]:
    """The records of a JSON array, or none if it is not SenML. Raises BadRecord."""
    if not START.match(message):
        return []
    try:
        return _records(_USUAL.decode(message))
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    try:
        objects = parse_json(message, _OBJECTS)
    except BadRecord:
        return []
    return _decode_objects(objects, is_draft=False)


def decode_draft(value: Any) -> list[Record]:
    """The records of the readings under an object's `e`, or none. Raises BadRecord."""
    if type(value) is not dict or type(value.get("e")) is not list or value.keys() - _DRAFT_LABELS:
        return []
    if not set(map(type, value["e"])) <= {dict}:
        return []
    bases = {label: value[label] for label in _DRAFT_BASES.intersection(value)}
    return _decode_objects([bases, *value["e"]], is_draft=True)


def _records(readings: list[_Reading]) -> list[Record]:
    """Plain records may have fields called `n` or `v` too, but seldom no others, and a name."""
    for reading in readings:
        if reading.n is not None or reading.bn is not None:
            break
    else:
        return []
    check_count(len(readings))
    records: dict[tuple[float, str], Record] = {}
    record: Record | None = None
    device, base_time, offset = "", 0.0, None
    for reading in readings:
        if reading.bn is not None:
            device, record = reading.bn, None
        if reading.bt is not None:
            base_time, record = reading.bt, None
        if reading.v is None:
            continue
        if record is None or reading.t != offset:
            offset = reading.t
            time = base_time + (offset or 0)
            if (record := records.get((time, device))) is None:
                record = records[time, device] = {"device": device} if device else {}
                if time >= _FIRST_ABSOLUTE_TIME:
                    record["time"] = time
        name = reading.n or reading.u or "value"
        if name in record:
            is_taken = (name == "device" and device) or (
                name == "time" and time >= _FIRST_ABSOLUTE_TIME
            )
            if not is_taken or f"{name}.1" in record:
                raise _bad(f"it has the name {name[:40]!r} twice at one time")
            name += ".1"
        record[name] = reading.v
    for record in records.values():
        check_names(record)
    in_order = sorted(records, key=itemgetter(0)) if len(records) > 1 else records
    return [records[key] for key in in_order]


def _decode_objects(objects: list[Record], is_draft: bool) -> list[Record]:
    labels = frozenset().union(*objects)
    unknown = labels - _LABELS
    has_base = "bver" in labels or ("bn" in labels and _has_text(objects, "bn"))
    if not has_base and (unknown or not _has_text(objects, "n")):
        return []
    for label in sorted(unknown):
        if label.endswith("_"):
            raise _bad(f"its field {label[:40]!r} must be understood, and is unknown")
    try:
        return _records(_simplified(msgspec.convert(objects, list[_AnyReading]), is_draft))
    except (msgspec.ValidationError, OverflowError) as error:
        raise _bad(f"a name, time or value is of the wrong type: {error}") from None


def _has_text(objects: list[Record], label: str) -> bool:
    return str in map(type, map(dict.get, objects, repeat(label)))


def _simplified(readings: list[Any], is_draft: bool) -> list[_Reading]:
    """With base units, values and sums applied, each value under `v`, and each sum on its own."""
    sums: list[tuple[int, _Reading]] = []
    unit = base_value = base_sum = None
    for place, reading in enumerate(readings):
        if reading.bver > _VERSION:
            raise _bad(f"it is of a later version than {_VERSION}")
        unit = unit if reading.bu is None else reading.bu
        base_sum = base_sum if reading.bs is None else reading.bs
        base_value = base_value if reading.bv is None or is_draft else reading.bv
        reading.u = reading.u or unit
        if reading.v is not None:
            reading.v = _number(reading.v, base_value)
        else:
            for value in (reading.vs, reading.sv, reading.vb, reading.vd):
                reading.v = reading.v if value is None else value
            if is_draft and reading.v is None:
                reading.v = reading.bv
        if reading.s is not None:
            name = f"{reading.n or reading.u or 'value'}.sum"
            sums.append((place, _Reading(n=name, t=reading.t, v=_number(reading.s, base_sum))))
    if not sums:
        return readings
    return [each for _, each in sorted([*enumerate(readings), *sums], key=lambda pair: pair[0])]


def _number(value: Any, base: float | None) -> Any:
    if type(value) is str:
        try:
            value = int(value) if value.isdigit() else float(value)
        except ValueError:
            return value
    return value + base if base else value


def _bad(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_SENML, detail)
