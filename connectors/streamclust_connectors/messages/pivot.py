"""Lays out values that each name their own field as the columns of records."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust_connectors.batch import (
    frame_of,
)
from streamclust_connectors.messages.records import MAX_SPARSENESS

Indices: TypeAlias = NDArray[np.int64]
# Makes a field's column from the cell that each record has for it, or -1.
ColumnMaker: TypeAlias = Callable[[str, Indices], pl.Series]


class Cells(NamedTuple):
    """For each value, its record and its field's place in `names`."""

    rows: Indices
    codes: Indices
    names: Sequence[str]


def pivot(
    cells: Cells, is_wanted: NDArray[np.bool_], make_column: ColumnMaker
) -> list[pl.DataFrame]:
    """The records that are wanted, in order. Of two values for one field, the later stays."""
    order = cells.rows.argsort(kind="stable")
    if not is_wanted.all():
        order = order[is_wanted[cells.rows[order]]]
        cells = cells._replace(rows=is_wanted.cumsum()[cells.rows])
    return list(_frames(cells, order, make_column)) if len(order) else []


def _frames(cells: Cells, order: Indices, make_column: ColumnMaker) -> Iterator[pl.DataFrame]:
    """The cells in `order` make whole records, which are halved for as long as they are sparse."""
    rows, codes = cells.rows[order] - cells.rows[order[0]], cells.codes[order]
    slots, places = np.empty(len(cells.names), np.int64), np.arange(len(codes))
    slots[codes[::-1]] = places[::-1]
    fields = codes[slots[codes] == places]  # in the order in which they first come
    height = rows.item(-1) + 1
    if len(fields) * height > MAX_SPARSENESS * (len(order) + height):
        for half in np.split(order, [rows.searchsorted(height // 2)]):
            yield from _frames(cells, half, make_column)
        return
    slots[fields] = np.arange(len(fields))
    chosen = np.full((len(fields), height), -1)
    chosen[slots[codes], rows] = order
    names = [cells.names[code] for code in fields.tolist()]
    yield frame_of(dict(zip(names, map(make_column, names, chosen), strict=True)), height)
