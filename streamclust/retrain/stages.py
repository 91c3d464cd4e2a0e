"""The steps of a round that fit or run an estimator. In the service, a child process takes them."""

import time
from typing import Any, NamedTuple

import numpy as np

from streamclust import series
from streamclust.arrays import Floats
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.windows import Texts, Windows
from streamclust.retrain.cards import ExemplarSketch, ShapeletSketch
from streamclust.retrain.settings import STAGES
from streamclust.storage import pack, unpack

_EXEMPLAR_SHARE = 0.2  # at full effort
_TIMED_WINDOWS = 64


class Recipe(NamedTuple):
    stage: str
    effort: float
    channels: list[str]
    usual: Floats


class Trial(NamedTuple):
    predicted: Texts
    microseconds: float  # for each window


def select_channels(cases: Floats, classes: Texts) -> tuple[list[int], list[str]]:
    """The channels to keep, and why each channel was kept or dropped."""
    selector = series.FuzzyRoughChannelSelector(n_jobs=1, random_state=0)
    _fitted(selector, cases, classes)
    return selector.channels_selected_, selector.reasons_


def sketch(
    content: bytes, cases: Floats, classes: Texts
) -> tuple[list[ShapeletSketch], list[ExemplarSketch]]:
    from streamclust.retrain import sketches  # it loads scikit-learn

    return sketches.sketch(content, cases, classes)


def try_stage(recipe: Recipe, cases: Floats, classes: Texts, later: Windows) -> Trial:
    classifier = _fit(recipe, cases, classes)
    return Trial(classifier.classify(later).name, _time(classifier, later))


def refit(recipe: Recipe, cases: Floats, classes: Texts, later: Windows) -> tuple[bytes, float]:
    """The packed classifier, and its time for a window as a worker will load it."""
    content = pack(_fit(recipe, cases, classes).snapshot())
    return content, _time(Classifier.restore(unpack(content), 1), later)


def try_rival(content: bytes, later: Windows) -> Texts | None:
    """None if it is a model that the workers refuse too."""
    try:
        classifier = Classifier.restore(unpack(content), 1)
        classifier.warm_up(later.form.length)
    except MemoryError:
        raise
    except Exception:
        return None
    return classifier.classify(later).name


def import_estimators() -> None:
    for stage in STAGES:
        estimator_for(stage, 1.0)


def estimator_for(stage: str, effort: float) -> Any:
    """On one thread, since it is fitted beside the workers and then runs inside them."""
    if stage == "dtw-ap":
        return series.DTWAffinityClassifier(_EXEMPLAR_SHARE * effort, n_jobs=1, random_state=0)
    if stage == "imhive-cote":
        return series.IMHIVECOTE(effort=effort, n_jobs=1, random_state=0)
    # How often a class is in the sample says nothing of the stream, and the score is balanced.
    return series.DivTopKShapeletClassifier(
        prior="uniform", effort=effort, n_jobs=1, random_state=0
    )


def _fit(recipe: Recipe, cases: Floats, classes: Texts) -> Classifier:
    estimator = _fitted(estimator_for(recipe.stage, recipe.effort), cases, classes)
    return Classifier(estimator, recipe.channels, recipe.usual, version=1)


def _fitted(estimator: Any, cases: Floats, classes: Texts) -> Any:
    from streamclust.series.collection import Collection  # it loads scikit-learn

    # Given an array of many channels and few steps, it would warn that the axes look swapped.
    return estimator.fit(Collection.stacked(cases), classes.astype(str))


def _time(classifier: Classifier, windows: Windows) -> float:
    batch = windows[np.arange(_TIMED_WINDOWS) % len(windows)]
    seconds = []
    for _ in range(3):
        started = time.thread_time()
        classifier.classify(batch)
        seconds.append(time.thread_time() - started)
    return min(seconds) / _TIMED_WINDOWS * 1e6
