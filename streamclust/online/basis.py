"""The interactive basis functions of the published algorithm.

Each appends one feature in [0, 1] for each field. The paper gives the three self-interactions;
rescaling the exponential one to [0, 1] is ours. Its equations for the cross-interactions are
lost, so those are our reconstruction: the four of Paez et al. (2019), whom it follows, applied
to the powers u and v of each field and the next, taken cyclically, and rescaled to [0, 1].
"""

from collections.abc import Callable

import numpy as np

from streamclust.arrays import Floats

# Features are rounded to multiples of 1 / ONE, which makes every sum exact.
ONE = 1 << 20

_SELF: dict[str, Callable[[Floats, float], Floats]] = {
    "power": lambda x, a: x**a,
    "complement": lambda x, a: (1 - x) ** a,
    "exponential": lambda x, a: np.expm1(a * x) / np.expm1(a),
}
_CROSS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "sum": lambda u, v: (u + v) / 2,
    "product": lambda u, v: u * v,
    "radial": lambda u, v: (u * u + v * v) / 2,
    "exponential_product": lambda u, v: u * np.exp(v - 1),
}
BASES = (*_SELF, *_CROSS)


def interactions(inputs: Floats, basis: str | None, exponent: float) -> Floats:
    """The basis features of records in [0, 1]: one for each field, or none without a basis."""
    if basis is None:
        return np.empty((len(inputs), 0))
    if basis in _SELF:
        return _SELF[basis](inputs, exponent)
    powers = inputs**exponent
    return _CROSS[basis](powers, np.roll(powers, -1, axis=1))


def expand(inputs: Floats, basis: str | None, exponent: float) -> Floats:
    """What Fuzzy ART is given: the fields and their basis features, rounded to the grid."""
    rounded: Floats = np.rint(np.hstack([inputs, interactions(inputs, basis, exponent)]) * ONE)
    return rounded / ONE
