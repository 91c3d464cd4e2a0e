"""The default's basis function: from a value in the user's units to a fixed-point code.

    code = gain · log2(1 + |value - anchor| · steepness), signed like value - anchor

The logarithm is the piecewise-linear one that a float's own bits give. It is exactly linear
up to its first knee, at 1 / steepness, so one formula serves both for fields that are left
as they are and for skewed ones that are compressed; and it is the same on every CPU.
"""

import numpy as np

from streamclust.arrays import Codes, Floats
from streamclust.compiled import kernel, step
from streamclust.online.network import ANCHOR, CENTER, GAIN, LIMIT, MISSING, STEEPNESS

_BITS_OF_ONE = 127 << 23
_PER_DOUBLING = 1 << 23


@step
def doublings(excess: float) -> float:
    """Roughly log2(1 + excess)."""
    return float(np.int32(np.float32(1 + excess).view(np.int32) - _BITS_OF_ONE)) / _PER_DOUBLING


@step
def excess_of(n_doublings: float) -> float:
    """The inverse of `doublings`."""
    return float(np.int32(n_doublings * _PER_DOUBLING + _BITS_OF_ONE).view(np.float32)) - 1


@step
def bend(value: float, anchor: float, steepness: float) -> float:
    """The basis function alone, with a gain of one and no rounding."""
    level = doublings(abs(value - anchor) * steepness)
    return level if value > anchor else -level


@step
def encode(values: Floats, columns: Floats, codes: Codes) -> None:
    anchor, steepness = columns[ANCHOR], columns[STEEPNESS]
    gain, limit = columns[GAIN], columns[LIMIT]
    for column in range(len(values)):
        value = values[column]
        position = bend(value, anchor[column], steepness[column]) * gain[column]
        code = np.int32(CENTER + np.int32(max(-limit[column], min(position, limit[column]))))
        # A column with no gain is the same in every category, so it is never missed.
        codes[column] = np.int32(MISSING) if np.isnan(value) & (gain[column] != 0) else code


@kernel
def encode_rows(rows: Floats, columns: Floats) -> Codes:
    codes = np.empty(rows.shape, np.int32)
    for row in range(len(rows)):
        encode(rows[row], columns, codes[row])
    return codes
