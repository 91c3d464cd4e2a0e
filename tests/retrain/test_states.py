from dataclasses import replace

import numpy as np
import pytest

from streamclust.pipeline.windows import Form, texts
from streamclust.retrain.states import States
from tests.retrain.streams import windows_of


def scattered(*spells, seed=0):
    """Windows of 8, over spells of (ids, records) in which each record has one of those ids."""
    random = np.random.default_rng(seed)
    clusters = np.concatenate([random.choice(ids, records) for ids, records in spells])
    return windows_of([None] * len(clusters), hop=8, CLUSTER=clusters)


def states_of(windows, states=None):
    states = states or States()
    states.learn(windows)
    return states.of(windows).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_steady_state_over_many_clusters_is_one_class_and_a_brief_fault_another(seed):
    healthy, fault = range(40), range(40, 45)
    found = states_of(scattered((healthy, 4004), (fault, 80), (healthy, 1996), seed=seed))
    assert len({*found[:500], *found[511:]}) == 1
    assert {*found[501:510]} < {f"cluster {id}" for id in fault}
    assert (len({*found[501:510]}), found[500], found[510]) == (1, "", "")


def test_a_state_is_named_after_its_commonest_cluster_and_keeps_that_name():
    states = States()
    assert {*states_of(scattered(([3, 7, 7, 7], 800)), states)} == {"cluster 7"}
    assert {*states_of(scattered(([3, 3, 3, 7], 800)), states)} == {"cluster 7"}
    assert {*states_of(scattered(([3, 3, 3, 9], 800)), states)} == {"cluster 3"}
    assert states.of(scattered(([50], 8))).tolist() == [""]


def test_with_a_model_for_each_key_equal_ids_are_different_clusters():
    windows = replace(scattered(([5], 16)), form=Form(8, 8, True), key=texts(["a", "b"]))
    assert states_of(windows) == ["a cluster 5", "b cluster 5"]


def test_no_windows_have_no_states():
    assert states_of(scattered(([5], 8))[:0]) == []
