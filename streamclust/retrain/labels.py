"""Gives each window its class, from the first source that has one."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamclust.arrays import Flags, Indices
from streamclust.pipeline.sliding import CLUSTER, LABEL, NOVEL, TIME, UNLABELLED, UNUSABLE
from streamclust.pipeline.windows import Texts, Windows, texts
from streamclust.retrain.ranges import LabelRanges
from streamclust.retrain.settings import RetrainSettings
from streamclust.retrain.states import ClusterId, States

_VALUES_AT_ONCE = 1 << 22
# A steady stream has a few novel records, which would otherwise spoil every long window.
_RECORDS_PER_FALSE_ALARM = 200
_TELLING_SHARE = 1 / 8  # of a window's records, which tie it to a cluster


class Source(IntEnum):
    """Where a window's class came from or, from PENDING on, why it has none."""

    TOPIC = 0
    FIELD = 1
    NAME = 2
    BACKGROUND = 3
    CLUSTER = 4
    PENDING = 5
    NOVEL = 6
    RECURRING = 7
    STRADDLING = 8
    BETWEEN_STATES = 9


class Labelling(NamedTuple):
    classes: Texts  # empty where there is none
    sources: Indices


class Labeller:
    """Holds what operators have said. A window's class follows from that and its own rows."""

    def __init__(self, settings: RetrainSettings) -> None:
        self.ranges = LabelRanges()
        self.names: dict[ClusterId, str] = {}
        self.ids_since = -math.inf  # in windows cut before, ids meant other clusters
        self._incident_clusters: set[ClusterId] = set()
        self._states = States()
        self._settings = settings
        self._has_field = settings.label is not None

    def study(self, windows: Windows, now: float) -> Labelling:
        """Label the whole sample, oldest first, after finding its states or its incidents."""
        if not self._has_labels(windows):
            self._states.learn(windows[windows.stamp >= self.ids_since])
        labelling = self.label(windows, now)
        return self.label(windows, now) if self._note_incidents(windows, labelling) else labelling

    def label(self, windows: Windows, now: float) -> Labelling:
        """`now` is on the clock of the windows' stamps."""
        has_labels = self._has_labels(windows)
        parts = [
            self._by_label(part, now) if has_labels else self._by_state(part)
            for part in windows.parts(_VALUES_AT_ONCE)
        ]
        empty = Labelling(texts([]), np.empty(0, np.int64))
        return Labelling(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def _has_labels(self, windows: Windows) -> bool:
        self._has_field |= bool(np.any(windows.rows[:, LABEL] != UNLABELLED))
        return bool(self._has_field or self.names or self.ranges)

    def _note_incidents(self, windows: Windows, labelling: Labelling) -> bool:
        """Find the clusters that labelled incidents gave rise to. Returns whether they changed.

        A fault that keeps coming back stops being novel, and nobody labels what the model already
        names. Those clusters are what keeps it out of the background.
        """
        classes, sources = labelling
        is_incident = (sources <= Source.NAME) & (classes != self._settings.background)
        incidents = np.flatnonzero(is_incident)
        clusters = windows[incidents].column(CLUSTER).astype(np.int64)
        novel = windows[incidents].column(NOVEL) > 0
        commonest = _commonest(np.where(novel, clusters, -2 - np.arange(windows.form.length)))
        telling = _is_telling(novel & (clusters == commonest[:, None]))
        births: dict[ClusterId, int] = {}
        for place, cluster in zip(incidents[telling], commonest[telling].tolist(), strict=True):
            key = windows.key[place] if windows.form.model_per_key else None
            births.setdefault((key, cluster), place)
        ordinary = np.isin(sources, (Source.BACKGROUND, Source.PENDING, Source.RECURRING))
        found = {
            cluster
            for cluster, place in births.items()
            if not _lie_in(windows[np.flatnonzero(ordinary[:place])], {cluster}).any()
        }
        has_changed, self._incident_clusters = found != self._incident_clusters, found
        return has_changed

    def _by_label(self, windows: Windows, now: float) -> Labelling:
        codes = {label: code for code, label in enumerate(windows.labels)}
        painted = self.ranges.paint(windows.key, windows.column(TIME), codes)
        in_field = windows.column(LABEL).astype(np.int64)
        given = np.where(painted == UNLABELLED, in_field, painted)
        rows = np.where(given == UNLABELLED, self._by_name(windows, codes)[:, None], given)
        code = np.where((rows == rows[:, :1]).all(axis=1), rows[:, 0], UNUSABLE)

        tolerated = windows.form.length // _RECORDS_PER_FALSE_ALARM
        delay = self._settings.label_delay
        conditions = {
            Source.STRADDLING: code == UNUSABLE,
            Source.TOPIC: (painted != UNLABELLED).any(axis=1),
            Source.FIELD: (in_field != UNLABELLED).any(axis=1),
            Source.NAME: code != UNLABELLED,
            Source.NOVEL: windows.column(NOVEL).sum(axis=1) > tolerated,
            Source.RECURRING: _lie_in(windows, self._incident_clusters),
            Source.BACKGROUND: (windows.stamp + delay <= now) & math.isfinite(delay),
        }
        sources = np.select(list(conditions.values()), list(conditions), Source.PENDING)
        classes = texts([*codes, "", ""])[code]
        classes[sources == Source.BACKGROUND] = self._settings.background
        return Labelling(classes, sources)

    def _by_name(self, windows: Windows, codes: dict[str, int]) -> Indices:
        """A window's records scatter over clusters, so a clear majority of them is enough."""
        if not self.names:
            return np.full(len(windows), UNLABELLED)
        clusters = windows.column(CLUSTER).astype(np.int64)
        named = np.full(clusters.shape, UNLABELLED)
        for (key, cluster), name in self.names.items():
            if (key is not None) == windows.form.model_per_key:
                owned = slice(None) if key is None else np.flatnonzero(windows.key == key)
                code = codes.setdefault(name, len(codes))
                named[owned] = np.where(clusters[owned] == cluster, code, named[owned])
        named[windows.stamp < self.ids_since] = UNLABELLED
        commonest = _commonest(named)
        share = (named == commonest[:, None]).mean(axis=1)
        others = ((named != UNLABELLED) & (named != commonest[:, None])).mean(axis=1)
        return np.where((share > 1 / 2) & (others <= 1 / 4), commonest, UNUSABLE)

    def _by_state(self, windows: Windows) -> Labelling:
        is_stale = windows.stamp < self.ids_since
        classes = np.where(is_stale, "", self._states.of(windows))
        sources = np.where(classes == "", Source.BETWEEN_STATES, Source.CLUSTER)
        return Labelling(classes, np.where(is_stale, Source.STRADDLING, sources))


def _lie_in(windows: Windows, clusters: set[ClusterId]) -> Flags:
    """Whether a telling share of each window's records is in those clusters."""
    inside = np.zeros((len(windows), windows.form.length), bool)
    for key in {key for key, _ in clusters}:
        owned = slice(None) if key is None else np.flatnonzero(windows.key == key)
        ids = [cluster for owner, cluster in clusters if owner == key]
        inside[owned] = np.isin(windows[owned].column(CLUSTER), ids)
    return _is_telling(inside)


def _is_telling(records: Flags) -> Flags:
    """Never one record alone, which may be a false alarm."""
    return np.asarray(records.sum(axis=1) >= max(records.shape[1] * _TELLING_SHARE, 2))


def _commonest(rows: Indices) -> Indices:
    """The commonest value of each row, and of those the least."""
    ordered, places = np.sort(rows, axis=1), np.arange(rows.shape[1])
    is_first = np.diff(ordered, axis=1, prepend=ordered[:, :1]) != 0
    run_lengths = places - np.maximum.accumulate(places * is_first, axis=1)
    return np.take_along_axis(ordered, run_lengths.argmax(axis=1)[:, None], axis=1)[:, 0]
