"""What the two published shapelet modules share: a transform, then a classifier of its table."""

from abc import abstractmethod
from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import draw_seed, random_generator
from streamclust.series.collection import Collection
from streamclust.series.folds import cross_validate
from streamclust.series.hivecote.module import Module
from streamclust.series.shapelets.transform import DivTopKShapeletTransform
from streamclust.series.tabular.classifier import TableClassifier

_ESTIMATE_FOLDS = 5
# The models of the estimate are lighter: they weigh their members over this many folds, and
# share one model's number of trees among them.
_INNER_FOLDS = 3


class ShapeletModule(Module):
    """Fitting sets `transform_` and `classifier_`.

    Shapelets are chosen by the labels, so each fold of the out-of-sample estimate repeats the
    search as well as the fit.
    """

    n_shapelets: int
    quality: str
    n_trees: int
    n_folds: int
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _classifier(self, **parameters: Any) -> TableClassifier: ...

    def _fit(self, series: Collection, codes: Indices) -> None:
        self._fit_whole(series, codes, draw_seed(random_generator(self.random_state)))

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        random = random_generator(self.random_state)
        self._fit_whole(series, codes, draw_seed(random))
        lighter = -(-self.n_trees // _ESTIMATE_FOLDS), min(self.n_folds, _INNER_FOLDS)

        def judge(training: Indices, own: Indices, held_out: Indices, seed: int) -> Floats:
            transform, classifier = self._parts(series.take(training), own, *lighter, 1, seed)
            return classifier.predict_proba(transform.table(series.take(held_out)))

        return cross_validate(judge, codes, _ESTIMATE_FOLDS, random, self.n_jobs)

    def _predict_proba(self, series: Collection) -> Floats:
        return self.classifier_.predict_proba(self.transform_.table(series))

    def _fit_whole(self, series: Collection, codes: Indices, seed: int) -> None:
        check_scalar(self.n_shapelets, "n_shapelets", Integral, min_val=1)
        settings = self.n_trees, self.n_folds, self.n_jobs, seed
        self.transform_, self.classifier_ = self._parts(series, codes, *settings)

    def _parts(
        self,
        series: Collection,
        codes: Indices,
        trees: int,
        folds: int,
        jobs: int | None,
        seed: int,
    ) -> tuple[DivTopKShapeletTransform, TableClassifier]:
        shared: dict[str, Any] = {"n_jobs": jobs, "random_state": seed}
        transform = DivTopKShapeletTransform.paper(
            self.n_shapelets, quality=self.quality, per_class=True, **shared
        ).fit(series, codes)
        classifier = self._classifier(n_trees=trees, n_folds=folds, **shared)
        return transform, classifier.fit(transform.table(series), codes)
