"""The text of a table's cells as numbers, however a spreadsheet spelt them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

_BLANKS = ["", "?", "-", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", r"\N"]
_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
MISSING = (*_BLANKS, *_SPREADSHEET_ERRORS)

# These patterns are read both by `re` and by polars.
_GAP = "[ \u00a0\u202f'\u2019]"
_EXPONENT = "([eE][+-]?[0-9]+)?"
_SIGNS = "[+\u2212-]?[$€£¥]? ?-?"
_ACCOUNTANTS_MINUS = r"^\((.*)\)$|^(.*[0-9])-$"
_UNIT = "[ \u00a0\u202f]?[%$€£¥]?"


def _spelling(decimal: str, thousands: str) -> str:
    # At most three groups, since four are an IP address.
    grouped = f"[1-9][0-9]{{0,2}}(([{thousands}][0-9]{{3}}){{1,2}}|({_GAP}[0-9]{{3}})+)"
    long_grouped = f"[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+[{decimal}][0-9]+"
    number = f"({grouped}|[0-9]+)([{decimal}][0-9]*)?|[{decimal}][0-9]+|{long_grouped}"
    if thousands == ",":
        number += "|[1-9][0-9]{0,2}(,[0-9]{3})+"
    return f"^{_SIGNS}({number}){_EXPONENT}{_UNIT}$"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_WITH_POINT, _WITH_COMMA = map(re.compile, _SPELLINGS.values())
_WITH_UNIT = re.compile(r"(.{0,40}?[0-9])(\s?[^\s0-9.,:+-][^\s0-9]{0,11})")
_ONE_THOUSANDS_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_FEWEST_MEASURES = 10


class AmbiguousNumber(ValueError):
    """A cell such as 1,234 in a table that nowhere shows which decimal mark it uses."""

    def __init__(self, row: int, cell: str) -> None:
        super().__init__(
            f"{cell!r} may have a decimal comma or a thousands comma: "
            "pass --decimal , or --decimal ."
        )
        self.row = row


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return bool(_WITH_POINT.match(cell) or _WITH_COMMA.match(cell))


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of most of the cells that are a number under one mark only, if there are any."""
    points = commas = 0
    for cell in cells:
        points += bool(_WITH_POINT.match(cell))
        commas += bool(_WITH_COMMA.match(cell))
    if points == commas:
        return None
    return "." if points > commas else ","


def find_unit(cells: Sequence[str]) -> str | None:
    """What follows the number in nearly every cell, as in 20.1 °C. But 4G and 5G are names."""
    parts = [match for match in map(_WITH_UNIT.fullmatch, cells) if match and is_number(match[1])]
    for unit, count in Counter(part[2] for part in parts).most_common(1):
        is_measure = unit[0].isspace() or len(set(cells)) >= _FEWEST_MEASURES
        if is_measure and count >= 0.9 * len(cells) and not is_number(parts[0][0]):
            return unit
    return None


def could_have_thousands_points(cells: Sequence[str]) -> str | None:
    """A cell like 2.304 among whole numbers, in a column that has nothing else."""
    dotted = [cell for cell in cells if _ONE_THOUSANDS_POINT.fullmatch(cell)]
    whole = sum(cell.lstrip("-").isdigit() and len(cell.lstrip("-")) < 4 for cell in cells)
    return dotted[0] if dotted and whole and len(dotted) + whole == len(cells) else None


def as_numbers(cells: pl.Series) -> pl.Series:
    """Float64 if every cell is a plain number or null. Otherwise the cells as they are."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == cells.null_count() else cells


def read_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Float64 if every cell is a number or null. Otherwise text, with its numbers spelt plainly."""
    if decimal != "," and (numbers := as_numbers(cells)).dtype == pl.Float64:
        return numbers
    if decimal == "," and not cells.str.contains(".", literal=True).any():
        numbers = as_numbers(cells.str.replace(",", ".", literal=True))
        if numbers.dtype == pl.Float64:
            return numbers
    if not cells.str.contains(r"^[^\pL:]*\d[^:]*$").any():  # only words and times
        return as_numbers(cells)
    normal = cells.str.normalize("NFKC").str.replace(_ACCOUNTANTS_MINUS, "-$1$2")
    point, comma = (normal.str.contains(spelling) for spelling in _SPELLINGS.values())
    if decimal is None:
        for row in (point & comma & normal.str.contains(",")).arg_true().head(1):
            raise AmbiguousNumber(row, cells[row])
    comma = comma if decimal == "," else comma & ~point
    with_point = normal.str.replace_many([".", ","], ["", "."]).zip_with(comma, normal)
    plain = with_point.str.replace_many(["\u2212", "%"], ["-", "e-2"])
    plain = plain.str.replace_all("[^0-9.eE+-]", "").zip_with(point | comma, cells)
    return as_numbers(plain)
