"""Labels that an operator gives to a key and a range of time, perhaps long after it."""

import math
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import polars as pl

from streamclust.arrays import Floats, Indices
from streamclust.pipeline.channels import MAX_LABEL_CHARS
from streamclust.pipeline.sliding import UNLABELLED
from streamclust.pipeline.times import to_seconds
from streamclust.pipeline.values import label_text
from streamclust.pipeline.windows import Texts

MAX_RANGES = 100_000
_MAX_MESSAGE_BYTES = 4096
_RECENT_RANGES = 20

_Label = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_LABEL_CHARS)]


class _Message(msgspec.Struct, forbid_unknown_fields=True):
    start: float | str
    end: float | str
    label: _Label | int | None
    key: str | int | None = None


class LabelRange(NamedTuple):
    """From `start` to `end`, both included. No key is every key; no label takes labels back."""

    key: str | None
    start: float
    end: float
    label: str | None

    @staticmethod
    def decode(message: bytes) -> "LabelRange":
        """Raises ValueError, with the cause."""
        if isinstance(decoded := decode_ranges([message])[0], str):
            raise ValueError(decoded)
        return decoded

    def overlaps(self, other: "LabelRange") -> bool:
        shares_a_key = self.key == other.key or None in (self.key, other.key)
        return shares_a_key and self.start <= other.end and other.start <= self.end


def decode_ranges(messages: Iterable[bytes]) -> list[LabelRange | str]:
    """A range for each message, or why it is none. Times cost far less when read together."""
    given = [_parsed(message) for message in messages]
    times = [str(t) for each in given if isinstance(each, _Message) for t in (each.start, each.end)]
    bounds = iter(to_seconds(pl.Series(times, dtype=pl.String)).reshape(-1, 2).tolist())
    return [each if isinstance(each, str) else _range(each, *next(bounds)) for each in given]


def _parsed(message: bytes) -> _Message | str:
    if len(message) > _MAX_MESSAGE_BYTES:
        return f"it is longer than {_MAX_MESSAGE_BYTES:,} bytes"
    try:
        return msgspec.json.decode(message, type=_Message)
    except ValueError as error:
        return str(error)


def _range(given: _Message, start: float, end: float) -> LabelRange | str:
    if math.isnan(start + end):
        return "its start and end must be numbers, or times like 2031-05-17T08:30:00Z"
    if end < start:
        return "its end is before its start"
    key = None if given.key is None else str(given.key)
    return LabelRange(key, start, end, None if given.label is None else label_text(given.label))


class LabelRanges:
    """Where ranges overlap, the one that came later holds. Past MAX_RANGES the oldest go."""

    def __init__(self) -> None:
        self._ranges: list[LabelRange] = []
        self._bounds = np.empty((2, 0))

    def __bool__(self) -> bool:
        return any(given.label for given in self._ranges)

    def extend(self, ranges: Iterable[LabelRange]) -> None:
        self._ranges = [*self._ranges, *ranges][-MAX_RANGES:]
        self._bounds = np.array([(r.start, r.end) for r in self._ranges]).reshape(-1, 2).T

    def recent(self) -> dict[str, LabelRange]:
        """The last range of each label among the latest few, unless a later one overrides it."""
        latest = self._ranges[-_RECENT_RANGES:]
        return {
            given.label: given
            for place, given in enumerate(latest)
            if given.label and not any(later.overlaps(given) for later in latest[place + 1 :])
        }

    def paint(self, keys: Texts, times: Floats, codes: dict[str, int]) -> Indices:
        """The label of each of `(windows, time)`, as a code. New labels are added to `codes`."""
        painted = np.full(times.shape, UNLABELLED)
        earliest, latest = np.fmin.reduce(times, axis=1), np.fmax.reduce(times, axis=1)
        # A range touches a window if more windows start by its end than end before its start.
        started = np.searchsorted(np.sort(earliest), self._bounds[1], side="right")
        ended = np.searchsorted(np.sort(latest), self._bounds[0])
        present = {None, *keys}
        for place in np.flatnonzero(started > ended).tolist():
            key, start, end, label = self._ranges[place]
            if key in present:
                touched = np.flatnonzero((earliest <= end) & (latest >= start))
                touched = touched if key is None else touched[keys[touched] == key]
                inside = (times[touched] >= start) & (times[touched] <= end)
                code = codes.setdefault(label, len(codes)) if label else UNLABELLED
                painted[touched] = np.where(inside, code, painted[touched])
        return painted
