"""A text file, gzipped or not, as chunks of whole lines."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from streamclust_connectors.batch import MAX_MESSAGE_BYTES
from streamclust_connectors.errors import InputError

CHUNK_CHARS = 2 << 20

# Bytes that are not UTF-8 are kept as lone surrogates, so that only their own row is rejected.
UNDECODED = re.compile("[\udc80-\udcff]")

_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    (b"PK\x03\x04",): "a zip archive or a spreadsheet: unpack it, or save it as CSV",
    (b"PAR1\x15", b"ARROW1\0"): "a Parquet or Arrow file: convert it to CSV or JSON Lines",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", _GZIP): "compressed, but not with gzip alone",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text: save it as UTF-8",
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


def read_chunks(path: Path, on_progress: Callable[[int], None]) -> Iterator[Chunk]:
    """At least one chunk. `on_progress` is told how many more of the file's bytes were read."""
    with path.open("rb") as stored:
        content = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(_GZIP) else stored
        line, reported = 1, 0
        try:
            _refuse_if_not_text(path, content.peek(512)[:512])
            file = io.TextIOWrapper(content, encoding="utf-8-sig", errors="surrogateescape")
            text = file.read(CHUNK_CHARS)
            while True:
                rest_of_line = file.readline(MAX_MESSAGE_BYTES)
                if len(rest_of_line) == MAX_MESSAGE_BYTES:
                    line += text.count("\n")
                    limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
                    raise InputError(f"{path}, line {line}: a line may be at most {limit} long")
                text += rest_of_line
                following = file.read(CHUNK_CHARS)
                if stored.seekable():
                    on_progress(stored.tell() - reported)
                    reported = stored.tell()
                yield Chunk(line, text if text.endswith("\n") else text + "\n", not following)
                if not following:
                    return
                line += text.count("\n")
                text = following
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None


def _refuse_if_not_text(path: Path, head: bytes) -> None:
    for signatures, kind in _NOT_TEXT.items():
        if head.startswith(signatures):
            raise InputError(f"{path} is {kind}")
    if b"\0" in head:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes")
