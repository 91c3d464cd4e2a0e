"""The bytes of a file or of standard input, taken out of any gzip or zip."""

import gzip
import io
import os
import re
import select
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import cast

from streamclust_connectors.errors import InputError

STANDARD_INPUT = Path("-")

# KDD Cup 99, which is mostly repeats, unpacks to 35 times its size.
MAX_UNPACKING = 500
ALWAYS_UNPACKED_BYTES = 64 << 20

_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15"
_NOT_A_TABLE = re.compile(r"(?i)\..*|(readme|licen[cs]e|notice).*|.*\.(md|pdf|names|info|png|jpg)")
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)
_LISTED_MEMBERS = 5
_PIPE_PATIENCE = 0.25  # seconds for which what a pipe has sent waits for more


@dataclass
class Content:
    name: str
    stream: io.BufferedReader
    stored: io.BufferedReader  # the same stream, unless it is packed
    on_progress: Callable[[int], None]

    @property
    def is_parquet(self) -> bool:
        return self.stream is self.stored and self.stream.peek(8).startswith(_PARQUET)

    def blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """Each block, and whether it is the last. A pipe's come as its writer pauses."""
        if not self.stored.seekable() and os.name == "posix":
            yield from self._pipe_blocks(size)
            return
        unpacked = reported = 0
        is_last = False
        while not is_last:
            block, is_last = self.stream.read(size), not self.stream.peek(1)
            unpacked += len(block)
            read = self.stored.tell() if self.stored.seekable() else unpacked
            self.check_unpacking(unpacked, read)
            self.on_progress(read - reported)
            reported = read
            yield block, is_last

    def check_unpacking(self, unpacked: int, packed: int) -> None:
        if unpacked > max(MAX_UNPACKING * packed, ALWAYS_UNPACKED_BYTES):
            raise InputError(
                f"{self.name} unpacks to over {MAX_UNPACKING} times its size, which is the limit; "
                "if you trust it, save it unpacked"
            )

    def _pipe_blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        is_last = False
        while not is_last:
            block = bytearray(piece := self.stream.read1(size))
            deadline = time.monotonic() + _PIPE_PATIENCE
            while piece and len(block) < size and (left := deadline - time.monotonic()) > 0:
                if select.select([self.stream], [], [], left)[0]:
                    block += (piece := self.stream.read1(size))
            is_last = not piece
            yield bytes(block), is_last


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def size_of(path: Path) -> int:
    """0 if it is not known. Raises OSError if the file is missing."""
    return 0 if path == STANDARD_INPUT else path.stat().st_size


@contextmanager
def open_content(
    path: Path, member: str | None, on_progress: Callable[[int], None]
) -> Iterator[Content]:
    """`on_progress` is told how many more of the file's stored bytes have been read."""
    name = name_of(path)
    with ExitStack() as stack:
        is_piped = path == STANDARD_INPUT
        stored = stack.enter_context(open(0 if is_piped else path, "rb", closefd=not is_piped))
        head = stored.peek(8)
        if head.startswith((_GZIP, _ZIP, _PARQUET)) and not stored.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stored, copy)
            copy.seek(0)
            stored = cast(io.BufferedReader, copy)
        try:
            stream: object = stored
            if head.startswith(_GZIP):
                stream = gzip.GzipFile(fileobj=stored, mode="rb")
            elif head.startswith(_ZIP):
                stream = _open_member(name, stack.enter_context(zipfile.ZipFile(stored)), member)
            yield Content(name, cast(io.BufferedReader, stream), stored, on_progress)
        except _DAMAGED as error:
            kind = "zip" if head.startswith(_ZIP) else "gzip"
            raise InputError(f"{name}: the {kind} data is damaged or cut short ({error})") from None


def _open_member(name: str, archive: zipfile.ZipFile, member: str | None) -> object:
    files = [info.filename for info in archive.infolist() if not info.is_dir()]
    if {"[Content_Types].xml", "mimetype"}.intersection(files):
        raise InputError(f"{name} is a spreadsheet or a document: save the table as CSV")
    tables = [file for file in files if not _NOT_A_TABLE.fullmatch(PurePosixPath(file).name)]
    chosen = [file for file in files if member in (file, PurePosixPath(file).name)]
    if len(chosen := chosen if member else tables) != 1:
        listed = ", ".join(tables[:_LISTED_MEMBERS] + ["…"] * (len(tables) > _LISTED_MEMBERS))
        raise InputError(f"{name} holds {listed or 'no table'}: name one file in it with --member")
    info = archive.getinfo(chosen[0])
    # zipfile unpacks a block of the other methods whole, however large it grows.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
        raise InputError(f"{name} is encrypted, or compressed with other than Deflate: unpack it")
    if info.header_offset < 0:
        raise zipfile.BadZipFile("its directory points outside it")
    return archive.open(info)
