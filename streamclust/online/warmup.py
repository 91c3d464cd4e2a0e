"""Compiling the default model's kernels ahead of the first record."""

import subprocess
import sys

import numpy as np

from streamclust.compiled import can_be_cached, is_cached
from streamclust.online.clusterer import IBFsART
from streamclust.online.fields import Column
from streamclust.online.network import CATEGORY, NO_CLUSTER, Categories
from streamclust.online.processing import process
from streamclust.online.state import State
from streamclust.online.upkeep import free_categories, review

_COMPILE_THE_RECORD_LOOP = "from streamclust import IBFsART; IBFsART().predict_one({})"


def is_compiled() -> bool:
    """Whether the kernels can be loaded, rather than compiled."""
    return is_cached(process)


def compile_kernels() -> None:
    """Compile or load every kernel that a default model will call."""
    if not is_compiled() and can_be_cached(process):
        # The record loop is half of the work. If the child fails, it is done below.
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-P", "-c", _COMPILE_THE_RECORD_LOOP]
        with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet):
            _rehearse_upkeep()
    model = IBFsART()
    model.learn_many(np.random.default_rng(0).normal(size=(300, 2)))
    model.explain_one({0: 0.0})


def _rehearse_upkeep() -> None:
    """Review made-up categories, which needs every kernel but the record loop."""
    state, count = State.empty(4, 0.5, 1), 64
    state.add_columns([Column(0, None), Column(1, None)])
    facts = np.zeros(count, CATEGORY)
    facts["hits"], facts["weight"], facts["cluster"] = 5, 5, NO_CLUSTER
    moments = np.random.default_rng(0).uniform(1, 2, (count, 3, 2))
    state.rebuild(Categories(np.zeros((count, 2), np.int32), moments, facts))
    state.network.progress["n_records"] = 5 * count
    review(state)
    free_categories(state, 1)
