"""The verdict on each record of a batch, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.online.reports import Observations, Reason
from streamclust_connectors.batch import ALONE, Batch


@dataclass
class Results:
    """One entry for each record of `batch`, which also holds the rejects."""

    batch: Batch
    cluster: NDArray[np.int64]
    novelty: NDArray[np.float64]
    novel: NDArray[np.bool_]
    why: dict[int, list[Reason]]  # by row, for novel rows only
    features: list[pl.DataFrame]  # what the model was given, for each of the frames with records
    key: pl.Series | None = None  # whose model judged it, with a model for each key

    @classmethod
    def for_batch(cls, batch: Batch, key: pl.Series | None = None) -> Self:
        """Room for the verdicts, which `record` fills in."""
        size = len(batch)
        return cls(
            batch, np.empty(size, np.int64), np.empty(size), np.empty(size, bool), {}, [], key
        )

    def record(self, rows: NDArray[np.int64], seen: Observations) -> None:
        self.cluster[rows] = seen.cluster
        self.novelty[rows] = seen.novelty
        self.novel[rows] = seen.novel
        for row, reasons in seen.why.items():
            self.why[int(rows[row])] = reasons

    def __len__(self) -> int:
        return len(self.cluster)

    def to_frame(self, place: Mapping[str, Any]) -> pl.DataFrame:
        """All but `why`. `place` gives the first columns, each an array or one value for all."""
        columns = dict(place)
        if (self.batch.part != ALONE).any():
            columns["index"] = pl.Series(self.batch.part).replace(ALONE, None)
        if self.key is not None:
            columns["key"] = self.key
        columns |= {"cluster": self.cluster, "novelty": self.novelty, "novel": self.novel}
        return pl.DataFrame(columns)


def encode_results(results: Results, place: Mapping[str, Any]) -> list[bytes]:
    """A JSON object for each result, beginning with the fields of `place`."""
    if not len(results):
        return []
    frame = results.to_frame(place)
    text = frame.write_ndjson().encode()
    if "index" in frame.columns and frame["index"].has_nulls():
        text = text.replace(b',"index":null,', b",")
    lines = text.splitlines()
    for row, reasons in results.why.items():
        lines[row] = b'%s,"why":%s}' % (lines[row][:-1], msgspec.json.encode(reasons))
    return lines
