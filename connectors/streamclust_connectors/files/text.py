"""A text file as chunks of whole lines."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from streamclust_connectors.batch import MAX_MESSAGE_BYTES
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.content import Content, open_content
from streamclust_connectors.files.options import TableOptions

CHUNK_BYTES = 2 << 20

# Bytes that are not UTF-8 are kept as lone surrogates, so that only their own row is rejected.
UNDECODED = re.compile("[\udc80-\udcff]")

_NOT_TEXT = {
    (b"PK\x03\x04", b"\x1f\x8b"): "packed twice: unpack it once",
    (b"PAR1\x15",): "a Parquet file, which can only be read unpacked, as a table of records",
    (b"ARROW1\0",): "an Arrow file: convert it to Parquet",
    (b"\xd0\xcf\x11\xe0",): "a spreadsheet or a document: save the table as CSV",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed, but not with gzip or zip",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text: pass --encoding utf-16",
}


class Chunk(NamedTuple):
    """Whole lines, each ending in a line feed whatever the file's line ends are."""

    first_line: int
    text: str
    is_last: bool

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]

    def from_line(self, line: int) -> "Chunk":
        rest = self.text.split("\n", line - self.first_line)[-1]
        return Chunk(line, rest, self.is_last)


def read_chunks(
    path: Path, on_progress: Callable[[int], None], options: TableOptions | None = None
) -> Iterator[Chunk]:
    """At least one chunk. `on_progress` is told how many more of the file's bytes were read."""
    options = options or TableOptions()
    with open_content(path, options.member, on_progress) as content:
        yield from chunks_of(content, options.encoding)


def chunks_of(content: Content, encoding: str | None) -> Iterator[Chunk]:
    if not encoding:
        _refuse_if_not_text(content.name, content.stream.peek(512)[:512])
    characters = codecs.getincrementaldecoder(encoding or "utf-8")("surrogateescape")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    line, unfinished = 1, ""
    for block, is_last in content.blocks(CHUNK_BYTES):
        try:
            text = unfinished + decoder.decode(block, final=is_last)
        except UnicodeError:
            raise InputError(
                f"{content.name} is not {encoding} text, from line {line} on"
            ) from None
        text = text.removeprefix("\ufeff") if line == 1 else text
        if text.find("\n", 0, MAX_MESSAGE_BYTES) < 0 and len(text) >= MAX_MESSAGE_BYTES:
            limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
            raise InputError(f"{content.name}, line {line}: a line may be at most {limit} long")
        if is_last:
            yield Chunk(line, text if text.endswith("\n") else text + "\n", is_last=True)
        elif end := text.rfind("\n") + 1:
            yield Chunk(line, text[:end], is_last=False)
            line, text = line + text.count("\n"), text[end:]
        unfinished = text


def growing(chunks: Iterator[Chunk], lines: int) -> Iterator[Chunk]:
    """The first chunk, then it with each next one, until it has `lines` or a message's size."""
    yield (head := next(chunks))
    while not head.is_last and head.text.count("\n") < lines and len(head.text) < MAX_MESSAGE_BYTES:
        later = next(chunks)
        yield (head := Chunk(head.first_line, head.text + later.text, later.is_last))


def _refuse_if_not_text(name: str, head: bytes) -> None:
    for signatures, kind in _NOT_TEXT.items():
        if head.startswith(signatures):
            raise InputError(f"{name} is {kind}")
    if head.startswith(b"ustar", 257):
        raise InputError(f"{name} is a tar archive: unpack it")
    if b"\0" in head:
        raise InputError(f"{name} is not UTF-8 text, as it holds zero bytes: see --encoding")
