"""Parquet files, a slice at a time. A row's number, from 1, stands for its line."""

import os
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from streamclust_connectors.batch import (
    ALONE,
    MAX_DEPTH,
    Batch,
    Source,
    frame_of,
    plain_name,
)
from streamclust_connectors.errors import InputError
from streamclust_connectors.files.content import Content
from streamclust_connectors.files.layout import check_columns
from streamclust_connectors.messages.arrow import plain_column, text_size

_CELLS_AT_ONCE = 1 << 21
_PANDAS_INDEX = "__index_level_"


def read_parquet(
    content: Content, text_fields: Collection[str], spellings: dict[str, str]
) -> Iterator[Batch]:
    """`spellings` maps a plain name to the one that earlier files used."""
    size = os.fstat(content.stored.fileno()).st_size
    try:
        table = _flattened(content.name, pl.scan_parquet(content.stored))
        table = table.rename(_respelling(table.collect_schema().names(), spellings))
        source = _source(content.name, table.collect_schema())
        rows, width = table.select(pl.len()).collect().item(), max(len(source.fields), 1)
        content.check_unpacking(rows * width, size)
        step, unpacked = _CELLS_AT_ONCE // width, 0
        for start in range(0, max(rows, 1), step):
            frame = table.slice(start, step).collect()
            unpacked += sum(map(text_size, frame))
            content.check_unpacking(unpacked, size)
            columns = {column.name: plain_column(column, text_fields) for column in frame}
            lines = np.arange(start, start + frame.height) + 1
            frames = [frame_of(columns, frame.height)]
            content.on_progress(size * frame.height // max(rows, 1))
            yield Batch(frames, lines, np.full(len(lines), ALONE), [], source).reject_long_text()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = str(error).partition("\n")[0][:200]
        raise InputError(f"{content.name} is not usable Parquet: {problem}") from None


def _flattened(name: str, table: pl.LazyFrame) -> pl.LazyFrame:
    """Structs get dotted names, as nested JSON does. A list's size is unknown until it is read."""
    for _ in range(MAX_DEPTH):
        schema = table.collect_schema()
        check_columns(name, schema.names())
        if not (structs := [field for field, kind in schema.items() if kind == pl.Struct]):
            break
        table = table.unnest(pl.selectors.by_name(structs), separator=".")
    for field, kind in table.collect_schema().items():
        if kind.is_nested():
            raise InputError(
                f"{name}: the column {field!r} holds lists, or is nested more than "
                f"{MAX_DEPTH} deep; drop it, or save the table as JSON Lines"
            )
    return table


def _respelling(names: list[str], spellings: dict[str, str]) -> dict[str, str]:
    wanted = {name: spellings.setdefault(plain_name(name), name) for name in names}
    return {name: spelling for name, spelling in wanted.items() if spelling not in names}


def _source(name: str, schema: pl.Schema) -> Source:
    times = [field for field, kind in schema.items() if kind in (pl.Datetime, pl.Date, pl.Time)]
    counters = [field for field in schema if field.startswith(_PANDAS_INDEX)]
    return Source(name, "Parquet", schema.names(), times=times, counters=counters)
