"""InfluxDB's line protocol: `measurement,tag=value field=1.5,other="text" 1693578651702386000`.

Each line is a record of its `measurement`, tags, fields and any `time`. Many are decoded at once.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import (
    MAX_FIELDS,
    MAX_NAME_CHARS,
    NAME_TOO_LONG,
    TOO_MANY_FIELDS,
    BadRecord,
    RejectReason,
    plain_name,
)
from streamclust_connectors.messages.pivot import Cells, Indices, pivot
from streamclust_connectors.messages.records import check_utf8

# Enough of a line to tell it from prose, from Arrow, and from JSON, which may follow a time.
START = re.compile(rb'[ \t]*+(?![#\[{"\s\xff]|\d++,\{)[^ \n\0]++ [^=\n\0]*+=')

# While a line is split, each escape stands as one of Unicode's noncharacters, which are kept for
# such uses. A name and a quoted text each undo only some of them.
_STAND_INS = {f"\\{mark}": chr(0xFDD0 + place) for place, mark in enumerate('\\",= ')}
_IN_NAMES = {ord(c): escape if escape[1] == '"' else escape[1] for escape, c in _STAND_INS.items()}
_IN_TEXT = {ord(c): escape[1] if escape[1] in '\\"' else escape for escape, c in _STAND_INS.items()}

_UNUSABLE = re.compile(f"(?m)^.*[\udc80-\udcff{''.join(_STAND_INS.values())}].*")

_NAME, _TEXT = "[^,= ]+", '"([^"]*)"'
_QUOTED_FIELD = re.compile(f"={_TEXT}")
_NUMBER = r"-?[0-9]{1,19}i|[0-9]{1,20}u|-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], "1")
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], "0")
_FIELD = rf"{_NAME}=({_TEXT}|{_NUMBER}|{'|'.join(_BOOLEANS)})"
_LINE = rf"^[^, ]+(,{_NAME}={_NAME})* +{_FIELD}(,{_FIELD})*( +-?[0-9]{{1,19}})?$"
# What Go's zero time, which Telegraf writes for a reading with none, overflows to in nanoseconds.
_NO_TIME = "-6795364578871345152"
FAULT = (
    "it is not a measurement, its fields and a time, with a space between each, or a field is "
    "neither a number, a boolean nor quoted text"
)


def are_lines(contents: Sequence[bytes]) -> bool:
    """Whether each looks like one line, so that only `decode_lines` can find fault with it."""
    return all(map(START.match, contents)) and b"\n" not in b"".join(map(bytes.rstrip, contents))


def is_line(line: bytes) -> bool:
    return are_lines([line]) and not _checked([line])[1]


def decode_lines(
    contents: Sequence[bytes], text_fields: Collection[str]
) -> tuple[list[pl.DataFrame], dict[int, BadRecord]]:
    """The records of the sound lines, and the fault of each other by its place."""
    lines, faults = _checked(contents)
    if not lines:
        return [], faults
    places = np.delete(np.arange(len(contents)), list(faults))
    cells, numbers, texts = _split(lines)
    is_long = np.array([len(name) > MAX_NAME_CHARS for name in cells.names])
    is_wanted = np.ones(len(lines), np.bool_)
    is_wanted[cells.rows[is_long[cells.codes]]] = False

    def make_column(name: str, chosen: Indices) -> pl.Series:
        is_absent, values = chosen < 0, numbers[chosen]
        if plain_name(name) in text_fields or (np.isnan(values) != is_absent).any():
            return pl.Series(name, [texts[cell] for cell in chosen.tolist()], pl.String)
        return pl.Series(name, values, nan_to_null=bool(is_absent.any()))

    faults |= dict.fromkeys(places[~is_wanted].tolist(), BadRecord(*NAME_TOO_LONG))
    return pivot(cells, is_wanted, make_column), faults


def _checked(contents: Sequence[bytes]) -> tuple[list[str], dict[int, BadRecord]]:
    """The lines that keep to the grammar, with stand-ins for escapes, and the others' faults."""
    block = b"\n".join([content.strip() for content in contents]).decode(errors="surrogateescape")
    block = block if block.isascii() else _UNUSABLE.sub("", block)
    if "\\" in block:
        for escape, stand_in in _STAND_INS.items():
            block = block.replace(escape, stand_in)
    lines = block.split("\n")
    is_sound = pl.Series(lines).str.contains(_LINE).to_numpy()
    faults = {place: _fault_of(contents[place]) for place in np.flatnonzero(~is_sound).tolist()}
    for place, line in enumerate(lines):
        if len(line) > MAX_FIELDS and is_sound[place] and _count_fields(line) > MAX_FIELDS:
            faults[place] = BadRecord(*TOO_MANY_FIELDS)
    return [line for place, line in enumerate(lines) if place not in faults], faults


def _count_fields(line: str) -> int:
    series, _, rest = line.partition(" ")
    fields, *time = _QUOTED_FIELD.sub("=", rest).lstrip(" ").split(" ", 1)
    return 1 + series.count(",") + fields.count("=") + len(time)


def _fault_of(line: bytes) -> BadRecord:
    try:
        check_utf8(line)
    except BadRecord as bad:
        return bad
    return BadRecord(RejectReason.BAD_LINE_PROTOCOL, FAULT)


def _split(lines: list[str]) -> tuple[Cells, NDArray[np.float64], list[str | None]]:
    """The tags of all lines, then their fields, then their times.

    Each is given as a number, or NaN, and as text. Both lists end in a cell that has no value.
    """
    series, _, rests = zip(*[line.partition(" ") for line in lines], strict=True)
    known = {each: _tags(each) for each in set(series)}
    tags = [known[each] for each in series]
    tag_names = list(chain.from_iterable(tags))
    # Once quoted text is out of the way, every separator is one.
    pieces = _QUOTED_FIELD.split("\n".join(rests))
    unquoted = '="'.join(pieces[::2]).split("\n")
    fields, _, ends = zip(*[rest.lstrip(" ").partition(" ") for rest in unquoted], strict=True)
    pairs = ",".join([*fields, ""]).replace("i,", ",").replace("u,", ",")
    words = pairs.replace("=", ",").split(",")
    times = {row: end for row, end in enumerate(map(str.strip, ends)) if end and end != _NO_TIME}

    rows = np.arange(len(lines))
    tag_rows = rows.repeat(list(map(len, tags)))
    field_rows = rows.repeat([each.count("=") for each in fields])
    rows = np.concatenate([tag_rows, field_rows, np.array(list(times), np.int64)])
    cells = _named(rows, [*tag_names, *words[:-1:2], *["time"] * len(times)], len(tag_names))
    numbers, texts = _values([*words[1::2], *times.values()], quoted=iter(pieces[1::2]))
    numbers = np.concatenate([np.full(len(tag_names), np.nan), numbers, [np.nan]])
    return cells, numbers, [*chain.from_iterable(map(dict.values, tags)), *texts, None]


def _values(words: list[str], quoted: Iterator[str]) -> tuple[NDArray[np.float64], list[str]]:
    """A word is a number, a boolean, or a quote that stands for the next of `quoted`."""
    numbers = pl.Series(words).cast(pl.Float64, strict=False).to_numpy(writable=True)
    for cell in np.flatnonzero(np.isnan(numbers)).tolist():
        if words[cell] == '"':
            words[cell] = _unescaped(next(quoted), _IN_TEXT)
        else:
            numbers[cell] = words[cell] = _BOOLEANS[words[cell]]
    return numbers, words


def _tags(series: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in f"measurement={series}".split(","))
    return {name: _unescaped(value, _IN_NAMES) for name, _, value in pairs}


def _named(rows: Indices, names: list[str], n_tags: int) -> Cells:
    """A field may share its name with a tag of its line, and then gets a suffix."""
    codes, spellings = _factorised(names)
    distinct = [_unescaped(name, _IN_NAMES) for name in spellings]
    if codes[n_tags:].min() <= codes[:n_tags].max():
        keys = rows * len(distinct) + codes
        codes[n_tags:] += len(distinct) * np.isin(keys[n_tags:], keys[:n_tags])
        distinct += [f"{name}.1" for name in distinct]
    same, distinct = _factorised(distinct)
    return Cells(rows, same[codes], distinct)


def _factorised(texts: list[str]) -> tuple[Indices, list[str]]:
    """A code for each text, rising as they first come, and the text of each code."""
    codes = defaultdict[str, int](count().__next__)
    return np.fromiter(map(codes.__getitem__, texts), np.int64, len(texts)), list(codes)


def _unescaped(text: str, meanings: dict[int, str]) -> str:
    return text if text.isascii() else text.translate(meanings)
