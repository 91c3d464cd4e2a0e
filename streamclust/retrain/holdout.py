"""Splits the sample in time: each class's later windows check what its earlier ones teach."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamclust.arrays import Flags, Indices
from streamclust.pipeline.windows import Texts, Windows
from streamclust.retrain.cards import Card, Confusion, confusion_of
from streamclust.retrain.labels import Labelling, Source
from streamclust.retrain.sample import MIN_WINDOWS, places_by_class

_LATER_SHARE = 1 / 4
_MIN_LATER = 3
_MAX_LATER = 24  # or a change would have to last for long before any of it could be learnt
_MIN_EARLIER = 3


@dataclass(frozen=True)
class Holdout:
    """The windows of the classes that are ready. One that overlaps a later one is in neither."""

    windows: Windows
    classes: Texts
    sources: Indices
    earlier: Flags
    later: Flags
    waiting: dict[str, int]  # the other classes, and how many windows each has

    @classmethod
    def of(cls, windows: Windows, labelling: Labelling, live: Card | None = None) -> Self:
        """`windows` is oldest first, and `live` is the model in service."""
        is_mistaken = (windows.named != labelling.classes) & (
            windows.model == live.version if live else False
        )
        groups = places_by_class(labelling.classes)
        later, ready = np.zeros((2, len(windows)), bool)
        for group in groups.values():
            if len(group) >= MIN_WINDOWS:
                later[_set_aside(group, is_mistaken)] = True
        earlier = ~_overlapping(windows, later)
        waiting = {}
        for name, group in groups.items():
            if len(group) >= MIN_WINDOWS and earlier[group].sum() >= _MIN_EARLIER:
                ready[group] = True
            else:
                waiting[name] = len(group)
        classes, sources = labelling.classes[ready], labelling.sources[ready]
        return cls(windows[ready], classes, sources, earlier[ready], later[ready], waiting)

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(group) for name, group in places_by_class(self.classes).items()}

    @property
    def is_of_states(self) -> bool:
        """Whether the classes come from clusters' ids, for want of labels."""
        return bool((self.sources == Source.CLUSTER).all())

    def confusion(self, predicted: Texts) -> Confusion:
        """From a class for each later window."""
        return confusion_of(Counter(zip(self.classes[self.later], predicted, strict=True)))


def _set_aside(group: Indices, is_mistaken: Flags) -> Indices:
    """A class's latest windows, short of half of those that the model in service got wrong.

    If all its mistakes were set aside, a challenger could learn nothing from them, and so not win.
    """
    latest = group[-min(max(int(len(group) * _LATER_SHARE), _MIN_LATER), _MAX_LATER) :]
    mistakes = np.flatnonzero(is_mistaken[latest])
    return latest[mistakes[len(mistakes) // 2] :] if len(mistakes) >= 2 * _MIN_LATER else latest


def _overlapping(windows: Windows, chosen: Flags) -> Flags:
    """Whether each window shares a record with one of the chosen."""
    keys = np.unique(windows.key, return_inverse=True)[1]
    first, last = windows.first, windows.last
    overlaps = np.zeros(len(windows), bool)
    for other in np.flatnonzero(chosen):
        same_key = (keys == keys[other]) & (windows.partition == windows.partition[other])
        overlaps |= same_key & (first <= last[other]) & (last >= first[other])
    return overlaps
