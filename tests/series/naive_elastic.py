"""Slow, obvious versions of the elastic distances."""

import numpy as np


def radius_of(window, rows, columns):
    if window is None:
        return rows + columns
    return window if isinstance(window, int) else int(window * min(rows, columns))


def dtw(x, y, window=None, cost="euclidean", weight=lambda offset: 1):
    x, y = np.atleast_2d(x), np.atleast_2d(y)
    rows, columns = x.shape[1], y.shape[1]
    radius = radius_of(window, rows, columns)
    squares = ((x[:, :, None] - y[:, None]) ** 2).sum(axis=0)
    costs = (squares if cost == "squared" else np.sqrt(squares)).tolist()
    table = {(-1, -1): 0.0}
    for i in range(rows):
        for j in range(columns):
            if min(columns - rows, 0) - radius <= j - i <= max(columns - rows, 0) + radius:
                before = [
                    table.get(cell, np.inf) for cell in [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
                ]
                table[i, j] = costs[i][j] * weight(abs(i - j)) + min(before)
    return table[rows - 1, columns - 1]


def dtw_matrix(X, Y=None, **options):
    return np.array([[dtw(x, y, **options) for y in (X if Y is None else Y)] for x in X])


def wdtw(x, y, steepness):
    def weight(offset):
        return 1 / (1 + np.exp(-steepness * (offset - len(x) / 2)))

    return dtw(x, y, cost="squared", weight=weight)


def lcss(x, y, radius, epsilon):
    table = np.zeros((len(x) + 1, len(y) + 1))
    for i, j in np.ndindex(len(x), len(y)):
        is_match = abs(i - j) <= radius and abs(x[i] - y[j]) <= epsilon
        table[i + 1, j + 1] = max(table[i, j] + is_match, table[i, j + 1], table[i + 1, j])
    return 1 - table[-1, -1] / len(x)


def erp(x, y, radius, gap):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(table.shape):
        if (i or j) and abs(i - j) <= radius:
            table[i, j] = min(
                table[i - 1, j - 1] + abs(x[i - 1] - y[j - 1]) if i and j else np.inf,
                table[i - 1, j] + abs(x[i - 1] - gap) if i else np.inf,
                table[i, j - 1] + abs(y[j - 1] - gap) if j else np.inf,
            )
    return table[-1, -1]


def twe(x, y, stiffness, penalty):
    x, y = [0, *x], [0, *y]
    table = np.full((len(x), len(y)), np.inf)
    table[0, 0] = 0
    for i in range(1, len(x)):
        for j in range(1, len(y)):
            match = abs(x[i] - y[j]) + abs(x[i - 1] - y[j - 1]) + 2 * stiffness * abs(i - j)
            table[i, j] = min(
                table[i - 1, j - 1] + match,
                table[i - 1, j] + abs(x[i] - x[i - 1]) + stiffness + penalty,
                table[i, j - 1] + abs(y[j] - y[j - 1]) + stiffness + penalty,
            )
    return table[-1, -1]


def msm(x, y, price):
    def split(new, one, other):
        is_between = min(one, other) <= new <= max(one, other)
        return price + (0 if is_between else min(abs(new - one), abs(new - other)))

    table = np.full((len(x), len(y)), abs(x[0] - y[0]))
    for i, j in list(np.ndindex(table.shape))[1:]:
        table[i, j] = min(
            table[i - 1, j - 1] + abs(x[i] - y[j]) if i and j else np.inf,
            table[i - 1, j] + split(x[i], x[i - 1], y[j]) if i else np.inf,
            table[i, j - 1] + split(y[j], y[j - 1], x[i]) if j else np.inf,
        )
    return table[-1, -1]


def ragged(count, channels, longest=14, seed=0):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest + 1, count)
    return [random.normal(size=(channels, length)).cumsum(axis=1) for length in lengths]
