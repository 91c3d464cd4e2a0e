"""Real multivariate series with useless channels added."""

import numpy as np


def with_noise(X, seed=0):
    """Each case with as many white-noise channels, and as many random walks, as it has real ones.

    An added channel has the mean and deviation of a real one, so neither gives it away.
    """
    random = np.random.default_rng(seed)
    steps = np.concatenate(list(X), axis=1)
    means, deviations = steps.mean(axis=1, keepdims=True), steps.std(axis=1, keepdims=True)
    length = steps.shape[1] / len(X)
    cases = []
    for case in X:
        white = random.normal(size=case.shape)
        walks = random.normal(size=case.shape).cumsum(axis=1) / np.sqrt(length / 2)
        cases.append(np.vstack([case, white * deviations + means, walks * deviations + means]))
    return np.array(cases) if isinstance(X, np.ndarray) else cases
