"""Series below declarations that end at @data: aeon's .ts, and ARFF, flat or relational."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from streamclust_connectors.errors import InputError
from streamclust_connectors.files.text import Chunk
from streamclust_connectors.series.cases import LabelledSeries, plain_label, read_values

# Each line's place, for errors, and its text.
_Lines: TypeAlias = Iterator[tuple[str, str]]

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_CELLS = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,%]*+)\s*+(?:%.*)?")
_HOLDS_VALUES = ("numeric", "real", "integer", "relational")


def is_declared(head: str) -> bool:
    """Whether the first line that is not blank or a comment is a declaration."""
    return bool(re.match(r"(\s|[%#].*+)*+@[a-zA-Z]+\s", head))


def read_declared(name: str, chunks: Sequence[Chunk]) -> LabelledSeries:
    lines = _lines(name, chunks)
    declarations = []
    for place, line in lines:
        if line.lower().startswith("@data"):
            break
        if not line.startswith("@"):
            raise InputError(f"{place}: expected a declaration that starts with @, or @data")
        declarations.append((place, line))
    else:
        raise InputError(f"{name}: no @data line follows the declarations")
    if any(line.lower().startswith("@attribute") for _, line in declarations):
        return _read_arff(name, iter(declarations), lines)
    words = (line.split() for _, line in declarations)
    return _read_ts(name, {key.lower(): values for key, *values in words}, lines)


def _lines(name: str, chunks: Sequence[Chunk]) -> _Lines:
    for chunk in chunks:
        for number, line in enumerate(map(str.strip, chunk.lines()), start=chunk.first_line):
            if line and line[0] not in "%#":
                yield f"{name}, line {number}", line


def _read_ts(name: str, declared: dict[str, list[str]], lines: _Lines) -> LabelledSeries:
    claims = {key for key, values in declared.items() if "".join(values[:1]).lower() == "true"}
    if "@timestamps" in claims:
        raise InputError(f"{name}: its values have time stamps; resample them to even steps")
    if "@classlabel" not in claims:
        raise InputError(f"{name}: it has no classes, as it does not declare @classLabel true")
    classes = {plain_label(label).lower() for label in declared["@classlabel"][1:]}
    series, widths = LabelledSeries(".ts", [], []), set()
    for place, line in lines:
        *texts, label = line.split(":")
        if not texts:
            raise InputError(f"{place}: expected a colon between the values and the label")
        if classes and plain_label(label).lower() not in classes:
            raise InputError(f"{place}: the label {label[:40]!r} is not among those of @classLabel")
        channels = [read_values(place, text.split(",")) for text in texts]
        widths.add(len(channels[0]))
        if "@equallength" in claims and len(widths) > 1:
            raise InputError(f"{place}: its length differs from the last, against @equalLength")
        series.add(place, channels, label)
    return series


def _read_arff(name: str, declarations: _Lines, lines: _Lines) -> LabelledSeries:
    kinds = list(_outer_attribute_kinds(declarations))
    others = [place for place, kind in enumerate(kinds) if kind not in _HOLDS_VALUES]
    is_relational = "relational" in kinds
    if len(others) > 1 or len(kinds) < 2 or (is_relational and len(kinds) > 2):
        raise InputError(
            f"{name}: besides the class, its attributes must be all numeric, or one relational"
        )
    label_at = others[0] if others else len(kinds) - 1
    series = LabelledSeries("relational ARFF" if is_relational else "ARFF", [], [])
    for place, line in lines:
        if line.startswith("{"):
            raise InputError(f"{place}: it is a sparse row: write the file in ARFF's dense form")
        cells = [_unquoted(cell.strip()) for cell in _CELLS.findall(line)]
        if len(cells) != len(kinds):
            raise InputError(f"{place}: it has {len(cells)} values for {len(kinds)} attributes")
        label = re.sub(r"\\(.)", r"\1", cells.pop(label_at))
        rows = [row.split(",") for row in cells[0].split(r"\n")] if is_relational else [cells]
        series.add(place, [read_values(place, row) for row in rows], label)
    return series


def _outer_attribute_kinds(declarations: _Lines) -> Iterator[str]:
    is_inner = False
    for place, line in declarations:
        if line.lower().startswith("@end"):
            is_inner = False
        elif line.lower().startswith("@attribute") and not is_inner:
            if not (attribute := _ATTRIBUTE.match(line)):
                raise InputError(f"{place}: expected @attribute with a name and a type")
            yield attribute[2].lower()
            is_inner = attribute[2].lower() == "relational"


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] in "'\"" else cell
