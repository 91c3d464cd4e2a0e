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
_LONG_TAIL = 60
# Differences below this share of a field's values are what is left of rounding.
_ROUNDING = 1e-9
_NEGLIGIBLE = 1e-4
_FAR = 1e6  # off any chart, and still finite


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
        noise = _ROUNDING * max(abs(low), abs(high))
        if not high - low > 2 * noise:
            margin = max(abs(low) * 0.01, 0.5)
            return cls(low - margin, high + margin)
        offsets = abs(ranges - middle)
        spread = float(np.quantile(offsets[offsets > noise], 0.5))
        if high - low < _LONG_TAIL * spread:
            return cls(low, high)
        return cls(low, high, 0.0 if abs(middle) < 3 * spread else middle, spread)

    def place(self, values: ArrayLike) -> Floats:
        low, high = self._bend([self.low, self.high])
        with np.errstate(over="ignore"):
            return np.asarray(np.clip((self._bend(values) - low) / (high - low), -_FAR, _FAR))

    def tidy(self, low: float, high: float) -> list[float]:
        """A range, as one value if it is next to nothing beside both that value and the field."""
        span, width = self.high - self.low, high - low
        if max(abs(low), abs(high)) < _ROUNDING * (self.knee or span):
            return [0.0, 0.0]
        if 0 < width < _NEGLIGIBLE * min(span, abs(high)):
            return [_rounded(high, 10 * width)] * 2
        return [low, high]

    def ticks(self, start: float, stop: float) -> list[float]:
        """Round values between two places."""
        low, high = self._bend([self.low, self.high])
        bent = low + np.linspace(start, stop, 200) * (high - low)
        if self.knee is None:
            values = [*MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(bent[0], bent[-1])]
        else:
            offsets = self.knee * np.sinh(bent)
            values = [_rounded(self.origin + d, max(abs(d), self.knee)) for d in offsets.tolist()]
            # The roundest come first, and keep the others away.
            values = sorted([0.0, *values], key=lambda value: f"{abs(value):e}"[:6])
        kept: dict[float, float] = {}
        for value, place in zip(values, self.place(values).tolist(), strict=True):
            is_clear = all(abs(place - other) > (stop - start) / 8 for other in kept.values())
            if start <= place <= stop and is_clear:
                kept[value] = place
        return sorted(kept)

    def _bend(self, values: ArrayLike) -> Floats:
        offsets: Floats = np.asarray(values, float) - self.origin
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
