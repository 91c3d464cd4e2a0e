"""The quick way to decode: a typed decoder for the fields that a stream has been sending."""

import math
import struct
from collections.abc import Collection, Sequence
from itertools import starmap
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from streamclust_connectors.batch import plain_name
from streamclust_connectors.messages.records import Record, to_column

# What a typed decoder raises for a message of another shape, or for no message at all.
MISMATCH = (msgspec.DecodeError, UnicodeDecodeError, TypeError)


class Shape:
    """Decodes flat records whose fields are among those of `schema`, into rows.

    Raises ValueError for field names that msgspec cannot match.
    """

    def __init__(self, schema: pl.Schema, text_fields: Collection[str]) -> None:
        self.schema = schema
        self._text_fields = text_fields
        self._slots = {name: f"field{place}" for place, name in enumerate(schema)}
        self._numeric = [name for name in schema if schema[name] == pl.Float64]
        scalar = str | int | float | bool | None
        row = msgspec.defstruct(
            "Row",
            [
                (slot, float | None, math.nan) if name in self._numeric else (slot, scalar, None)
                for name, slot in self._slots.items()
            ],
            rename={slot: name for name, slot in self._slots.items()},
            forbid_unknown_fields=True,
            gc=False,
        )
        self.decode = msgspec.json.Decoder(row).decode
        self.decode_array = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]

    def to_record(self, row: Any) -> Record:
        """A row as the general decoder would have given it."""
        values = zip(self._slots, msgspec.structs.astuple(row), strict=True)
        return {name: value for name, value in values if value is not math.nan}

    def to_frame(self, rows: Sequence[Any]) -> pl.DataFrame:
        """Rows as columns. An absent number is NaN."""
        numbers = dict(zip(self._numeric, self._numbers(rows), strict=True))
        return pl.DataFrame(
            [
                pl.Series(name, numbers[name])
                if name in numbers
                else to_column(
                    list(map(attrgetter(slot), rows)), plain_name(name) in self._text_fields
                ).alias(name)
                for name, slot in self._slots.items()
            ]
        )

    def _numbers(self, rows: Sequence[Any]) -> np.ndarray:
        """The numeric fields, one to a row of the array."""
        slots = [self._slots[name] for name in self._numeric]
        if len(slots) > _PACKING_PAYS:
            try:
                pack = struct.Struct(f"{len(slots)}d").pack
                packed = b"".join(starmap(pack, map(attrgetter(*slots), rows)))
                return np.frombuffer(packed).reshape(len(rows), len(slots)).T.copy()
            except struct.error:
                pass  # a null
        return np.array([list(map(attrgetter(slot), rows)) for slot in slots], np.float64)


_PACKING_PAYS = 2
