"""Splits lines into cells, for chunks that are too irregular for the quick reader."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from streamclust_connectors.files.text import Chunk


class Row(NamedTuple):
    """A row's first line, and its cells, or the fault that stopped it from being split."""

    line: int
    cells: list[str]
    fault: str | None = None


UNFINISHED = "a quote is never closed"
_REREADS = 5


def split_rows(chunk: Chunk, separator: str, width: int | None = None) -> Iterator[Row]:
    """The rows of a chunk, with quoting as in RFC 4180.

    A stray quote would swallow the lines after it. So when a row of several lines is malformed or
    not `width` cells wide, only its first line is given up, and reading resumes on the next.
    """
    lines = [line + "\n" for line in chunk.lines()]
    start = 0
    # Reading lines again must stay cheap. Once this is spent, a row is one line.
    lines_to_reread = _REREADS * len(lines)
    while start < len(lines):
        base = start
        rest = map(lines.__getitem__, range(base, len(lines) if lines_to_reread > 0 else base + 1))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                end = base + reader.line_num
                if end - start > 1 and width and len(cells) not in (width, width + 1):
                    raise csv.Error
                yield Row(chunk.first_line + start, cells)
                start = end
        except csv.Error as error:
            lines_to_reread -= base + reader.line_num - start - 1
            fault = "its quotes do not pair up"
            if "end of data" in str(error) and lines_to_reread > 0:
                fault = UNFINISHED
            elif "limit" in str(error):
                fault = f"a cell, or an unclosed quote, runs past {csv.field_size_limit():,} bytes"
            yield Row(chunk.first_line + start, [], fault)
            start += 1
