"""A fitted series classifier, tied to the fields that its channels stand for."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from streamclust.arrays import Floats
from streamclust.persistence import from_snapshot, to_snapshot
from streamclust.pipeline.values import label_text
from streamclust.pipeline.windows import Texts, Verdicts, Windows, texts
from streamclust.storage import Snapshot, StorageError

_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Classifier:
    """`usual` stands in for a channel that a key has not reported. If it is NaN, nothing does."""

    estimator: Any
    channels: list[str]
    usual: Floats
    version: int = 0

    @property
    def classes(self) -> Texts:
        return texts([label_text(label) for label in self.estimator.classes_.tolist()])

    def classify(self, windows: Windows) -> Verdicts:
        return Verdicts.joined([self._classify(part) for part in windows.parts(_VALUES_AT_ONCE)])

    def warm_up(self, length: int) -> None:
        """Have every kernel compiled or loaded. Raises whatever an unsound estimator does."""
        noise = np.random.default_rng(0).normal(size=(64, len(self.channels), length))
        for cases in (noise[:1], noise, np.zeros_like(noise[:3])):
            shape = self.estimator.predict_proba(cases).shape
            if shape != (len(cases), len(self.classes)):
                raise ValueError(f"it gives probabilities of shape {shape}")

    def snapshot(self) -> Snapshot:
        """`streamclust.load` finds the estimator in it."""
        return to_snapshot(self.estimator) | {"channels": self.channels, "usual": self.usual}

    @classmethod
    def restore(cls, stored: Snapshot, version: int) -> Self:
        """Raises StorageError."""
        estimator = from_snapshot(stored)
        try:
            channels = msgspec.convert(stored["channels"], list[str])
            usual = np.asarray(stored["usual"], float).reshape(len(channels))
        except (KeyError, TypeError, ValueError) as error:
            raise StorageError(f"its channels are malformed: {error}") from None
        return cls(estimator, channels, usual, version)

    def _classify(self, windows: Windows) -> Verdicts:
        cases = filled(windows.readings(self.channels), self.usual)
        whole = ~np.isnan(cases).any(axis=(1, 2))
        verdicts = Verdicts.none(len(windows))
        if whole.any():
            probabilities = self.estimator.predict_proba(cases if whole.all() else cases[whole])
            verdicts.name[whole] = self.classes[probabilities.argmax(axis=1)]
            verdicts.confidence[whole] = probabilities.max(axis=1).round(4)
            verdicts.model[whole] = self.version
        return verdicts


def filled(cases: Floats, usual: Floats) -> Floats:
    """`(cases, channels, time)` with each channel's usual value in place of NaN."""
    missing = np.isnan(cases)
    return np.where(missing, usual[:, None], cases) if missing.any() else cases
