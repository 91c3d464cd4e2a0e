"""Each cluster's share of the records over time, above the births, merges and retirements."""

from collections import defaultdict

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page.chart import LETTER, MUTED, Chart
from streamclust.observe.page.facts import Slice
from streamclust.observe.page.legend import NO_COLOUR, Legend
from streamclust.observe.page.time_axis import TimeAxis

SHOWN_BANDS = 80
MARKERS = {"birth": ("^", 7), "merge": ("D", 5), "retirement": ("X", 7)}

_ROW_TITLES = {"birth": "births", "merge": "merges", "retirement": "retired"}
_MARK_PIXELS, _TOLD_CHANGES = 7, 6
_STEADY_RECORDS = 12  # of each cluster in a span


def share_history(legend: Legend, time: TimeAxis, width: int) -> Markup:
    """Stacked in order of birth, above a row for each kind of change."""
    slices, left, right, height = legend.view.slices, 62, 14, 220
    changes = [change for change in legend.view.changes if change.at >= time.start]
    kinds = [kind for kind in MARKERS if any(change.kind == kind for change in changes)]
    strip = 17 * len(kinds) + 6
    chart = Chart(f"{legend.name}-shares-{width}", width, 10 + height + strip + time.height)
    axes, pixels = chart.axes(left, 10, right, height), width - left - right
    axes.set_yticks([0, 0.5, 1], ["0", "50%", "100%"])
    axes.set_ylim(0, 1)
    time.fit(axes, pixels, labelled=False)
    axes.tick_params(bottom=False)
    ids = sorted(id for id, _ in legend.seen.most_common(SHOWN_BANDS))
    edges, shares = _steady_shares(slices, ids, most=pixels // 5)
    across = (edges.repeat(2)[1:-1] - time.start) / (time.end - time.start) * pixels
    floor = np.zeros(len(edges) - 1)
    for id, share in zip(ids, shares, strict=True):
        top = np.where(share > 0, floor + share, np.nan)
        band = axes.add_artist(_band(edges, floor, top, legend.colour(id)))
        chart.annotate(band, legend.tooltip(id), legend.anchor(id))
        _label_band(axes, legend, id, across, floor.repeat(2) * height, top.repeat(2) * height)
        floor = floor + share
    rest = np.where((floor > 0) & (floor < 0.999), 1, np.nan)
    chart.annotate(axes.add_artist(_band(edges, floor, rest, NO_COLOUR)), "Other clusters")

    rows = chart.axes(left, 10 + height, right, strip)
    rows.set_yticks(range(len(kinds)), [_ROW_TITLES[kind] for kind in kinds])
    rows.set_ylim(len(kinds) - 0.45, -0.85)
    rows.tick_params(left=False)
    time.fit(rows, pixels)
    # Changes that would be drawn on top of each other share a mark.
    spots = defaultdict(list)
    for change in changes:
        spot = (change.at - time.start) / (time.end - time.start) * pixels // _MARK_PIXELS
        spots[change.kind, spot].append(change)
    for (kind, _), together in spots.items():
        main = max(together, key=lambda change: legend.seen[change.cluster])
        colour = legend.colour(main.cluster) if legend.is_strong(main.cluster) else MUTED
        marker, size = MARKERS[kind]
        [mark] = rows.plot(main.at, kinds.index(kind), marker, color=colour, ms=size, mew=0)
        mark.set_clip_on(False)
        told = [f"{time.words(c.at)}: {legend.story(c)}" for c in together[:_TOLD_CHANGES]]
        chart.annotate(mark, "\n".join(told + ["…"] * (len(together) > _TOLD_CHANGES)))
    return chart.markup("Each cluster's share of the records over time")


def _steady_shares(slices: list[Slice], ids: list[int], most: int) -> tuple[Floats, Floats]:
    """Edges, and (ids, spans) shares. Slices are joined until chance no longer shapes the bands."""
    counts = np.array([[part.clusters.get(id, 0) for part in slices] for id in ids], float)
    records = np.array([part.records for part in slices], float)
    per_cluster = np.median(records / np.maximum((counts > 0).sum(axis=0), 1))
    joined = max(
        -(-len(slices) // most), min(int(_STEADY_RECORDS / per_cluster), len(slices) // 30)
    )
    silences = {n for n in range(1, len(slices)) if slices[n - 1].end < slices[n].start}
    starts = sorted(silences.union(range(0, len(slices), joined)))
    shares = np.add.reduceat(counts, starts, axis=1) / np.add.reduceat(records, starts)
    edges = [*(slices[start].start for start in starts), slices[-1].end]
    gaps = [number for number, start in enumerate(starts) if start in silences]
    ends = [slices[starts[gap] - 1].end for gap in gaps]
    return np.insert(edges, gaps, ends), np.insert(shares, gaps, 0, axis=1)


def _band(edges: Floats, floor: Floats, top: Floats, colour: str) -> StepPatch:
    return StepPatch(top, edges, baseline=floor, color=colour, lw=0)  # type: ignore[arg-type]


def _label_band(
    axes: Axes, legend: Legend, id: int, across: Floats, low: Floats, high: Floats
) -> None:
    """Where the label has most room, if it fits anywhere. All is in pixels."""
    if not (high - low > 13).any():
        return
    for text in dict.fromkeys([f"{id} {phrases.text(legend.caption(id), 20)}".strip(), str(id)]):
        half = len(text) * LETTER / 2 + 2
        spots = np.arange(across[0] + half, across[-1] - half, 4)
        covered = spots[:, None] + np.linspace(-half, half, int(half))
        bottoms = np.interp(covered, across, low).max(axis=1)
        tops = np.interp(covered, across, high).min(axis=1)
        room = np.nan_to_num(tops - bottoms)
        if room.max(initial=0) > 13:
            roomy = np.flatnonzero(room > 0.9 * room.max())
            best = roomy[len(roomy) // 2]
            ink = legend.ink(id)
            place = spots[best], (bottoms[best] + tops[best]) / 2 - 4
            axes.annotate(
                text, place, xycoords="axes points", ha="center", size=11, weight="bold", color=ink
            )
            return
