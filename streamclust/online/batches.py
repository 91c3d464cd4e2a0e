"""The arrays, frames and lists that users pass, read into a `Table`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Floats
from streamclust.online.readings import read
from streamclust.online.reports import FieldName
from streamclust.online.table import Table, TextColumn

# A 2-D array, any frame that narwhals knows, a dict of columns, or a list of records.
Batch: TypeAlias = Any

# A value for each record: a series of the same library for a frame, otherwise an array.
Answers: TypeAlias = Any

_FEW_ROWS = 4000

# NumPy reads values of these types as `read` does.
_PLAIN = {float, int, bool, type(None), np.float64, np.float32, np.int64}


@dataclass(frozen=True)
class Factorised:
    """A column as its distinct values, and each row's place among them."""

    distinct: list[Any]
    indices: NDArray[Any]

    def __len__(self) -> int:
        return len(self.indices)


def to_table(batch: Batch) -> Table:
    """Raises before anything is learnt if any value or the batch's shape is wrong."""
    if isinstance(batch, Mapping):
        return _from_columns(batch.items())
    if isinstance(batch, list | tuple):
        if all(issubclass(kind, Mapping) for kind in set(map(type, batch))):
            fields = dict.fromkeys(chain.from_iterable(batch))
            columns = ((field, [record.get(field) for record in batch]) for field in fields)
            return _from_columns(columns, len(batch))
        return _from_array(np.array(batch, object))
    frame = batch if isinstance(batch, np.ndarray) else nw.from_native(batch, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _from_columns(zip(frame.columns, frame.iter_columns(), strict=True), len(frame))
    return _from_array(
        np.ma.filled(batch.astype(float), np.nan) if np.ma.isMA(batch) else np.asarray(batch)
    )


def column_for(batch: Batch, name: str, values: NDArray[Any]) -> Answers:
    """As river's own models do, answer a frame with a series, under the frame's index if any."""
    frame = None if isinstance(batch, np.ndarray) else nw.from_native(batch, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return values
    series = nw.new_series(name, values, backend=frame.implementation).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        series.index = index
    return series


def _contents(series: nw.Series[Any]) -> Any:
    if series.dtype.is_numeric():
        return series.to_numpy()
    # A pandas column of objects counts as text on the strength of its first few values.
    if (
        series.dtype != nw.String
        or len(series) < _FEW_ROWS
        or series.implementation.is_pandas_like()
    ):
        return series.to_list()
    # The frame's own library finds the distinct texts far sooner than Python would.
    texts = series.fill_null("")
    distinct = texts.unique().to_list()
    indices = texts.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
    return Factorised(distinct, indices.to_numpy())


def _from_array(array: Any) -> Table:
    if array.ndim != 2:
        raise ValueError(
            "a batch must be a 2-D array, a frame, a dict of columns or a list of dicts, "
            f"but this one has shape {array.shape}"
        )
    if array.dtype.kind in "biuf":
        places = range(array.shape[1])
        values = np.require(array, np.float64, "A")
        return Table(values, dict(zip(places, places, strict=True)), {}, named=False)
    table = _from_columns(enumerate(array.T), len(array))
    return Table(table.values, table.numeric, table.text, named=False)


def _from_columns(columns: Iterable[tuple[FieldName, Any]], n_rows: int | None = None) -> Table:
    parts: list[Any] = []
    numeric: dict[FieldName, int] = {}
    text: dict[FieldName, TextColumn] = {}
    for field, column in columns:
        if isinstance(column, str) or not hasattr(column, "__len__"):
            raise TypeError(f"field {field!r} is one value, not a column: use the _one methods")
        n_rows = len(column) if n_rows is None else n_rows
        if len(column) != n_rows:
            raise ValueError(f"field {field!r} has {len(column)} values, but others have {n_rows}")
        if not isinstance(column, np.ndarray | list | Factorised):
            series = nw.from_native(column, series_only=True, pass_through=True)
            column = _contents(series) if isinstance(series, nw.Series) else column
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and column.ndim == 1:
            numeric[field] = len(parts)
            parts.append(column)
            continue
        numbers, codes, code_of = _read_column(field, column)
        if numbers is not None:
            numeric[field] = len(parts)
            parts.append(numbers)
        if codes is not None:
            text[field] = TextColumn(len(parts), code_of, list(code_of))
            parts.append(codes)
    values = np.array(parts, np.float64).reshape(len(parts), n_rows or 0).T
    return Table(values, numeric, text)


def _factorise(field: FieldName, column: Sequence[Any]) -> Factorised:
    index_of: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        indices = np.fromiter(map(index_of.__getitem__, column), np.intp, len(column))
    except TypeError:
        for value in column:
            read(field, value)  # names the value that cannot be a key
        raise
    return Factorised(list(index_of), indices)


def _read_column(
    field: FieldName, column: Sequence[Any] | Factorised
) -> tuple[Floats | None, Floats | None, dict[str, int]]:
    """A column's numbers and text codes, reading each distinct value once."""
    if not isinstance(column, Factorised) and _PLAIN.issuperset(map(type, column)):
        with suppress(OverflowError):
            numbers = np.fromiter(column, np.float64, len(column))
            numbers[np.isinf(numbers)] = np.nan
            return None if np.isnan(numbers).all() else numbers, None, {}
    values = column if isinstance(column, Factorised) else _factorise(field, column)
    readings, indices = [read(field, value) for value in values.distinct], values.indices
    code_of = {
        text: code for code, text in enumerate({r: 0 for r in readings if isinstance(r, str)})
    }
    numbers = np.array([r if isinstance(r, float) else np.nan for r in readings])
    codes = np.array([code_of[r] if isinstance(r, str) else np.nan for r in readings])
    return (
        None if np.isnan(numbers).all() else numbers[indices],
        codes[indices] if code_of else None,
        code_of,
    )
