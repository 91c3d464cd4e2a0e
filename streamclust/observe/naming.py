"""A worker's metrics of its windows and its classifier. Only class names come from users."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum

from prometheus_client import CollectorRegistry

from streamclust.observe.registry import MAX_LABELS, OTHERS, Instruments
from streamclust.pipeline.sliding import IRREGULARITIES


class Refusal(StrEnum):
    """Why a published model is not served."""

    PARTIAL = "partial"
    CORRUPT = "corrupt"
    TOO_LARGE = "too_large"
    UNKNOWN_FORMAT = "unknown_format"
    OTHER_CHANNELS = "other_channels"


class NamingMetrics(Instruments):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self._windows = self._counter("windows", "Windows completed.")
        self._irregular = self._counter("window_irregularities", "Gaps and the like.", "kind")
        self._predictions = self._counter("predictions", "Windows given each class.", "class")
        self.refused = self._counter("models_refused", "Published models not served.", "reason")
        for counter, values in ((self._irregular, IRREGULARITIES), (self.refused, Refusal)):
            for value in values:
                counter.labels(value)
        self.classify_seconds = self._counter("classify_seconds", "Time spent classifying.")
        self.load_seconds = self._histogram("model_load_seconds", "Loading a model, off the loop.")
        self._version = self._gauge("model_version", "The classifier in service; 0 for none.")
        self._created = math.nan
        age = self._gauge("model_age_seconds", "Time since that classifier was published.")
        age.set_function(lambda: time.time() - self._created)
        self._classes: set[str] = set()

    def count_commit(
        self, windows: int, named: Iterable[str], irregular: Mapping[str, int]
    ) -> None:
        self._windows.inc(windows)
        for name, count in Counter(named).items():
            self._predictions.labels(name if name in self._classes else OTHERS).inc(count)
        for kind, count in irregular.items():
            self._irregular.labels(kind).inc(count)

    def set_model(self, version: int, created: float, classes: list[str]) -> None:
        """The series of any class that this model does not name is removed."""
        self._version.set(version)
        self._created = created
        before, self._classes = self._classes, set(classes[:MAX_LABELS])
        for name in before - self._classes:
            self._predictions.remove(name)
        for name in self._classes:
            self._predictions.labels(name)
