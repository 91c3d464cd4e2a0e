"""Where things go on the maps: the two fields to plot, and a place for each cluster's disc."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from streamclust.arrays import Floats
from streamclust.observe.page.facts import Cluster, Point
from streamclust.observe.page.scales import Scale, range_of

_CANDIDATE_FIELDS = 14
_TEXT_WEIGHT = 0.5  # so that another value of a text field is about a field's range away
_NUDGES = 300
_GAP = 3.0


def centers(clusters: Sequence[Cluster], scales: Mapping[str, Scale]) -> Floats:
    """(clusters, fields), each from 0 to 1; NaN where a cluster lacks the field."""
    placed = np.full((len(clusters), len(scales)), np.nan)
    for column, (field, scale) in enumerate(scales.items()):
        ranges = (range_of(cluster, field) for cluster in clusters)
        placed[:, column] = scale.place([found[1] if found else np.nan for found in ranges])
    return placed


def telling_fields(
    clusters: Sequence[Cluster], points: Sequence[Point], scales: Mapping[str, Scale]
) -> list[str]:
    """The two numeric fields by which most sampled records lie nearest to their own cluster."""
    row_of = {cluster.id: row for row, cluster in enumerate(clusters)}
    points = [point for point in points if point.cluster in row_of] or points
    sampled = {field for point in points for field in point.values}
    scales = {field: scale for field, scale in scales.items() if field in sampled}
    if len(scales) <= 2:
        return list(scales)
    own = np.array([row_of.get(point.cluster, 0) for point in points])
    # A small cluster counts for less than a large one, but for more than its size.
    weights = 1 / np.sqrt(np.bincount(own)[own])
    squares = {}
    for (field, scale), middle in zip(scales.items(), centers(clusters, scales).T, strict=True):
        values = scale.place([point.values.get(field, np.nan) for point in points]).clip(-1, 2)
        squares[field] = np.nan_to_num((values[:, None] - middle) ** 2, nan=9.0).astype(np.float32)

    def success(*fields: str) -> float:
        distances = np.sum([squares[field] for field in fields], axis=0)
        # Clusters that would be drawn on top of each other share the credit.
        rivals = (distances <= distances[np.arange(len(own)), own, None] + 1e-4).sum(axis=1)
        return float(weights @ (1 / rivals))

    best = set(sorted(squares, key=success, reverse=True)[:_CANDIDATE_FIELDS])
    pairs = combinations([field for field in scales if field in best], 2)
    return list(max(pairs, key=lambda pair: success(*pair)))


def flatten(clusters: Sequence[Cluster], scales: Mapping[str, Scale], axes: list[str]) -> Floats:
    """The centres' two principal components, turned to agree with a plot of the fields `axes`."""
    texts = [[(f, v) for f, v in c.center.items() if isinstance(v, str)] for c in clusters]
    columns = {pair: n for n, pair in enumerate(dict.fromkeys(p for row in texts for p in row))}
    marks = np.zeros((len(clusters), len(columns) + 2))
    for row, pairs in enumerate(texts):
        marks[row, [columns[pair] for pair in pairs]] = _TEXT_WEIGHT
    table = _centred(np.hstack([centers(clusters, scales), marks]))
    flat: Floats = table @ np.linalg.svd(table, full_matrices=False).Vh[:2].T
    if axes and flat.shape[1] == 2:
        plotted = _centred(centers(clusters, {field: scales[field] for field in axes}))
        plotted = np.pad(plotted, [(0, 0), (0, 2 - len(axes))])
        left, _, right = np.linalg.svd(flat.T @ plotted)
        flat = flat @ left @ right
    return flat if flat.shape[1] == 2 else np.zeros((len(clusters), 2))


def spread(flat: Floats, radii: Floats, size: tuple[float, float]) -> Floats:
    """Fit discs into a box, each as near to its place in `flat` as it can be without overlap."""
    box, lowest = np.array(size), radii[:, None] + _GAP
    extent = np.ptp(flat, axis=0)
    extent = np.maximum(extent, max(extent.max() / 2, 1e-9))
    room = box - 2 * lowest.max()
    homes = box / 2 + (flat - (flat.min(axis=0) + flat.max(axis=0)) / 2) / extent * room
    places = homes + np.random.default_rng(0).normal(0, 0.5, homes.shape)
    reach = radii[:, None] + radii + _GAP
    yields = radii**2 / (radii[:, None] ** 2 + radii**2)  # the smaller disc gives way
    for step in range(_NUDGES):
        places += (homes - places) * max(0.05 - 0.1 * step / _NUDGES, 0)
        apart = places[:, None] - places
        distances = np.maximum(np.hypot(apart[..., 0], apart[..., 1]), 1e-6)
        pushes = np.maximum(reach - distances, 0) * yields / distances
        places = (places + 0.7 * (pushes[..., None] * apart).sum(axis=1)).clip(lowest, box - lowest)
    return np.asarray(places)


def _centred(table: Floats) -> Floats:
    """A missing field counts as lying below all values, so that types of record keep apart."""
    filled = np.nan_to_num(table, nan=-0.5)
    return np.asarray(filled - filled.mean(axis=0))
