"""A classifier of chosen channels that is given all of them."""

from typing import Any

from sklearn.base import clone

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesClassifier
from streamclust.series.collection import Collection


class SelectedChannelsClassifier(SeriesClassifier):
    """Fits a channel selector, then a series classifier on the channels that it kept.

    Unlike a `Pipeline` of the two, it can be saved. `selector_` and `classifier_` are the fitted
    copies; both know the classes by their places in `classes_`. The selector must set
    `channels_selected_`.
    """

    def __init__(self, selector: Any, classifier: Any) -> None:
        self.selector = selector
        self.classifier = classifier

    def _fit(self, series: Collection, codes: Indices) -> None:
        self.selector_ = clone(self.selector).fit(series, codes)
        self.classifier_ = clone(self.classifier).fit(self._selected(series), codes)

    def _predict_proba(self, series: Collection) -> Floats:
        probabilities: Floats = self.classifier_.predict_proba(self._selected(series))
        return probabilities

    def _selected(self, series: Collection) -> Collection:
        return series.with_values(series.values[self.selector_.channels_selected_])
