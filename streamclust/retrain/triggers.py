"""Whether a round is called for by new labels or by drift. The schedule is the caller's."""

import numpy as np

from streamclust.arrays import Flags, Indices
from streamclust.retrain.cards import Card
from streamclust.retrain.sample import MIN_WINDOWS, Sample, places_by_class

_GROWTH = 1.5
_RENEWED_SHARE = 3 / 4
_DRIFT_WINDOWS = 16
_MOST_DRIFT_WINDOWS = 64
_DRIFT_EXCESS = 0.2  # of the error rate, over what the model's trial showed
_DRIFT_DEVIATIONS = 2.5
_MOST_ERRORS = 0.5  # whatever the trial showed, or a poor model could never be seen to fail


class Triggers:
    """Compares the sample with what it was at the last round."""

    def __init__(self, sample: Sample, new_labels: int) -> None:
        self._sample = sample
        self._new_labels = new_labels
        self._tried: set[tuple[float, float, int, str]] = set()
        self._counts: dict[str, int] = {}
        self._drift_windows = _DRIFT_WINDOWS

    def note_round(self) -> None:
        self._tried = set(self._identities())
        self._counts = {name: len(group) for name, group in self._groups().items()}

    def note_contest(self, promoted: bool) -> None:
        """Errors that retraining cannot cure must not keep the trainer busy."""
        patience = min(2 * self._drift_windows, _MOST_DRIFT_WINDOWS)
        self._drift_windows = _DRIFT_WINDOWS if promoted else patience

    def has_news(self) -> bool:
        return any(identity[-1] and identity not in self._tried for identity in self._identities())

    def cause(self, live: Card | None) -> str | None:
        fresh = np.array([identity not in self._tried for identity in self._identities()], bool)
        if self._has_new_labels(fresh):
            return "new labels"
        return "drift" if live and self._has_drifted(fresh, live) else None

    def _has_new_labels(self, fresh: Flags) -> bool:
        for name, group in self._groups().items():
            gained, before = fresh[group].sum(), self._counts.get(name, 0)
            has_changed = len(group) >= _GROWTH * before or gained >= _RENEWED_SHARE * len(group)
            if before < MIN_WINDOWS <= len(group) or (gained >= self._new_labels and has_changed):
                return True
        return False

    def _has_drifted(self, fresh: Flags, live: Card) -> bool:
        """Whether the model errs on the latest labelled windows far more than it did on trial."""
        if not (windows := self._sample.windows):
            return False
        classes = self._sample.labelling.classes
        recalls = np.array([live.recalls.get(name, np.nan) for name in classes.tolist()])
        judged = np.flatnonzero(fresh & ~np.isnan(recalls) & (windows.model == live.version))
        if len(judged) < self._drift_windows:
            return False
        latest = judged[-_DRIFT_WINDOWS:]
        expected = 1 - recalls[latest].mean()
        noise = np.sqrt(expected * (1 - expected) / _DRIFT_WINDOWS)
        errors = np.mean(windows.named[latest] != classes[latest])
        limit = expected + max(_DRIFT_EXCESS, _DRIFT_DEVIATIONS * noise)
        return bool(errors > min(limit, _MOST_ERRORS))

    def _groups(self) -> dict[str, Indices]:
        return places_by_class(self._sample.labelling.classes)

    def _identities(self) -> list[tuple[float, float, int, str]]:
        if not (windows := self._sample.windows):
            return []
        columns = (windows.stamp, windows.last, windows.partition, self._sample.labelling.classes)
        return list(zip(*(column.tolist() for column in columns), strict=True))
