"""A classifier of chosen channels that is given all of them."""

from typing import Any

from sklearn.base import clone

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesClassifier, SeriesEstimator
from streamclust.series.collection import Collection


class SelectedChannelsClassifier(SeriesClassifier):
    """Fits a channel selector, then a series classifier on the channels that it kept.

    Unlike a `Pipeline` of the two, it can be saved. `selector_` and `classifier_` are the fitted
    copies, and the classifier counts channels among those kept. The selector must set
    `channels_selected_`.
    """

    def __init__(self, selector: Any, classifier: Any) -> None:
        self.selector = selector
        self.classifier = classifier

    def _fit(self, series: Collection, codes: Indices) -> None:
        def fitted(part: Any, cases: Collection) -> Any:
            # Ours take labels of any type, and name them in their reasons and shapelets.
            labels = self.classes_[codes] if isinstance(part, SeriesEstimator) else codes
            return clone(part).fit(cases, labels)

        self.selector_ = fitted(self.selector, series)
        self.classifier_ = fitted(self.classifier, self._selected(series))

    def _predict_proba(self, series: Collection) -> Floats:
        probabilities: Floats = self.classifier_.predict_proba(self._selected(series))
        return probabilities

    def _selected(self, series: Collection) -> Collection:
        return series.with_values(series.values[self.selector_.channels_selected_])
