"""Weka's ARFF: a table below declarations of its attributes."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from streamclust_connectors.batch import Source, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import is_number
from streamclust_connectors.files.layout import Layout, check_columns
from streamclust_connectors.files.rows import Row
from streamclust_connectors.files.text import Chunk

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_CELL = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_WORD = re.compile(rf"""({_QUOTED}|[{{}}]|[^\s,%{{}}'"][^\s,%{{}}]*+)|[%'"].*""")
_WEIGHT = re.compile(r"\{\s*[0-9.eE+-]++\s*\}\s*(%.*)?$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_NOMINAL = "{"
_MISSING = "?"


def is_arff(head: str) -> bool:
    """Whether the first line that is not blank or a comment is a declaration."""
    return bool(re.match(r"(?i)(\s|%.*+)*+@(relation|attribute)\s", head))


def arff_layout(name: str, head: Chunk) -> Layout:
    """The layout that the declarations at the start of `head` describe."""
    types: dict[str, str] = {}
    values: dict[str, list[str]] = {}  # of the nominal attributes
    for number, line in enumerate(map(str.strip, head.lines()), start=1):
        if line.lower().startswith("@data") and types:
            return _layout(name, types, values, first_line=number + 1)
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
        if types[field] == _NOMINAL:
            values[field] = list(map(_unquote, _words(line[attribute.end() :])[:-1]))
    raise InputError(f"{name}: no @data line follows the attributes")


def _layout(
    name: str, types: dict[str, str], values: dict[str, list[str]], first_line: int
) -> Layout:
    fields = list(types)
    check_columns(name, fields)
    # ARFF does not mark its class. By Weka's convention it is the last attribute.
    named_class = [field for field in fields if plain_name(field) == "class"]
    last = fields[-1] if types[fields[-1]] in (_NOMINAL, "string") and len(fields) > 1 else None
    source = Source(
        name,
        "ARFF",
        fields,
        label=next(iter(named_class), last),
        times=[field for field in fields if types[field] == "date"],
        # Two values are as far apart as numbers as they are as names.
        categories=[f for f, each in values.items() if len(each) > 2 and any(map(is_number, each))],
    )
    # What a sparse row leaves out is zero, which for a nominal attribute is its first value.
    zeros = ["0" if types[f] in _NUMERIC else (values.get(f) or [_MISSING])[0] for f in fields]
    return Layout(
        source,
        ",",
        first_line,
        partial(_split_rows, zeros=zeros),
        decimal=".",
        quote="'",
        marks='"%{\\',
        missing=[_MISSING],
        numeric=[place for place, field in enumerate(fields) if types[field] in _NUMERIC],
        is_declared=True,
    )


def _split_rows(chunk: Chunk, zeros: Sequence[str]) -> Iterator[Row]:
    has_marks = re.compile("""['"%]""").search
    for number, line in enumerate(chunk.lines(), start=chunk.first_line):
        if line.lstrip().startswith("{"):
            yield _split_sparse(number, _words(line), zeros)
            continue
        line = _WEIGHT.sub("", line) if "{" in line else line  # each record counts as one
        row = _split_quoted(number, line) if has_marks(line) else Row(number, line.split(","))
        # Weka parts values at tabs and spaces too. Commas come first, as people leave out quotes.
        if len(row.cells) < len(zeros) and len(words := _words(line)) == len(zeros):
            row = Row(number, list(map(_unquote, words)))
        yield row


def _split_quoted(number: int, line: str) -> Row:
    cells, start = [], 0
    while cell := _CELL.match(line, start):
        cells.append(_unquote(cell[1]))
        if cell[2] != ",":
            return Row(number, cells)
        start = cell.end()
    return Row(number, [], "its quotes do not pair up")


def _split_sparse(number: int, words: list[str], zeros: Sequence[str]) -> Row:
    cells = list(zeros)
    try:
        pairs = words[1 : words.index("}")]
        for index, value in zip(pairs[::2], pairs[1::2], strict=True):
            cells[int(index) if index.isdigit() else len(cells)] = _unquote(value)
    except (ValueError, IndexError):
        return Row(number, [], "a sparse row is an attribute's number and a value, for each in {}")
    return Row(number, cells)


def _words(text: str) -> list[str]:
    """Those before any comment or unpaired quote."""
    return list(filter(None, _WORD.findall(text)))


def _unquote(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
