import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from dtaidistance import dtw_ndim
from scipy.spatial.distance import mahalanobis

from streamclust.series import dtw_matrix
from streamclust.series.dtw import matrix
from tests.series import naive_elastic as naive
from tests.series.naive_elastic import ragged

COSTS = ["euclidean", "squared"]


@pytest.fixture
def only_float32(monkeypatch):
    """A wrong zero from the lanes would otherwise be put right in float64."""
    monkeypatch.setattr(matrix, "redo_doubtful", lambda *arguments: None)


@pytest.mark.parametrize("window", [None, *range(9), 0.0, 0.3, 1.0])
@pytest.mark.parametrize(("channels", "cost"), [(1, "euclidean"), (1, "squared"), (3, "euclidean")])
def test_agrees_with_a_naive_version_at_every_band(window, channels, cost, only_float32):
    X, options = ragged(19, channels), {"window": window, "cost": cost}
    expected = naive.dtw_matrix(X, **options)
    np.testing.assert_allclose(dtw_matrix(X, **options), expected, rtol=1e-4)
    np.testing.assert_allclose(dtw_matrix(X, X[:3], **options), expected[:, :3], rtol=1e-4)
    np.testing.assert_allclose(dtw_matrix(X[:3], X, **options), expected[:3], rtol=1e-4)
    pairs = [dtw_matrix([x], [X[0]], **options).item() for x in X]
    np.testing.assert_allclose(pairs, expected[:, 0], rtol=1e-12)


@pytest.mark.parametrize("steps", [None, 0, 1, 7])
def test_agrees_with_dtaidistance(steps):
    X = ragged(20, 2, longest=70)
    window = None if steps is None else steps + 1
    theirs = [
        [dtw_ndim.distance_fast(x.T.copy(), y.T.copy(), window, use_pruning=False) for y in X]
        for x in X
    ]
    np.testing.assert_allclose(dtw_matrix(X, window=steps, cost="squared") ** 0.5, theirs, 1e-5)


@pytest.mark.parametrize("cells", [1, 10_000, 100_000])
def test_threads_and_the_size_of_tasks_change_nothing(cells, monkeypatch, only_float32):
    X = ragged(53, 2)
    whole, part = dtw_matrix(X, n_jobs=1), dtw_matrix(X[:20], X, n_jobs=1)
    monkeypatch.setattr(matrix, "_CELLS_A_TASK", cells)
    np.testing.assert_array_equal(dtw_matrix(X, n_jobs=2), whole)
    np.testing.assert_array_equal(dtw_matrix(X[:20], X, n_jobs=2), part)
    np.testing.assert_array_equal(whole, whole.T)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(
    ("units", "offsets"),
    [([1], [1e12]), ([1e-100], [0]), ([1e100], [0]), ([1], [0, 1e9]), ([1e-30, 1e30], [0])],
)
def test_units_and_offsets_that_float32_cannot_hold(units, offsets, cost):
    X = [x * units[i % len(units)] + offsets[i % len(offsets)] for i, x in enumerate(ragged(9, 2))]
    np.testing.assert_allclose(dtw_matrix(X, cost=cost), naive.dtw_matrix(X, cost=cost), rtol=1e-5)


def test_copies_are_at_zero_and_near_copies_are_exact():
    x = ragged(1, 1)[0]
    distances = dtw_matrix([x, x, x + 1e-9], window=0)
    np.testing.assert_allclose(distances[0], [0, 0, 1e-9 * x.size], rtol=1e-5)


def test_long_series_are_summed_in_float64():
    X = np.zeros((2, 300_000))
    X[1] = 0.1
    assert dtw_matrix(X, window=1)[0, 1] == pytest.approx(30_000, rel=1e-9)


def test_mahalanobis_steps():
    X = np.random.default_rng(0).normal(size=(4, 3, 6))
    X[:, 1] += X[:, 0]
    covariance = np.cov(np.hstack(X), bias=True)
    inverse = np.linalg.inv(covariance)
    expected = [
        sum(mahalanobis(u, v, inverse) for u, v in zip(x.T, X[0].T, strict=True)) for x in X
    ]
    for given in (True, covariance):
        np.testing.assert_allclose(dtw_matrix(X, window=0, mahalanobis=given)[0], expected, 1e-5)
    # Other units, a flat channel and a copied one change nothing.
    other = np.hstack([X * [[1e-9], [1], [1e9]], np.full_like(X[:, :1], 0.1), X[:, :1]])
    np.testing.assert_allclose(dtw_matrix(other, window=0, mahalanobis=True)[0], expected, 1e-5)


@pytest.mark.parametrize("shape", [(1, 7), (1, 1, 7), (1, 2, 7)])
def test_a_single_pair_in_any_layout(shape):
    x, y = np.random.default_rng(0).normal(size=(2, *shape))
    x.flags.writeable = False
    expected = naive.dtw_matrix(x, y[..., ::-2])
    for given in (x, np.asfortranarray(x), list(x), x.tolist(), x.astype(">f8"), x.astype("f4")):
        np.testing.assert_allclose(dtw_matrix(given, y[..., ::-2]), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": -1}, "window must be"),
        ({"window": 1.5}, "window must be"),
        ({"window": np.nan}, "window must be"),
        ({"cost": "cosine"}, "cost must be"),
        ({"device": "tpu"}, "device must be"),
        ({"mahalanobis": np.eye(3)}, "2 by 2"),
        ({"mahalanobis": [[1, 2], [2, 1]]}, "positive semi-definite"),
        ({"Y": np.ones((1, 3, 5))}, "X has 2 channels, but Y has 3"),
        ({"Y": np.ones((1, 2, 0))}, "shape"),
        ({"Y": np.full((1, 2, 5), np.nan)}, "case 0, channel 0, step 0 is NaN"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        dtw_matrix(np.ones((1, 2, 5)), **options)


def test_a_matrix_that_would_not_fit_is_refused():
    with pytest.raises(MemoryError, match="2,000,000 by 2,000,000"):
        dtw_matrix(np.zeros((2_000_000, 1, 1)))


SIMULATED = """
import numpy as np
from streamclust.series.dtw import cuda, matrix
from tests.series import naive_elastic as naive

matrix.redo_doubtful = lambda *arguments: None
# Small, so that threads take several pairs and a matrix takes several launches.
cuda._THREADS_A_BLOCK, cuda._MOST_THREADS, cuda._PAIRS_A_LAUNCH = 4, 8, 21
for channels, window, cost in [(1, None, "euclidean"), (3, 1, "euclidean"), (2, 0.3, "squared")]:
    X = naive.ragged(7, channels)
    for Y in (None, X[:2]):
        found = matrix.dtw_matrix(X, Y, window, device="cuda", cost=cost)
        np.testing.assert_allclose(found, naive.dtw_matrix(X, Y, window=window, cost=cost), 1e-4)
"""


@pytest.mark.skipif(sys.platform == "darwin", reason="numba-cuda has no build for macOS")
def test_cuda_agrees_with_a_naive_version_in_the_simulator():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    command = [sys.executable, "-W", "ignore", "-c", SIMULATED]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True, timeout=120)
