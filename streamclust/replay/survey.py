"""What a sample of a stream holds: each field's role and values, and what may be amiss."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamclust.observe import phrases
from streamclust.pipeline import Role, Roles, StreamSettings
from streamclust.pipeline.hints import could_be_class, could_be_key
from streamclust.pipeline.values import has_value, label_text, numbers_in
from streamclust.pipeline.where import Where
from streamclust_connectors.batch import Batch, Reject, Source

_MAX_KINDS = 20
_LISTED_REJECTS = 5
_LISTED_FIELDS = 12


@dataclass(frozen=True)
class Column:
    """A field's values in the sample, with the record that each came from."""

    name: str
    role: Role
    rows: pl.Series
    numbers: pl.Series
    texts: pl.Series

    def counts(self) -> Counter[str]:
        return Counter([*map(label_text, self.numbers), *self.texts])


class Survey:
    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        self.roles = Roles(settings)
        self.records = self.passed_over = self.rejected = 0
        self.sources: dict[str, Source] = {}
        self.rejects: list[tuple[str, Reject]] = []
        self._where = Where(settings.where)
        self._pieces = defaultdict[str, list[pl.DataFrame]](list)

    def read(self, batches: Iterable[Batch], limit: int) -> None:
        """Take in at most `limit` more records."""
        end = self.records + limit
        for batch in batches:
            assert batch.source
            self.sources[batch.source.name] = batch.source
            self.roles.declare(batch.source)
            name, batch = batch.source.name, self._where.choose(batch)
            self.passed_over += len(batch.passed_over)
            self.rejected += len(batch.rejects)
            listed = batch.rejects[: _LISTED_REJECTS - len(self.rejects)]
            self.rejects += [(name, reject) for reject in listed]
            for _, frame in batch.placed_frames():
                self.roles.features(frame)
                self._keep(frame.head(end - self.records))
            if self.records == end or self.rejected > limit:
                return

    def columns(self) -> list[Column]:
        columns = []
        for name, role in self.roles.known.items():
            if name in self._pieces:
                cells = pl.concat(self._pieces[name])
                values = (cells[kind].drop_nulls() for kind in ("number", "text"))
                columns.append(Column(name, role, cells["row"], *values))
        return columns

    def _keep(self, frame: pl.DataFrame) -> None:
        for column in frame:
            if len(rows := np.flatnonzero(has_value(column))):
                cells = column[rows]
                numbers = numbers_in(cells)
                texts = cells.cast(pl.String).set(numbers.is_not_null(), None)
                piece = {"row": rows + self.records, "number": numbers, "text": texts}
                self._pieces[column.name].append(pl.DataFrame(piece))
        self.records += frame.height


def advice(survey: Survey, columns: list[Column]) -> Iterator[tuple[str, dict[str, object]]]:
    """Each doubt about the sample, with any setting that would settle it."""
    learnt = [column for column in columns if column.role.is_learnt]
    if not learnt:
        yield "No field is a feature.", {}
    for setting, name in survey.roles.unmatched():
        yield f"No record has {name}, which {setting} names.", {}
    if kinds := _kinds_of_record(columns, survey.records):
        name, counts = kinds.name, kinds.counts()
        listed = ", ".join(f"{phrases.text(kind)} ({n:,})" for kind, n in counts.most_common(5))
        commonest = counts.most_common(1)[0][0]
        note = f"Records have different fields according to {name}: {listed}. To cluster one kind:"
        condition = f"{name}={commonest}"
        yield note, {"where": [condition] if "," in condition else condition}
    for column in learnt:
        if column.role == Role.FEATURE and len(column.numbers) >= len(column.texts) > 0:
            yield (
                f"{column.name} holds numbers, but also text in "
                f"{phrases.count(len(column.texts), 'record')}, such as "
                f"'{phrases.text(column.texts[0])}'.",
                {},
            )
    if constant := [column.name for column in learnt if len(column.counts()) == 1]:
        listed = phrases.listed(constant, _LISTED_FIELDS)
        yield f"These never change in the sample, which does no harm: {listed}.", {}
    sources = survey.sources.values()
    if empty := [n for s in sources for n in s.fields if n not in survey.roles.known]:
        listed = phrases.listed(list(dict.fromkeys(empty)), _LISTED_FIELDS)
        yield f"These have no value in the sample: {listed}.", {}
    fields = next(iter(sources)).fields
    for column in learnt[-1:]:
        is_last = len(fields) > 1 and column.name == fields[-1]
        if is_last and not survey.roles.label() and could_be_class(column.counts()):
            note = f"The last column, {column.name}, has few values. If it is the class:"
            yield note, {"label": column.name}
    devices = [c.name for c in columns if could_be_key(c.name) and len(c.counts()) > 1]
    if devices and not survey.settings.key:
        note = f"If {devices[0]} names a device or host, windows and incidents can go by it:"
        yield note, {"key": devices[0]}


def _kinds_of_record(columns: list[Column], records: int) -> Column | None:
    """The text field whose values tell best which other fields a record has, if one does."""
    partial = [column for column in columns if len(column.rows) < records]
    best, most = None, max(len(partial) // 2, 1)
    for column in columns:
        if len(column.texts) == records and 1 < column.texts.n_unique() <= _MAX_KINDS:
            kinds = column.texts.rank("dense").to_numpy()
            confined = sum(len(set(kinds[other.rows.to_numpy()])) == 1 for other in partial)
            if confined > most:
                best, most = column, confined
    return best
