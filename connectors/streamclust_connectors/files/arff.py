"""Weka's ARFF: a table below declarations of its attributes."""

import re
from collections.abc import Iterator

from streamclust_connectors.batch import Source, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.layout import Layout, check_columns
from streamclust_connectors.files.rows import Row
from streamclust_connectors.files.text import Chunk

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_CELL = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_NUMERIC = ("numeric", "real", "integer")
_NOMINAL = "{"


def is_arff(head: str) -> bool:
    """Whether the first line that is not blank or a comment is a declaration."""
    return bool(re.match(r"(?i)(\s|%.*+)*+@(relation|attribute)\s", head))


def arff_layout(name: str, head: Chunk) -> Layout:
    """The layout that the declarations at the start of `head` describe."""
    types: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, head.lines()), start=1):
        if line.lower().startswith("@data") and types:
            return _layout(name, types, first_line=number + 1)
        if not line or line.lower().startswith(("%", "@relation")):
            continue
        attribute = _ATTRIBUTE.match(line)
        if not attribute or attribute[2].lower() not in (*_NUMERIC, _NOMINAL, "string", "date"):
            raise InputError(
                f"{name}, line {number}: expected @data, or @attribute with a name and a type "
                "that is numeric, nominal, string or date"
            )
        field = _unquote(attribute[1]).strip()
        if field in types:
            raise InputError(f"{name}, line {number}: the attribute {field!r} is declared twice")
        types[field] = attribute[2].lower()
    raise InputError(f"{name}: no @data line follows the attributes")


def _layout(name: str, types: dict[str, str], first_line: int) -> Layout:
    fields = list(types)
    check_columns(name, fields)
    # ARFF does not mark its class. By Weka's convention it is the last attribute.
    named_class = [field for field in fields if plain_name(field) == "class"]
    last = fields[-1] if types[fields[-1]] in (_NOMINAL, "string") and len(fields) > 1 else None
    times = [field for field in fields if types[field] == "date"]
    return Layout(
        Source(name, "ARFF", fields, label=next(iter(named_class), last), times=times),
        ",",
        first_line,
        _split_rows,
        decimal=".",
        quote="'",
        marks='"%{\\',
        missing=["?"],
        numeric=[place for place, field in enumerate(fields) if types[field] in _NUMERIC],
        is_declared=True,
    )


def _split_rows(chunk: Chunk) -> Iterator[Row]:
    has_marks = re.compile("""['"%]""").search
    for number, line in enumerate(chunk.lines(), start=chunk.first_line):
        if line.lstrip().startswith("{"):
            yield Row(number, [], "it is a sparse row: write the file in ARFF's dense form")
        elif has_marks(line):
            yield _split_quoted(number, line)
        else:
            yield Row(number, line.split(","))


def _split_quoted(number: int, line: str) -> Row:
    cells, start = [], 0
    while cell := _CELL.match(line, start):
        cells.append(_unquote(cell[1]))
        if cell[2] != ",":
            return Row(number, cells)
        start = cell.end()
    return Row(number, [], "its quotes do not pair up")


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith(("'", '"')) else text
