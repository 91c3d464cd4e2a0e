"""SenML in JSON: the packs of RFC 8428, and the objects of the drafts before it.

The readings that share a base name and a time become one record. The base name is its `device`,
and each reading's field is its name or, lacking one, its unit.
"""

import re
from contextlib import suppress
from typing import Any

from streamclust_connectors.batch import BadRecord, RejectReason, check_count, check_names
from streamclust_connectors.messages.records import Record

START = re.compile(rb'\s*\[\s*\{\s*"(bn|bt|bu|bv|bs|bver|n|u|v|vs|vb|vd|s|t|ut)"')

_VALUES = ("v", "vs", "vb", "vd", "s", "sv", "bv")
_BASES = ("bn", "bt", "bu", "bv", "bs")
_LABELS = frozenset([*_VALUES, *_BASES, "bver", "n", "u", "t", "ut", "l", "ct", "bct"])
_DRAFT_LABELS = frozenset(["e", "bn", "bt", "bu", "ver"])


def decode_pack(pack: list[Any]) -> list[Record]:
    """The records of a JSON array, or none if it is not SenML. Raises BadRecord."""
    return _records(pack, {}, is_draft=False) if _is_senml(pack, {}) else []


def decode_draft(value: Any) -> list[Record]:
    """The records of a JSON object whose readings are under `e`, or none. Raises BadRecord."""
    if type(value) is not dict or type(value.get("e")) is not list or value.keys() - _DRAFT_LABELS:
        return []
    return _records(value["e"], value, is_draft=True) if _is_senml(value["e"], value) else []


def _is_senml(readings: list[Any], bases: Record) -> bool:
    """Plain records may have fields called `n` or `v` too, but seldom no others, and a name."""
    if not all(type(reading) is dict and reading.keys() <= _LABELS for reading in readings):
        return False
    is_named = any(type(r.get("n", r.get("bn"))) is str for r in [bases, *readings])
    return is_named and any(not reading.keys().isdisjoint(_VALUES) for reading in readings)


def _records(readings: list[Record], bases: Record, is_draft: bool) -> list[Record]:
    check_count(len(readings))
    bases, records = dict(bases), dict[tuple[str, float], Record]()
    for place, reading in enumerate(readings):
        if not is_draft:
            bases |= {label: reading[label] for label in _BASES if label in reading}
        try:
            if (value := _value(reading, bases, is_draft)) is None:
                continue
            device, time = "" + bases.get("bn", ""), 0.0 + bases.get("bt", 0) + reading.get("t", 0)
            name = "" + (reading.get("n") or reading.get("u") or bases.get("bu") or "value")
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


def _value(reading: Record, bases: Record, is_draft: bool) -> Any:
    for label in ("v", "vs", "vb", "vd", "sv", "bv" if is_draft else "vb", "s"):
        if (value := reading.get(label)) is None:
            continue
        if type(value) in (dict, list):
            raise TypeError
        if label in ("v", "s"):
            # Some writers quote their numbers.
            with suppress(ValueError):
                return float(value) + bases.get(f"b{label}", 0)
        return value
    return None
