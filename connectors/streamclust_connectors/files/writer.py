"""Writes frames to a CSV, JSON Lines or Parquet file, which appears only once it is whole."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from streamclust_connectors.errors import InputError

SUFFIXES = (".csv", ".jsonl", ".parquet")

# A spreadsheet runs a cell that starts with one of these.
_FORMULA = r"^(\s*[=+@-]|[\t\r\n])"


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """A path in a scratch folder beside `path`, which takes its place unless the block raises."""
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        yield (whole := Path(folder, "whole"))
        whole.replace(path)


@contextmanager
def open_writer(
    path: Path, json_columns: Sequence[str] = ()
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """A function that appends a frame. All frames must have the same columns.

    `json_columns` come last and hold JSON text, which JSON Lines embeds, leaving out the nulls.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the name of an output ends in {', '.join(SUFFIXES)}")
    with appearing_whole(path) as whole:
        parts: list[Path] = []

        def append(frame: pl.DataFrame) -> None:
            if suffix == ".parquet":
                parts.append(whole.with_name(str(len(parts))))
                frame.write_parquet(parts[-1])
            elif suffix == ".csv":
                _defuse_formulas(frame).write_csv(file, include_header=file.tell() == 0)
            else:
                file.write(_json_lines(frame, json_columns))
            file.flush()

        with whole.open("wb") as file:
            yield append
            if parts:
                pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _defuse_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return frame.with_columns(text.str.replace(_FORMULA, "'$1"))


def _json_lines(frame: pl.DataFrame, json_columns: Sequence[str]) -> bytes:
    lines = frame.drop(json_columns).write_ndjson().encode().split(b"\n")
    for name in json_columns:
        rows = frame[name].is_not_null().arg_true()
        for row, value in zip(rows, frame[name].drop_nulls(), strict=True):
            lines[row] = lines[row][:-1] + f',"{name}":{value}}}'.encode()
    return b"\n".join(lines)
