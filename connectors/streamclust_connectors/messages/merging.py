"""Puts frames that were decoded apart back in the order in which their records came."""

from itertools import pairwise

import numpy as np
import polars as pl

from streamclust_connectors.messages.pivot import Indices
from streamclust_connectors.messages.records import MAX_SPARSENESS


def in_order(frames: list[pl.DataFrame], order: Indices) -> list[pl.DataFrame]:
    """One frame, unless it would be mostly empty."""
    columns = [column for frame in frames for column in frame]
    values = sum(len(column) - column.null_count() for column in columns)
    is_dense = len({c.name for c in columns}) * len(order) <= MAX_SPARSENESS * (values + len(order))
    if is_dense and all(frame.width for frame in frames):
        texts = {column.name for column in columns if column.dtype == pl.String}
        whole = pl.concat([_with_text(frame, texts) for frame in frames], how="diagonal")
        return [whole.rechunk() if (np.diff(order) == 1).all() else whole[order]]
    heights = np.array([frame.height for frame in frames])
    owners = np.repeat(np.arange(len(frames)), heights)[order]
    rows = order - (heights.cumsum() - heights)[owners]
    cuts = [0, *np.flatnonzero(np.diff(owners)) + 1, len(order)]
    return [frames[owners[start]].slice(rows[start], end - start) for start, end in pairwise(cuts)]


def _with_text(frame: pl.DataFrame, names: set[str]) -> pl.DataFrame:
    numbers = [frame[n] for n, kind in frame.schema.items() if n in names and kind != pl.String]
    return (
        frame.with_columns(c.fill_nan(None).cast(pl.String) for c in numbers) if numbers else frame
    )
