"""What a replay has seen, in memory that does not grow with the number of records."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from streamclust.observe.page.places import FileNames
from streamclust.pipeline import Results, Role, Roles
from streamclust.pipeline.hints import MAX_CLASSES, could_be_class
from streamclust.replay.highlights import Highlights
from streamclust.replay.scores import Agreement
from streamclust_connectors.batch import RejectReason, Source

_LISTED_REJECTS = 10


class Place(NamedTuple):
    file: str
    line: int


@dataclass
class FieldValues:
    """How many of a feature's values were numbers and how many text, with the first text."""

    numbers: int = 0
    texts: int = 0
    first_text: tuple[Place, str] | None = None


class Tally:
    """Counts, scores, the first rejects and the strangest records."""

    def __init__(self, file_names: FileNames) -> None:
        self.file_names = file_names
        self.highlights = Highlights(file_names)
        self.records = 0
        self.novel = 0
        self.passed_over = 0
        self.rejected = Counter[RejectReason]()
        self.first_rejects: list[tuple[Place, str]] = []
        self.sources: dict[str, Source] = {}
        self.values: dict[str, FieldValues] = {}
        self.agreement = Agreement()
        self.records_by_key = Counter[str]()
        self._last_column_values: set[float | str] = set()

    def add(self, results: Results, roles: Roles, source: Source) -> None:
        batch = results.batch
        self.sources[source.name] = source
        self.records += len(results)
        self.passed_over += len(batch.passed_over)
        self.novel += int(results.novel.sum())
        self.rejected.update(reject.reason for reject in batch.rejects)
        for reject in batch.rejects[: _LISTED_REJECTS - len(self.first_rejects)]:
            self.first_rejects.append((Place(source.name, reject.position), reject.detail))
        self.highlights.add(results)
        clusters = pl.Series(results.cluster)
        if results.key is not None:
            self.records_by_key.update(results.key.to_list())
            clusters = clusters.cast(pl.String) + " " + results.key
        label = roles.label()
        for start, frame in batch.placed_frames():
            for column in frame:
                if column.name == label:
                    self.agreement.add(clusters.slice(start, frame.height), column)
                elif roles.known.get(column.name) == Role.FEATURE:
                    self._add_values(column, source, batch.position[start:])

    def file_name(self, name: str) -> str:
        return self.file_names.get(name) or Path(name).name

    def line_of(self, place: Place) -> str:
        file = f" of {self.file_name(place.file)}" if len(self.sources) > 1 else ""
        return f"line {place.line}{file}"

    def possible_label(self, roles: Roles) -> tuple[str, int] | None:
        """With no label: a table's last column, and its number of values, if they are few."""
        fields = next(iter(self.sources.values())).fields
        classes = self._last_column_values
        if not roles.label() and len(fields) > 1 and could_be_class(classes):
            return fields[-1], len(classes)
        return None

    def _add_values(self, column: pl.Series, source: Source, lines: np.ndarray) -> None:
        values = self.values.setdefault(column.name, FieldValues())
        if column.name in source.fields[-1:] and len(self._last_column_values) <= MAX_CLASSES:
            self._last_column_values.update(column.drop_nulls().unique().head(2 * MAX_CLASSES))
        numbers = column.cast(pl.Float64, strict=False) if column.dtype == pl.String else column
        texts = numbers.null_count() - column.null_count()
        values.numbers += numbers.len() - numbers.null_count()
        values.texts += texts
        if texts and not values.first_text:
            row = int((numbers.is_null() & column.is_not_null()).arg_true()[0])
            values.first_text = Place(source.name, int(lines[row])), column[row]
