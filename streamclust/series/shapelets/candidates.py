"""Candidate shapelets of one form, cut from the training series and rated on them."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import threaded_kernel
from streamclust.series.quality import ALL_CLASSES, rate
from streamclust.series.sampling import turns
from streamclust.series.shapelets.matching import DISTANCE, Bank
from streamclust.series.shapelets.sax import draw_masks, score_words, words_of
from streamclust.series.shapelets.windows import Form, windows_of
from streamclust.series.signals import Signals

_SAX_ROUNDS = 10
_WINDOWS_PER_CANDIDATE = 8
_MOST_WINDOW_VALUES = 2**24
# A shapelet's radius holds about 8% of its own class's windows.
_RADIUS_SAMPLE = 48
_RADIUS_RANK = 4


@dataclass(frozen=True)
class Candidates:
    form: Form
    values: Singles  # (candidates, length)
    cases: Indices
    starts: Indices
    codes: Indices
    radii: Singles
    qualities: Floats
    thresholds: Floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, chosen: Indices) -> Self:
        columns = {field.name: getattr(self, field.name)[chosen] for field in fields(self)[1:]}
        return replace(self, **columns)


@dataclass(frozen=True)
class Search:
    """With no `quality`, candidates are drawn at random and not rated."""

    signals: Signals
    codes: Indices
    quality: str | None
    per_class: bool
    is_exhaustive: bool

    def candidates(self, form: Form, count: int, random: np.random.Generator) -> Candidates:
        wanted = _MOST_WINDOW_VALUES // form.length
        if not self.is_exhaustive:
            wanted = min(wanted, count * _WINDOWS_PER_CANDIDATE)
        windows, (cases, starts) = windows_of(
            self.signals, form, -(-wanted // len(self.codes)), random.random(len(self.codes))
        )
        codes = self.codes[cases]
        order = random.permutation(len(windows))
        if self.quality is not None:
            order = self._by_promise(windows, cases, order, random)
        if self.per_class:
            order = order[np.argsort(turns(codes[order]), kind="stable")]
        chosen = order[:count]
        unrated = np.full(len(chosen), np.nan)
        radii = _radii(windows, codes, chosen, random)
        origins = cases[chosen], starts[chosen], codes[chosen]
        found = Candidates(form, windows[chosen], *origins, radii, unrated, unrated)
        return found if self.quality is None else self._rated(found, self.quality)

    def _by_promise(
        self, windows: Singles, cases: Indices, order: Indices, random: np.random.Generator
    ) -> Indices:
        """Best words first. A word's other windows come after one window of every word."""
        words = words_of(windows)
        masks = draw_masks(windows.shape[1], _SAX_ROUNDS, random)
        scores = score_words(words, cases, self.codes, masks)
        order = order[np.argsort(-scores[order], kind="stable")]
        is_repeat = np.ones(len(order), bool)
        is_repeat[np.unique(words[order], return_index=True)[1]] = False
        return order[np.argsort(is_repeat, kind="stable")]

    def _rated(self, found: Candidates, quality: str) -> Candidates:
        bank = Bank.of([(found.form, found.values, found.radii)])
        distances = np.ascontiguousarray(bank.match(self.signals)[:, DISTANCE].T)
        is_multiclass = quality == "gain" and not self.per_class
        own = np.full(len(found), ALL_CLASSES) if is_multiclass else found.codes
        qualities, thresholds = rate(distances, self.codes, own, quality)
        return replace(found, qualities=qualities, thresholds=thresholds)


def _radii(
    windows: Singles, codes: Indices, chosen: Indices, random: np.random.Generator
) -> Singles:
    sizes = np.bincount(codes)
    firsts = np.cumsum(sizes) - sizes
    own = codes[chosen, None]
    ranks = firsts[own] + (random.random((len(chosen), _RADIUS_SAMPLE)) * sizes[own]).astype(int)
    distances = _distances(windows, chosen, np.argsort(codes, kind="stable")[ranks])
    return np.sort(distances, axis=1)[:, _RADIUS_RANK - 1]


@threaded_kernel
def _distances(windows: Singles, chosen: Indices, others: Indices) -> Singles:
    distances = np.empty(others.shape, np.float32)
    for row, index in enumerate(chosen):
        for column, other in enumerate(others[row]):
            squares = np.float32(0)
            for j in range(windows.shape[1]):
                squares += (windows[index, j] - windows[other, j]) ** 2
            distances[row, column] = np.sqrt(squares / windows.shape[1])
    return distances
