"""Samples of the training cases in which no rare class is lost."""

import numpy as np

from streamclust.arrays import Floats, Indices


def class_cap(sizes: Indices, total: int) -> int:
    """The most cases that each class may keep, for all to fit within `total`; at least one."""
    for place, size in enumerate(sorted(sizes.tolist())):
        if size > (share := total // (len(sizes) - place)):
            return max(share, 1)
        total -= size
    return int(sizes.max(initial=1))


def shuffled_classes(codes: Indices, random: np.random.Generator) -> list[Indices]:
    """The cases of each class, in random order."""
    order = random.permutation(len(codes))
    by_class = order[np.argsort(codes[order], kind="stable")]
    return np.split(by_class, np.cumsum(np.bincount(codes))[:-1])


def balanced_sample(codes: Indices, size: int, random: np.random.Generator) -> Indices:
    """About `size` cases at most, in order. Only the larger classes give any up."""
    cap = class_cap(np.bincount(codes), size)
    return np.sort(np.concatenate([cases[:cap] for cases in shuffled_classes(codes, random)]))


def balanced_weights(codes: Indices) -> Floats:
    """A weight for each case, 1 on average, under which the classes are equally heavy."""
    sizes = np.bincount(codes)
    return np.asarray(len(codes) / (np.count_nonzero(sizes) * sizes[codes]))


def turns(codes: Indices) -> Indices:
    """For each item, how many of its class come before it."""
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    earlier = np.empty(len(codes), np.int64)
    earlier[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return earlier
