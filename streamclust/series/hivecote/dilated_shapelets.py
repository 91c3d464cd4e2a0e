"""The module of dilated shapelets."""

from streamclust.arrays import Floats, Indices
from streamclust.series.base import draw_seed, random_generator
from streamclust.series.collection import Collection
from streamclust.series.hivecote.module import BudgetedModule
from streamclust.series.shapelets.linear import fit_ridge, predict_with_ridge
from streamclust.series.shapelets.transform import DivTopKShapeletTransform


class DilatedShapelets(BudgetedModule):
    """Ridge regression on random dilated shapelets, as many from each class.

    They are not rated. Choosing them by the labels would flatter the leave-one-out predictions.
    """

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        random = random_generator(self.random_state)
        self.transform_ = DivTopKShapeletTransform(
            quality=None, effort=self.effort, n_jobs=self.n_jobs, random_state=draw_seed(random)
        ).fit(series, codes)
        self.vote_, left_out = fit_ridge(self.transform_, series, codes, random, is_balanced=True)
        return left_out

    def _predict_proba(self, series: Collection) -> Floats:
        return predict_with_ridge(self.transform_, self.vote_, series, self.n_jobs)
