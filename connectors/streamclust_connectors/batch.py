"""The batch of records that every connector hands to the pipeline."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

MAX_MESSAGE_BYTES = 16 << 20  # also of one line of a file
MAX_MESSAGE_RECORDS = 100_000
MAX_FIELDS = 1_024
MAX_DEPTH = 16
MAX_NAME_CHARS = 256
MAX_TEXT_BYTES = 64 << 10

# The `index` of a record that is a whole message or row.
ALONE = -1


class RejectReason(StrEnum):
    """Why a record was set aside. The set is fixed, so it can label a metric."""

    NULL = "null"
    EMPTY = "empty"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    NOT_AN_OBJECT = "not_an_object"
    BAD_ARROW = "bad_arrow"
    BAD_ROW = "bad_row"
    BAD_SENML = "bad_senml"
    BAD_LINE_PROTOCOL = "bad_line_protocol"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    TOO_MANY_FIELDS = "too_many_fields"
    NO_FEATURES = "no_features"
    BAD_KEY = "bad_key"
    TOO_MANY_KEYS = "too_many_keys"


TOO_MANY_FIELDS = RejectReason.TOO_MANY_FIELDS, f"it has more than {MAX_FIELDS:,} fields"
NAME_TOO_LONG = RejectReason.TOO_LARGE, f"a field's name is longer than {MAX_NAME_CHARS} characters"


class Reject(NamedTuple):
    """A record that was set aside. `position` and `part` are as in `Batch`."""

    position: int
    part: int
    reason: RejectReason
    detail: str
    content: bytes | None = None  # its own bytes, if it is one of many in a JSON message


class BadRecord(Exception):
    """Raised by a decoder for one record, and turned into a `Reject` where its place is known."""

    def __init__(self, reason: RejectReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def at(self, position: int, part: int = ALONE, content: bytes | None = None) -> Reject:
        return Reject(position, part, self.reason, str(self), content)


@dataclass(frozen=True)
class Source:
    """What a file says about its own fields."""

    name: str
    description: str  # how it is being read, for the user to check
    fields: Sequence[str] = ()  # in order; empty if each record names its own
    has_header: bool = True
    label: str | None = None
    times: Sequence[str] = ()
    categories: Sequence[str] = ()  # columns whose numbers are names
    counters: Sequence[str] = ()  # nameless columns that number the rows


@dataclass
class Batch:
    """Records in order of arrival, and those among them that could not be read.

    `frames` are consecutive runs of records: usually one, but records with few fields in common
    are kept apart so that memory follows their size. A column is Float64, or String if any of its
    values is not a number. `position` is each record's line in a file, or its message's place in
    the list that was decoded. `part` is its place within a message of many records, or ALONE.
    """

    frames: list[pl.DataFrame]
    position: NDArray[np.int64]
    part: NDArray[np.int64]
    rejects: list[Reject] = field(default_factory=list)
    source: Source | None = None
    passed_over: Sequence[int] = ()  # the positions of sound records that were not wanted

    def __len__(self) -> int:
        return len(self.position)

    def placed_frames(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each frame that has records, with the row of the batch at which it starts."""
        start = 0
        for frame in self.frames:
            if frame.height:
                yield start, frame
            start += frame.height

    def reject(self, bad: NDArray[np.bool_], reason: RejectReason, detail: str) -> "Batch":
        """This batch with the records marked `bad` moved to the rejects."""
        if not bad.any():
            return self
        places = zip(self.position[bad].tolist(), self.part[bad].tolist(), strict=True)
        rejects = [*self.rejects, *(Reject(*place, reason, detail) for place in places)]
        rejects.sort(key=lambda reject: (reject.position, reject.part))
        return replace(self.without(bad), rejects=rejects)

    def placed_at(self, numbers: Sequence[int] | NDArray[np.int64], source: Source) -> "Batch":
        """This batch with each message's place in its list replaced by its line or offset."""
        rejects = [bad._replace(position=int(numbers[bad.position])) for bad in self.rejects]
        position = np.asarray(numbers, np.int64)[self.position]
        return replace(self, position=position, rejects=rejects, source=source)

    def pass_over(self, unwanted: NDArray[np.bool_]) -> "Batch":
        """This batch with the records marked `unwanted` only counted."""
        return replace(self.without(unwanted), passed_over=self.position[unwanted].tolist())

    def without(self, gone: NDArray[np.bool_]) -> "Batch":
        if not gone.any():
            return self
        frames = without_rows(self.frames, gone)
        return replace(self, frames=frames, position=self.position[~gone], part=self.part[~gone])

    def reject_long_text(self) -> "Batch":
        """This batch without the records that hold a text past MAX_TEXT_BYTES."""
        bad = np.zeros(len(self), dtype=np.bool_)
        for start, frame in self.placed_frames():
            for column in frame:
                if column.dtype == pl.String and _has_long_text(column):
                    too_long = (column.str.len_bytes() > MAX_TEXT_BYTES).fill_null(False)
                    bad[start : start + frame.height] |= too_long.to_numpy()
        detail = f"a value is longer than {MAX_TEXT_BYTES:,} bytes"
        return self.reject(bad, RejectReason.TOO_LARGE, detail)


def _has_long_text(column: pl.Series) -> bool:
    if column.estimated_size() <= MAX_TEXT_BYTES:
        return False
    return cast(int, column.str.len_bytes().max() or 0) > MAX_TEXT_BYTES


def without_rows(frames: list[pl.DataFrame], gone: NDArray[np.bool_]) -> list[pl.DataFrame]:
    """`gone` runs through all the frames. Those that are left empty are dropped."""
    if not gone.any():
        return frames
    masks = np.split(~gone, np.cumsum([frame.height for frame in frames])[:-1])
    return [frame.filter(keep) for frame, keep in zip(frames, masks, strict=True) if keep.any()]


def check_names(names: Collection[str]) -> None:
    """Raise BadRecord if a record's field names are too many or too long."""
    if len(names) > MAX_FIELDS:
        raise BadRecord(*TOO_MANY_FIELDS)
    if max(map(len, names), default=0) > MAX_NAME_CHARS:
        raise BadRecord(*NAME_TOO_LONG)


def check_count(records: int) -> None:
    """Raise BadRecord if one message holds too many records."""
    if records > MAX_MESSAGE_RECORDS:
        detail = f"it holds more than {MAX_MESSAGE_RECORDS:,} records"
        raise BadRecord(RejectReason.TOO_LARGE, detail)


def count_byte(content: bytes, character: str) -> int:
    """Several times as quick as `bytes.count`, in pieces that stay in the CPU's cache."""
    codes, step = np.frombuffer(content, np.uint8), 1 << 16
    pieces = (codes[start : start + step] for start in range(0, len(codes), step))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def plain_name(name: str) -> str:
    """A field's name without the padding and letter case that differ between exports."""
    return name.strip().casefold()


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even with no columns, as a run of empty records has."""
    if not columns:
        return pl.DataFrame(height=height)
    # A list is the quicker for polars, which would then make up a name for a column called "".
    named = [c if c.name == name else c.alias(name) for name, c in columns.items()]
    return pl.DataFrame(columns if "" in columns else named)
