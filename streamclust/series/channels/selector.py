"""`FuzzyRoughChannelSelector`: keeps the channels that tell the classes apart, and says why."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import check_scalar

from streamclust.arrays import Floats, Indices
from streamclust.series.base import SeriesEstimator, random_generator
from streamclust.series.channels.evidence import (
    SHUFFLES,
    Evidence,
    is_copy,
    labellings_of,
    losses_without,
    weigh,
)
from streamclust.series.channels.rough import FuzzyRoughSystem
from streamclust.series.collection import Collection
from streamclust.series.dtw.matrix import dtw_matrix
from streamclust.series.glitches import capped
from streamclust.series.sampling import balanced_sample
from streamclust.series.work import require_memory, run_tasks


class FuzzyRoughChannelSelector(TransformerMixin, SeriesEstimator, auto_wrap_output_keys=None):  # type: ignore[misc]
    """Keeps the channels under which DTW relates each case to its own class.

    chance: a channel is dropped if more than this share of shuffled labellings do as well on
        it, so about this share of useless channels pass. None is the published form.
    tolerance: a fall in dependency that counts as none.
    delta: the least relation within a neighbourhood, in the published form.
    window: as in `dtw_matrix`.
    max_cases: more are sampled, the largest classes first, as the work is quadratic.

    Fitting sets `channels_selected_`, ascending and never empty, and `reasons_`, a sentence for
    each channel.
    """

    def __init__(
        self,
        chance: float | None = 0.005,
        tolerance: float = 0.01,
        delta: float = 0.5,
        window: float | None = None,
        max_cases: int = 400,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.chance = chance
        self.tolerance = tolerance
        self.delta = delta
        self.window = window
        self.max_cases = max_cases
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **parameters: Any) -> Self:
        """The published reduct. It prefers white noise to real channels."""
        model = cls(chance=None)
        model.set_params(**parameters)
        return model

    def _fit(self, series: Collection, codes: Indices) -> None:
        check_scalar(self.tolerance, "tolerance", Real, min_val=0, max_val=1)
        check_scalar(self.delta, "delta", Real, min_val=0, max_val=1)
        if self.chance is not None:
            check_scalar(self.chance, "chance", Real, min_val=1 / (SHUFFLES + 1), max_val=1)
        check_scalar(self.max_cases, "max_cases", Integral, min_val=2)
        random = random_generator(self.random_state)
        cases = balanced_sample(codes, self.max_cases, random)
        size = 16 * (series.channels + 4) * len(cases) ** 2
        require_memory(size, f"comparing {len(cases):,} series by channel", "lower max_cases")
        series, codes = series.take(cases), codes[cases]
        if self.chance is None:
            system = FuzzyRoughSystem(series, codes, self.delta, self.window, self.n_jobs)
            kept, self.reasons_ = system.reduct(self.tolerance)
        else:
            kept, self.reasons_ = self._select(series, codes, self.chance, random)
        self.channels_selected_ = kept

    def transform(self, X: Any) -> Floats | list[Floats]:
        """The kept channels, in the form of X: an array, or a list if X is a list or ragged."""
        series = self._accept(X)
        kept = series.with_values(series.values[self.channels_selected_])
        if np.ptp(series.lengths) or (isinstance(X, list) and np.ndim(X[0]) == 2):
            return [case.copy() for case in kept]
        cases = kept.values.reshape(kept.channels, len(kept), -1).transpose(1, 0, 2)
        is_table = not isinstance(X, Collection) and np.asarray(X).ndim == 2
        return np.ascontiguousarray(cases[:, 0] if is_table else cases)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The kept channels' names."""
        self._require_fit()
        names = self.channel_names_in_ or [f"channel_{n}" for n in range(self.n_channels_in_)]
        return np.array(names, object)[self.channels_selected_]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Changes nothing, as series fit no frame. A `Pipeline` asks it of every step."""
        return self

    def _select(
        self, series: Collection, codes: Indices, chance: float, random: np.random.Generator
    ) -> tuple[list[int], list[str]]:
        labellings, sizes = labellings_of(codes, random), np.bincount(codes)
        # At one length, or noise would pass for a sign of any class whose cases run long.
        cases = series.resampled(series.typical_length)

        def examine(channel: int) -> tuple[Floats, Evidence]:
            distances = capped(dtw_matrix(cases[:, channel], window=self.window, n_jobs=1))
            return distances / (distances.mean() or 1), weigh(distances, labellings, sizes)

        channels = range(series.channels)
        distances, evidence = zip(
            *run_tasks(examine, channels, self.n_jobs, "Channels"), strict=True
        )
        telling = [channel for channel in channels if evidence[channel].chance <= chance]
        if not telling:
            varied = [channel for channel in channels if distances[channel].any()] or [0]
            unproven = "kept: no channel beats shuffled labels, so there is no ground to choose"
            return varied, [unproven if channel in varied else _FLAT for channel in channels]
        reasons = [
            f"dropped: shuffled labels do as well on it {found.chance:.1%} of the time"
            if between.any()
            else _FLAT
            for between, found in zip(distances, evidence, strict=True)
        ]
        telling.sort(key=lambda channel: (evidence[channel].strength, -channel))
        # A copy would pass as useful, by adding to its original's weight.
        for channel in telling.copy():
            stronger = telling[: telling.index(channel) : -1]
            copied = (c for c in stronger if is_copy(distances[channel], distances[c]))
            if (original := next(copied, None)) is not None:
                reasons[channel] = f"dropped: it repeats channel {original}"
                telling.remove(channel)
        losses = losses_without([distances[channel] for channel in telling], codes, self.tolerance)
        for channel, loss in zip(telling, losses, strict=True):
            reasons[channel] = self._reason(evidence[channel], loss)
        return sorted(c for c, loss in zip(telling, losses, strict=True) if loss), reasons

    def _reason(self, evidence: Evidence, loss: tuple[float, int] | None) -> str:
        names = self.classes_.tolist()
        merit = (
            f"it beats shuffled labels by {evidence.strength:.1f} deviations, most clearly for "
            f"class {names[evidence.clearest_class]!r}"
        )
        if loss is None:
            return f"dropped: {merit}, but every class does as well with the other channels"
        return (
            f"kept: {merit}; without it the dependency of {names[loss[1]]!r} is {loss[0]:.3f} less"
        )


_FLAT = "dropped: it is the same in every case"
