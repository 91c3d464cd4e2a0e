"""Ridge regression on a shapelet transform, never holding all of its wide table at once."""

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.series.collection import Collection
from streamclust.series.shapelets.transform import DivTopKShapeletTransform
from streamclust.series.tabular.ridge import RidgeVote
from streamclust.series.work import by_pieces


def fit_ridge(
    transform: DivTopKShapeletTransform,
    series: Collection,
    codes: Indices,
    random: np.random.Generator,
    is_balanced: bool,
) -> tuple[RidgeVote, Floats]:
    return RidgeVote.fit(
        lambda cases: transform.table(series.take(cases)),
        codes,
        transform.importances_,
        random,
        transform.n_jobs,
        is_balanced,
    )


def predict_with_ridge(
    transform: DivTopKShapeletTransform, vote: RidgeVote, series: Collection, n_jobs: int | None
) -> Floats:
    return by_pieces(
        lambda cases: vote.predict_proba(transform.table(series.part(cases))),
        len(series),
        n_jobs,
        "Matching",
    )
