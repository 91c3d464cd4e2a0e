"""Novelty over time, with the strangest records and the incidents marked."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from streamclust.observe import phrases
from streamclust.observe.page.chart import ACCENT, ALARM, INK, MUTED, ON_STRONG, Chart, tick_text
from streamclust.observe.page.facts import Facts, Incident, Stranger
from streamclust.observe.page.time_axis import TimeAxis, along, outline

_LEFT, _RIGHT, _HEADING = 62, 14, 30
_LEAST_NOVELTY = 0.5


def novelty_history(
    facts: Facts, strangest: Sequence[Stranger], time: TimeAxis, width: int
) -> Markup:
    heights = {"Novelty: highest and mean": 130, "Share of records that are novel": 80}
    if time.by_clock:
        heights["Records a second"] = 60
    total = sum(heights.values()) + _HEADING * len(heights) + time.height
    chart, pixels = Chart(f"novelty-{width}", width, total), width - _LEFT - _RIGHT
    panels: list[Axes] = []
    top = 0
    for heading, height in heights.items():
        axes = chart.axes(_LEFT, top + _HEADING, _RIGHT, height)
        axes.annotate(heading, (0, height + 8), xycoords="axes points", size=11.5, color=INK)
        axes.grid(axis="y")
        time.fit(axes, pixels, labelled=len(panels) + 1 == len(heights))
        panels.append(axes)
        top += _HEADING + height
    _draw_scores(panels[0], facts)
    _mark_strangest(chart, panels[0], strangest, (time.end - time.start) / pixels)
    _mark_incidents(chart, panels[0], facts.incidents, time, pixels)
    _draw_shares(panels[1], facts)
    if time.by_clock:
        _draw_rate(panels[2], facts)
    return chart.markup("Novelty over time")


def _draw_scores(axes: Axes, facts: Facts) -> None:
    at, numbers = outline(facts.slices)
    # A new model finds everything strange, and calls nothing novel. That must not set the scale.
    usual_top = np.quantile([part.top_novelty for part in facts.slices], 0.75)
    low, high = _decades([0, max(10, usual_top, *(s.novelty for s in facts.strangers))])
    top = along(_decades([part.top_novelty for part in facts.slices]), numbers)
    mean = along(_decades([part.mean_novelty for part in facts.slices]), numbers)
    axes.fill_between(at, mean, top, color=ACCENT, alpha=0.16, lw=0)
    axes.plot(at, top, color=ACCENT, lw=1)
    axes.plot(at, mean, color=MUTED, lw=1.2)
    ticks = [10.0**power for power in range(0, int(high) + 1, int(high // 4) + 1)]
    ticks += [2, 5] if high < 1.5 else []
    axes.set_yticks(np.log10(ticks), [tick_text(tick) for tick in ticks])
    axes.set_ylim(low, high + 0.1 * (high - low))


def _mark_strangest(chart: Chart, axes: Axes, strangest: Sequence[Stranger], pixel: float) -> None:
    """Numbered as in their table. One that would be hidden by a stranger one is left out."""
    marked: list[tuple[float, float]] = []
    per_decade = 130 / np.ptp(axes.get_ylim())
    for number, stranger in enumerate(strangest, start=1):
        height = _decades([stranger.novelty])[0]
        x, y = stranger.at / pixel, height * per_decade
        if all(np.hypot(x - other_x, y - other_y) > 15 for other_x, other_y in marked):
            marked.append((x, y))
            [dot] = axes.plot(stranger.at, height, "o", color=ALARM, ms=15, mew=0, clip_on=False)
            chart.annotate(
                dot, f"Novelty {phrases.number(stranger.novelty, 3)}", f"strange-{number}"
            )
            place = stranger.at, height - 3.4 / per_decade
            axes.text(*place, str(number), size=9.5, weight="bold", color=ON_STRONG, ha="center")


def _mark_incidents(
    chart: Chart, axes: Axes, incidents: Sequence[Incident], time: TimeAxis, pixels: int
) -> None:
    """One shade wherever any is open, however many are."""
    edges, is_open = np.linspace(time.start, time.end, pixels + 1), np.zeros(pixels, bool)
    for incident in incidents:
        span = incident.start or time.start, incident.end or time.end
        first, last = np.searchsorted(edges, span).clip(1, pixels)
        is_open[first - 1 : last + 1] = True
    turns = np.flatnonzero(np.diff(is_open, prepend=False, append=False)).reshape(-1, 2)
    spans = [(edges[first], edges[last] - edges[first]) for first, last in turns]
    shade = axes.broken_barh(spans, (0, 1), color=ALARM, alpha=0.1, lw=0, zorder=0)
    shade.set_transform(axes.get_xaxis_transform())
    chart.annotate(shade, "An incident was open", "incidents")


def _draw_shares(axes: Axes, facts: Facts) -> None:
    """By square root, so that a surge does not flatten the usual trickle."""
    slices = facts.slices
    heights = np.sqrt([part.novel / part.records for part in slices])
    edges = [edge for part in slices for edge in (part.start, part.end)]
    axes.stairs(
        np.ravel([heights, 0 * heights], "F")[:-1], edges, fill=True, color=ALARM, alpha=0.8
    )
    expected = np.sqrt(facts.novel_rate)
    axes.axhline(expected, color=INK, lw=0.8, ls=(0, (3, 3)))
    top = min(max(heights.max(), 3 * expected) * 1.05, 1.0)
    shares = [s for s in (0.001, 0.01, 0.05, 0.25, 0.5, 1.0) if top / 4.1 < np.sqrt(s) <= top]
    shares = [0.0, *shares[::-2]]
    axes.set_yticks(np.sqrt(shares), [f"{100 * share:g}%" for share in shares])
    axes.set_ylim(0, top)


def _draw_rate(axes: Axes, facts: Facts) -> None:
    at, numbers = outline(facts.slices)
    width = max(part.end - part.start for part in facts.slices)
    rates = [part.records / max(part.end - part.start, width / 2) for part in facts.slices]
    axes.fill_between(at, 0, along(rates, numbers), color=MUTED, alpha=0.45, lw=0)
    ticks = MaxNLocator(2).tick_values(0, max(rates))
    axes.set_yticks(ticks, [tick_text(tick) for tick in ticks])
    axes.set_ylim(0, ticks[-1])


def _decades(novelties: Sequence[float]) -> list[float]:
    return [float(np.log10(np.clip(value, _LEAST_NOVELTY, 1e300))) for value in novelties]
