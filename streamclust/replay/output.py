"""What a replay writes: a table of results, one of skipped rows, and its events."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from streamclust.pipeline import Results
from streamclust.pipeline.results import VERDICT_FIELDS
from streamclust_connectors.batch import Batch
from streamclust_connectors.files.writer import appearing_whole


def results_table(
    results: Results, file: str, first_row: int, keys: pl.Series | None
) -> pl.DataFrame:
    """`row` counts from 0 through all the files, skipped rows too; `line` is within `file`."""
    lines = results.batch.position
    skipped = sorted([*(r.position for r in results.batch.rejects), *results.batch.passed_over])
    rows = first_row + np.arange(len(lines)) + np.searchsorted(skipped, lines)
    names = {}
    if results.name is not None:
        names["name"] = pl.Series(results.name.tolist(), dtype=pl.String)
    verdicts = {}
    if results.verdicts:
        named = pl.Series(results.verdicts.model > 0)
        name, confidence, model = results.verdicts
        columns = pl.Series(name.tolist(), dtype=pl.String), pl.Series(confidence), pl.Series(model)
        verdicts = {f: c.set(~named, None) for f, c in zip(VERDICT_FIELDS, columns, strict=True)}
    why: list[str | None] = [None] * len(lines)
    for row, reasons in results.why.items():
        why[row] = msgspec.json.encode(reasons).decode()
    return pl.DataFrame(
        {
            "row": rows,
            "file": pl.repeat(file, len(lines), dtype=pl.String, eager=True),
            "line": lines,
            **({} if keys is None else {"key": keys}),
            "cluster": results.cluster,
            **names,
            "novelty": results.novelty,
            "novel": results.novel,
            **verdicts,
            "why": pl.Series(why, dtype=pl.String),
        }
    )


def rejects_table(batch: Batch, file: str) -> pl.DataFrame:
    rows = [(file, reject.position, str(reject.reason), reject.detail) for reject in batch.rejects]
    schema = {"file": pl.String, "line": pl.Int64, "reason": pl.String, "detail": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


@contextmanager
def open_events(path: Path) -> Iterator[Callable[[Results], None]]:
    """A function that appends a batch's events as JSON Lines. The file appears once it is whole."""
    encoder = msgspec.json.Encoder()
    with appearing_whole(path) as whole, whole.open("wb") as file:

        def append(results: Results) -> None:
            file.write(encoder.encode_lines([event for _, event in results.events]))

        yield append
