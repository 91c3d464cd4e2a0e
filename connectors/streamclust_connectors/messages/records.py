"""One JSON record of any shape: parsing it, flattening it, and laying many out as columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import msgspec
import polars as pl

from streamclust_connectors.batch import (
    MAX_DEPTH,
    MAX_FIELDS,
    BadRecord,
    RejectReason,
    check_names,
    frame_of,
    plain_name,
)

Record: TypeAlias = dict[str, Any]

_NESTED = frozenset({dict, list})
_NUMERIC = frozenset({int, float, type(None)})
_TEXT = frozenset({str, type(None)})
_JSON_NAMES = {list: "an array", str: "a string", bool: "a boolean"}
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"

# Python's json module writes these words, which JSON lacks. They are read as null.
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity')

# A frame may have this many cells for each value in it, before the next frame is begun.
MAX_SPARSENESS = 16
_LARGEST_EXACT_INTEGER = 2**53


def parse_json(content: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[Any]) -> Any:
    """What `decoder` makes of `content`. Raises BadRecord."""
    try:
        return decoder.decode(content)
    except RecursionError:
        raise BadRecord(RejectReason.TOO_DEEP, _TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if any(word in bytes(content) for word in (b"NaN", b"Infinity")):
            strict = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"null", content)
            if strict != bytes(content):
                return parse_json(strict, decoder)
        check_utf8(content)
        raise BadRecord(RejectReason.NOT_JSON, str(error)) from None


def check_utf8(content: bytes | msgspec.Raw) -> None:
    try:
        str(content, "utf-8")
    except UnicodeDecodeError as error:
        raise BadRecord(RejectReason.NOT_UTF8, f"byte {error.start} is not UTF-8") from None


def as_record(value: Any, branches: set[str]) -> Record:
    """A JSON object with its nested values under dotted names. Raises BadRecord.

    `branches` gains the name of each object within it.
    """
    if value is None:
        raise BadRecord(RejectReason.NULL, "it is JSON's null")
    if not isinstance(value, dict):
        kind = _JSON_NAMES.get(type(value), "a number")
        raise BadRecord(RejectReason.NOT_AN_OBJECT, f"it is {kind}, and a record is an object")
    if _NESTED.isdisjoint(map(type, value.values())):
        record = value
    else:
        record = {}
        _flatten(value, "", 1, record, branches)
    check_names(record)
    return record


def _flatten(
    branch: Record | list[Any], prefix: str, depth: int, record: Record, branches: set[str]
) -> None:
    if depth > MAX_DEPTH:
        raise BadRecord(RejectReason.TOO_DEEP, _TOO_DEEP)
    for name, value in branch.items() if isinstance(branch, dict) else enumerate(branch):
        path = f"{prefix}{name}"
        if type(value) in _NESTED:
            check_names([path])
            if type(value) is dict and len(branches) < MAX_FIELDS:
                branches.add(path)
            _flatten(value, f"{path}.", depth + 1, record, branches)
        else:
            record[path] = value
            if len(record) > MAX_FIELDS:
                check_names(record)


def to_frames(records: Sequence[Record], text_fields: Collection[str]) -> list[pl.DataFrame]:
    """Flat records as columns. Fields whose plain name is in `text_fields` are always text."""
    frames = []
    for names, run in _dense_runs(records):
        columns = {n: to_column(n, list(map(dict.get, run, repeat(n))), text_fields) for n in names}
        frames.append(frame_of(columns, len(run)))
    return frames


def _dense_runs(records: Sequence[Record]) -> Iterator[tuple[list[str], Sequence[Record]]]:
    if records and all(map(records[0].keys().__eq__, map(dict.keys, records))):
        yield list(records[0]), records
        return
    names: Record = {}
    start = values = 0
    for row, record in enumerate(records):
        width = len(names) + len(record.keys() - names.keys())
        values += len(record) + 1
        if width * (row + 1 - start) > MAX_SPARSENESS * values:
            yield list(names), records[start:row]
            names, start, values = {}, row, len(record) + 1
        if width != len(names):
            names.update(record)
    if records:
        yield list(names), records[start:]


def to_column(name: str, values: Sequence[Any], text_fields: Collection[str]) -> pl.Series:
    """Float64 if every value is a number or missing, otherwise each value's JSON spelling."""
    types = set(map(type, values))
    if types <= _NUMERIC and plain_name(name) not in text_fields:
        try:
            return pl.Series(name, values, pl.Float64)
        except (OverflowError, TypeError):
            pass  # an integer too long for a float
    if not types <= _TEXT:
        values = [value if type(value) in _TEXT else _spelt(value) for value in values]
    return pl.Series(name, values, pl.String)


def _spelt(value: float) -> str | None:
    text = msgspec.json.encode(value).decode()
    return None if text == "null" else text  # as it is for a number that is not finite


def encode_records(frame: pl.DataFrame) -> list[bytes]:
    """One JSON object for each row. Decoding them gives the same values again."""
    columns = {column.name: _whole_as_integers(column) for column in frame}
    text = frame_of(columns, frame.height).write_ndjson().encode()
    if (
        any(name in frame and frame[name].dtype == pl.String for name in ("n", "bn"))
        or "bver" in frame
    ):
        # An array of these could pass for SenML, unless the first name is spelt with an escape.
        text = re.sub(rb'(?m)^\{"([a-z])', lambda first: b'{"\\u%04x' % ord(first[1]), text)
    return text.splitlines()


def _whole_as_integers(column: pl.Series) -> pl.Series:
    if column.dtype != pl.Float64:
        return column
    whole = (column == column.floor()) & (column.abs() < _LARGEST_EXACT_INTEGER)
    return column.cast(pl.Int64) if whole.all() else column
