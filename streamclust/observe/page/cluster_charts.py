"""The charts of one clusterer: its map, its records, and its clusters' shares over time."""

from collections import defaultdict

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Circle, StepPatch

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page import placing
from streamclust.observe.page.chart import ALARM, MUTED, Chart, tick_text
from streamclust.observe.page.facts import Point, Slice
from streamclust.observe.page.legend import NO_COLOUR, Legend
from streamclust.observe.page.scales import Scale
from streamclust.observe.page.time_axis import TimeAxis

MAP_SIZE = 500, 380
SHOWN_BANDS = 80
MARKERS = {"birth": "^", "merge": "D", "retirement": "X"}

_LARGEST_RADIUS = 72
_STEADY_RECORDS = 12  # of each cluster in a span
_ON_STRONG, _ON_TINT = "#fefefe", "#1c2431"  # these stay as they are in the dark
_LETTER = 6.6  # pixels, about


def cluster_map(legend: Legend, fields: list[str]) -> Markup:
    """A disc for each cluster, with alike ones near each other."""
    chart, clusters = Chart(f"{legend.name}-map", *MAP_SIZE), legend.clusters
    width, height = MAP_SIZE
    axes = chart.axes(0, 0, 0, height)
    axes.set(xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    shares = np.array([legend.share(cluster) for cluster in clusters])
    unit = min(_LARGEST_RADIUS / np.sqrt(shares.max()), np.sqrt(0.26 * width * height / np.pi))
    radii = np.maximum(unit * np.sqrt(shares), [max(11, 4.4 * len(str(c.id))) for c in clusters])
    captions = [legend.caption(cluster.id) for cluster in clusters]
    # A name that does not fit its disc goes under it, and needs room there.
    below = [bool(c.name) and radius < 30 for c, radius in zip(clusters, radii, strict=True)]
    flat = placing.flatten(clusters, legend.scales, fields)
    places = placing.spread(flat, radii + 16 * np.array(below), MAP_SIZE)
    for cluster, (x, y), radius, caption, is_below in zip(
        clusters, places.tolist(), radii.tolist(), captions, below, strict=True
    ):
        disc = axes.add_artist(Circle((x, y), radius, color=legend.colour(cluster.id), lw=0))
        chart.annotate(disc, legend.tooltip(cluster.id), legend.anchor(cluster.id))
        ink = _ON_STRONG if legend.is_strong(cluster.id) else _ON_TINT
        lines = [(str(cluster.id), 14 if radius >= 30 else 10.5, "bold")]
        if radius >= 30 and caption:
            lines.append((phrases.text(caption, int(1.8 * radius / _LETTER)), 11, "normal"))
        if radius >= 44 or (radius >= 30 and not caption):
            lines.append((f"{legend.share(cluster):.0%}", 11, "normal"))
        for number, (text, size, weight) in enumerate(lines):
            up = y + 15 * ((len(lines) - 1) / 2 - number) - size * 0.35
            axes.text(x, up, text, size=size, weight=weight, color=ink, ha="center")
        if is_below:
            text = phrases.text(caption, 14)
            half = len(text) * _LETTER / 2
            axes.text(min(max(x, half), width - half), y - radius - 12, text, size=11, ha="center")
    return chart.markup(f"A map of {phrases.count(len(clusters), 'cluster')}")


def record_plot(legend: Legend, fields: list[str], time: TimeAxis) -> Markup:
    """Sampled records by two fields, or by their only field and time."""
    chart = Chart(f"{legend.name}-records", *MAP_SIZE)
    axes = chart.axes(72, 8, 14, MAP_SIZE[1] - 54)
    axes.grid()
    points = [p for p in legend.view.points if all(field in p.values for field in fields)]
    up = _along_field(axes.yaxis, fields[-1], legend.scales[fields[-1]], points)
    if len(fields) == 2:
        across = _along_field(axes.xaxis, fields[0], legend.scales[fields[0]], points)
    else:
        across = np.array([point.at for point in points])
        time.fit(axes, MAP_SIZE[0] - 86)
    axes.set_autoscale_on(False)
    # Records with the very same values would pass for one.
    _, spot, sharing = np.unique([across, up], axis=1, return_inverse=True, return_counts=True)
    piled = np.minimum(np.log2(sharing[spot.ravel()]) / 1000, 0.006)
    shake = np.random.default_rng(0).normal(0, piled, (2, len(points)))
    across, up = (
        across + shake[0] * np.ptp(axes.get_xlim()),
        up + shake[1] * np.ptp(axes.get_ylim()),
    )
    rows = defaultdict(list)
    for row, point in enumerate(points):
        rows[None if point.novel else legend.heir(point.cluster)].append(row)
    novel = rows.pop(None, [])
    for cluster in sorted((id for id in rows if id is not None), key=lambda id: -len(rows[id])):
        colour, some = legend.colour(cluster), rows[cluster]
        [dots] = axes.plot(across[some], up[some], "o", color=colour, ms=4.6, mew=0, alpha=0.8)
        chart.annotate(dots, legend.tooltip(cluster), legend.anchor(cluster))
    [rings] = axes.plot(across[novel], up[novel], "o", mec=ALARM, mfc="none", ms=6.5, mew=0.9)
    chart.annotate(rings, "One of the strangest records")
    return chart.markup(f"Records by {' and '.join(map(phrases.text, fields))}")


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
    rows.set_yticks(
        range(len(kinds)), [f"{kind}s".replace("retirements", "retired") for kind in kinds]
    )
    rows.set_ylim(len(kinds) - 0.45, -0.85)
    rows.tick_params(left=False)
    time.fit(rows, pixels)
    spots = defaultdict(list)
    for change in changes:
        spots[
            change.kind, int((change.at - time.start) / (time.end - time.start) * pixels / 7)
        ] += [change]
    for (kind, _), together in spots.items():
        first = max(together, key=lambda change: legend.seen[change.cluster])
        colour = legend.colour(first.cluster) if legend.is_strong(first.cluster) else MUTED
        style = {"color": colour, "ms": 5 if kind == "merge" else 7, "mew": 0, "clip_on": False}
        [mark] = rows.plot(first.at, kinds.index(kind), MARKERS[kind], **style)
        told = [f"{time.words(c.at)}: {legend.story(c)}" for c in together[:6]]
        chart.annotate(mark, "\n".join(told + ["…"] * (len(together) > 6)))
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
    return StepPatch(top, edges, baseline=floor, color=colour, lw=0)


def _label_band(
    axes: Axes, legend: Legend, id: int, across: Floats, low: Floats, high: Floats
) -> None:
    """Where the label has most room, if it fits anywhere. All is in pixels."""
    if not (high - low > 13).any():
        return
    for text in dict.fromkeys([f"{id} {phrases.text(legend.caption(id), 20)}".strip(), str(id)]):
        half = len(text) * _LETTER / 2 + 2
        spots = np.arange(across[0] + half, across[-1] - half, 4)
        covered = spots[:, None] + np.linspace(-half, half, int(half))
        bottoms = np.interp(covered, across, low).max(axis=1)
        tops = np.interp(covered, across, high).min(axis=1)
        room = np.nan_to_num(tops - bottoms)
        if room.max(initial=0) > 13:
            roomy = np.flatnonzero(room > 0.9 * room.max())
            best = roomy[len(roomy) // 2]
            ink = _ON_STRONG if legend.is_strong(id) else _ON_TINT
            place = spots[best], (bottoms[best] + tops[best]) / 2 - 4
            axes.annotate(
                text, place, xycoords="axes points", ha="center", size=11, weight="bold", color=ink
            )
            return


def _along_field(axis: Axis, field: str, scale: Scale, points: list[Point]) -> Floats:
    """Label the axis, and place the points on it. Those far out are held at its ends."""
    places = scale.place([point.values[field] for point in points])
    start, stop = max(places.min(initial=0), -0.25) - 0.04, min(places.max(initial=1), 1.25) + 0.04
    ticks = scale.ticks(start, stop)
    axis.set_ticks(scale.place(ticks), [tick_text(tick) for tick in ticks])
    axis.set_view_interval(start, stop, ignore=True)
    axis.set_label_text(phrases.text(field, 40) + (" (compressed scale)" if scale.knee else ""))
    return places.clip(start + 0.015, stop - 0.015)
