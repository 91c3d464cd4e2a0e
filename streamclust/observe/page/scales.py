"""Where a value lies along its field, from 0 to 1, among the ranges of all the clusters."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from streamclust.arrays import Floats
from streamclust.observe.page.facts import Cluster

# A field that reaches this many times further than most clusters lie apart has its tails drawn in.
_LONG_TAIL = 30


@dataclass(frozen=True)
class Scale:
    """Linear, or else linear within `knee` of `origin` and logarithmic beyond."""

    low: float
    high: float
    origin: float = 0.0
    knee: float | None = None

    @classmethod
    def over(cls, ranges: Floats) -> Self:
        """`ranges` has a row of low, centre and high for each cluster."""
        low, high, middle = ranges.min(), ranges.max(), float(np.median(ranges[:, 1]))
        if not high > low:
            margin = max(abs(low) * 0.01, 0.5)
            return cls(low - margin, high + margin)
        offsets = abs(ranges - middle)
        spread = float(np.quantile(offsets[offsets > 0], 0.4))
        if high - low < _LONG_TAIL * spread:
            return cls(low, high)
        return cls(low, high, 0.0 if abs(middle) < 3 * spread else middle, spread)

    def place(self, values: ArrayLike) -> Floats:
        low, high = self._bend([self.low, self.high])
        return np.asarray((self._bend(values) - low) / (high - low))

    def ticks(self, start: float, stop: float) -> list[float]:
        """Round values between two places."""
        low, high = self._bend([self.low, self.high])
        bent = low + np.linspace(start, stop, 7) * (high - low)
        if self.knee is None:
            values = MaxNLocator(5).tick_values(bent[0], bent[-1]).tolist()
        else:
            offsets = self.knee * np.sinh(bent)
            values = [_rounded(self.origin + d, max(abs(d), self.knee)) for d in offsets.tolist()]
            values += [0.0]
        kept: list[float] = []
        for value in sorted(values):
            place = self.place(value)
            is_clear = not kept or place - self.place(kept[-1]) > (stop - start) / 9
            if start <= place <= stop and is_clear:
                kept.append(value)
        return kept

    def _bend(self, values: ArrayLike) -> Floats:
        offsets = np.asarray(values, float) - self.origin
        return offsets if self.knee is None else np.arcsinh(offsets / self.knee)


def range_of(cluster: Cluster, field: str) -> tuple[float, float, float] | None:
    """Low, centre and high; None for text, or a field that the cluster lacks."""
    center = cluster.center.get(field)
    if center is None or isinstance(center, str):
        return None
    low, high = map(float, cluster.usual[field])
    return low, center, high


def scales_of(clusters: Sequence[Cluster]) -> dict[str, Scale]:
    """Of each numeric field, in the stream's order."""
    ranges = defaultdict(list)
    for cluster in clusters:
        for field in cluster.center:
            if found := range_of(cluster, field):
                ranges[field].append(found)
    return {field: Scale.over(np.array(rows)) for field, rows in ranges.items()}


def _rounded(value: float, step: float) -> float:
    return round(value, -math.floor(math.log10(step)))
