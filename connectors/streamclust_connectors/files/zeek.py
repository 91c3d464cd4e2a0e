"""Zeek's logs in their tab-separated form: a table below lines that name and type its fields."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

import polars as pl

from streamclust_connectors.batch import Source
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.layout import Layout, check_columns
from streamclust_connectors.files.rows import Row
from streamclust_connectors.files.text import Chunk

_FIRST_LINE = re.compile(r"#separator (?:\\x([0-9a-fA-F]{2})|(.)) *\n")
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")
_NUMERIC = ("count", "int", "double", "interval", "time", "port")


def is_zeek(start: str) -> bool:
    return bool(_FIRST_LINE.match(start))


def zeek_layout(name: str, head: Chunk) -> Layout:
    first = _FIRST_LINE.search(head.text)
    assert first
    separator = first[2] or chr(int(first[1], 16))
    lines = list(takewhile(lambda line: line[:1] in ("#", ""), head.lines()))
    declared = {cells[0]: cells[1:] for cells in (_cells(line, separator) for line in lines)}
    fields, types = declared.get("#fields", []), declared.get("#types", [])
    if not fields or not len(set(fields)) == len(fields) == len(types):
        raise InputError(f"{name}: a Zeek log needs #fields and #types lines of equal length")
    check_columns(name, fields)
    times = [field for field, kind in zip(fields, types, strict=True) if kind == "time"]
    return Layout(
        Source(name, "Zeek log", fields, times=times),
        separator,
        len(lines) + 1,
        partial(_split_rows, name=name, separator=separator, fields=fields),
        decimal=".",
        quote=None,
        marks="#",
        missing=declared.get("#unset_field", ["-"]) + declared.get("#empty_field", ["(empty)"]),
        numeric=[place for place, kind in enumerate(types) if kind in _NUMERIC],
        is_declared=True,
        booleans=[field for field, kind in zip(fields, types, strict=True) if kind == "bool"],
        unescape=_unescape_cells,
    )


def _unescape_cells(cells: pl.Series) -> pl.Series:
    """Zeek writes \\xNN for a separator, a byte that is not printable, or a text like its `-`."""
    escaped = cells.filter(cells.str.contains("\\", literal=True)).unique()
    return cells.replace(escaped, list(map(_unescaped, escaped))) if len(escaped) else cells


def _unescaped(cell: str) -> str:
    content = _ESCAPE.sub(lambda found: bytes([int(found[1] or b"5c", 16)]), cell.encode())
    return content.decode(errors="backslashreplace")


def _cells(line: str, separator: str) -> list[str]:
    return line.rstrip(" ").split(separator)


def _split_rows(chunk: Chunk, name: str, separator: str, fields: Sequence[str]) -> Iterator[Row]:
    """Logs that were joined end to end repeat their declarations."""
    for number, line in enumerate(chunk.lines(), start=chunk.first_line):
        cells = _cells(line, separator)
        if cells[0] == "#fields" and cells[1:] != fields:
            raise InputError(
                f"{name}, line {number}: a log with other fields begins; give it as its own file"
            )
        if not line.startswith("#"):
            yield Row(number, cells)
