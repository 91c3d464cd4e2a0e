"""Fitting one of the methods by name, and scoring it on cases that it has not seen."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from streamclust import series
from streamclust.arrays import Floats, Indices
from streamclust.series.base import random_generator
from streamclust.series.collection import Collection
from streamclust.series.folds import cross_validate
from streamclust.series.scores import Scores, confusion
from streamclust.series.selected import SelectedChannelsClassifier

METHODS = {
    "shapelets": "DivTopKShapeletClassifier",
    "dtw-ap": "DTWAffinityClassifier",
    "imhive-cote": "IMHIVECOTE",
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def build_classifier(method: str, paper: bool, select_channels: bool, seed: int) -> Any:
    """An unfitted classifier. `paper` asks for the published form of each part."""

    def part(name: str) -> Any:
        kind = getattr(series, name)
        return (kind.paper() if paper else kind()).set_params(random_state=seed)

    if select_channels:
        return SelectedChannelsClassifier(part("FuzzyRoughChannelSelector"), part(METHODS[method]))
    return part(METHODS[method])


@dataclass(frozen=True)
class Trial:
    """A model fitted to all the training cases, and how such a model did on other cases."""

    model: Any
    fit_seconds: float
    classes: list[str]  # the model's, then any that only the test cases have
    scores: Scores
    confusion: Indices  # true classes by row
    folds: int | None  # if the scores are from cross-validation

    @classmethod
    def on_test_cases(
        cls, classifier: Any, X: Any, y: Sequence[str], test_X: Any, test_y: Sequence[str]
    ) -> Self:
        model, seconds = _fit(classifier, X, y)
        known = [str(label) for label in model.classes_]
        classes = [*known, *sorted(set(test_y).difference(known))]
        probabilities = np.pad(
            model.predict_proba(test_X), [(0, 0), (0, len(classes) - len(known))]
        )
        return cls(model, seconds, classes, *_judge(_codes(test_y, classes), probabilities), None)

    @classmethod
    def by_cross_validation(
        cls, classifier: Any, X: Any, y: Sequence[str], folds: int, seed: int
    ) -> Self:
        cases = Collection.of(X)
        model, seconds = _fit(classifier, cases, y)

        def judge(training: Indices, codes: Indices, held_out: Indices, _: int) -> Any:
            fitted = clone(classifier).fit(cases.take(training), codes)
            return fitted.predict_proba(cases.take(held_out))

        classes = [str(label) for label in model.classes_]
        codes = _codes(y, classes)
        probabilities = cross_validate(judge, codes, folds, random_generator(seed))
        return cls(model, seconds, classes, *_judge(codes, probabilities), min(folds, len(codes)))

    @property
    def unseen_classes(self) -> list[str]:
        return self.classes[len(self.model.classes_) :]

    @property
    def channels_selected(self) -> list[int] | None:
        if not isinstance(self.model, SelectedChannelsClassifier):
            return None
        return [int(channel) for channel in self.model.selector_.channels_selected_]

    @property
    def channel_reasons(self) -> list[str] | None:
        return self.model.selector_.reasons_ if self.channels_selected else None


def _fit(classifier: Any, X: Any, y: Sequence[str]) -> tuple[Any, float]:
    """Labels that a file spelt as whole numbers are given back as numbers."""
    if len(y) > 10 and len(set(y)) > 0.9 * len(y):
        raise ValueError(
            f"the {len(y)} cases have {len(set(y))} different labels, such as {y[0]!r}, so these "
            "are not classes; in a table, the label comes first in each row"
        )
    labels = np.array([int(label) for label in y] if all(map(_INTEGER.fullmatch, y)) else y)
    start = time.perf_counter()
    return clone(classifier).fit(X, labels), time.perf_counter() - start


def _codes(labels: Sequence[str], classes: list[str]) -> Indices:
    code_of = {label: code for code, label in enumerate(classes)}
    return np.array([code_of[label] for label in labels])


def _judge(codes: Indices, probabilities: Floats) -> tuple[Scores, Indices]:
    counts = confusion(codes, probabilities.argmax(axis=1), probabilities.shape[1])
    return Scores.of(codes, probabilities), counts
