"""Reads the rows of a delimited table, an ARFF file or a Zeek log as batches."""

import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from streamclust_connectors.batch import BadRecord, Batch, Reject, RejectReason, count_byte
from streamclust_connectors.files.columns import ColumnReader
from streamclust_connectors.files.layout import Layout
from streamclust_connectors.files.rows import UNFINISHED, Row
from streamclust_connectors.files.text import UNDECODED, Chunk

_TOTALS = re.compile(
    r"\W*((grand |sub)?totals?|sum|average|avg|mean|median|(min|max)(imum)?|count|std(ev)?)"
    r"\W*(?![\w -])",
    re.IGNORECASE,
)
_MAX_ROWS_OF_TOTALS = 10
_MAX_QUOTED_ROW_CHARS = 1 << 20
_CELLS_AT_ONCE = 1 << 21  # a sparse row has many more cells than characters
# Beside decimal commas this is a whole number, but polars would read a decimal point in it.
_THOUSANDS_POINT = r"[^0-9.:][0-9]{1,3}\.[0-9]{3}[^0-9.]"


class TableReader:
    """A regular chunk is parsed by polars. Any other is split row by row, to place its faults."""

    def __init__(self, layout: Layout, text_fields: Collection[str]) -> None:
        self._layout = layout
        self._names = layout.source.fields
        self._columns = ColumnReader(layout, text_fields)
        self._unfinished: Chunk | None = None

    def read(self, chunks: Iterable[Chunk]) -> Iterator[Batch]:
        """At least one batch for each chunk."""
        for chunk in chunks:
            if start := self._unfinished:
                chunk = Chunk(start.first_line, start.text + chunk.text, chunk.is_last)
                self._unfinished = None
            chunk, totals = self._without_totals(chunk)
            if (frame := self._read_regular(chunk.text)) is None:
                yield from self._read_row_by_row(chunk, totals)
            else:
                lines = np.arange(chunk.first_line, chunk.first_line + frame.height)
                yield self._columns.to_batch(frame, lines, totals)

    def _without_totals(self, chunk: Chunk) -> tuple[Chunk, list[Reject]]:
        totals: list[Reject] = []
        while chunk.is_last and not self._layout.is_declared and len(totals) < _MAX_ROWS_OF_TOTALS:
            rows = chunk.text.rstrip(f"\n {self._layout.separator}")
            above, newline, last = rows.rpartition("\n")
            if not (word := _TOTALS.match(last)) or word[1] in above or not newline:
                break
            line = chunk.first_line + above.count("\n") + 1
            totals.insert(0, _bad_row("it is a row of totals or averages").at(line))
            chunk = chunk._replace(text=above + newline)
        return chunk, totals

    def _read_regular(self, text: str) -> pl.DataFrame | None:
        """None unless each line is one row of the full width."""
        layout, separator = self._layout, self._layout.separator
        # The added line keeps polars from taking the text for compressed data.
        text = f"\n{text}"
        quote = layout.quote if layout.quote and layout.quote in text else None
        if not separator.isascii() or any(mark in text for mark in layout.marks):
            return None
        if (not text.isascii() and UNDECODED.search(text)) or (quote and separator == " "):
            return None
        if separator == " ":
            single = pl.Series([text]).str.replace_all("  +", " ")
            text = single.item().replace(" \n", "\n").replace("\n ", "\n")
        content, gaps = text.encode(), len(self._names) - 1
        # polars refuses a long row but pads a short one.
        if quote and not _contains(text, _quoted_rows(separator, quote, gaps)):
            return None
        if not quote and count_byte(content, separator) != (count_byte(content, "\n") - 1) * gaps:
            return None
        frame = None
        if self._columns.decimal != "," or not _contains(text, _THOUSANDS_POINT):
            frame = self._parse(content, quote, self._columns.numeric)
        return self._parse(content, quote, ()) if frame is None else frame

    def _parse(
        self, content: bytes, quote: str | None, numeric: Collection[str]
    ) -> pl.DataFrame | None:
        try:
            return pl.read_csv(
                content,
                has_header=False,
                skip_lines=1,
                separator=self._layout.separator,
                quote_char=quote,
                decimal_comma=self._columns.decimal == ","
                and (self._layout.separator != "," or bool(quote)),
                schema={name: pl.Float64 if name in numeric else pl.String for name in self._names},
            ).rechunk()  # here, since a replay reads in a thread of its own
        except pl.exceptions.PolarsError:
            return None

    def _read_row_by_row(self, chunk: Chunk, totals: list[Reject]) -> Iterator[Batch]:
        rows, lines, rejects = list[list[str]](), list[int](), list[Reject]()
        width = len(self._names)
        has_undecoded = UNDECODED.search(chunk.text)
        for row in self._layout.split(chunk):
            if row.fault == UNFINISHED and not chunk.is_last:
                rest = chunk.from_line(row.line)
                if len(rest.text) < _MAX_QUOTED_ROW_CHARS:
                    self._unfinished = rest
                    break
            try:
                if has_undecoded and any(map(UNDECODED.search, row.cells)):
                    raise BadRecord(RejectReason.NOT_UTF8, "it is not UTF-8 text: see --encoding")
                if len(row.cells) == width or self._fit_to_width(row):
                    rows.append(row.cells)
                    lines.append(row.line)
            except BadRecord as bad:
                rejects.append(bad.at(row.line))
            if len(rows) * width > _CELLS_AT_ONCE:
                yield self._to_batch(rows, lines, rejects)
                rows, lines, rejects = [], [], []
        yield self._to_batch(rows, lines, rejects + totals)

    def _to_batch(self, rows: list[list[str]], lines: list[int], rejects: list[Reject]) -> Batch:
        frame = pl.DataFrame(rows, dict.fromkeys(self._names, pl.String), orient="row")
        return self._columns.to_batch(frame, np.array(lines, np.int64), rejects)

    def _fit_to_width(self, row: Row) -> bool:
        """Drop empty cells past the last column. False for an empty row. Raises BadRecord."""
        width = len(self._names)
        if row.fault:
            raise _bad_row(row.fault)
        if not any(map(str.strip, row.cells)):
            return False
        if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            raise _bad_row(f"the table has {width} columns, and this row has {len(row.cells)}")
        del row.cells[width:]
        return True


def _quoted_rows(separator: str, quote: str, gaps: int) -> str:
    """A pattern for rows of one line and width, whose quotes all enclose whole cells."""
    gap = rf"\x{ord(separator):02x}"
    cell = rf"(?:(?:{quote}[^{quote}\n]*{quote})+|[^{quote}{gap}\n]*)"
    return rf"^\n(?:{cell}(?:{gap}{cell}){{{gaps}}}\n)*$"


def _contains(text: str, pattern: str) -> bool:
    """polars' engine is many times quicker than `re` on a long text."""
    return bool(pl.Series([text]).str.contains(pattern).item())


def _bad_row(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_ROW, detail)
