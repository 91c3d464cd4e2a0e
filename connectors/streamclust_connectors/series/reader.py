"""Tells a series file's format from its content, and reads it with the reader for that format."""

from pathlib import Path

from streamclust_connectors.errors import InputError
from streamclust_connectors.files.options import TableOptions
from streamclust_connectors.files.text import read_chunks
from streamclust_connectors.series.cases import LabelledSeries
from streamclust_connectors.series.declared import is_declared, read_declared
from streamclust_connectors.series.npy import is_npy, read_npy
from streamclust_connectors.series.table import read_table


def read_series(
    path: Path | str,
    table: TableOptions | None = None,
    labels: Path | str | None = None,
    channels_last: bool | None = None,
) -> LabelledSeries:
    """Every case of a file, gzipped or not. Raises InputError at the first that cannot be read.

    `labels` and `channels_last` are for a .npy file.
    """
    path = Path(path)
    if is_npy(path):
        return read_npy(path, Path(labels) if labels else None, channels_last)
    if path.suffix == ".npz":
        raise InputError(f"{path} is an archive of arrays: unzip it, and give its .npy of series")
    chunks = list(read_chunks(path, lambda size: None, table))
    if labels:
        raise InputError(f"{path} holds its own labels; a file of labels goes only with .npy")
    if is_declared(chunks[0].text):
        series = read_declared(str(path), chunks)
    else:
        series = read_table(str(path), chunks, table or TableOptions())
    if not series.cases:
        raise InputError(f"{path} holds no cases")
    return series
