"""Files whose lines, or whole text, are what a Kafka message could be."""

import re
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from streamclust_connectors.batch import MAX_MESSAGE_BYTES, Batch, Reject, RejectReason, Source
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.text import Chunk, growing
from streamclust_connectors.messages import MessageDecoder, influx, senml

_LINE_PROTOCOL = "InfluxDB line protocol"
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
    return _LINE_PROTOCOL if is_influx else None


def is_document(head: str) -> bool:
    return bool(_OPEN_ARRAY.match(head))


def read_lines(
    name: str, description: str, chunks: Iterable[Chunk], text_fields: Collection[str]
) -> Iterator[Batch]:
    decoder, source = MessageDecoder(text_fields), Source(name, description)
    for chunk in chunks:
        lines = _as_bytes(chunk.text).split(b"\n")[:-1]
        places = np.arange(len(lines))
        if min(lines, default=b"") < b"$":  # as a blank line or a comment sorts
            places = np.flatnonzero([line.lstrip()[:1] not in (b"", b"#") for line in lines])
            lines = [lines[place] for place in places.tolist()]
        batch = decoder.decode(lines)
        if description == _LINE_PROTOCOL:
            batch.rejects = list(map(_as_bad_line, batch.rejects))
        yield batch.placed_at(chunk.first_line + places, source)


def _as_bad_line(reject: Reject) -> Reject:
    """A line that looks like nothing is tried as JSON, which would mislead in this file."""
    if reject.reason != RejectReason.NOT_JSON:
        return reject
    return reject._replace(reason=RejectReason.BAD_LINE_PROTOCOL, detail=influx.FAULT)


def read_document(name: str, chunks: Iterator[Chunk], text_fields: Collection[str]) -> Batch:
    """One JSON array. A record's place in it, from 1, stands for its line."""
    [whole] = deque(growing(chunks, sys.maxsize), maxlen=1)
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
