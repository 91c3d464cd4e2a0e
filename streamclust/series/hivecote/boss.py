"""Schäfer's BOSS ensemble: nearest neighbours among bags of Fourier words."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from streamclust.arrays import Flags, Floats, Indices
from streamclust.series.collection import Collection
from streamclust.series.hivecote import sfa
from streamclust.series.hivecote.module import Module
from streamclust.series.hivecote.sfa import Bags, bags_of, boss_distances, breakpoints_of, words_of
from streamclust.series.stored import Storable
from streamclust.series.work import require_memory, run_tasks, spans

_WORD_LENGTHS = (16, 14, 12, 10, 8)
_SHORTEST_WINDOW = 10
_CASES_AT_ONCE = 256
_DISTANCES_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class BOSSMember(Storable):
    """One way of turning series into bags of words."""

    window: int
    drops_mean: bool
    letters: int
    breakpoints: Floats

    def bags(self, cases: Floats) -> Bags:
        return bags_of(
            words_of(cases, self.window, self.drops_mean, self.breakpoints), self.letters
        )


class BOSS(Module):
    """An equal vote of the 1-NN classifiers whose leave-one-out accuracy is near the best.

    Each window is tried with and without its mean, and keeps its best word length of 8 to 16.
    Series are stretched to the median length. Nothing is random; `random_state` is there because
    every module has one.

    The out-of-sample estimate is exact leave-one-out of the whole choice: for each case, word
    lengths and members are chosen again as if it had never been there.

    Parameters
    ----------
    n_windows
        The most window lengths to try, spread evenly from 10 steps to the whole series. There are
        never more than a third as many as steps.
    tolerance
        A member must have this share of the best member's accuracy.
    """

    def __init__(
        self,
        n_windows: int = 100,
        *,
        tolerance: float = 0.92,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_windows = n_windows
        self.tolerance = tolerance
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_out_of_sample(self, series: Collection, codes: Indices) -> Floats:
        self._check(series)
        self.cases_, self.codes_ = series.resampled(series.typical_length), codes
        forms = [(window, drops) for window in self._windows() for drops in (True, False)]
        members, found = zip(*run_tasks(self._try, forms, self.n_jobs, "BOSS"), strict=True)
        # Both are (forms, word lengths, cases).
        nearest, second = np.moveaxis(np.array(found), 2, 0)
        is_right = codes[nearest] == codes
        hits = is_right.sum(axis=2, keepdims=True)
        letters, is_kept = self._choose(hits)
        self.members_ = [members[form][letters[form, 0]] for form in np.flatnonzero(is_kept)]
        self._known_bags = self._fill_bags()

        # Without a case, those that had it as their nearest fall back on their second.
        hits = hits - is_right
        form, length, _ = np.indices(nearest.shape, sparse=True)
        np.add.at(hits, (form, length, nearest), (codes[second] == codes).astype(int) - is_right)
        letters, is_kept = self._choose(hits)
        voted = codes[np.take_along_axis(nearest, letters[:, None], axis=1)[:, 0]]
        return self._shares(voted, is_kept)

    def _predict_proba(self, series: Collection) -> Floats:
        known_bags = self._known_bags

        def vote(part: slice) -> Floats:
            cases = series.part(part).resampled(self.cases_.shape[2])
            nearest = [
                boss_distances(member.bags(cases), known).argmin(axis=1)
                for member, known in zip(self.members_, known_bags, strict=True)
            ]
            return self._shares(self.codes_[np.array(nearest)], np.ones((1, 1), bool))

        parts = spans(len(series), _CASES_AT_ONCE)
        return np.concatenate(run_tasks(vote, parts, self.n_jobs, "BOSS"))

    @cached_property
    def _known_bags(self) -> list[Bags]:
        """They are many times the size of the series, so a saved model holds only those."""
        return self._fill_bags()

    def _fill_bags(self) -> list[Bags]:
        return run_tasks(lambda m: m.bags(self.cases_), self.members_, self.n_jobs, "BOSS")

    def _check(self, series: Collection) -> None:
        check_scalar(self.n_windows, "n_windows", Integral, min_val=1)
        check_scalar(self.tolerance, "tolerance", Real, min_val=0, max_val=1)
        if len(series) > sfa.MOST_CASES or series.channels > sfa.MOST_CHANNELS:
            raise ValueError(
                f"BOSS takes at most {sfa.MOST_CASES:,} cases and {sfa.MOST_CHANNELS:,} channels"
            )
        windows = min(self.n_windows, series.typical_length // 3 + 1)
        size = 16 * windows * series.values.size
        require_memory(size, "BOSS", "give it fewer or shorter series, or lower n_windows")

    def _windows(self) -> list[int]:
        steps = self.cases_.shape[2]
        count = min(self.n_windows, -(-steps // 3))
        lengths = np.linspace(min(_SHORTEST_WINDOW, steps), steps, count)
        return sorted({round(length) for length in lengths})

    def _try(self, form: tuple[int, bool]) -> tuple[list[BOSSMember], list[Indices]]:
        """A member for each word length, and each case's two nearest others under it."""
        breakpoints = breakpoints_of(self.cases_, *form)
        words = words_of(self.cases_, *form, breakpoints)
        members = [BOSSMember(*form, letters, breakpoints) for letters in _WORD_LENGTHS]
        return members, [_two_nearest(words, letters) for letters in _WORD_LENGTHS]

    def _choose(self, hits: Indices) -> tuple[Indices, Flags]:
        """Each form's best word length and whether it votes, for `(forms, lengths, trials)`."""
        best = hits.max(axis=1)
        return hits.argmax(axis=1), best >= self.tolerance * best.max(axis=0)

    def _shares(self, voted: Indices, counts: Flags) -> Floats:
        """`(cases, classes)` from the votes, `(members, cases)`, that count."""
        votes = np.zeros((voted.shape[1], len(self.classes_)))
        np.add.at(votes, (np.arange(voted.shape[1]), voted), counts)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def _two_nearest(words: Indices, letters: int) -> Indices:
    known, excluded = bags_of(words, letters), np.iinfo(np.int64).max
    found = np.empty((2, len(words)), np.int64)
    parts = spans(len(words), _DISTANCES_AT_ONCE // len(words))
    for part in parts:
        distances = boss_distances(bags_of(words[part], letters) if parts[1:] else known, known)
        rows = np.arange(len(distances))
        nearest = part.start + rows  # Each case itself.
        for rank in range(2):
            distances[rows, nearest] = excluded
            nearest = found[rank, part] = distances.argmin(axis=1)
    return found
