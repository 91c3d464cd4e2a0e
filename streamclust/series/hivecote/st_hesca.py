"""ST-HESCA: the shapelet transform, then HESCA."""

from typing import Any

from streamclust.series.hivecote.shapelet_module import ShapeletModule
from streamclust.series.tabular.hesca import HESCA


class STHESCA(ShapeletModule):
    """HESCA on the distances to shapelets that each tell one class from the rest.

    Parameters
    ----------
    n_shapelets
        The most to keep. The classes take turns.
    quality
        How a shapelet is rated: "ar" in IMHIVE-COTE, "gain" in HIVE-COTE, or "af".
    n_trees, n_folds
        As in `HESCA`.
    """

    def __init__(
        self,
        n_shapelets: int = 100,
        *,
        quality: str = "ar",
        n_trees: int = 500,
        n_folds: int = 10,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_shapelets = n_shapelets
        self.quality = quality
        self.n_trees = n_trees
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _classifier(self, **parameters: Any) -> HESCA:
        return HESCA(**parameters)
