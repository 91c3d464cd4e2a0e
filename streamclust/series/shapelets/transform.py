"""Series as their distances to a few telling shapes."""

from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import check_scalar

from streamclust.arrays import Indices, Singles
from streamclust.series.base import SeriesEstimator, random_generator, scale_by_effort
from streamclust.series.collection import Collection
from streamclust.series.quality import QUALITIES
from streamclust.series.sampling import balanced_sample
from streamclust.series.shapelets.candidates import Candidates, Search
from streamclust.series.shapelets.diversity import best, families, without_similar
from streamclust.series.shapelets.forms import dilated_forms, plain_forms
from streamclust.series.shapelets.inspection import Match, Shapelet, describe
from streamclust.series.shapelets.matching import DISTANCE, POSITION, Bank
from streamclust.series.signals import SignalScale
from streamclust.series.work import by_pieces, run_tasks

_SEARCHED_CASES = 1000
_BASE_SHAPELETS = 4000
_SHAPELETS_PER_CLASS = 100
_MOST_SHAPELETS = 8000
_CANDIDATES_PER_SHAPELET = 2
_PUBLISHED_CANDIDATES_A_LENGTH = 10
_POSITION_IMPORTANCE = 0.4
_LEAST_QUALITY = 1e-6


class DivTopKShapeletTransform(TransformerMixin, SeriesEstimator):  # type: ignore[misc]
    """Finds short shapes that tell the classes apart, no two alike, and measures series by them.

    SAX words propose candidates, each is rated by how well its distance to the training series
    splits the classes, and the best are taken while skipping any similar to one taken.
    At most 1,000 training series are searched; only the larger classes are thinned.

    Parameters
    ----------
    n_shapelets
        The most to keep. By default 4,000 and 100 more for each class, times `effort`.
    quality
        "gain", "af" or "ar". None keeps random candidates, unrated.
    dilated
        Ours: short shapelets at many dilations, on values and on their changes. Each gives three
        columns: its least distance, where that was, and the share of windows that match.
        If False, the paper's z-normalised shapelets, each of which gives its distance.
    per_class
        Ours: rate a shapelet for its own class against the rest, and let the classes take turns.
    effort
        Scales the number of candidates and, by default, of shapelets.

    Attributes
    ----------
    shapelets_ : list of Shapelet, in the order of the columns
    """

    def __init__(
        self,
        n_shapelets: int | None = None,
        *,
        quality: str | None = "gain",
        dilated: bool = True,
        per_class: bool = True,
        effort: float = 1.0,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_shapelets = n_shapelets
        self.quality = quality
        self.dilated = dilated
        self.per_class = per_class
        self.effort = effort
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, n_shapelets: int = 9, **parameters: Any) -> Self:
        """The published form. `parameters` are the constructor's, and override it."""
        return cls(n_shapelets, **{"dilated": False, "per_class": False, **parameters})

    def _fit(self, series: Collection, codes: Indices) -> None:
        self._check_parameters()
        random = random_generator(self.random_state)
        searched = balanced_sample(codes, _SEARCHED_CASES, random)
        self.scale_ = SignalScale.of(series)
        groups = self._search(series.take(searched), codes[searched], random)
        self.bank_ = Bank.of([(group.form, group.values, group.radii) for group in groups])
        self.origins_ = {
            name: np.concatenate([getattr(group, name) for group in groups])
            for name in ("cases", "starts", "codes", "qualities", "thresholds")
        }
        self.origins_["cases"] = searched[self.origins_["cases"]]
        self.__dict__.pop("shapelets_", None)

    def transform(self, X: Any) -> Singles:
        """`(cases, columns)`: all the distances, then any positions, then any shares of matches."""
        return self.table(self._accept(X))

    def table(self, series: Collection) -> Singles:
        """`transform` for this package's own use: scikit-learn's settings never make it a frame."""
        return by_pieces(
            lambda cases: self._columns(series.part(cases)), len(series), self.n_jobs, "Matching"
        )

    @property
    def importances_(self) -> Singles:
        """How much each column should count: by its kind, and its quality beside its class's best.

        Diversity leaves one of many shapelets that are good in the same way, among any number that
        are poor in different ways. Counted alike, the poor would outvote it.
        """
        kinds = [1, _POSITION_IMPORTANCE, 1] if self.dilated else [1]
        codes, tops = self.origins_["codes"], np.zeros(len(self.classes_))
        qualities = np.fmax(self.origins_["qualities"], _LEAST_QUALITY)  # NaN if unrated.
        np.maximum.at(tops, codes, qualities)
        # Gain falls to 0 at chance, and about four times as steeply as AF and AR do.
        power = 2 if self.quality == "gain" else 8
        return np.outer(kinds, (qualities / tops[codes]) ** power).ravel().astype(np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        self._require_fit()
        kinds = ("distance", "position", "matches") if self.dilated else ("distance",)
        count = len(self.bank_.slots)
        return np.array([f"{kind}_{index}" for kind in kinds for index in range(count)], object)

    @cached_property
    def shapelets_(self) -> list[Shapelet]:
        self._require_fit()
        return describe(self.bank_, self.origins_, self.scale_, self.classes_)

    def locate(self, X: Any, shapelets: Indices) -> list[list[Match]]:
        """Where each case comes nearest to each shapelet in its row of `shapelets`."""
        matched = self.bank_.match(self.scale_.apply(self._accept(X)))
        return [
            [
                Match(self.shapelets_[i], int(found[POSITION, i]), float(found[DISTANCE, i]))
                for i in own
            ]
            for found, own in zip(matched, shapelets, strict=True)
        ]

    def _check_parameters(self) -> None:
        if self.n_shapelets is not None:
            check_scalar(self.n_shapelets, "n_shapelets", Integral, min_val=1, max_val=10**6)
        if self.quality not in (*QUALITIES, None):
            raise ValueError(f"quality must be one of {QUALITIES} or None, not {self.quality!r}")

    def _search(
        self, series: Collection, codes: Indices, random: np.random.Generator
    ) -> list[Candidates]:
        usual = min(_BASE_SHAPELETS + _SHAPELETS_PER_CLASS * len(self.classes_), _MOST_SHAPELETS)
        budget = scale_by_effort(usual, self.effort)
        count = self.n_shapelets or budget
        if self.dilated:
            wanted = max(count, budget) * _CANDIDATES_PER_SHAPELET if self.quality else count
            forms = dilated_forms(series.channels, series.typical_length, wanted, random)
        else:
            each = scale_by_effort(_PUBLISHED_CANDIDATES_A_LENGTH, self.effort)
            forms = dict.fromkeys(plain_forms(series.channels, series.typical_length), each)
        signals = self.scale_.apply(series)
        search = Search(signals, codes, self.quality, self.per_class, not self.dilated)
        tasks = list(zip(forms, forms.values(), random.spawn(len(forms)), strict=True))
        groups = run_tasks(lambda task: search.candidates(*task), tasks, self.n_jobs, "Shapelets")
        if self.quality is not None:
            diverse = run_tasks(without_similar, families(groups), self.n_jobs, "Diversifying")
            groups = [group for family in diverse for group in family]
        return best(groups, count, self.per_class)

    def _columns(self, series: Collection) -> Singles:
        found = self.bank_.match(self.scale_.apply(series))
        if not self.dilated:
            return np.ascontiguousarray(found[:, DISTANCE])
        found[:, POSITION] /= series.lengths[:, None].astype(np.float32)
        return found.reshape(len(series), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
