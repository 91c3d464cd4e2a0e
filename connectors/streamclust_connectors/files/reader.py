"""Tells a file's format from its content, and reads it with the reader for that format."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from streamclust_connectors.batch import Batch, Source, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.arff import arff_layout, is_arff
from streamclust_connectors.files.layout import Layout, TableOptions, find_layout
from streamclust_connectors.files.table import TableReader
from streamclust_connectors.files.text import Chunk, read_chunks
from streamclust_connectors.messages import MessageDecoder

# Text that the table reader would take apart without complaint, and wrongly.
_OTHER_FORMATS = {
    r"#separator ": "a Zeek log in TSV form: have Zeek write JSON",
    r'\d+,\{"': "a time and a SenML pack on each line: convert it to JSON Lines",
    r"\w(\\.|[^\s\\])*+ [\w.-]+=[^\n]* -?\d{9,}\n": "InfluxDB line protocol: convert it to CSV",
    r"\[\s*[\[{\]]|\{\s*\n": "one JSON document: put one object on each line (jq -c does)",
    r"<[?!a-zA-Z][^\n]*>\s*(<|\n)": "XML or HTML, not a table of records",
    r"version https://git-lfs": "a Git LFS pointer: fetch the file itself with git lfs pull",
}
_SNIFFED_CHARS = 1 << 16


def read_files(
    paths: Sequence[Path],
    options: TableOptions | None = None,
    text_fields: Iterable[str] = (),
    known_fields: Iterable[str] = (),
    on_progress: Callable[[int], None] = lambda size: None,
) -> Iterator[Batch]:
    """The records of each file in turn. Raises InputError for a file that cannot be read.

    `text_fields` are never read as numbers. A column whose name differs only in letter case from
    one of `known_fields`, or from one in an earlier file, takes that spelling. `on_progress` is
    told how many more of the files' bytes have been read.
    """
    for path in paths:
        path.stat()  # a mistyped last file should not wait for the first to be read
    as_text = frozenset(map(plain_name, text_fields))
    spellings = {plain_name(name): name for name in known_fields}
    for path in paths:
        chunks = read_chunks(path, on_progress)
        head = next(chunks)
        start = head.text[:_SNIFFED_CHARS].lstrip()
        if not start and head.is_last:
            raise InputError(f"{path} is empty")
        for pattern, kind in _OTHER_FORMATS.items():
            if re.match(pattern, start):
                raise InputError(f"{path} is {kind}")
        if re.search(r'(?m)^\s*\{\s*"', "\n".join(start.split("\n", 3)[:3])):
            yield from _read_json_lines(str(path), chain([head], chunks), as_text)
            continue
        if is_arff(head.text):
            layout = arff_layout(str(path), head)
        else:
            layout = find_layout(str(path), head, options or TableOptions())
        table = TableReader(_respelt(layout, spellings), as_text)
        yield from table.read(chain([head.from_line(layout.first_line)], chunks))


def _respelt(layout: Layout, spellings: dict[str, str]) -> Layout:
    source = layout.source
    if layout.is_declared:
        return layout
    names = {name: spellings.setdefault(plain_name(name), name) for name in source.fields}
    counters = [names[name] for name in source.counters]
    return replace(layout, source=replace(source, fields=list(names.values()), counters=counters))


def _read_json_lines(
    name: str, chunks: Iterable[Chunk], text_fields: Collection[str]
) -> Iterator[Batch]:
    decoder = MessageDecoder(text_fields, many=False)
    source = Source(name, "JSON Lines")
    for chunk in chunks:
        lines = chunk.text.encode(errors="surrogateescape").split(b"\n")
        filled = [place for place, line in enumerate(lines) if line and not line.isspace()]
        batch = decoder.decode([lines[place] for place in filled])
        numbers = np.array(filled, np.int64) + chunk.first_line
        rejects = [bad._replace(position=int(numbers[bad.position])) for bad in batch.rejects]
        yield Batch(batch.frames, numbers[batch.position], batch.part, rejects, source)
