"""The bounded sample of windows that the stages learn from.

Whether a window is kept follows from its own number and age, not from chance or from when it was
offered. So a window may be offered again, after a restart or a late label, to no ill effect.
"""

from collections import defaultdict

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.pipeline.windows import Texts, Windows, texts
from streamclust.retrain.labels import Labeller, Labelling, Source
from streamclust.series.sampling import class_cap

MIN_WINDOWS = 8  # of a class, before it can be both learnt and checked
MAX_BYTES = 32 << 20
_LEAST_QUOTA = 12
_TIMELESS_SHARE = 1 / 4
_STRANGE = (Source.NOVEL, Source.RECURRING, Source.BETWEEN_STATES)


class Sample:
    """Classes share `size` places equally, so a rare one keeps all its windows.

    Beside them it keeps as many again that have no class yet. `windows` is oldest first.
    """

    def __init__(self, size: int, labeller: Labeller) -> None:
        self.windows: Windows | None = None
        self.labelling = Labelling(texts([]), np.empty(0, np.int64))
        self.offered: list[Windows] = []
        self._size = size
        self._labeller = labeller

    def settle(self, now: float) -> None:
        """Take in what was offered, label everything afresh, and drop the surplus."""
        parts, self.offered = [part for part in (self.windows, *self.offered) if part], []
        if not parts:
            return
        parts.sort(key=lambda part: part.stamp.max())
        pool = Windows.joined([p for p in parts if p.form.length == parts[-1].form.length])
        identities = np.stack([pool.stamp, pool.last, pool.partition], axis=1)
        pool = pool[np.unique(identities, axis=0, return_index=True)[1]]
        classes, sources = self._labeller.study(pool, now)
        kept = self._choose(pool, classes, sources)
        self.windows = pool[kept].compacted()
        self.labelling = Labelling(classes[kept], sources[kept])

    def _choose(self, pool: Windows, classes: Texts, sources: Indices) -> Indices:
        size = min(self._size, MAX_BYTES // (pool.form.length * pool.rows[0].nbytes))
        groups = list(places_by_class(classes).values())
        groups.sort(key=lambda group: -group[-1])
        # Too many classes, as from a label that is really an id: the longest unseen go.
        large = [group for group in groups if len(group) >= MIN_WINDOWS][: size // _LEAST_QUOTA]
        small = [group for group in groups if len(group) < MIN_WINDOWS][: size // _LEAST_QUOTA]
        quota = class_cap(np.array([len(group) for group in large], np.int64), size)
        lots = _lots(pool)
        aged = lots * _ages(pool)
        kept = [*small, *(_thinned(group, quota, lots, aged) for group in large)]
        # What waits out the delay is kept evenly, or little of it would last that long.
        pending, strange = sources == Source.PENDING, np.isin(sources, _STRANGE)
        for group, priority in ((pending, lots), (strange, aged)):
            kept.append(_thinned(np.flatnonzero(group), size // 2, lots, priority))
        return np.sort(np.concatenate(kept))


def places_by_class(classes: Texts) -> dict[str, Indices]:
    places = defaultdict(list)
    for place, name in enumerate(classes.tolist()):
        places[name].append(place)
    return {name: np.array(found) for name, found in sorted(places.items()) if name}


def _thinned(group: Indices, quota: int, lots: Floats, priority: Floats) -> Indices:
    """Most places go by `priority`. Some go by lot alone, so that no old incident is wiped out."""
    if len(group) <= quota:
        return group
    timeless, others = np.split(group[np.argsort(lots[group])], [int(quota * _TIMELESS_SHARE)])
    return np.concatenate([timeless, others[np.argsort(priority[others])]])[:quota]


def _lots(windows: Windows) -> Floats:
    """An even draw from (0, 1] that belongs to each window for good."""
    mixed = windows.last.astype(np.uint64) + (windows.partition.astype(np.uint64) << 48) + 1
    for _ in range(3):
        mixed = (mixed ^ (mixed >> 29)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(((mixed >> 11) + 1) / 2.0**53)


def _ages(windows: Windows) -> Floats:
    """In records. Keeping the least lot times age gives each doubling of age an equal share."""
    last = windows.last
    newest = dict(zip(windows.partition.tolist(), last.tolist(), strict=True))
    now = np.array([newest[partition] for partition in windows.partition.tolist()])
    ages: Floats = np.abs(now - last) + windows.form.length
    return ages
