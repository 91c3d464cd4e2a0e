"""SBST-HESCA: ST-HESCA with SMOM and boosting, for classes of unequal size."""

from typing import Any

from streamclust.series.hivecote.boosted_hesca import BoostedHESCA
from streamclust.series.hivecote.shapelet_module import ShapeletModule


class SBSTHESCA(ShapeletModule):
    """Boosted rounds of SMOM and HESCA, on the distances to shapelets that AR has chosen.

    No synthetic case is ever scored, nor made from a case that is being scored.

    Parameters
    ----------
    n_shapelets, quality
        As in `STHESCA`.
    n_rounds, n_trees, n_folds
        As in `BoostedHESCA`.
    """

    def __init__(
        self,
        n_shapelets: int = 100,
        *,
        quality: str = "ar",
        n_rounds: int = 3,
        n_trees: int = 500,
        n_folds: int = 5,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_shapelets = n_shapelets
        self.quality = quality
        self.n_rounds = n_rounds
        self.n_trees = n_trees
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _classifier(self, **parameters: Any) -> BoostedHESCA:
        return BoostedHESCA(self.n_rounds, **parameters)
