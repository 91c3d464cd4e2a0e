"""The axis that all histories share: records in a replay, and the clock in a worker."""

import bisect
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page.facts import Slice

_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600)
_TICK_PIXELS = 150
_DATE = re.compile(r"\d[-:/ ]")  # a bare number would pass for a second count of records
_PAST_SECONDS = re.compile(r"(?<=:\d\d:\d\d)([.,+Z].*| UTC)")


class TimeAxis:
    def __init__(self, slices: Sequence[Slice], by_clock: bool) -> None:
        self.by_clock = by_clock
        self.start, self.end = (slices[0].start, slices[-1].end) if slices else (0.0, 1.0)
        self._timed = [] if by_clock else [part for part in slices if _DATE.search(part.time or "")]
        self.height = 42 if self._timed else 26  # of its labels

    def words(self, at: float) -> str:
        if self.by_clock:
            return f"{datetime.fromtimestamp(at, UTC):%d %b %H:%M:%S}"
        return f"record {at + 1:,.0f}"

    def fit(self, axes: Axes, pixels: float, labelled: bool = True) -> None:
        most = max(int(pixels // _TICK_PIXELS), 2)
        ticks, labels = self._clock_ticks(most) if self.by_clock else self._record_ticks(most)
        axes.set_xticks(ticks, labels if labelled else [""] * len(ticks))
        axes.set_xlim(self.start, self.end)
        if labelled and self._timed:
            self._add_times(axes, ticks, pixels)

    def _record_ticks(self, most: int) -> tuple[list[float], list[str]]:
        locator = MaxNLocator(most + 1, integer=True, steps=[1, 2, 2.5, 5, 10])
        ticks = [
            t for t in locator.tick_values(self.start, self.end) if self.start <= t <= self.end
        ]
        return ticks, [f"{tick:,.0f}" for tick in ticks]

    def _clock_ticks(self, most: int) -> tuple[list[float], list[str]]:
        step = next((s for s in _CLOCK_STEPS if s * (most + 1) > self.end - self.start), 43_200)
        ticks = np.arange(-(-self.start // step) * step, self.end, step).tolist()
        layout = "%H:%M:%S" if step < 60 else "%H:%M"
        return ticks, [format(datetime.fromtimestamp(tick, UTC), layout) for tick in ticks]

    def _add_times(self, axes: Axes, ticks: list[float], pixels: float) -> None:
        """What the time field says near each tick, where there is room for it."""
        starts, taken = [part.start for part in self._timed], -np.inf
        for tick in ticks:
            nearest = self._timed[max(bisect.bisect_right(starts, tick) - 1, 0)]
            text = phrases.text(_PAST_SECONDS.sub("", str(nearest.time)), 20)
            width = 5.8 * len(text)
            place = (tick - self.start) / (self.end - self.start) * pixels
            left = min(max(place - width / 2, -40), pixels - width + 8)
            if left > taken:
                axes.annotate(
                    text,
                    (left + width / 2, -33),
                    xycoords="axes points",
                    ha="center",
                    size=10,
                    color=axes.xaxis.label.get_color(),
                    annotation_clip=False,
                )
                taken = left + width + 6


def outline(slices: Sequence[Slice]) -> tuple[Floats, list[int | None]]:
    """The corners of a line through the slices, and the slice of each. None is a silence."""
    corners: list[tuple[float, int | None]] = []
    for number, part in enumerate(slices):
        if not number or slices[number - 1].end < part.start:
            corners += [(part.start, None), (part.start, number)]
        corners.append(((part.start + part.end) / 2, number))
        if number + 1 == len(slices) or part.end < slices[number + 1].start:
            corners.append((part.end, number))
    return np.array([at for at, _ in corners]), [number for _, number in corners]


def along(values: Sequence[float] | Floats, numbers: list[int | None]) -> Floats:
    """A value for each corner of an `outline`."""
    return np.array([np.nan if number is None else values[number] for number in numbers])
