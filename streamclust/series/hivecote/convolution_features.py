"""Random convolutions, drawn for a training set: thresholded ones, and ones that compete.

The ideas are MiniRocket's, MultiRocket's and Hydra's. Drawing each bias as one output of its
kernel, and mixing channels with random signs, are ours.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.hivecote.convolution_kernels import (
    RIVALS,
    TAPS,
    count_wins,
    pool_excesses,
    sample_outputs,
)
from streamclust.series.lanes import WIDTH
from streamclust.series.signals import Signals
from streamclust.series.stored import MOST_STEPS, Storable, is_array, is_within

_MOST_MIXED_CHANNELS = 8
# Prior variances of the ridge weights, chosen on resamples of training sets.
_POOLING_IMPORTANCES = np.array([1, 1, 0.5, 0.5], np.float32)
_TALLY_IMPORTANCE = 1.5


@dataclass(frozen=True, eq=False)
class ConvolutionInputs(Storable):
    """What each block of kernels reads: a mix of channels or of their changes, at a dilation."""

    rows: Indices  # (blocks, most mixed), padded with -1
    shares: Singles
    dilations: Indices

    @classmethod
    def draw(cls, blocks: int, channels: int, steps: int, random: np.random.Generator) -> Self:
        widest = max((steps - 1) // (TAPS - 1), 1)
        dilations = ((widest + 1) ** (np.arange(blocks) // 2 * 2 / blocks)).astype(np.int64)
        most = min(channels, _MOST_MIXED_CHANNELS)
        rows = np.argsort(random.random((blocks, channels)), axis=1)[:, :most]
        rows += channels * random.integers(2, size=(blocks, 1))
        mixed = ((most + 1) ** random.random((blocks, 1))).astype(np.int64)
        rows[np.arange(most) >= mixed] = -1
        shares = np.where(np.arange(most) > 0, random.choice([-1, 1], rows.shape), 1)
        order = np.lexsort([rows[:, 0], dilations])
        return cls(rows[order], shares[order].astype(np.float32), dilations[order])

    def reading(self, signals: Signals) -> tuple[Singles, Indices, Indices, Singles, Indices]:
        """The first arguments of each convolution kernel."""
        signals.require_row(self.rows.max())
        return signals.rows, signals.starts, self.rows, self.shares, self.dilations

    def _is_sound(self) -> bool:
        return (
            is_array(self.rows, np.int64, None, None)
            and is_array(self.shares, np.float32, *self.rows.shape)
            and is_array(self.dilations, np.int64, len(self.rows))
            and is_within(self.dilations, 1, MOST_STEPS // (TAPS - 1))
        )


@dataclass(frozen=True, eq=False)
class ThresholdedKernels(Storable):
    inputs: ConvolutionInputs
    weights: Singles  # (blocks, TAPS, WIDTH)
    biases: Singles  # (blocks, WIDTH)

    @classmethod
    def draw(
        cls, inputs: ConvolutionInputs, signals: Signals, odds: Floats, random: np.random.Generator
    ) -> Self:
        """Biases come from training cases, each drawn with its `odds`."""
        blocks = len(inputs.dilations)
        three_of_nine = np.argsort(random.random((blocks, TAPS, WIDTH)), axis=1) < 3
        weights = np.ascontiguousarray(np.where(three_of_nine, 2, -1), np.float32)
        cases = random.choice(len(odds), blocks, p=odds / odds.sum())
        places = random.random((blocks, WIDTH), np.float32)
        outputs = sample_outputs(*inputs.reading(signals), weights, cases, places)
        # On flat or quantised stretches many outputs equal a bias, and rounding would split them.
        return cls(inputs, weights, outputs + np.float32(1e-5))

    @property
    def importances(self) -> Singles:
        return np.tile(np.repeat(_POOLING_IMPORTANCES, WIDTH), len(self.weights))

    def features(self, signals: Signals) -> Singles:
        pooled = pool_excesses(*self.inputs.reading(signals), self.weights, self.biases)
        return pooled.reshape(len(pooled), -1)

    def _is_sound(self) -> bool:
        blocks = len(self.inputs.dilations)
        has_weights = is_array(self.weights, np.float32, blocks, TAPS, WIDTH)
        return has_weights and is_array(self.biases, np.float32, blocks, WIDTH)


@dataclass(frozen=True, eq=False)
class CompetingKernels(Storable):
    inputs: ConvolutionInputs
    weights: Singles  # (blocks, RIVALS, TAPS, WIDTH)

    @classmethod
    def draw(cls, inputs: ConvolutionInputs, random: np.random.Generator) -> Self:
        weights = random.standard_normal((len(inputs.dilations), RIVALS, TAPS, WIDTH), np.float32)
        weights -= weights.mean(axis=2, keepdims=True)
        return cls(inputs, weights / np.abs(weights).sum(axis=2, keepdims=True))

    @property
    def importances(self) -> Singles:
        return np.full(len(self.weights) * 2 * RIVALS * WIDTH, _TALLY_IMPORTANCE, np.float32)

    def features(self, signals: Signals) -> Singles:
        tallies = count_wins(*self.inputs.reading(signals), self.weights)
        return np.sqrt(np.maximum(tallies.reshape(len(tallies), -1), 0))

    def _is_sound(self) -> bool:
        return is_array(self.weights, np.float32, len(self.inputs.dilations), RIVALS, TAPS, WIDTH)
