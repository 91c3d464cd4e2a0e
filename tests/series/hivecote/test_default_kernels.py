from itertools import groupby

import numpy as np
import pytest

from streamclust.series.hivecote.convolution_features import (
    CompetingKernels,
    ConvolutionInputs,
    ThresholdedKernels,
)
from streamclust.series.hivecote.interval_features import interval_quantiles
from streamclust.series.signals import Signals

BLOCKS = 8


@pytest.fixture
def drawn():
    random = np.random.default_rng(0)
    signals = Signals(random.normal(size=(6, 84)).astype(np.float32), np.array([0, 50, 80, 84]))
    return signals, ConvolutionInputs.draw(BLOCKS, 3, 40, random), random


def convolve(signals, case, inputs, block, taps):
    """(steps, kernels), from taps of shape (9, kernels)."""
    rows, dilation = inputs.rows[block], inputs.dilations[block]
    own = signals.rows[:, signals.starts[case] : signals.starts[case + 1]].astype(float)
    padded = np.pad(inputs.shares[block][rows >= 0] @ own[rows[rows >= 0]], 4 * dilation)
    return np.array([padded[t::dilation][:9] @ taps for t in range(own.shape[1])])


def test_pooled_convolutions_agree_with_a_naive_version(drawn):
    signals, inputs, random = drawn
    kernels = ThresholdedKernels.draw(inputs, signals, np.array([1.0, 0, 0]), random)
    features = kernels.features(signals).reshape(3, BLOCKS, 4, 16)
    for case, block in np.ndindex(3, BLOCKS):
        outputs = convolve(signals, case, inputs, block, kernels.weights[block])
        excesses, margin = outputs - kernels.biases[block], 4 * inputs.dilations[block]
        if case == 0:
            assert np.abs(excesses).min(axis=0).max() < 1e-4
        if block % 2 and len(excesses) > 2 * margin:
            excesses = excesses[margin:-margin]
        for lane, excess in enumerate(excesses.T):
            above, steps = np.flatnonzero(excess > 0), len(excess)
            runs = [len(list(run)) for is_above, run in groupby(excess > 0) if is_above]
            expected = (
                [len(above) / steps, excess[above].mean(), (above.mean() + 1) / steps]
                if runs
                else [0, 0, 0]
            )
            expected.append(max(runs, default=0) / steps)
            np.testing.assert_allclose(features[case, block, :, lane], expected, atol=1e-4)


def test_competing_convolutions_agree_with_a_naive_version(drawn):
    signals, inputs, random = drawn
    kernels = CompetingKernels.draw(inputs, random)
    features = kernels.features(signals).reshape(3, BLOCKS, 2, 8, 16)
    for case, block, lane in np.ndindex(3, BLOCKS, 16):
        outputs = convolve(signals, case, inputs, block, kernels.weights[block, :, :, lane].T)
        highs = np.bincount(outputs.argmax(axis=1), outputs.max(axis=1), 8)
        lows = np.bincount(outputs.argmin(axis=1), minlength=8)
        expected = np.maximum([highs, lows], 0) / len(outputs)
        np.testing.assert_allclose(features[case, block, :, :, lane] ** 2, expected, atol=1e-5)


def naive_quantiles(row):
    steps, intervals = len(row), [row]
    for parts in (2, 4, 8, 16, 32):
        if parts <= steps // 2:
            edges = np.arange(2 * parts + 1) * steps // (2 * parts)
            for first in [*range(0, 2 * parts, 2), *range(1, 2 * parts - 1, 2)]:
                intervals.append(row[edges[first] : edges[first + 2]])
    for interval in intervals:
        count = 1 + (len(interval) - 1) // 4
        quantiles = np.quantile(interval, np.linspace(0, 1, count) if count > 1 else [0.5])
        quantiles[1::2] -= interval.mean()
        yield from quantiles


@pytest.mark.parametrize("steps", [3, 8, 37, 150])
def test_interval_quantiles_agree_with_numpy(steps):
    cases = np.random.default_rng(0).normal(size=(2, 1, steps))
    for (row,), features in zip(cases, interval_quantiles(cases, 4), strict=True):
        smoothed = np.convolve(np.pad(np.diff(row), 2), np.ones(5), "valid")
        views = row, smoothed, np.diff(row, 2), np.abs(np.fft.rfft(row))
        expected = [quantile for view in views for quantile in naive_quantiles(view)]
        np.testing.assert_allclose(features, expected, atol=1e-4)
