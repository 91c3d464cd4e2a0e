"""The published fuzzy-rough model of a set of series, and its reduct."""

from collections.abc import Iterable

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.series.collection import Collection
from streamclust.series.dtw.matrix import dtw_matrix
from streamclust.series.dtw.whitening import covariance_of
from streamclust.series.work import with_progress

# Added to the covariance of channels in [0, 1], so that flat and copied ones can be inverted.
_RIDGE = 1e-6


def lower_approximation(relation: Floats, decision: Floats) -> Floats:
    """How surely each case (row) belongs to each class (column)."""
    return np.column_stack([np.maximum(1 - relation, part).min(axis=1) for part in decision.T])


def upper_approximation(relation: Floats, decision: Floats) -> Floats:
    """How possibly each case (row) belongs to each class (column)."""
    return np.column_stack([np.minimum(relation, part).max(axis=1) for part in decision.T])


class FuzzyRoughSystem:
    """Cases, their classes, and how well each subset of the channels tells them apart.

    `decision` is `(cases, classes)`: each class's share of a case's neighbourhood, in which
    the relation under all channels is at least `delta`.
    """

    def __init__(
        self,
        series: Collection,
        codes: Indices,
        delta: float = 0.5,
        window: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        shifted = series.values - series.values.min(axis=1, keepdims=True)
        ranges = shifted.max(axis=1, keepdims=True)
        self._series = series.with_values(shifted / np.where(ranges > 0, ranges, 1))
        self._covariance = covariance_of(self._series.values) + _RIDGE * np.eye(series.channels)
        self._window, self._n_jobs = window, n_jobs
        self._dependencies: dict[frozenset[int], float] = {}
        self.channels = frozenset(range(series.channels))
        distances = self._distances(self.channels)
        self._width = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        relation = np.exp(-distances / self._width)
        shares = np.where(relation >= delta, relation, 0) @ np.eye(codes.max() + 1)[codes]
        self.decision: Floats = shares / shares.sum(axis=1, keepdims=True)

    def relation(self, channels: Iterable[int]) -> Floats:
        return np.exp(-self._distances(channels) / self._width)

    def positive_region(self, channels: Iterable[int]) -> Floats:
        return np.asarray(lower_approximation(self.relation(channels), self.decision).max(axis=1))

    def dependency(self, channels: Iterable[int]) -> float:
        subset = frozenset(channels)
        if subset not in self._dependencies:
            self._dependencies[subset] = float(self.positive_region(subset).mean())
        return self._dependencies[subset]

    def inner_significance(self, channel: int, channels: Iterable[int]) -> float:
        subset = frozenset(channels)
        return self.dependency(subset) - self.dependency(subset - {channel})

    def outer_significance(self, channel: int, channels: Iterable[int]) -> float:
        subset = frozenset(channels)
        return self.dependency(subset | {channel}) - self.dependency(subset)

    def reduct(self, tolerance: float) -> tuple[list[int], list[str]]:
        """At least one channel, with the dependency of all; and a reason for each channel."""
        everything, reasons = sorted(self.channels), {}
        goal = self.dependency(everything) - tolerance
        for channel in with_progress(everything, "Core channels", len(everything)):
            if (loss := self.inner_significance(channel, everything)) > tolerance:
                reasons[channel] = (
                    f"kept: in the core, as the dependency is {loss:.3f} less without"
                )
        kept = set(reasons)
        for _ in with_progress(everything, "Adding channels", len(everything)):
            if kept and self.dependency(kept) >= goal:
                break
            gains = {c: self.outer_significance(c, kept) for c in everything if c not in kept}
            best = max(gains, key=gains.__getitem__)
            kept.add(best)
            reasons[best] = f"kept: it raised the dependency most, by {gains[best]:.3f}"
        for channel in list(reasons):
            if len(kept) > 1 and self.dependency(kept - {channel}) >= goal:
                kept.remove(channel)
        for channel in self.channels - kept:
            gain = self.outer_significance(channel, kept)
            reasons[channel] = f"dropped: it would add only {gain:.3f} to the dependency"
        return sorted(kept), [reasons[channel] for channel in everything]

    def _distances(self, channels: Iterable[int]) -> Floats:
        subset = sorted(channels)
        if not subset:
            return np.zeros((len(self._series), len(self._series)))
        return dtw_matrix(
            self._series.with_values(self._series.values[subset]),
            window=self._window,
            n_jobs=self._n_jobs,
            mahalanobis=self._covariance[np.ix_(subset, subset)],
        )
