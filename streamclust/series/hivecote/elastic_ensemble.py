"""The elastic ensemble: eleven nearest-neighbour classifiers that vote."""

from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.base import random_generator
from streamclust.series.collection import Collection
from streamclust.series.glitches import centres_and_deviations
from streamclust.series.hivecote.elastic_measures import (
    DTW,
    ERP,
    LCSS,
    MSM,
    TWE,
    WDTW,
    elastic_distances,
)
from streamclust.series.hivecote.module import Module
from streamclust.series.sampling import balanced_sample
from streamclust.series.stored import is_array
from streamclust.series.work import require_memory, run_tasks, spans

_CELLS_A_TASK = 3 * 10**8
_DISTANCES_A_TASK = 10**6
# In standard deviations; float32 can sum the squares of this.
_WILDEST = 1e15


class Measure(NamedTuple):
    kind: int
    on_slopes: bool
    settings: Floats  # As `elastic_distances` takes them.


def measures(length: int) -> dict[str, Measure]:
    """The eleven, for series of unit deviation. Settings that come to the same are tried once."""
    full, hundredths = [length], np.arange(100) / 100
    radii, narrow = np.arange(100) * length // 100, np.arange(10) * length // 36
    levels = np.linspace(0.2, 1, 10)
    stiffnesses = [1e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 1]

    def measure(kind: int, radii: Any, first: Any = (0,), second: Any = (0,)) -> Measure:
        return Measure(kind, False, np.array(list(product(np.unique(radii), first, second)), float))

    plain = {
        "DTW": measure(DTW, full),
        "windowed DTW": measure(DTW, radii),
        "weighted DTW": measure(WDTW, full, hundredths),
    }
    return {
        "Euclidean": measure(DTW, [0]),
        **plain,
        **{f"{name} of slopes": each._replace(on_slopes=True) for name, each in plain.items()},
        "LCSS": measure(LCSS, narrow, levels),
        "ERP": measure(ERP, narrow, levels),
        "TWE": measure(TWE, full, stiffnesses, np.linspace(0, 0.1, 10)),
        "MSM": measure(MSM, full, np.geomspace(0.01, 100, 100)),
    }


def slopes(cases: Singles) -> Singles:
    """Keogh and Pazzani's derivative, with each end repeating its neighbour."""
    if cases.shape[2] < 3:
        return cases - cases[..., :1]
    inner = (cases[..., 1:-1] - cases[..., :-2] + (cases[..., 2:] - cases[..., :-2]) / 2) / 2
    return np.concatenate([inner[..., :1], inner, inner[..., -1:]], axis=2)


class ElasticEnsemble(Module):
    """Each measure takes its best setting by leave-one-out accuracy, which also weighs its vote.

    Series are brought to one length, channels are standardised, and a distance is summed over
    the channels. Beyond `max_cases` a sample serves as the neighbours, as the work is quadratic.
    Fitting sets `settings_` and `accuracies_`, by the measures' names.
    """

    def __init__(
        self, max_cases: int = 500, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.max_cases = max_cases
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        check_scalar(self.max_cases, "max_cases", Integral, min_val=2)
        random = random_generator(self.random_state)
        # Shuffled, since a tie goes to the earlier neighbour and data often come sorted by class.
        cases = random.permutation(balanced_sample(codes, self.max_cases, random))
        require_memory(64 * len(cases) ** 2, "the elastic ensemble", "lower max_cases")
        centres, deviations = centres_and_deviations(series.values, series.starts)
        self._centres = centres[:, None]
        self._scales = np.where(deviations > 0, deviations, np.inf)[:, None]
        self._cases = self._prepared(series.take(cases), series.typical_length)
        self._codes = codes[cases]
        self.settings_: dict[str, Floats] = {}
        self.accuracies_: dict[str, float] = {}
        votes = np.zeros((len(series), len(self.classes_)))
        for name, (measure, neighbours) in self._two_nearest().items():
            hits = (self._codes[neighbours[..., 0]] == self._codes).sum(axis=1)
            self.settings_[name] = measure.settings[hits.argmax()]
            self.accuracies_[name] = float(hits.max() / len(cases))
            # Each case is judged by the setting, and with the weight, that the others chose.
            hits_without = hits_without_each(neighbours, self._codes)
            nearest = neighbours[hits_without.argmax(axis=0), np.arange(len(cases)), 0]
            votes[cases, self._codes[nearest]] += hits_without.max(axis=0)
        if len(others := np.setdiff1d(np.arange(len(series)), cases)):
            votes[others] = self._predict_proba(series.take(others))
        return _shares(votes)

    def _two_nearest(self) -> dict[str, tuple[Measure, Indices]]:
        """For each measure, `(settings, cases, 2)`: each case's nearest others."""
        count, _, length = self._cases.shape
        table, forms = measures(length), (self._cases, slopes(self._cases))
        first, second = map(np.ascontiguousarray, np.triu_indices(count, 1))
        size = _pairs_a_task(self._cases) // len(first)
        tasks = [(name, part) for name in table for part in spans(len(table[name].settings), size)]

        def search(task: tuple[str, slice]) -> list[Indices]:
            kind, on_slopes, settings = table[task[0]]
            cases, square = forms[on_slopes], np.full((count, count), np.inf, np.float32)
            found = []
            for distances in elastic_distances(
                kind, settings[task[1]], cases, cases, first, second
            ):
                square[first, second] = square[second, first] = distances
                nearest = square.argmin(axis=1)
                square[np.arange(count), nearest] = np.inf
                found.append(np.column_stack([nearest, square.argmin(axis=1)]))
            return found

        neighbours: dict[str, list[Indices]] = {name: [] for name in table}
        results = run_tasks(search, tasks, self.n_jobs, "Elastic ensemble")
        for (name, _), found in zip(tasks, results, strict=True):
            neighbours[name] += found
        return {name: (table[name], np.array(neighbours[name])) for name in table}

    def _predict_proba(self, series: Collection) -> Floats:
        count, _, length = self._cases.shape
        table, known = measures(length), (self._cases, slopes(self._cases))

        def vote(part: slice) -> Floats:
            cases = self._prepared(series.part(part), length)
            forms, votes = (cases, slopes(cases)), np.zeros((len(cases), len(self.classes_)))
            first, second = np.divmod(np.arange(len(cases) * count), count)
            for name, (kind, on_slopes, _) in table.items():
                x, y, setting = (
                    forms[on_slopes],
                    known[on_slopes],
                    self.settings_[name].reshape(1, 3),
                )
                distances = elastic_distances(kind, setting, x, y, first, second)
                nearest = distances.reshape(-1, count).argmin(axis=1)
                votes[np.arange(len(cases)), self._codes[nearest]] += self.accuracies_[name]
            return votes

        parts = spans(len(series), _pairs_a_task(self._cases) // (count * len(table)))
        return _shares(np.concatenate(run_tasks(vote, parts, self.n_jobs, "Elastic ensemble")))

    def _prepared(self, series: Collection, length: int) -> Singles:
        scaled = ((series.values - self._centres) / self._scales).clip(-_WILDEST, _WILDEST)
        return series.with_values(scaled).resampled(length).astype(np.float32)

    def _is_sound(self) -> bool:
        return not self.__sklearn_is_fitted__() or (
            is_array(self._cases, np.float32, None, int(self.n_channels_in_), None)
            and is_array(self._centres, np.float64, self._cases.shape[1], 1)
            and is_array(self._scales, np.float64, self._cases.shape[1], 1)
        )


def hits_without_each(neighbours: Indices, codes: Indices) -> Indices:
    """`(settings, cases)`: the leave-one-out hits among the other cases, were each case absent."""
    is_right = (codes[neighbours] == codes[:, None]).astype(np.int64)
    hits = is_right[..., 0].sum(axis=1, keepdims=True) - is_right[..., 0]
    # Those whose nearest is the absent case fall back on their second nearest.
    settings = np.arange(len(neighbours))[:, None]
    np.add.at(hits, (settings, neighbours[..., 0]), is_right[..., 1] - is_right[..., 0])
    return np.asarray(hits)


def _pairs_a_task(cases: Singles) -> int:
    return int(min(_CELLS_A_TASK // (cases[0].size * cases.shape[2]), _DISTANCES_A_TASK))


def _shares(votes: Floats) -> Floats:
    votes[~votes.any(axis=1)] = 1
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))
