"""Decides which fields are features, and which are a label, a key, a time or of no use.

A role follows from the settings, what a file declares, the field's name and its first value, in
that order. None of these depends on where batches begin, so `run` and `replay` agree.
"""

import math
import re
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.pipeline.settings import SettingsError, StreamSettings, flag
from streamclust_connectors.batch import Source, frame_of, plain_name


class Role(StrEnum):
    """What a field is used for. Only features reach the clusterer."""

    FEATURE = "feature"
    LABEL = "label"
    KEY = "key"
    TIME = "time"
    IGNORE = "ignore"


# Patterns for a name in snake case, or for the last part of a nested one.
_LABEL = re.compile(r"(is_)?(labels?|class|target|anomaly)|class_(label|name)|ground_truth")
_BESIDE_LABEL = re.compile(
    r"(.*_)?label(_.*)?|change_?point|difficulty(_level|_score)?|(is_)?(attack|outlier)"
    r"|(attack|anomaly|class)_(cat|category|class|id|name|score|type)|target_names?"
)
_TIME = re.compile(
    r"(.*_)?(time_?stamp|date_?time|date|epoch)(_(s|ms|us|ns|utc))?|(.*_)?[a-z]+ed_at"
    r"|([a-z]+_)?ts|time_(s|sec|seconds)|((event|unix|utc|local|start|end)_)?time(_utc)?"
)
_ROW_ID = re.compile(
    r"((event|flow|message|record|request)_)?(id|uid|uuid)|idx|index|row(_?(id|no|num|number))?"
    r"|unnamed_\d+|"
)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_OR_CLOCK = re.compile(
    rf"""([a-z]{{3,9}},?\ )?
    ( \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?([-/])\d\d?\3\d\d(\d\d)? | \d\d?\.\d\d?\.\d{{4}}
    | \d\d?\.?[-/\ ]{_MONTH}[-/\ ,]+\d\d(\d\d)? | {_MONTH}\ +\d\d?(st|nd|rd|th)?,?\ \d+
    | \d\d?:\d\d(:\d\d([.,]\d+)?)?(\ ?[ap]m|z)?$ | \d{{8}}t\d{{4,6}}z?
    )($|[t\ ,_:]+\d)""",
    re.IGNORECASE | re.VERBOSE,
)

# Past this many fields, a new one's role follows from its name alone and is not stored.
MAX_REMEMBERED = 4_096


class Roles:
    """The role of each field seen so far. Once given, a role never changes."""

    def __init__(self, settings: StreamSettings, known: dict[str, Role] | None = None) -> None:
        self.known = known or {}
        self._named = {plain_name(name): Role(role) for role, name in settings.named_fields()}
        self._declared: dict[str, Role] = {}
        self._columns: set[str] = set()
        self._check_known()

    def having(self, role: Role) -> list[str]:
        """The fields with this role, in order of appearance."""
        return [name for name, its_role in self.known.items() if its_role == role]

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
        self._declared |= dict.fromkeys(source.counters, Role.IGNORE)
        self._declared |= dict.fromkeys(source.times, Role.TIME)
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
        passing = {}
        for row, name in arrivals:
            if len(self.known) < MAX_REMEMBERED:
                self.known[name] = self._choose(name, frame[name][row])
            else:
                passing[name] = self._choose(name, None)
        roles = ((name, self.known.get(name) or passing.get(name)) for name in frame.columns)
        return {name: role for name, role in roles if role}

    def label(self) -> str | None:
        """The field that clusters are scored against, if there is one."""
        return self._foremost(Role.LABEL)

    def time(self) -> str | None:
        """The field that orders a window, if there is one."""
        return self._foremost(Role.TIME)

    def keys(self, frame: pl.DataFrame) -> pl.Series:
        """Each record's key, as text; null where it has none."""
        keys = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
        for name in sorted(frame.columns):
            if self._named.get(plain_name(name)) == Role.KEY:
                keys = keys.zip_with(keys.is_not_null(), frame[name])
        return keys

    def for_feeding(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` under names from which `run`, with no settings, finds the same features.

        The label is called `label`, and any other field that `run` would mistake for a feature is
        left out. The key stays, since `run` is told of it as `feed` is.
        """
        roles = self.assign(frame)
        unaided = Roles(StreamSettings.model_construct()).assign(frame)
        label = self.label()
        columns = {}
        for name, role in roles.items():
            if role in (Role.FEATURE, Role.KEY) or unaided[name] != Role.FEATURE:
                columns[name] = frame[name]
        if label in roles and label not in columns:
            columns["class" if "label" in columns else "label"] = frame[label]
        return frame_of(columns, frame.height)

    def _foremost(self, role: Role) -> str | None:
        fields = self.having(role)
        named = [name for name in fields if plain_name(name) in self._named]
        return next(iter(named or fields), None)

    def _check_known(self) -> None:
        for name, role in self.known.items():
            if (wanted := self._named.get(plain_name(name), role)) != role:
                raise SettingsError(
                    f"{flag(wanted)} {name}: the saved state uses that field as {role}; "
                    "keep its role, or start without the state"
                )

    def _choose(self, name: str, first_value: object) -> Role:
        if role := self._named.get(plain_name(name)) or self._declared.get(name):
            return role
        words = _snake_case(name)
        last_part = _snake_case(name.rpartition(".")[2])
        if _LABEL.fullmatch(words) or _LABEL.fullmatch(last_part):
            return Role.LABEL
        if _BESIDE_LABEL.fullmatch(words) or _ROW_ID.fullmatch(words):
            return Role.IGNORE
        is_date = isinstance(first_value, str) and _DATE_OR_CLOCK.match(first_value.strip())
        return Role.TIME if is_date or _TIME.fullmatch(words) else Role.FEATURE


def has_value(column: pl.Series) -> NDArray[np.bool_]:
    """Whether each cell holds anything. NaN and infinity, which JSON cannot carry, do not count."""
    if column.dtype == pl.String:
        is_blank = column.str.contains(r"(?i)^([+-]?(nan|inf|infinity))?$").fill_null(True)
        return ~is_blank.to_numpy()
    finite: NDArray[np.bool_] = np.isfinite(column.to_numpy())
    return finite


def label_text(value: object) -> str:
    """One spelling for a number, whether its batch held it as a number or as text."""
    try:
        number = float(str(value))
    except ValueError:
        return str(value)
    return "" if math.isnan(number) else repr(number).removesuffix(".0")


def _snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", spaced)).casefold()
