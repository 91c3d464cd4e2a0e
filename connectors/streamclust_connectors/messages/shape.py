"""The quick way to decode: a typed decoder for the fields that a stream has been sending."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from contextlib import suppress
from itertools import count, starmap
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import MAX_FIELDS, frame_of
from streamclust_connectors.messages.records import to_column

# What a typed decoder raises for a message of another shape, or for no message at all.
MISMATCH = (msgspec.DecodeError, UnicodeDecodeError, TypeError)

_SCALAR = str | int | float | bool | None


class Shape:
    """Decodes records into rows, if their fields are among those of `is_numeric`.

    `branches` names the objects in which some of those lie. Raises ValueError for field names
    that msgspec cannot match.
    """

    def __init__(self, is_numeric: Mapping[str, bool], branches: Set[str]) -> None:
        self.is_numeric, self.branches = is_numeric, branches
        numbers_first = sorted(is_numeric, key=lambda name: not is_numeric[name])
        self.slots = dict.fromkeys(numbers_first, "")
        row = self._struct(numbers_first, "", "")
        self.decode = msgspec.json.Decoder(row).decode
        self.decode_array = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]
        self.values: Callable[[Any], Sequence[Any]] = msgspec.structs.astuple
        if any("." in slot for slot in self.slots.values()):
            take = attrgetter(*self.slots.values())
            self.values = take if len(self.slots) > 1 else lambda row: (take(row),)

    def _struct(self, names: Sequence[str], prefix: str, path: str) -> Any:
        """The type of the object that holds `names`, which all begin with `prefix`."""
        members = defaultdict[tuple[str, bool], list[str]](list)
        for name in names:
            key, dot, _ = name.removeprefix(prefix).partition(".")
            is_branch = bool(dot) and prefix + key in self.branches
            members[key if is_branch else name.removeprefix(prefix), is_branch].append(name)
        fields, keys = list[tuple[str, Any, Any]](), {}
        for place, ((key, is_branch), held) in enumerate(members.items()):
            keys[slot := f"field{place}"] = key
            if is_branch:
                branch = self._struct(held, f"{prefix}{key}.", f"{path}{slot}.")
                fields.append((slot, branch, msgspec.field(default_factory=branch)))
                continue
            self.slots[held[0]] = path + slot
            is_numeric = self.is_numeric[held[0]]
            fields.append((slot, float | None, math.nan) if is_numeric else (slot, _SCALAR, None))
        return msgspec.defstruct("Row", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def fit_shape(
    frame: pl.DataFrame, branches: Set[str], previous: Shape | None, is_in_use: bool
) -> Shape | None:
    """A shape for records like those of `frame`, and for the earlier ones if they still come."""
    is_numeric = {column.name: column.dtype == pl.Float64 for column in frame}
    if previous:
        # Fields that come and go would otherwise have the shape made again at each turn.
        both = {**previous.is_numeric, **is_numeric}
        widest = max(len(is_numeric), len(previous.is_numeric) * is_in_use)
        if len(both) <= min(2 * widest, MAX_FIELDS):
            is_numeric = {n: both[n] and previous.is_numeric.get(n, True) for n in both}
            branches = (
                branches | previous.branches if len(previous.branches) < MAX_FIELDS else branches
            )
        if is_numeric == previous.is_numeric and branches == previous.branches:
            return previous
    if len(is_numeric) > MAX_FIELDS:
        return previous
    try:
        return Shape(is_numeric, frozenset(branches))
    except ValueError:
        return previous


class Columns:
    """Rows of one shape, laid out as columns. An absent number is NaN."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._height = 0
        self._numeric = [slot for name, slot in shape.slots.items() if shape.is_numeric[name]]
        # A row is quickest to take apart whole, so each other field is packed too, as one byte.
        codes = ["d" if is_numeric else "?" for is_numeric in shape.is_numeric.values()]
        self._packer = struct.Struct("".join(sorted(codes, reverse=True)) + "0d")
        self._numbers: list[NDArray[np.float64]] = []
        self._others: dict[str, list[Any]] = {
            name: [] for name in shape.slots if not shape.is_numeric[name]
        }

    def extend(self, rows: Sequence[Any]) -> None:
        self._height += len(rows)
        self._numbers.append(self._numbers_of(rows))
        for name, values in self._others.items():
            values += map(attrgetter(self._shape.slots[name]), rows)

    def to_frame(self, text_fields: Collection[str]) -> pl.DataFrame:
        height, matrix = self._height, np.empty((len(self._numeric), self._height))
        # One series is cut up, since making each from an array costs as much as several records.
        numbers = pl.Series(np.concatenate(self._numbers, axis=1, out=matrix).ravel())
        starts = count(0, height)
        columns = {
            name: numbers.slice(next(starts), height)
            if is_numeric
            else to_column(name, self._others[name], text_fields)
            for name, is_numeric in self._shape.is_numeric.items()
        }
        return frame_of(columns, height)

    def _numbers_of(self, rows: Sequence[Any]) -> NDArray[np.float64]:
        """An array of shape (numeric fields, rows)."""
        slots = self._numeric
        with suppress(struct.error):  # raised for a null
            packed = b"".join(starmap(self._packer.pack, map(self._shape.values, rows)))
            shape = len(rows), self._packer.size // 8
            return np.frombuffer(packed).reshape(shape)[:, : len(slots)].T
        columns = [list(map(attrgetter(slot), rows)) for slot in slots]
        return np.array(columns, np.float64).reshape(len(slots), len(rows))
