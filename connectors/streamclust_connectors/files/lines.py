"""Files whose lines, or whole text, are what a Kafka message could be."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator

from streamclust_connectors.batch import MAX_MESSAGE_BYTES, Batch, Source
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.text import Chunk, lengthened
from streamclust_connectors.messages import MessageDecoder, influx, senml

_JSON_LINE = re.compile(r'\s*(\d{9,19},|\[\s*)?\{\s*"')
_DRAFT_SENML = re.compile(r'"e"\s*:\s*\[\s*\{')
# An array that its first line does not close.
_OPEN_ARRAY = re.compile(r"\s*+\[(?![^\n]*\][ \t]*\n)\s*[\[{\]]")


def line_format(start: str) -> str | None:
    """What the lines at the start of a file hold, if each is a message. The first may be cut."""
    lines = [line for line in start.split("\n", 50)[:50] if not line.startswith("#")][:3]
    for line in filter(_JSON_LINE.match, lines):
        is_senml = _DRAFT_SENML.search(line) or senml.START.match(_as_bytes(line))
        return "SenML" if is_senml else "JSON Lines"
    is_influx = any(influx.is_line(_as_bytes(line)) for line in lines)
    return "InfluxDB line protocol" if is_influx else None


def is_document(head: str) -> bool:
    return bool(_OPEN_ARRAY.match(head))


def read_lines(
    name: str, description: str, chunks: Iterable[Chunk], text_fields: Collection[str]
) -> Iterator[Batch]:
    decoder, source = MessageDecoder(text_fields), Source(name, description)
    for chunk in chunks:
        lines = _as_bytes(chunk.text).split(b"\n")
        filled = [
            place
            for place, line in enumerate(lines)
            if line and not line.isspace() and not line.startswith(b"#")
        ]
        batch = decoder.decode([lines[place] for place in filled])
        yield batch.placed_at([chunk.first_line + place for place in filled], source)


def read_document(
    name: str, head: Chunk, chunks: Iterator[Chunk], text_fields: Collection[str]
) -> Batch:
    """One JSON array. A record's place in it, from 1, stands for its line."""
    whole = lengthened(head, chunks, sys.maxsize)
    if not whole.is_last:
        raise InputError(
            f"{name} is one JSON document of over {MAX_MESSAGE_BYTES >> 20} MiB: "
            "put a record on each line (jq -c '.[]' does)"
        )
    batch = MessageDecoder(text_fields).decode([_as_bytes(whole.text)])
    rejects = [bad._replace(position=max(bad.part, 0) + 1) for bad in batch.rejects]
    source = Source(name, "a JSON array, with its records counted as lines")
    return Batch(batch.frames, batch.part + 1, batch.part, rejects, source)


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
