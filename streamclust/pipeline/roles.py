"""Decides which fields are features, and which are a label, a key, a time or of no use.

A role follows from the settings, what a file declares, the field's name and its first values, in
that order. None of these depends on where batches begin, so `run` and `replay` agree.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from streamclust.arrays import Floats
from streamclust.pipeline.hints import Role, has_fraction, suggested_role
from streamclust.pipeline.screening import (
    MAX_SCREENED_FIELDS,
    SCREENED_VALUES,
    Sample,
    end_of_counting,
    screen,
)
from streamclust.pipeline.settings import SettingsError, StreamSettings, flag
from streamclust.pipeline.times import possible_orders, to_seconds
from streamclust.pipeline.values import as_category, has_value
from streamclust_connectors.batch import Source, frame_of, plain_name

# Past this many fields, a new one's role follows from its name alone and is not stored.
MAX_REMEMBERED = 4_096


class Roles:
    """The role of each field seen so far. It is final, unless the field is still in `samples`."""

    def __init__(
        self,
        settings: StreamSettings,
        known: dict[str, Role] | None = None,
        samples: dict[str, Sample] | None = None,
    ) -> None:
        self.known = known or {}
        self._named = {plain_name(name): Role(role) for role, name in settings.named_fields()}
        self._declared: dict[str, Role] = {}
        self._columns: set[str] = set()
        self._is_table = False
        self._date_order = settings.dates
        self.samples = {
            n: s for n, s in (samples or {}).items() if plain_name(n) not in self._named
        }
        self._check_known()

    def having(self, role: Role) -> list[str]:
        """The fields with this role, in order of appearance."""
        return [name for name, its_role in self.known.items() if its_role == role]

    def learnt(self) -> list[str]:
        """The fields that reach the clusterer, in order of appearance."""
        return [name for name, role in self.known.items() if role.is_learnt]

    def unmatched(self) -> list[tuple[str, str]]:
        """The settings, with their values, that name a field which no record has had."""
        seen = set(map(plain_name, self._columns.union(self.known)))
        return [(role, name) for name, role in self._named.items() if name not in seen]

    def declare(self, source: Source) -> None:
        """Take in what a file says of its fields, and turn positions into names."""
        for position, name in enumerate(source.fields, start=1):
            if not source.has_header and str(position) in self._named:
                self._named[plain_name(name)] = self._named.pop(str(position))
        self._check_known()
        self._columns.update(source.fields)
        self._is_table = bool(source.fields)
        self._declared |= dict.fromkeys(source.counters, Role.IGNORE)
        self._declared |= dict.fromkeys(source.times, Role.TIME)
        self._declared |= dict.fromkeys(source.categories, Role.CATEGORY)
        if source.label:
            self._declared[source.label] = Role.LABEL

    def assign(self, frame: pl.DataFrame) -> dict[str, Role]:
        """The role of each field of `frame`, apart from new ones that have no value yet."""
        arrivals = []
        for name in frame.columns:
            if name not in self.known and (filled := has_value(frame[name])).any():
                arrivals.append((int(filled.argmax()), name))
        if len(self.known) + len(arrivals) > MAX_REMEMBERED:
            arrivals.sort()
        together = defaultdict[int, list[str]](list)
        for row, name in arrivals:
            together[row].append(name)
        passing, screened = {}, sorted(arrivals)[: max(MAX_SCREENED_FIELDS - len(self.known), 0)]
        for row, name in arrivals:
            if len(self.known) < MAX_REMEMBERED:
                self._admit(name, frame[name][row:], together[row])
            else:
                passing[name] = self._stated(name) or suggested_role(name, None)
        for _, name in screened:
            if name in self.known and self.known[name].is_learnt and not self._stated(name):
                self.samples[name] = []
        roles = ((name, self.known.get(name) or passing.get(name)) for name in frame.columns)
        return {name: role for name, role in roles if role}

    def features(self, frame: pl.DataFrame) -> pl.DataFrame:
        """What the clusterer is given. Call it once for each frame, in the stream's order."""
        roles = self.assign(frame)
        columns = {name: frame[name] for name, role in roles.items() if role.is_learnt}
        if self.samples:
            self._screen(frame, columns)
        for name, column in columns.items():
            if Role.CATEGORY in (roles[name], self.known.get(name)):
                columns[name] = as_category(column)
        return frame_of(columns, frame.height)

    def counters(self) -> list[str]:
        """The fields that are ignored for as long as their values go on counting."""
        return [name for name in self.having(Role.IGNORE) if name in self.samples]

    def label(self) -> str | None:
        """The field that clusters are scored against, if there is one."""
        return self._foremost(Role.LABEL)

    def time(self) -> str | None:
        """The field that orders a window, if there is one."""
        return self._foremost(Role.TIME)

    def times(self, frame: pl.DataFrame) -> Floats:
        """Each record's time in seconds, or NaN. Raises SettingsError for an ambiguous table."""
        if not (name := self.time()) or name not in frame:
            return np.full(frame.height, np.nan)
        if self._is_table and not self._date_order and frame[name].dtype == pl.String:
            match possible_orders(frame[name]):
                case [order]:
                    self._date_order = order
                case [*_]:
                    raise SettingsError(
                        f"{name} holds dates like {frame[name].drop_nulls()[0][:40]!r}, in which "
                        "either number could be the month: pass --dates day-first or month-first"
                    )
        return to_seconds(frame[name], self._date_order)

    def keys(self, frame: pl.DataFrame) -> pl.Series:
        """Each record's key, as text; null where it has none."""
        names = sorted(n for n in frame.columns if self._named.get(plain_name(n)) == Role.KEY)
        if not names:
            return pl.repeat(None, frame.height, dtype=pl.String, eager=True)
        keys = frame[names[0]].cast(pl.String)
        for other_spelling in names[1:]:
            keys = keys.fill_null(frame[other_spelling])
        return keys

    def for_feeding(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` under names from which `run`, with no settings, finds the same features.

        The label is called `label` and the time `time`, if `run` would mistake them for features.
        Any other such field is left out. The key stays, since `run` is told of it as `feed` is.
        """
        features = self.features(frame)
        unaided = Roles(StreamSettings.model_construct()).assign(frame)
        roles = {name: role for name, role in self.assign(frame).items() if name in unaided}
        columns = {}
        for name, role in roles.items():
            if role == Role.CATEGORY and unaided[name] != role:
                columns[name] = features[name]
            elif name in features or role == Role.KEY or not unaided[name].is_learnt:
                columns[name] = frame[name]
        for field, names in (self.label(), ["label", "class"]), (self.time(), ["time", "ts"]):
            if field in roles and field not in columns:
                columns[names[names[0] in columns]] = frame[field]
        return frame_of(columns, frame.height)

    def _screen(self, frame: pl.DataFrame, columns: dict[str, pl.Series]) -> None:
        """Blank in `columns` the stretches of fields that their values show to be no features."""
        found_at = {}
        for row, name, role, is_counter in screen(self.samples, columns, self._is_table):
            # A stream of nothing but counters is still better clustered than rejected.
            if any(has_value(c.slice(row, 1))[0] for other, c in columns.items() if other != name):
                self.known[name], found_at[name] = role, row
                columns[name] = _blanked(frame[name], row, frame.height)
                if not row:
                    del columns[name]
                if is_counter:
                    self.samples[name] = []
        for name in filter(frame.__contains__, self.counters()):
            start = found_at.get(name, 0)
            if (end := end_of_counting(self.samples[name], frame[name][start:])) is not None:
                del self.samples[name]
                self.known[name] = suggested_role(name, frame[name][start + end])
                was_read_ahead = self._is_table and found_at.get(name) == 0
                columns[name] = _blanked(frame[name], start, start + (0 if was_read_ahead else end))

    def _admit(self, name: str, values: pl.Series, companions: list[str]) -> None:
        """`values` begin with the field's first. `companions` came first in the same record."""
        telling = values[0]
        if self._is_table and values.dtype == pl.Float64:
            head = values.head(SCREENED_VALUES).drop_nulls().to_list()
            telling = next(filter(has_fraction, head), telling)
        self.known[name] = self._stated(name) or suggested_role(name, telling, companions)

    def _stated(self, name: str) -> Role | None:
        return self._named.get(plain_name(name)) or self._declared.get(name)

    def _foremost(self, role: Role) -> str | None:
        fields = self.having(role)
        named = [name for name in fields if plain_name(name) in self._named]
        return next(iter(named or fields), None)

    def _check_known(self) -> None:
        for name, role in self.known.items():
            wanted = self._named.get(plain_name(name), role)
            if role == Role.IGNORE:
                self.known[name] = wanted  # nothing that was learnt depends on it
            elif wanted != role:
                raise SettingsError(
                    f"{flag(wanted)} {name}: the saved state uses that field as {role}; "
                    "keep its role, or start without the state"
                )


def _blanked(column: pl.Series, start: int, stop: int) -> pl.Series:
    return column.head(start).extend_constant(None, stop - start).append(column[stop:])
