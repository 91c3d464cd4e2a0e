import math

import numba
import numpy as np

from streamclust.series.lanes import WIDTH, load, multiply_add, splat, store, where


@numba.njit
def operate(values, results):
    a, b = load(values, 0), load(values, WIDTH)
    total = splat(1)
    total += a
    outcomes = (
        total, a - 2, 3 * b, a / b, -a, math.sqrt(abs(a)), min(a, b), max(a, 0.0),
        a < b, a >= 0, a == a, where(a > b, a, 5), multiply_add(a, b, 1),
    )  # fmt: skip
    for row in range(len(outcomes)):
        store(results, row * WIDTH, outcomes[row])


def test_each_operation_agrees_with_numpy():
    a, b = values = np.random.default_rng(0).normal(size=(2, WIDTH)).astype(np.float32)
    expected = [
        a + 1, a - 2, 3 * b, a / b, -a, np.sqrt(abs(a)), np.minimum(a, b), np.maximum(a, 0),
        a < b, a >= 0, a == a, np.where(a > b, a, 5), a * b + 1,
    ]  # fmt: skip
    results = np.empty((len(expected), WIDTH), np.float32)
    operate(values, results)
    np.testing.assert_allclose(results, expected, atol=1e-6)
