"""Decodes a list of messages, each holding one record or many, into one batch."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from streamclust_connectors.batch import ALONE, BadRecord, Batch, RejectReason, plain_name
from streamclust_connectors.messages.records import as_record, parse_json, to_frames

_ANY = msgspec.json.Decoder()


class MessageDecoder:
    """Keep one for each stream. `text_fields`, such as a key, are never read as numbers."""

    def __init__(self, text_fields: Iterable[str] = ()) -> None:
        self._text_fields = frozenset(map(plain_name, text_fields))

    def decode(self, messages: Sequence[bytes | None]) -> Batch:
        """Each message gives at least one record or reject. No content makes this raise."""
        records, positions, rejects = [], [], []
        for position, message in enumerate(messages):
            try:
                if message is None:
                    raise BadRecord(RejectReason.NULL, "the message has no value")
                if not message.strip():
                    raise BadRecord(RejectReason.EMPTY, "the message is empty")
                records.append(as_record(parse_json(message, _ANY)))
                positions.append(position)
            except BadRecord as bad:
                rejects.append(bad.at(position))
        frames = to_frames(records, self._text_fields)
        parts = np.full(len(positions), ALONE)
        return Batch(frames, np.array(positions, np.int64), parts, rejects).reject_long_text()
