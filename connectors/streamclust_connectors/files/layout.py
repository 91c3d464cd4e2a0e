"""Works out a delimited table's separator, header and column names from its first lines."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

import polars as pl

from streamclust_connectors.batch import BadRecord, Source, check_names, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import (
    MISSING,
    could_have_thousands_points,
    find_decimal_mark,
    find_unit,
    is_number,
)
from streamclust_connectors.files.kdd import kdd_names
from streamclust_connectors.files.options import TableOptions
from streamclust_connectors.files.rows import Row, split_rows
from streamclust_connectors.files.text import UNDECODED, Chunk
from streamclust_connectors.messages.names import is_pattern

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
SAMPLE_LINES = 120
_SAMPLE_CHARS = 1 << 18
_MAX_TITLE_ROWS = 40
_MIN_COUNTER_ROWS = 20
_INFLUX_ANNOTATIONS = ("#group", "#datatype", "#default")


@dataclass(frozen=True)
class Layout:
    """All that is needed to read a table's rows."""

    source: Source
    separator: str
    first_line: int
    split: Callable[[Chunk], Iterator[Row]]
    decimal: str | None = None
    quote: str | None = '"'
    marks: str = ""  # characters whose meaning only `split` knows
    missing: Sequence[str] = MISSING
    numeric: Sequence[int] = ()  # the columns known to hold numbers
    is_declared: bool = False  # the file itself says which those are
    booleans: Sequence[str] = ()  # the columns that spell them T and F
    units: Mapping[str, str] = field(default_factory=dict)  # what follows each number, by column
    unescape: Callable[[pl.Series], pl.Series] | None = None  # for columns of text


def find_layout(name: str, head: Chunk, options: TableOptions) -> Layout:
    """The layout of the table that begins with `head`. Raises InputError if it is ambiguous."""
    lines = head.text[: head.text.find("\n", _SAMPLE_CHARS) + 1 or None].split("\n", SAMPLE_LINES)
    sample = Chunk(1, "\n".join(lines[:-1]) + "\n", is_last=True)
    separator = options.separator or _find_separator(sample)
    rows = _sample_rows(sample, separator)
    if not rows:
        raise InputError(f"{name}: no row in its first lines can be split into cells")
    header = None if options.header is False else _find_header(name, rows, options.header)
    body = [row.cells for row in rows if not header or row.line > header.line]
    notes = [f"{_SEPARATORS.get(separator, repr(separator))}-separated"]
    if header:
        if header.line > rows[0].line:
            notes.append(f"header on line {header.line}, below a title")
        names, counters = _named_columns(name, header, body)
        first_line = header.line + 1 + sum(cell.count("\n") for cell in header.cells)
    else:
        width = _usual_width(body)
        kdd = kdd_names(_column(body, 1), width)
        notes.append("no header, so KDD Cup 99's column names" if kdd else "no header")
        names = kdd or [str(place + 1) for place in range(width)]
        counters = [n for i, n in enumerate(names) if width > 1 and _counts(_column(body, i))]
        first_line = 1
    check_columns(name, names)
    if len(names) == 1:
        notes[0] = "one column"
    columns = [_column(body, place) for place in range(len(names))]
    units = {n: unit for n, cells in zip(names, columns, strict=True) if (unit := find_unit(cells))}
    if units:
        notes.append("units taken off the numbers")
    decimal = options.decimal or find_decimal_mark(chain.from_iterable(body))
    if not decimal and separator == ";":
        for cell in filter(None, map(could_have_thousands_points, columns)):
            raise InputError(
                f"{name}: {cell!r} may have a decimal point or a thousands point: "
                "pass --decimal . or --decimal ,"
            )
    source = Source(name, ", ".join(notes), names, has_header=bool(header), counters=counters)
    return Layout(
        source,
        separator,
        first_line,
        partial(split_rows, separator=separator, width=len(names)),
        decimal,
        numeric=[place for place, cells in enumerate(columns) if _mostly(is_number, cells)],
        units=units,
    )


def check_columns(file: str, names: Sequence[str]) -> None:
    """Raise InputError if a table's column names cannot be used."""
    if any(map(UNDECODED.search, names)):
        raise InputError(f"{file}: its column names are not UTF-8: pass --encoding, such as cp1252")
    for name in filter(is_pattern, names):
        raise InputError(f"{file}: rename the column {name[:40]!r}, which has ^ and $ around it")
    try:
        check_names(names)
    except BadRecord as bad:
        raise InputError(f"{file}: {bad}") from None


def _sample_rows(sample: Chunk, separator: str) -> list[Row]:
    rows = (Row(r.line, [cell.strip() for cell in r.cells]) for r in split_rows(sample, separator))
    return [row for row in rows if any(row.cells) and row.cells[0] not in _INFLUX_ANNOTATIONS]


def _find_separator(sample: Chunk) -> str:
    """The one that gives the most rows of one width, and the most numbers."""
    scores: dict[str, float] = {}
    for separator in _SEPARATORS:
        rows = [row.cells for row in _sample_rows(sample, separator)]
        if not rows or (width := _usual_width(rows)) == 1:
            continue
        if len(rows[0]) == 1 and _is_one_column(sample):
            return "\t"
        regular = [cells for cells in rows if len(cells) >= width and not any(cells[width:])]
        tried = [cell for cells in regular[-10:] for cell in cells if cell]
        numbers = sum(map(is_number, tried)) / max(len(tried), 1)
        if separator != " " or (numbers >= 0.5 and not any(scores.values())):
            scores[separator] = len(regular) / len(rows) + numbers
    return max(scores, key=scores.__getitem__, default="\t")


def _is_one_column(sample: Chunk) -> bool:
    """Whether a name is followed by numbers such as 1,5, which only look like two cells."""
    return _mostly(is_number, [line for line in sample.lines()[1:] if line], share=0.95)


def _usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest width, less any columns at the end that are always empty."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    while width > 1 and not any(cells[width - 1] for cells in rows if len(cells) >= width):
        width -= 1
    return width


def _column(rows: Sequence[list[str]], place: int) -> list[str]:
    return [cells[place] for cells in rows if len(cells) > place and cells[place] not in MISSING]


def _mostly(test: Callable[[str], bool], cells: Sequence[str], share: float = 0.5) -> bool:
    return sum(map(test, cells)) > share * len(cells)


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or the like, rather than a possible name."""
    return is_number(cell) or (cell[:1].isdigit() and 2 * sum(map(str.isdigit, cell)) > len(cell))


def _find_header(name: str, rows: list[Row], has_header: bool | None) -> Row | None:
    """The row above the data that names the most columns. Titles and units name fewer."""
    body = [row.cells for row in rows[len(rows) // 2 :]]
    width = _usual_width(body)
    valued = [place for place in range(width) if _mostly(_is_value, _column(body, place))]
    header, first_data, fewest = None, None, (width - 1) // 2
    for row in rows[:_MAX_TITLE_ROWS]:
        if not any(map(_is_value, row.cells)) or _is_numbered(row.cells):
            # A title fills the first cell alone; a header names at least half of the columns.
            is_title = width > 1 and not any(row.cells[1:])
            if not is_title and _count_names(row) > (_count_names(header) if header else fewest):
                header = row
                if not valued and _count_names(row) >= width:
                    break
        elif len(row.cells) >= width and 2 * sum(map(bool, row.cells)) > width:
            first_data = first_data or row
            # Details of an export can look like data, but an empty line follows them.
            if not _gap_follows(rows, row):
                break
    if header and not valued and has_header is None and _recurs_as_data(header, rows):
        return None
    if header or has_header:
        return header or first_data or rows[0]
    if first_data:
        for cell in (first_data.cells[place] for place in valued):
            if cell not in MISSING and not _is_value(cell) and "inf" not in cell.lower():
                raise InputError(
                    f"{name}, line {first_data.line}: {cell!r} is not like the values below it, "
                    "but other cells of that row are numbers: pass --header or --no-header"
                )
    return None


def _recurs_as_data(first: Row, rows: list[Row]) -> bool:
    """In a table of nothing but text, whether a cell of the first row is a value further down."""
    others = (row.cells for row in rows if row.cells != first.cells)
    return any(a == b != "" for cells in others for a, b in zip(first.cells, cells, strict=False))


def _count_names(row: Row) -> int:
    return len(set(row.cells).difference(MISSING))


def _gap_follows(rows: list[Row], row: Row) -> bool:
    """Whether the block of lines that holds `row` ends soon, and is followed by names."""
    for above, below in pairwise(rows[:_MAX_TITLE_ROWS]):
        if above.line >= row.line and below.line > above.line + 1:
            return not any(map(_is_value, below.cells))
    return False


def _is_numbered(cells: Sequence[str]) -> bool:
    """Whether a row is pandas' header for columns that have no names: ,0,1,2…"""
    return len(cells) > 2 and list(cells) == ["", *map(str, range(len(cells) - 1))]


def _counts(cells: Sequence[str]) -> bool:
    """Whether the cells count up by one from the start of the table."""
    if len(cells) < _MIN_COUNTER_ROWS or cells[0] not in ("0", "1"):
        return False
    return list(cells) == [str(int(cells[0]) + row) for row in range(len(cells))]


def _named_columns(file: str, header: Row, body: list[list[str]]) -> tuple[list[str], list[str]]:
    """Each column's name, and the names given to nameless columns of row numbers."""
    cells = list(header.cells)
    width = _usual_width(body) if body else 0
    if cells[0] == "#" and len(cells) == width + 1:  # NumPy writes its header as a comment
        del cells[0]
    cells[0] = cells[0].removeprefix("# ")
    first_column = _column(body, 0)
    one_longer = sum(len(row) == len(cells) + 1 for row in body) > len(body) / 2
    named = max(place for place, cell in enumerate(cells, start=1) if cell)
    if one_longer and width == named + 1 and _counts_rows(first_column):
        cells.insert(0, "")  # R leaves the column of row names out of the header
    elif width > len(cells):
        raise InputError(
            f"{file}, line {header.line}: the header names {len(cells)} columns, but the rows have "
            f"{width}: name them all, quote numbers that hold a comma, or pass --separator"
        )
    while not cells[-1] and len(cells) > width:
        cells.pop()
    names, repeats = [], Counter[str]()
    for place, cell in enumerate(cells, start=1):
        name = cell or f"column {place}"
        while repeats[plain_name(name)]:
            repeats[plain_name(name)] += 1
            name = f"{name}.{repeats[plain_name(name)] - 1}"
        repeats[plain_name(name)] += 1
        names.append(name)
    return names, [names[0]] if not cells[0] and _counts_rows(first_column) else []


def _counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells could be row numbers, perhaps of a sorted or filtered table."""
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
