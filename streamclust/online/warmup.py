"""Compiling the default model's kernels ahead of the first record."""

import numpy as np

from streamclust.compiled import is_cached
from streamclust.online.clusterer import IBFsART
from streamclust.online.processing import process


def is_compiled() -> bool:
    """Whether the kernels can be loaded, rather than compiled."""
    return is_cached(process)


def compile_kernels() -> None:
    """Compile or load every kernel that a default model will call."""
    model = IBFsART()
    model.learn_many(np.random.default_rng(0).normal(size=(300, 2)))
    model.explain_one({0: 0.0})
