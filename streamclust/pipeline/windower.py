"""Cuts a stream into each key's windows, and gives each record its latest window's class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.pipeline import sliding
from streamclust.pipeline.channels import IGNORED, Channels, LabelCodes
from streamclust.pipeline.results import Results
from streamclust.pipeline.rings import Rings
from streamclust.pipeline.roles import Roles
from streamclust.pipeline.settings import StreamSettings
from streamclust.pipeline.sliding import EARLIER_WINDOW, IRREGULARITIES, READINGS, WINDOW, slide
from streamclust.pipeline.windows import Form, Verdicts, Windows, texts
from streamclust.storage import Snapshot, StorageError


@dataclass
class Cut:
    """The windows that a batch completed, in order, and what was irregular in it."""

    windows: Windows
    irregular: dict[str, int]
    order: Indices  # of the windows, as the kernel numbered them
    window_of: Indices  # for each record, in that numbering
    earlier: Verdicts  # for each record, what its key was called before the batch


class _Saved(msgspec.Struct):
    form: Form
    records: int
    channels: list[str]
    categories: list[str]
    labels: list[str]


class Windower:
    """Each `cut` is followed by one `name`. Any split into batches gives the same windows."""

    def __init__(self, settings: StreamSettings) -> None:
        assert settings.window
        hop = settings.hop or settings.window // 2
        self.form = Form(settings.window, hop, settings.model_per_key)
        self.records = 0
        self.channels = Channels(settings.window)
        self.rings = Rings(settings.window, settings.max_keys)
        self._labels = LabelCodes([])
        self._max_gap = settings.max_gap or math.nan

    def cut(
        self, results: Results, roles: Roles, keys: Sequence[str], arrivals: Floats | None = None
    ) -> Cut:
        """`arrivals` stand in for missing times when windows are labelled, and for nothing else."""
        rings, counts = self.rings, np.zeros(len(IRREGULARITIES), np.int64)
        evicted = rings.evicted
        rows = self._rows(results, roles)
        rings.widen(len(self.channels.names))
        times = rows[:, sliding.TIME].copy()
        if arrivals is not None:
            rows[:, sliding.TIME] = np.where(np.isnan(times), arrivals, times)
        pieces, earlier, start, size, count = [], [], 0, 0, 0
        for slots in rings.slots(keys):
            run = slice(start, start + len(slots))
            earlier.append(self._held(slots))
            state = (rings.rows, rings.keys, self.form.hop, self._max_gap, count, counts)
            cut, ends, completers, window_of = slide(rows[run], times[run], slots, *state)
            pieces.append((cut, ends + size, completers + start, window_of))
            counts[sliding.LONG_KEY] += np.count_nonzero(slots < 0)
            start, size, count = run.stop, size + len(cut), count + len(ends)
        cut, ends, completers, window_of = map(np.concatenate, zip(*pieces, strict=True))
        readings = cut[:, READINGS:]
        readings[readings == IGNORED] = np.nan
        counts[sliding.EVICTED] = rings.evicted - evicted
        counts[sliding.UNTIMED] = np.isnan(times).sum() if roles.time() else 0
        self.records += len(rows)

        order, unnamed = np.argsort(completers), Verdicts.none(count)
        windows = Windows(
            *(self.form, list(self.channels.names), list(self._labels.names), cut, ends[order]),
            key=texts([keys[row] for row in completers[order].tolist()]),
            partition=np.zeros(count, np.int64),
            stamp=np.zeros(count),
            named=unnamed.name,
            model=unnamed.model,
        )
        irregular = dict(zip(IRREGULARITIES, counts.tolist(), strict=True))
        return Cut(windows, irregular, order, window_of, Verdicts.joined(earlier))

    def name(self, cut: Cut, verdicts: Verdicts) -> Verdicts:
        """From a verdict on each window of the cut, one for each record."""
        renumbered = np.argsort(cut.order)
        fresh = cut.window_of >= 0
        for column, new in zip(cut.earlier, verdicts, strict=True):
            column[fresh] = new[renumbered[cut.window_of[fresh]]]
        cut.earlier.model[cut.window_of == sliding.NO_WINDOW] = 0

        keys = self.rings.keys
        slots = np.flatnonzero(keys[:, WINDOW] >= 0)
        latest = renumbered[keys[slots, WINDOW].astype(np.int64)]
        self.rings.named[slots] = verdicts.name[latest]
        keys[slots, sliding.CONFIDENCE] = verdicts.confidence[latest]
        keys[slots, sliding.MODEL] = verdicts.model[latest]
        keys[slots, WINDOW] = EARLIER_WINDOW
        return cut.earlier

    def snapshot(self, with_rings: bool = True) -> Snapshot:
        """The rings go under "patches", to which their caller may add later ones, in order."""
        names, categories = self.channels.names, sorted(self.channels.categories)
        saved = _Saved(self.form, self.records, names, categories, self._labels.names)
        patches = {"0": self.rings.patch(since=0)} if with_rings else {}
        return {**msgspec.to_builtins(saved), "patches": patches}

    def restore(self, snapshot: Snapshot) -> None:
        """Windows that were cut another way start afresh. Raises StorageError."""
        try:
            saved = msgspec.convert(snapshot, _Saved)
            self.records = saved.records
            if saved.form != self.form:
                return
            self.channels.names, self.channels.categories = saved.channels, set(saved.categories)
            self._labels.names = saved.labels
            self.rings.widen(len(saved.channels))
            for number in range(len(snapshot["patches"])):
                self.rings.apply(snapshot["patches"][str(number)])
            if not np.isin(self.rings.keys[:, WINDOW], (sliding.NO_WINDOW, EARLIER_WINDOW)).all():
                raise ValueError("a key's window is unknown")
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise StorageError(f"its windows are malformed: {error}") from None

    def _rows(self, results: Results, roles: Roles) -> Floats:
        for features in results.features:
            self.channels.admit(features)
        rows = np.empty((len(results), READINGS + len(self.channels.names)))
        rows[:, sliding.NUMBER] = np.arange(self.records, self.records + len(rows))
        rows[:, sliding.CLUSTER], rows[:, sliding.NOVEL] = results.cluster, results.novel
        label = roles.label()
        frames = results.batch.placed_frames()
        for (start, frame), features in zip(frames, results.features, strict=True):
            block = rows[start : start + frame.height]
            self.channels.read(features, frame, block[:, READINGS:])
            block[:, sliding.TIME] = roles.times(frame)
            block[:, sliding.LABEL] = (
                self._labels.read(frame[label]) if label and label in frame else sliding.UNLABELLED
            )
        return rows

    def _held(self, slots: Indices) -> Verdicts:
        if not len(keys := self.rings.keys):
            return Verdicts.none(len(slots))
        models = keys[slots, sliding.MODEL].astype(np.int64)
        return Verdicts(self.rings.named[slots], keys[slots, sliding.CONFIDENCE], models)


def compile_windows() -> None:
    """Compile or load the kernel ahead of the first record."""
    none, counts = np.empty(0, np.int64), np.zeros(len(IRREGULARITIES), np.int64)
    rings = Rings(1, 1)
    slide(np.empty((0, READINGS)), np.empty(0), none, rings.rows, rings.keys, 1, 1.0, 0, counts)
