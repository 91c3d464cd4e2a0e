"""Scales that a glitch in a few training cases cannot set.

A sensor's -9999, or its largest float, would otherwise flatten its channel in every other case.
"""

import numpy as np

from streamclust.arrays import Floats, Indices

# A case is wild in a row if it strays this many times as far as nine cases in ten do.
_WILD_REACH = 100
_USUAL_SHARE = 0.9
_WILD_DISTANCE = 1000  # In median distances.


def centres_and_deviations(rows: Floats, starts: Indices) -> tuple[Floats, Floats]:
    """Each row's mean and deviation over the cases that are not wild in it. A flat row's is 0."""
    firsts, lengths = starts[:-1], np.diff(starts)
    found = np.empty((2, len(rows)))
    for index, row in enumerate(rows):
        level = np.quantile(row[firsts + lengths // 2], 0.5, method="lower")
        reaches = np.maximum.reduceat(np.abs(row - level), firsts)
        usual = np.quantile(reaches, _USUAL_SHARE, method="lower") or reaches.max()
        # In this unit no square underflows.
        tame = (row[np.repeat(reaches <= _WILD_REACH * usual, lengths)] - level) / (usual or 1)
        found[:, index] = level + tame.mean() * usual, tame.std() * usual
    return found[0], found[1]


def capped(distances: Floats) -> Floats:
    """The same distances, but for those so great that they would drown the rest in a sum."""
    if not distances.any():
        return distances
    return np.asarray(np.minimum(distances, _WILD_DISTANCE * np.median(distances[distances > 0])))
