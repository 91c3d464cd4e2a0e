"""Tells a file's format from its content, and reads it with the reader for that format."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from streamclust_connectors.batch import Batch, plain_name
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.arff import arff_layout, is_arff
from streamclust_connectors.files.content import Content, open_content, size_of
from streamclust_connectors.files.layout import SAMPLE_LINES, Layout, find_layout
from streamclust_connectors.files.lines import is_document, line_format, read_document, read_lines
from streamclust_connectors.files.options import TableOptions
from streamclust_connectors.files.parquet import read_parquet
from streamclust_connectors.files.table import TableReader
from streamclust_connectors.files.text import chunks_of, growing
from streamclust_connectors.files.zeek import is_zeek, zeek_layout

# Text that the table reader would take apart without complaint, and wrongly.
_OTHER_FORMATS = {
    r"\{\s*\n": "JSON whose objects span many lines: put a record on each line (jq -c does)",
    r'\{"[^"]*": ?\{"0":[^{}]{1,80}"1":[^\n]*\n?\Z': 'JSON by column: save with orient="records"',
    r'([^\[{"\n]*\n){1,5}\s*(\[\s*\{|\{ *\n)\s*"': "JSON below other text: delete that text",
    r"<[?!a-zA-Z][^\n]*>\s*(<|\n)": "XML or HTML, not a table of records",
    r"> [^ \n]+ [^ =\n]+=": "the output of `telegraf --test`: take the `> ` off each line",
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
    """The records of each file in turn; `-` is standard input. Raises InputError.

    `text_fields` are never read as numbers. A column whose name differs only in letter case from
    one of `known_fields`, or from one in an earlier file, takes that spelling. `on_progress` is
    told how many more of the files' bytes have been read.
    """
    for path in paths:
        size_of(path)  # a mistyped last file should not wait for the first to be read
    options = options or TableOptions()
    as_text = frozenset(map(plain_name, text_fields))
    spellings = {plain_name(name): name for name in known_fields}
    for path in paths:
        with open_content(path, options.member, on_progress) as content:
            if content.is_parquet:
                yield from read_parquet(content, as_text, spellings)
            else:
                yield from _read_text(content, options, as_text, spellings)


def _read_text(
    content: Content, options: TableOptions, as_text: Collection[str], spellings: dict[str, str]
) -> Iterator[Batch]:
    name, chunks = content.name, chunks_of(content, options.encoding)
    # A table needs a sample, but lines from a pipe must not wait for one.
    for head in growing(chunks, SAMPLE_LINES):
        start = head.text[:_SNIFFED_CHARS].lstrip()
        if description := line_format(start):
            break
    if not start and head.is_last:
        raise InputError(f"{name} is empty")
    for pattern, kind in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(f"{name} is {kind}")
    if is_document(head.text):
        yield read_document(name, chain([head], chunks), as_text)
    elif description:
        yield from read_lines(name, description, chain([head], chunks), as_text)
    else:
        if is_zeek(start):
            layout = zeek_layout(name, head)
        elif is_arff(head.text):
            layout = arff_layout(name, head)
        else:
            layout = find_layout(name, head, options)
        table = TableReader(_respelt(layout, spellings), as_text)
        yield from table.read(chain([head.from_line(layout.first_line)], chunks))


def _respelt(layout: Layout, spellings: dict[str, str]) -> Layout:
    source = layout.source
    if layout.is_declared:
        return layout
    names = {name: spellings.setdefault(plain_name(name), name) for name in source.fields}
    counters = [names[name] for name in source.counters]
    return replace(layout, source=replace(source, fields=list(names.values()), counters=counters))
