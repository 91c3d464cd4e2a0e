"""The two maps of a clusterer: its clusters as discs, and a sample of its records."""

from collections import defaultdict

import numpy as np
from markupsafe import Markup
from matplotlib.axis import Axis
from matplotlib.patches import Circle

from streamclust.arrays import Floats
from streamclust.observe import phrases
from streamclust.observe.page import placing
from streamclust.observe.page.chart import ALARM, LETTER, Chart, tick_text
from streamclust.observe.page.facts import Point
from streamclust.observe.page.legend import Legend
from streamclust.observe.page.scales import Scale
from streamclust.observe.page.time_axis import TimeAxis

MAP_SIZE = 500, 380

_LARGEST_RADIUS = 72
_Box = tuple[float, float, float, float]  # left, bottom, right, top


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
    places = placing.spread(placing.flatten(clusters, legend.scales, fields), radii, MAP_SIZE)
    taken = [(x - r, y - r, x + r, y + r) for (x, y), r in zip(places, radii, strict=True)]
    for cluster, (x, y), radius in zip(clusters, places.tolist(), radii.tolist(), strict=True):
        caption = phrases.text(legend.caption(cluster.id), 20)
        disc = axes.add_artist(Circle((x, y), radius, color=legend.colour(cluster.id), lw=0))
        chart.annotate(disc, legend.tooltip(cluster.id), legend.anchor(cluster.id))
        ink = legend.ink(cluster.id)
        lines = [(str(cluster.id), 14 if radius >= 30 else 10.5, "bold")]
        if radius >= 30 and caption:
            lines.append((phrases.text(caption, int(1.8 * radius / LETTER)), 11, "normal"))
        if radius >= 44 or (radius >= 30 and not caption):
            lines.append((f"{legend.share(cluster):.0%}", 11, "normal"))
        for number, (text, size, weight) in enumerate(lines):
            up = y + 15 * ((len(lines) - 1) / 2 - number) - size * 0.35
            axes.text(x, up, text, size=size, weight=weight, color=ink, ha="center")
        needed = len(caption) * LETTER + 6, 14
        if cluster.name and radius < 30 and (spot := _free_spot(x, y, radius, needed, taken)):
            left, bottom, right, _ = spot
            axes.text((left + right) / 2, bottom + 3, caption, size=10.5, ha="center")
            taken.append(spot)
    return chart.markup(f"A map of {phrases.count(len(clusters), 'cluster')}")


def _free_spot(
    x: float, y: float, radius: float, size: tuple[float, float], taken: list[_Box]
) -> _Box | None:
    """Below, above or beside a disc, for a name that does not fit in it."""
    width, height = size
    centred = min(max(x - width / 2, 0), MAP_SIZE[0] - width)
    for left, bottom in (
        (centred, y - radius - height - 1),
        (centred, y + radius + 1),
        (x + radius + 1, y - height / 2),
        (x - radius - width - 1, y - height / 2),
    ):
        right, top = left + width, bottom + height
        is_inside = min(left, bottom, MAP_SIZE[0] - right, MAP_SIZE[1] - top) >= 0
        clashes = (left < b[2] and b[0] < right and bottom < b[3] and b[1] < top for b in taken)
        if is_inside and not any(clashes):
            return left, bottom, right, top
    return None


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


def _along_field(axis: Axis, field: str, scale: Scale, points: list[Point]) -> Floats:
    """Label the axis, and place the points on it. Those far out are held at its ends."""
    places = scale.place([point.values[field] for point in points])
    start, stop = max(places.min(initial=0), -0.25) - 0.04, min(places.max(initial=1), 1.25) + 0.04
    ticks = scale.ticks(start, stop)
    axis.set_ticks(scale.place(ticks), [tick_text(tick) for tick in ticks])
    axis.set_view_interval(start, stop, ignore=True)
    axis.set_label_text(phrases.text(field, 40) + (" (compressed scale)" if scale.knee else ""))
    return places.clip(start + 0.015, stop - 0.015)
