"""The diversified top k: the best candidates, of which no two are similar.

Two are similar if they are no farther apart than the smaller of their thresholds. The shorter
slides along the longer. Shapelets of different rows, dilations or normalisation are never similar.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from streamclust.arrays import Flags, Floats, Indices, Singles
from streamclust.compiled import threaded_kernel
from streamclust.series.sampling import turns
from streamclust.series.shapelets.candidates import Candidates
from streamclust.series.shapelets.matching import DISTANCE, Bank
from streamclust.series.signals import Signals


def families(groups: list[Candidates]) -> list[list[Candidates]]:
    """Groups that can be compared with each other."""
    by_family = defaultdict(list)
    for group in groups:
        by_family[group.form._replace(length=0)].append(group)
    return list(by_family.values())


def without_similar(family: list[Candidates]) -> list[Candidates]:
    """By falling quality, those that are similar to none kept before them."""
    values = np.concatenate([group.values.ravel() for group in family])
    lengths = np.concatenate([np.full(len(group), group.form.length) for group in family])
    as_series = Signals(values[None], np.r_[0, np.cumsum(lengths)])
    bank = Bank.of([(g.form._replace(row=0, dilation=1), g.values, g.radii) for g in family])
    order = np.argsort(-np.concatenate([group.qualities for group in family]), kind="stable")
    thresholds = np.concatenate([group.thresholds for group in family])
    distances = bank.match(as_series)[:, DISTANCE]
    return _keep(family, _dissimilar(distances, lengths, thresholds, order))


def best(groups: list[Candidates], count: int, per_class: bool) -> list[Candidates]:
    """The `count` of highest quality; with `per_class`, the classes choose in turn."""
    order = np.argsort(-np.concatenate([group.qualities for group in groups]), kind="stable")
    if per_class:
        codes = np.concatenate([group.codes for group in groups])
        order = order[np.argsort(turns(codes[order]), kind="stable")]
    is_kept = np.zeros(len(order), bool)
    is_kept[order[:count]] = True
    return _keep(groups, is_kept)


def _keep(groups: list[Candidates], is_kept: Flags) -> list[Candidates]:
    bounds = pairwise(np.cumsum([0, *map(len, groups)]))
    chosen = [np.flatnonzero(is_kept[first:end]) for first, end in bounds]
    return [group.take(own) for group, own in zip(groups, chosen, strict=True) if len(own)]


@threaded_kernel
def _dissimilar(distances: Singles, lengths: Indices, thresholds: Floats, order: Indices) -> Flags:
    """`distances[i, j]` is that of `j` slid along `i`."""
    is_kept, kept, count = np.zeros(len(order), np.bool_), np.empty_like(order), 0
    for new in order:
        for old in kept[:count]:
            apart = distances[new, old] if lengths[new] >= lengths[old] else distances[old, new]
            if apart <= min(thresholds[new], thresholds[old]):
                break
        else:
            is_kept[new], kept[count] = True, new
            count += 1
    return is_kept
