import numpy as np
import pytest

from streamclust.series.shapelets.matching import Bank
from streamclust.series.shapelets.sax import draw_masks, score_words, words_of
from streamclust.series.shapelets.windows import Form, windows_of
from streamclust.series.signals import Signals

FORMS = [Form(0, 7, 1, True), Form(1, 7, 3, False), Form(1, 20, 2, True)]


def signals_of(lengths):
    rows = np.random.default_rng(0).normal(size=(2, sum(lengths))).astype(np.float32)
    return Signals(rows, np.cumsum([0, *lengths]))


def naive_windows(signals, case, form):
    signal = signals.rows[form.row, signals.starts[case] : signals.starts[case + 1]].astype(float)
    span = (form.length - 1) * form.dilation + 1
    signal = np.pad(signal, (0, max(span - len(signal), 0)), mode="edge")
    windows = np.array(
        [signal[t : t + span : form.dilation] for t in range(len(signal) - span + 1)]
    )
    if form.is_normalised:
        windows -= windows.mean(axis=1, keepdims=True)
        windows /= np.maximum(windows.std(axis=1, keepdims=True), 1e-5)
    return windows


def test_matching_agrees_with_a_naive_search():
    random = np.random.default_rng(1)
    signals = signals_of([1, 12, 45, 46, 47, 80])
    groups = [
        (form, random.normal(size=(count, form.length)), random.uniform(1, 1.5, count))
        for form, count in zip(FORMS, [3, 16, 21], strict=True)
    ]
    shapelets = [(form, *pair) for form, *columns in groups for pair in zip(*columns, strict=True)]
    for case, found in enumerate(Bank.of(groups).match(signals)):
        for index, (form, values, radius) in enumerate(shapelets):
            distances = np.sqrt(((naive_windows(signals, case, form) - values) ** 2).mean(axis=1))
            expected = distances.min(), distances.argmin(), (distances < radius).mean()
            np.testing.assert_allclose(found[:, index], expected, atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_sampled_windows_are_those_at_their_origins(form):
    signals = signals_of([12, 45, 80])
    windows, origins = windows_of(signals, form, 9, np.array([0.0, 0.5, 0.999]))
    assert len({*map(tuple, origins.T)}) == len(windows)
    for window, case, start in zip(windows, *origins, strict=True):
        np.testing.assert_allclose(window, naive_windows(signals, case, form)[start], atol=1e-5)


def test_a_word_gives_each_segments_quartile():
    window = np.repeat(np.tile([-1, -0.3, 0.3, 1], 4), 2).astype(np.float32)
    assert words_of(window[None])[0] == int("11100100" * 4, 2)


def test_word_scores_agree_with_counting_collisions():
    random = np.random.default_rng(2)
    codes, cases = np.array([0, 0, 0, 1, 2, 2]), np.repeat(np.arange(6), 30)
    words, masks = random.integers(4**4, size=180, dtype=np.uint32), draw_masks(4, 3, random)
    assert [int(mask).bit_count() for mask in masks] == [6, 6, 6]
    expected = np.zeros(180)
    for mask in masks:
        for index, word in enumerate(words):
            holders = np.unique(cases[(words & mask) == (word & mask)])
            shares = np.bincount(codes[holders], minlength=3) / np.bincount(codes)
            own = codes[cases[index]]
            expected[index] += (shares[own] - np.delete(shares, own).mean()) / 3
    np.testing.assert_allclose(score_words(words, cases, codes, masks), expected, atol=1e-6)
