"""A classifier that keeps a few exemplary series, and names a case after the nearest by DTW."""

from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import SeriesClassifier, draw_seed, random_generator
from streamclust.series.collection import Collection
from streamclust.series.dtw.blocks import Steps
from streamclust.series.dtw.exemplars import propagate, propagate_within, sharpen
from streamclust.series.dtw.matrix import dtw_matrix, parse_window
from streamclust.series.dtw.nearest import nearest_in_groups, packed
from streamclust.series.glitches import centres_and_deviations
from streamclust.series.sampling import balanced_sample
from streamclust.series.stored import is_array, is_within
from streamclust.series.work import require_memory, run_tasks, spans, with_progress

# No class gets less than this share of the likeliest's odds, so far classes need no exact distance.
_LEAST_ODDS = 1e-3
_SHARPNESSES = 2 ** np.arange(-2, 6.1, 0.25)
_FEWEST_EXEMPLARS = 3
# In standard deviations; float32 can square this.
_WILDEST = 1e15
_CELLS_A_TASK = 10**8
_BYTES_A_PAIR = 64


class DTWAffinityClassifier(SeriesClassifier):
    """Affinity propagation on DTW distances picks exemplars, and the nearest names a case.

    keep: the share of the training cases that may become exemplars. They are chosen class by
        class, and a class may always have three. None is the published form: one propagation
        over all cases, which may leave a class with no exemplar.
    window: as in `dtw_matrix`.
    standardise: divide each channel by its deviation, so that units do not matter.
    max_cases: more are sampled, the largest classes first, as the work is quadratic.

    Fitting sets `exemplars_` (series, in the user's units), `exemplar_labels_`,
    `exemplar_indices_` (their places in X) and `clusters_` (each training case's nearest exemplar).
    """

    def __init__(
        self,
        keep: float | None = 0.2,
        window: float | None = None,
        standardise: bool = True,
        max_cases: int = 2000,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.keep = keep
        self.window = window
        self.standardise = standardise
        self.max_cases = max_cases
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **parameters: Any) -> Self:
        """The published form: exemplars are chosen with no regard to labels or units."""
        model = cls(keep=None, standardise=False, max_cases=5000)
        model.set_params(**parameters)
        return model

    def cluster(self, X: Any) -> Indices:
        """Cluster series that have no labels: for each case, the place in X of its exemplar.

        This needs no fit, and leaves a fitted model as it is.
        """
        series = Collection.of(X)
        blank: Self = clone(self).set_params(keep=None)
        blank._fit_exemplars(series, np.zeros(len(series), np.int64))
        return blank.exemplar_indices_[blank.clusters_]

    def nearest_exemplar(self, X: Any) -> Indices:
        """Each case's cluster, as a place in `exemplars_`."""
        return self._nearest_exemplar(self._accept(X))

    @property
    def exemplars_(self) -> list[Floats]:
        self._require_fit()
        return list(self._exemplars)

    @property
    def exemplar_labels_(self) -> Any:
        return self.classes_[self._exemplar_codes]

    def _fit(self, series: Collection, codes: Indices) -> None:
        distances, codes, exemplars = self._fit_exemplars(series, codes)
        distances[exemplars, np.arange(len(exemplars))] = np.inf
        columns = [distances[:, self._exemplar_codes == code] for code in range(len(self.classes_))]
        nearest = np.column_stack([part.min(axis=1, initial=np.inf) for part in columns])
        self.sharpness_ = _calibrated_sharpness(nearest, codes)

    def _fit_exemplars(self, series: Collection, codes: Indices) -> tuple[Floats, Indices, Indices]:
        """Gives, for the cases that took part: distances to exemplars, classes, and exemplars."""
        if self.keep is not None:
            check_scalar(self.keep, "keep", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.max_cases, "max_cases", Integral, min_val=2)
        random = random_generator(self.random_state)
        cases = balanced_sample(codes, self.max_cases, random)
        purpose = f"affinity propagation on {len(cases):,} series"
        require_memory(_BYTES_A_PAIR * len(cases) ** 2, purpose, "lower max_cases")
        sample, codes = series.take(cases), codes[cases]
        self._centres, deviations = centres_and_deviations(sample.values, sample.starts)
        scales = deviations if self.standardise else np.full_like(deviations, deviations.max())
        # A channel that never varied says nothing of the classes.
        self._scales = np.where(scales > 0, scales, np.inf)
        scaled = sample.with_values(self._steps(sample)[0].T)
        distances = dtw_matrix(scaled, window=self.window, n_jobs=self.n_jobs)
        exemplars = self._choose(distances, codes, draw_seed(random))
        self.exemplar_indices_, self._exemplar_codes = cases[exemplars], codes[exemplars]
        self._exemplars = sample.take(exemplars)
        self._references = self._pack_exemplars()
        self.clusters_ = np.empty(len(series), np.int64)
        self.clusters_[cases] = distances[:, exemplars].argmin(axis=1)
        if len(others := np.setdiff1d(np.arange(len(series)), cases)):
            self.clusters_[others] = self._nearest_exemplar(series.take(others))
        return distances[:, exemplars], codes, exemplars

    def _choose(self, distances: Floats, codes: Indices, seed: int) -> Indices:
        if self.keep is None:
            return propagate(distances, seed)
        sizes, chosen = np.bincount(codes), []
        allowances = _allowances(sizes, int(self.keep * len(codes)))
        for code in with_progress(range(len(sizes)), "Exemplars", len(sizes)):
            members = np.flatnonzero(codes == code)
            within = distances[np.ix_(members, members)]
            chosen.append(members[propagate_within(within, allowances[code], seed)])
        return sharpen(distances, codes, np.concatenate(chosen))

    def _predict_proba(self, series: Collection) -> Floats:
        reach = _LEAST_ODDS ** (-1 / self.sharpness_)
        nearest = self._search(series, self._exemplar_codes, len(self.classes_), reach)
        return _probabilities(nearest, self.sharpness_)

    def _nearest_exemplar(self, series: Collection) -> Indices:
        count = len(self._exemplars)
        return np.asarray(self._search(series, np.arange(count), count, 1.0).argmin(axis=1))

    def _search(self, series: Collection, groups: Indices, count: int, reach: float) -> Floats:
        (values, starts), (references, blocks) = self._steps(series), self._references
        window, nearest = parse_window(self.window), np.full((len(series), count), np.inf)

        def search(cases: slice) -> None:
            queries = (values, starts[cases.start : cases.stop + 1])
            nearest_in_groups(queries, references, blocks, groups, window, reach, nearest[cases])

        cells_a_case = len(values) // len(series) * references[0].size
        run_tasks(search, spans(len(series), _CELLS_A_TASK // cells_a_case), self.n_jobs, "DTW")
        return nearest

    def _steps(self, series: Collection) -> Steps:
        scaled = ((series.values.T - self._centres) / self._scales).clip(-_WILDEST, _WILDEST)
        return np.ascontiguousarray(scaled, np.float32), series.starts

    @cached_property
    def _references(self) -> tuple[Steps, Singles]:
        return self._pack_exemplars()

    def _pack_exemplars(self) -> tuple[Steps, Singles]:
        steps = self._steps(self._exemplars)
        return steps, packed(steps)

    def _is_sound(self) -> bool:
        return not self.__sklearn_is_fitted__() or (
            isinstance(self._exemplars, Collection)
            and self._exemplars.channels == self.n_channels_in_
            and is_array(self._centres, np.float64, self._exemplars.channels)
            and is_array(self._scales, np.float64, self._exemplars.channels)
            and is_array(self._exemplar_codes, np.int64, len(self._exemplars))
            and is_within(self._exemplar_codes, 0, len(self.classes_) - 1)
        )


def _allowances(sizes: Indices, total: int) -> Indices:
    """Share out exemplars by the roots of the classes' sizes, which favours the rare."""
    allowances = np.minimum(sizes, _FEWEST_EXEMPLARS)
    for _ in range(total - allowances.sum()):
        allowances[np.argmax(np.sqrt(sizes) / (allowances + 0.5) * (allowances < sizes))] += 1
    return allowances


def _probabilities(nearest: Floats, sharpness: float) -> Floats:
    """A class's odds against the nearest fall as a power of the ratio of their distances."""
    least = nearest.min(axis=1, keepdims=True)
    ratios = np.divide(least, nearest, out=np.ones_like(nearest), where=nearest > least)
    odds = np.maximum(ratios**sharpness, _LEAST_ODDS)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _calibrated_sharpness(nearest: Floats, codes: Indices) -> float:
    """The power with the least log loss, each class counting alike.

    The targets are smoothed as if by one more case, so that few cases cannot give certainty.
    """
    sizes, classes = np.bincount(codes)[codes, None], nearest.shape[1]
    targets = (np.eye(classes)[codes] * len(codes) + 1 / classes) / sizes
    losses = [-(targets * np.log(_probabilities(nearest, power))).sum() for power in _SHARPNESSES]
    return float(_SHARPNESSES[np.argmin(losses)])
