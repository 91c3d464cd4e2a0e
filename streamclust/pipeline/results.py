"""The verdict on each record of a batch, and its JSON form."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.online.reports import Observations, Reason
from streamclust.pipeline.events import RowEvent, change_event
from streamclust.pipeline.windows import Verdicts
from streamclust_connectors.batch import ALONE, Batch

VERDICT_FIELDS = ("class", "confidence", "model")

_MOST_TIME_CHARS = 64
_ENCODER = msgspec.json.Encoder()
_UNSET = np.array(msgspec.UNSET, object)


class Offsets(NamedTuple):
    partition: int
    of_messages: Sequence[int]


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
    verdicts: Verdicts | None = None  # the class of its key's latest window, with windows
    name: NDArray[np.object_] | None = None  # of its cluster, or None; if any cluster has one
    events: list[RowEvent] = field(default_factory=list)  # in order of row
    offsets: Offsets | None = None  # where the batch is from, if from Kafka
    time_field: str | None = None
    # Each record's key field, or else its Kafka key. Worked out only if it is asked for.
    record_keys: Callable[[], pl.Series] = lambda: pl.Series(dtype=pl.String)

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
        for row, change in seen.events:
            place = int(rows[row])
            key = {} if self.key is None else {"key": self.key[place]}
            self.events.append(RowEvent(place, change_event(change, self.locate(place) | key)))

    def give_names(self, names: Mapping[int, str], rows: NDArray[np.int64] | None = None) -> None:
        """Name the clusters of `rows`, or of all."""
        if self.name is None:
            self.name = np.full(len(self), None, object)
        chosen = slice(None) if rows is None else rows
        clusters, index_of = np.unique(self.cluster[chosen], return_inverse=True)
        self.name[chosen] = np.array([*map(names.get, clusters.tolist())], object)[index_of]

    def message_place(self, position: int) -> dict[str, Any]:
        """Where a message or line is to be found, even one that was rejected and so has no row."""
        if offsets := self.offsets:
            return {"partition": offsets.partition, "offset": offsets.of_messages[position]}
        source = self.batch.source
        return {"file": source.name, "line": position} if source else {"position": position}

    def place(self, row: int) -> dict[str, Any]:
        """Where a record is to be found."""
        place, part = self.message_place(self.batch.position.item(row)), self.batch.part.item(row)
        return place if part == ALONE else place | {"index": part}

    def locate(self, row: int) -> dict[str, Any]:
        """A record's place, and its time as the record gives it."""
        place = self.place(row)
        time = self.time_field and value_at(self.batch.frames, row, self.time_field)
        with suppress(ValueError):  # a number is text if another in its batch is
            time = float(time) if time else time
        if isinstance(time, str):
            place["time"] = time[:_MOST_TIME_CHARS]
        elif time is not None and math.isfinite(time):
            place["time"] = int(time) if time.is_integer() and abs(time) < 2**63 else time
        return place

    def __len__(self) -> int:
        return len(self.cluster)


def value_at(frames: Sequence[pl.DataFrame], row: int, name: str) -> float | str | None:
    """`row` runs through all the frames."""
    for frame in frames:
        if row < frame.height:
            column = frame.get_column(name, default=None)
            return None if column is None else column.item(row)
        row -= frame.height
    return None


def encode_results(results: Results, place: Mapping[str, Any]) -> list[bytes]:
    """The JSON of each of `result_objects`."""
    return _ENCODER.encode_lines(result_objects(results, place)).splitlines()


def result_objects(results: Results, place: Mapping[str, Any]) -> list[Any]:
    """A msgspec struct for each result. It begins with `place`: arrays, or one value for all."""
    columns = {
        name: value.tolist() if isinstance(value, np.ndarray) else repeat(value)
        for name, value in place.items()
    }
    parts = results.batch.part
    if (parts != ALONE).any():
        columns["index"] = parts.tolist()
    if results.key is not None:
        columns["key"] = results.key.to_list()
    columns["cluster"] = results.cluster.tolist()
    if results.name is not None:
        columns["name"] = [name or msgspec.UNSET for name in results.name.tolist()]
    columns["novelty"] = results.novelty.tolist()
    columns["novel"] = results.novel.tolist()
    if results.verdicts and results.verdicts.model.any():
        unnamed = results.verdicts.model == 0
        for name, values in zip(VERDICT_FIELDS, results.verdicts, strict=True):
            shown = np.where(unnamed, _UNSET, values) if unnamed.any() else values
            columns[name] = shown.tolist()
    objects = list(map(_result_type(*columns), *columns.values()))
    if "index" in columns:
        for row in np.flatnonzero(parts == ALONE).tolist():
            objects[row].index = msgspec.UNSET
    for row, reasons in results.why.items():
        objects[row].why = reasons
    return objects


@cache
def _result_type(*names: str) -> Any:
    """msgspec writes structs several times as fast as dicts, and leaves out what is unset."""
    return msgspec.defstruct("Result", [*names, ("why", Any, msgspec.UNSET)], gc=False)
