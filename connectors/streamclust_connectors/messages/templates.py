"""The quick way to decode: a stream repeats itself, and mostly only its values change.

A template is a message with holes for its values. Which field each hole fills is found by decoding
the message with a mark in every hole, so that only a format's own decoder knows what it means.
"""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import MAX_MESSAGE_BYTES, BadRecord, frame_of, plain_name
from streamclust_connectors.messages import forms, holes, scanner
from streamclust_connectors.messages.holes import Hole, Scanned
from streamclust_connectors.messages.records import MAX_SPARSENESS, Record, to_column

# Past any of these the templates are forgotten. A cell has 16 bits for an edge or a column.
_MAX_EDGES = 20_000
_MAX_LITERAL_BYTES = 1 << 20
_MAX_COLUMNS = 4_096
_FIRST_MARK = 10**9 + 7  # it passes for a time, and no two marks add up to a third


class Templates:
    """Those that one stream has shown, in a tree that shares their beginnings."""

    def __init__(self, text_fields: Collection[str]) -> None:
        self._text_fields = text_fields
        self._forget()

    def learn(self, content: bytes, record: Record) -> None:
        """Keep the template of `content`, if each value of its `record` comes from one hole."""
        gaps = forms.find_holes(content)
        starts, ends = [0, *(gap.end for gap in gaps)], [*(gap.start for gap in gaps), None]
        literals = [content[start:end] for start, end in zip(starts, ends, strict=True)]
        names = _fields_of(literals, gaps)
        if record and set(names) - {None} == record.keys() and b"\0" not in content:
            demands = [*((gap.accepts, gap.least) for gap in gaps), (forms.places(content), 0)]
            self._add([(text, *rest) for text, rest in zip(literals, demands, strict=True)], names)

    def scan(self, messages: Sequence[Any], place: int) -> Scanned | None:
        """None if no message matches, or if their records have too few fields in common."""
        sizes = np.fromiter(map(len, messages), np.int64, len(messages))
        if not len(self._edges) or sizes.max() > MAX_MESSAGE_BYTES:
            return None
        joined = b"\0".join([*messages, scanner.PADDING])
        if not _is_utf8(joined):
            messages = [each if _is_utf8(bytes(each)) else bytes(len(each)) for each in messages]
            joined = b"\0".join([*messages, scanner.PADDING])
        text, counts = np.frombuffer(joined, np.uint8), np.empty_like(sizes)
        # A cell, and a record, takes at least two bytes. Memory that is not used is not touched.
        cells = np.empty(len(text) // 2, scanner.CELL)
        ends, parts = np.empty((2, len(cells)), np.int64)
        tree = self._edges, np.frombuffer(self._literals, np.uint8), self._columns
        if not (rows := scanner.scan(text, sizes, place, tree, cells, ends, parts, counts)):
            return None
        table = self._to_table(text, cells[: ends[rows - 1]], ends[:rows])
        return None if table is None else Scanned(counts, parts[:rows], table)

    def _forget(self) -> None:
        self._edges = np.empty(0, scanner.EDGE)
        self._literals = scanner.PADDING
        self._columns = np.empty(0, np.uint16)
        self._branches: dict[int, dict[tuple[bytes, int, float], int]] = {}
        self._columns_by_name: dict[str | None, int] = {None: 0}  # for holes that fill no field

    def _add(self, steps: list[tuple[bytes, int, float]], names: list[str | None]) -> None:
        sizes = len(self._edges), len(self._literals), len(self._columns_by_name)
        if np.greater(sizes, (_MAX_EDGES, _MAX_LITERAL_BYTES, _MAX_COLUMNS)).any():
            self._forget()
        parent, known = -1, 0
        while known < len(steps) and steps[known] in self._branches.get(parent, ()):
            parent, known = self._branches[parent][steps[known]], known + 1
        if known == len(steps):
            return
        first, start, edges = len(self._edges), len(self._literals) - len(scanner.PADDING), []
        if siblings := self._branches.get(parent):
            self._edges["other"][max(siblings.values())] = first
        self._literals = self._literals[:start] + b"".join(step[0] for step in steps[known:])
        self._literals += scanner.PADDING
        for index, (literal, accepts, least) in enumerate(steps[known:], start=first):
            self._branches.setdefault(parent, {})[literal, accepts, least] = index
            following = len(self._columns) if accepts > holes.REPEAT else index + 1
            edges.append((least, start, len(literal), accepts, following, -1))
            parent, start = index, start + len(literal)
        self._edges = np.concatenate([self._edges, np.array(edges, scanner.EDGE)])
        numbered = self._columns_by_name
        columns = [numbered.setdefault(name, len(numbered)) for name in names]
        self._columns = np.concatenate([self._columns, np.array(columns, np.uint16)])

    def _to_table(
        self, text: NDArray[np.uint8], cells: NDArray[Any], ends: NDArray[np.int64]
    ) -> pl.DataFrame | None:
        names = list(self._columns_by_name)
        kinds, slots = np.zeros((2, len(names)), np.int64)
        scanner.survey(cells, kinds)
        used = np.flatnonzero(kinds[1:]) + 1
        if len(used) * len(ends) > MAX_SPARSENESS * (len(cells) + len(ends)):
            return None
        fields = {column: names[column] or "" for column in used.tolist()}
        as_text = [
            column
            for column, name in fields.items()
            if kinds[column] & holes.TEXT or plain_name(name) in self._text_fields
        ]
        as_number = [0, *(fields.keys() - as_text)]
        slots[as_number], slots[as_text] = range(len(as_number)), range(-len(as_text), 0)
        numbers = np.full((len(as_number), len(ends)), np.nan)
        texts = np.full((len(as_text), len(ends)), -1)
        scanner.lay_out(cells, ends, slots, numbers, texts)
        # One series is cut up, since making each from an array costs more than scanning 10 KB.
        values = pl.Series(numbers[1:].ravel(), nan_to_null=bool(np.isnan(numbers[1:]).any()))
        spelt = np.empty(len(text) + len("null,") * len(ends), np.uint8)
        columns = {}
        for name, slot in zip(fields.values(), slots[list(fields)].tolist(), strict=True):
            if slot >= 0:
                columns[name] = values.slice((slot - 1) * len(ends), len(ends))
            else:
                length = scanner.spell(text, cells, texts[slot], spelt)
                tokens = msgspec.json.decode(spelt.data[:length])
                columns[name] = to_column(name, tokens, self._text_fields)
        return frame_of(columns, len(ends))


def _fields_of(literals: Sequence[bytes], gaps: Sequence[Hole]) -> list[str | None]:
    """The field that each hole fills, if any. Empty unless holes fill all of one record."""
    marks: list[bytes] = []
    places: dict[str, int] = {}
    for place, gap in enumerate(gaps):
        number = _FIRST_MARK + 2 * place
        mark = b'"%d"' % number if gap.accepts & (holes.STRING | holes.BOOLEAN) else b"%d" % number
        marks.append(marks[int(gap.least)] if gap.accepts == holes.REPEAT else mark)
        places[repr(str(number) if gap.accepts & holes.TEXT else number)] = place
    try:
        records = forms.decode_whole(b"".join(map(bytes.__add__, literals, [*marks, b""])))
    except BadRecord:
        return []
    filled = {places.get(repr(value)): name for each in records for name, value in each.items()}
    if len(records) != 1 or None in filled or len(filled) != len(records[0]):
        return []
    return [filled.get(place) for place in range(len(gaps))]


def _is_utf8(content: bytes) -> bool:
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeDecodeError:
        return False
