"""Choosing exemplars from a matrix of distances, by affinity propagation."""

import warnings

import numpy as np
from sklearn.cluster import affinity_propagation
from sklearn.exceptions import ConvergenceWarning

from streamclust.arrays import Floats, Indices
from streamclust.series.glitches import capped
from streamclust.series.sampling import balanced_weights

# Each damping, with the rounds for which the exemplars must stand still, and the most rounds.
_ATTEMPTS = ((0.5, 15, 200), (0.8, 30, 500), (0.95, 100, 2000))
_SEARCH_STEPS = 6
_SWAP_ROUNDS = 3
# How abruptly a case counts as an error once another class's exemplar is the nearer.
_STEEPNESS = 8
_BEYOND_ALL = 2


def propagate(distances: Floats, seed: int, price: float = 1.0) -> Indices:
    """The exemplars, where each costs `price` times the median distance.

    Raises RuntimeError if the messages never settle.
    """
    # Copies of one series would pass the role of exemplar among themselves for ever.
    firsts, copies = np.unique((distances == 0).argmax(axis=1), return_counts=True)
    if len(firsts) < 3:
        return firsts
    distinct = distances[np.ix_(firsts, firsts)]
    similarities = -distinct / np.median(distinct[distinct > 0]) * copies[:, None]
    for damping, patience, rounds in _ATTEMPTS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "All samples have mutually equal similarities")
            exemplars, _, taken = affinity_propagation(
                similarities,
                preference=-price,
                convergence_iter=patience,
                max_iter=rounds,
                damping=damping,
                return_n_iter=True,
                random_state=seed,
            )
        if taken < rounds and len(exemplars):
            return np.asarray(firsts[exemplars])
    raise RuntimeError(
        f"affinity propagation did not converge on {len(firsts)} series, even with damping "
        f"{damping}; try another random_state"
    )


def propagate_within(distances: Floats, most: int, seed: int) -> Indices:
    """As many exemplars as affinity propagation can be brought to give, up to `most`."""
    if len(distances) <= most:
        return np.unique((distances == 0).argmax(axis=1))
    best = np.array([distances.sum(axis=0).argmin()])
    cheap, dear = -3.0, 5.0  # Powers of two.
    for _ in range(_SEARCH_STEPS if most > 1 else 0):
        middle = (cheap + dear) / 2
        try:
            exemplars = propagate(distances, seed, 2**middle)
        except RuntimeError:
            dear = middle
            continue
        cheap, dear = (middle, dear) if len(exemplars) > most else (cheap, middle)
        if len(best) <= len(exemplars) <= most:
            best = exemplars
        if most >= len(best) >= 0.9 * most:
            break
    return best


def sharpen(distances: Floats, codes: Indices, exemplars: Indices) -> Indices:
    """Swap each exemplar for the member of its cluster that best tells the classes apart.

    Affinity propagation sees one class at a time, so it cannot know where the others lie.
    """
    exemplars, weights = exemplars.copy(), balanced_weights(codes)
    apart = capped(distances)
    apart = (apart / (apart.max() or 1) + 1e-12).astype(np.float32)
    np.fill_diagonal(apart, _BEYOND_ALL)  # A case may not vouch for itself.
    is_kin = codes[exemplars, None] == codes
    for _ in range(_SWAP_ROUNDS):
        before = exemplars.copy()
        for code in np.unique(codes):
            is_member, is_own = codes == code, codes[exemplars] == code
            places, members = np.flatnonzero(is_own), np.flatnonzero(is_member)
            strangers, related = apart[exemplars[~is_own]], is_kin[~is_own]
            kin = strangers.min(axis=0, where=related, initial=_BEYOND_ALL)
            foe = strangers.min(axis=0, where=~related, initial=_BEYOND_ALL)
            homes = places[distances[np.ix_(exemplars[places], members)].argmin(axis=0)]
            for place in places:
                rest = apart[exemplars[places[places != place]]].min(axis=0, initial=_BEYOND_ALL)
                candidates = np.append(exemplars[place], members[homes == place])
                own = np.minimum(apart[candidates], rest)
                near = np.where(is_member, own, kin)
                far = np.where(is_member, foe, np.minimum(foe, own))
                errors = 1 / (1 + np.clip(far / near, 0.01, 100) ** _STEEPNESS)
                exemplars[place] = candidates[(errors * weights).sum(axis=1).argmin()]
        if np.array_equal(before, exemplars):
            break
    return np.unique(exemplars)
