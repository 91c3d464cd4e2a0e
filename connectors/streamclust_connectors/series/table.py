"""Series in a table: a case a row with its label first, as in the UCR archive, or a step a row."""

import re
from collections.abc import Sequence
from itertools import chain, dropwhile

from streamclust_connectors.batch import plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import MISSING, find_decimal_mark, is_number
from streamclust_connectors.files.options import TableOptions
from streamclust_connectors.files.rows import Row, split_rows
from streamclust_connectors.files.text import Chunk
from streamclust_connectors.series.cases import LabelledSeries, Values, read_values
from streamclust_connectors.series.long_table import add_long_cases, counts_steps

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_LABEL_NAMES = ("label", "class", "target")
_CASE_NAMES = ("case", "id", "caseid", "series", "seriesid", "instance", "window")
_STEP_NAMES = ("step", "time", "timestep", "timestamp", "timepoint", "t")
_WORD = re.compile(r"(?i)\W*+(?!inf(inity)?$)[^\W\d]")
_SAMPLE_ROWS = 20
_SAMPLE_CELLS = 200
_SAMPLE_CHARS = 2000


def read_table(name: str, chunks: Sequence[Chunk], options: TableOptions) -> LabelledSeries:
    separator = options.separator or _find_separator(chunks[0])
    rows = [row for chunk in chunks for row in _rows(name, chunk, separator)]
    if not rows:
        raise InputError(f"{name} is empty")
    body = _body(rows, options.header)
    if not body:
        raise InputError(f"{name}: no row holds a label followed by numbers")
    notes = [f"{_SEPARATORS.get(separator, repr(separator))}-separated"]
    is_long = False
    if above := rows[: len(rows) - len(body)]:
        notes.append(f"data from line {body[0].line}")
        is_long = _arrange(name, max(reversed(above), key=_filled).cells, body)
    sample = chain.from_iterable(row.cells[1:_SAMPLE_CELLS] for row in body[:_SAMPLE_ROWS])
    decimal = options.decimal or ("." if separator == "," else find_decimal_mark(sample))
    if is_long or counts_steps(body):
        series = LabelledSeries(", ".join([*notes, "rows of case, step, label, values"]), [], [])
        add_long_cases(series, name, body, decimal)
        return series
    series = LabelledSeries(", ".join([*notes, "a case a row"]), [], [])
    for row in body:
        place = f"{name}, line {row.line}"
        series.add(place, [_values_after_label(place, row.cells, decimal)], row.cells[0])
    return series


def _values_after_label(place: str, cells: list[str], decimal: str | None) -> Values:
    try:
        return read_values(place, cells[1:], decimal)
    except InputError as error:
        if is_number(cells[0]) and _WORD.match(cells[-1]) and cells[-1] not in MISSING:
            raise InputError(f"{error}; a label comes first, or in a column headed label") from None
        raise


def _find_separator(head: Chunk) -> str:
    """The one that leaves the most numbers. Of equals the first, as a comma may be in a number."""
    lines = [line[:_SAMPLE_CHARS] for line in head.lines() if line.strip()][-_SAMPLE_ROWS:]

    def share_of_numbers(separator: str) -> float:
        cells = [cell.strip(' "\t') for line in lines for cell in line.split(separator)[1:]]
        filled = [cell for cell in cells if cell not in MISSING]
        return min(sum(map(is_number, filled)) / max(len(filled), 1), 0.7)

    return max(_SEPARATORS, key=share_of_numbers)


def _rows(name: str, chunk: Chunk, separator: str) -> list[Row]:
    rows = []
    for line, cells, fault in split_rows(chunk, separator):
        if fault:
            raise InputError(f"{name}, line {line}: {fault}")
        if any(map(str.strip, cells)):
            rows.append(Row(line, [cell.strip() for cell in cells]))
    return rows


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _body(rows: list[Row], has_header: bool | None) -> list[Row]:
    """The rows below any title and header."""
    if has_header is False:
        return rows
    body = list(dropwhile(_holds_no_series, rows))
    return rows[1:] if has_header and len(body) == len(rows) else body


def _holds_no_series(row: Row) -> bool:
    cells = [cell for cell in row.cells[1:] if cell not in MISSING]
    numbers = list(filter(is_number, cells))
    # Columns that had no names are numbered by pandas: label,0,1,2… or 0,1,2…
    is_numbered = len(numbers) > 2 and (
        _counts(row.cells) or (plain_name(row.cells[0]) in ("", *_LABEL_NAMES) and _counts(numbers))
    )
    if not cells:
        return not is_number(row.cells[0])
    return is_numbered or 2 * sum(map(bool, map(_WORD.match, cells))) > len(cells)


def _counts(cells: Sequence[str]) -> bool:
    cells = [cell for cell in cells if plain_name(cell) not in _LABEL_NAMES]
    first = int(cells[:1] == ["1"])
    return cells == [str(first + place) for place in range(len(cells))]


def _arrange(name: str, header: list[str], body: list[Row]) -> bool:
    """Put the columns in the usual order, by their names. Says whether a row is a step.

    A column that numbers the rows or names the cases is no part of a series.
    """
    names = [re.sub("[ _]", "", plain_name(cell)) for cell in header]
    first = int(not names[0] and len({row.cells[0] for row in body}) == len(body))
    case, step, label = (
        next((place for place, cell in enumerate(names) if cell in known), None)
        for known in (_CASE_NAMES, _STEP_NAMES, _LABEL_NAMES)
    )
    if label in (None, 2) and counts_steps(body):
        return True
    if label is None:
        label, case = first + (case == first), case if case == first else None
    named = [place for place in (case, step, label) if place is not None]
    for row in body:
        if len(row.cells) <= max(named):
            raise InputError(f"{name}, line {row.line}: the row ends before its label")
    is_long = len(named) == 3 and len({row.cells[named[0]] for row in body}) < len(body)
    for row in body:
        values = [cell for place, cell in enumerate(row.cells) if place not in named][first:]
        row.cells[:] = [*(row.cells[place] for place in (named if is_long else [label])), *values]
    return is_long
