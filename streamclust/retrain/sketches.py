"""A few shapelets and exemplars of a model's classes, small enough to be published with it."""

from typing import Any

import numpy as np

from streamclust import series
from streamclust.arrays import Floats, Indices
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import Texts
from streamclust.retrain.cards import ExemplarSketch, ShapeletSketch
from streamclust.series.collection import Collection
from streamclust.series.sampling import balanced_sample, turns
from streamclust.storage import unpack

MAX_SKETCHES = 12
MAX_CHANNELS = 6
MAX_POINTS = 128
_OF_A_CLASS = 3
_SEARCHED_CASES = 120
_SEARCH_EFFORT = 0.05
_EXEMPLAR_SHARE = 0.05


def sketch(
    content: bytes, cases: Floats, classes: Texts
) -> tuple[list[ShapeletSketch], list[ExemplarSketch]]:
    """Those of the model, which was fitted to these cases. What it lacks, a small search finds."""
    classifier = Classifier.restore(unpack(content), 1)
    estimator, channels = classifier.estimator, classifier.channels
    labels, codes = np.unique(classes.astype(str), return_inverse=True)
    few = balanced_sample(codes, _SEARCHED_CASES, np.random.default_rng(0))
    if hasattr(estimator, "shapelets_"):
        shapelets = _shapelets(estimator.shapelets_, cases, channels)
    else:
        search = series.DivTopKShapeletTransform(effort=_SEARCH_EFFORT, n_jobs=1, random_state=0)
        found = search.fit(Collection.stacked(cases[few]), labels[codes[few]]).shapelets_
        shapelets = _shapelets(found, cases[few], channels)
    cases = _shortened(cases)
    if not hasattr(estimator, "exemplar_indices_"):
        estimator = series.DTWAffinityClassifier(
            _EXEMPLAR_SHARE, max_cases=_SEARCHED_CASES, n_jobs=1, random_state=0
        ).fit(Collection.stacked(cases), codes)
    return shapelets, _exemplars(estimator, cases, labels[codes], channels)


def _shapelets(found: list[Any], cases: Floats, channels: list[str]) -> list[ShapeletSketch]:
    """Of equals, the plain and the long come first, as they are the easiest to recognise."""
    found = sorted(found, key=lambda s: (-s.quality, s.is_of_changes, s.dilation, -len(s.values)))
    # Several from one window would look like copies.
    by_source: dict[tuple[int, int], Any] = {}
    for shapelet in found:
        by_source.setdefault((shapelet.case, shapelet.channel), shapelet)
    distinct = list(by_source.values())
    length, sketches = cases.shape[2], []
    for place in _in_turn([shapelet.label for shapelet in distinct]):
        shapelet = distinct[place]
        end = min(shapelet.start + (len(shapelet.values) - 1) * shapelet.dilation, length - 1)
        first, last = np.searchsorted(_buckets(length), [shapelet.start, end], "right") - 1
        sketches.append(
            ShapeletSketch(
                label=shapelet.label,
                channel=channels[shapelet.channel],
                quality=round(shapelet.quality, 3),
                is_of_changes=bool(shapelet.is_of_changes),
                series=_rounded(_shortened(cases[shapelet.case, shapelet.channel])),
                first=int(first),
                last=int(last),
            )
        )
    return sketches


def _exemplars(
    estimator: Any, cases: Floats, labels: Any, channels: list[str]
) -> list[ExemplarSketch]:
    homes, exemplars = estimator.clusters_, estimator.exemplar_indices_
    sizes = np.bincount(homes[labels == labels[exemplars[homes]]], minlength=len(exemplars))
    largest = np.argsort(-sizes, kind="stable")
    return [
        ExemplarSketch(
            label=str(labels[exemplars[place]]),
            windows=int(sizes[place]),
            series=dict(
                zip(channels[:MAX_CHANNELS], map(_rounded, cases[exemplars[place]]), strict=False)
            ),
        )
        for place in largest[_in_turn(labels[exemplars[largest]])]
    ]


def _in_turn(labels: Any) -> Indices:
    """The places of the first of each class, then of the second, and so on."""
    ranks = turns(np.unique(labels, return_inverse=True)[1])
    order = np.argsort(ranks, kind="stable")
    return order[ranks[order] < _OF_A_CLASS][:MAX_SKETCHES]


def _buckets(length: int) -> Indices:
    """The first step of each point of a sketch."""
    points = min(length, MAX_POINTS)
    return np.arange(points) * length // points


def _shortened(values: Floats) -> Floats:
    starts = _buckets(values.shape[-1])
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=values.shape[-1])


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]
