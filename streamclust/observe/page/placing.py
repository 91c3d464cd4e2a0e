"""Where things go on the maps: the two fields to plot, and a place for each cluster's disc."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamclust.arrays import Floats
from streamclust.observe.page.facts import Cluster, Point
from streamclust.observe.page.scales import Scale, range_of

_NARROWEST = 0.06  # of a field's scale; a cluster's usual range counts as at least this wide
_ABSENT = -2.0  # where a cluster lies in a field that it lacks, so types of record keep apart
_OTHER_TEXT = 1.5
_STRESS_STEPS, _NUDGES = 100, 300
_GAP = 3.0  # pixels


def departures(clusters: Sequence[Cluster], scales: Mapping[str, Scale]) -> Floats:
    """(clusters, fields): how far each centre is from the median, in widths of a usual range.

    It is damped, so that one wild field does not outweigh all others.
    """
    table = np.empty((len(clusters), len(scales)))
    for column, (field, scale) in enumerate(scales.items()):
        ranges = [range_of(cluster, field) or (np.nan,) * 3 for cluster in clusters]
        low, center, high = scale.place(ranges).T
        width = max(np.nanmedian(high - low), _NARROWEST)
        table[:, column] = np.arcsinh((center - np.nanmedian(center)) / width)
    return np.nan_to_num(table, nan=_ABSENT)


def telling_fields(
    clusters: Sequence[Cluster], points: Sequence[Point], scales: Mapping[str, Scale]
) -> list[str]:
    """The two numeric fields over whose plane the clusters and their records spread most."""
    samples = {field: [p.values[field] for p in points if field in p.values] for field in scales}
    fields = [field for field, values in samples.items() if values]
    if len(fields) <= 2:
        return fields
    table = departures(clusters, {field: scales[field] for field in fields})
    covariance = np.cov(table.T, bias=True) + 1e-6 * np.eye(len(fields))
    areas = np.outer(covariance.diagonal(), covariance.diagonal()) - covariance**2
    # A field of few values piles the records up, and two that never meet would show none.
    variety = np.log([len(set(samples[field])) + 0.1 for field in fields]) ** 2
    has = np.array([[field in point.values for field in fields] for point in points], float)
    merits = np.sqrt(abs(areas)) * np.outer(variety, variety) * (has.T @ has)
    if not merits.any():
        return [fields[int(has.sum(axis=0).argmax())]]
    return [fields[index] for index in sorted(divmod(int(merits.argmax()), len(fields)))]


def flatten(clusters: Sequence[Cluster], scales: Mapping[str, Scale], axes: list[str]) -> Floats:
    """Places in a plane that keep the distances between the clusters, as far as they can.

    It is metric scaling by stress majorisation, turned to agree with a plot of the fields `axes`.
    """
    texts = [[(f, v) for f, v in c.center.items() if isinstance(v, str)] for c in clusters]
    columns = {pair: n for n, pair in enumerate(dict.fromkeys(p for row in texts for p in row))}
    marks = np.zeros((len(clusters), len(columns) + 2))
    for row, pairs in enumerate(texts):
        marks[row, [columns[pair] for pair in pairs]] = _OTHER_TEXT
    table = np.hstack([departures(clusters, scales), marks])
    table -= table.mean(axis=0)
    if len(clusters) < 2:
        return table[:, :2]
    wanted = np.array([np.linalg.norm(table - row, axis=1) for row in table])
    flat: Floats = table @ np.linalg.svd(table, full_matrices=False).Vh[:2].T
    for _ in range(_STRESS_STEPS):
        apart, distances = _between(flat)
        flat = ((wanted / distances)[..., None] * apart).mean(axis=1)
    plotted = departures(clusters, {field: scales[field] for field in axes})
    left, _, right = np.linalg.svd(flat.T @ np.pad(plotted, [(0, 0), (0, 2 - len(axes))]))
    return np.asarray(flat @ left @ right)


def spread(flat: Floats, radii: Floats, size: tuple[float, float]) -> Floats:
    """Fit discs into a box, each as near to its place in `flat` as it can be without overlap."""
    box, lowest = np.array(size), radii[:, None] + _GAP
    extent = np.ptp(flat, axis=0)
    extent = np.maximum(extent, max(extent.max() / 2, 1e-9))
    room = box - 2 * max(lowest.max(), 40)
    homes = box / 2 + (flat - (flat.min(axis=0) + flat.max(axis=0)) / 2) / extent * room
    places = homes + np.random.default_rng(0).normal(0, 0.5, homes.shape)
    reach = radii[:, None] + radii + _GAP
    yields = radii**2 / (radii[:, None] ** 2 + radii**2)  # the smaller disc gives way
    for step in range(_NUDGES):
        places += (homes - places) * max(0.05 - 0.1 * step / _NUDGES, 0)
        apart, distances = _between(places)
        pushes = np.maximum(reach - distances, 0) * yields / distances
        places = (places + 0.7 * (pushes[..., None] * apart).sum(axis=1)).clip(lowest, box - lowest)
    return np.asarray(places)


def _between(places: Floats) -> tuple[Floats, Floats]:
    apart = places[:, None] - places
    return apart, np.maximum(np.hypot(apart[..., 0], apart[..., 1]), 1e-6)
