"""Reads the rows of a delimited table, an ARFF file or a Zeek log as batches."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from streamclust_connectors.batch import ALONE, BadRecord, Batch, Reject, RejectReason, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.cells import (
    AmbiguousNumber,
    as_numbers,
    find_decimal_mark,
    read_numbers,
)
from streamclust_connectors.files.layout import Layout
from streamclust_connectors.files.rows import UNFINISHED, Row
from streamclust_connectors.files.text import UNDECODED, Chunk

_TOTALS = re.compile(
    r"\W*((grand |sub)?totals?|sum|average|avg|mean|median|(min|max)(imum)?|count|std(ev)?)"
    r"\W*(?![\w -])",
    re.IGNORECASE,
)
_MAX_ROWS_OF_TOTALS = 10
_DECIMAL_SAMPLE_ROWS = 1_000
_MAX_QUOTED_ROW_CHARS = 1 << 20


class TableReader:
    """A regular chunk is parsed by polars. Any other is split row by row, to place its faults."""

    def __init__(self, layout: Layout, text_fields: Collection[str]) -> None:
        self._layout = layout
        self._names = layout.source.fields
        self._decimal = layout.decimal
        self._as_text = {
            name
            for position, name in enumerate(self._names, start=1)
            if plain_name(name) in text_fields
            or (str(position) in text_fields and not layout.source.has_header)
        }
        self._numeric = {self._names[place] for place in layout.numeric} - self._as_text
        self._unfinished: Chunk | None = None
        words = "|".join(
            map(pl.escape_regex, ["", "inf", "infinity", "nan", "t", "f", *layout.missing])
        )
        self._more_than_a_word = rf"^[^A-Za-z]|\s$|^(?i:{words})$"

    def read(self, chunks: Iterable[Chunk]) -> Iterator[Batch]:
        """One batch for each chunk."""
        for chunk in chunks:
            if start := self._unfinished:
                chunk = Chunk(start.first_line, start.text + chunk.text, chunk.is_last)
                self._unfinished = None
            chunk, totals = self._without_totals(chunk)
            batch = self._read_regular(chunk)
            if batch is None:
                batch = self._read_row_by_row(chunk)
            batch.rejects += totals
            yield batch.reject_long_text()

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

    def _read_regular(self, chunk: Chunk) -> Batch | None:
        """None unless each line is one row of the full width."""
        layout, text = self._layout, chunk.text
        separator = layout.separator
        quote = layout.quote if layout.quote and layout.quote in text else None
        if not separator.isascii() or any(mark in text for mark in layout.marks):
            return None
        if not text.isascii() and UNDECODED.search(text):
            return None
        if quote and (separator == " " or not _quotes_enclose_cells(text, separator, quote)):
            return None
        if separator == " ":
            single = pl.Series([text]).str.replace_all("  +", " ")
            text = single.item().replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
        # The added line keeps polars from taking the text for compressed data.
        content = f"\n{text}".encode()
        frame = self._parse(content, quote, self._numeric) if self._decimal != "," else None
        if frame is None:
            frame = self._parse(content, quote, ())
        # polars refuses a long row but pads a short one, which then shows in the count.
        characters = np.frombuffer(content, np.uint8)
        separates = characters == ord(separator)
        if quote:
            separates &= ~np.logical_xor.accumulate(characters == ord(quote))
        if frame is None or np.count_nonzero(separates) != frame.height * (len(self._names) - 1):
            return None
        lines = np.arange(chunk.first_line, chunk.first_line + frame.height)
        return self._to_batch(frame, lines, [])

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
                schema={name: pl.Float64 if name in numeric else pl.String for name in self._names},
            )
        except pl.exceptions.PolarsError:
            return None

    def _read_row_by_row(self, chunk: Chunk) -> Batch:
        rows, lines, rejects = [], [], []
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
        frame = pl.DataFrame(rows, dict.fromkeys(self._names, pl.String), orient="row")
        return self._to_batch(frame, np.array(lines, np.int64), rejects)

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

    def _to_batch(self, frame: pl.DataFrame, lines: np.ndarray, rejects: list[Reject]) -> Batch:
        texts = [column for column in frame if column.dtype == pl.String]
        untidy = {
            c.name for c in texts if c.has_nulls() or c.str.contains(self._more_than_a_word).any()
        }
        columns = {c.name: _stripped(c) if c.name in untidy else c for c in frame}
        if all(column.has_nulls() for column in columns.values()):
            filled = np.logical_or.reduce([c.is_not_null().to_numpy() for c in columns.values()])
            columns, lines = {n: c.filter(filled) for n, c in columns.items()}, lines[filled]
        cells = {
            name: column.replace(self._layout.missing, None)
            for name, column in columns.items()
            if name in untidy and name not in self._as_text
        }
        for name in self._layout.units.keys() & cells.keys():
            cells[name] = cells[name].str.strip_suffix(self._layout.units[name])
        for name in set(self._layout.booleans).intersection(cells):
            cells[name] = cells[name].replace({"T": "1", "F": "0"})
        if self._decimal is None:
            marked = (c.filter(c.str.contains(r"^[^:]*\d[.,]\d[^:]*$")) for c in cells.values())
            sample = (column.head(_DECIMAL_SAMPLE_ROWS) for column in marked)
            self._decimal = find_decimal_mark(chain.from_iterable(sample))
        try:
            columns |= {name: read_numbers(column, self._decimal) for name, column in cells.items()}
        except AmbiguousNumber as error:
            name = self._layout.source.name
            raise InputError(f"{name}, line {lines[error.row]}: {error}") from None
        source = self._layout.source
        batch = Batch([pl.DataFrame(columns)], lines, np.full(len(lines), ALONE), rejects, source)
        return self._reject_rows_of_text(batch)

    def _reject_rows_of_text(self, batch: Batch) -> Batch:
        """Set aside rows of units and repeated headers, and text that the file declared numeric."""
        [frame] = batch.frames
        if all(frame[name].dtype == pl.Float64 for name in self._numeric):
            return batch
        cells = frame[list(self._numeric)]
        is_filled = cells.select(pl.all().is_not_null()).to_numpy()
        is_number = cells.select(pl.all().cast(pl.Float64, strict=False).is_not_null()).to_numpy()
        if self._layout.is_declared:
            bad = (is_filled & ~is_number).any(axis=1)
            detail = "a field declared numeric holds text"
        else:
            bad = is_filled.any(axis=1) & ~is_number.any(axis=1)
            detail = "it has text in place of all its numbers, as a header or a row of units has"
        batch = batch.reject(bad, RejectReason.BAD_ROW, detail)
        batch.frames = [
            pl.DataFrame([as_numbers(c) if c.name in self._numeric else c for c in frame])
            for frame in batch.frames
        ]
        return batch


def _quotes_enclose_cells(text: str, separator: str, quote: str) -> bool:
    """Whether all quotes enclose whole cells that hold no quote or line end."""
    ends = rf"\x{ord(separator):02x}\n"
    cell = rf"{quote}[^{quote}\n]*{quote}|[^{quote}{ends}]*"
    return bool(pl.Series([text]).str.contains(f"^(?:(?:{cell})[{ends}])*$").item())


def _stripped(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().replace("", None)


def _bad_row(detail: str) -> BadRecord:
    return BadRecord(RejectReason.BAD_ROW, detail)
