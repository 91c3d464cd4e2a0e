import numpy as np
import pytest

from streamclust import IBFsART
from streamclust.online import consolidate
from tests.online.streams import blobs, corners, learnt, purity, state_of


def test_partitions_get_one_set_of_ids_that_lasts_as_patterns_are_added():
    centers = corners(6, 3)
    models, shared, ids = [IBFsART() for _ in range(4)], None, None
    for n_patterns in (3, 3, 4, 6, 6):
        for seed, model in enumerate(models):
            model.learn_many(blobs(3000, centers[:n_patterns], seed + model.n_records)[0])
        before = [state_of(model) for model in models]
        shared = IBFsART.restore(consolidate(models, shared).snapshot())
        assert [state_of(model) for model in models] == before
        now = shared.predict_many(centers[:n_patterns]).tolist()
        assert len(set(now)) == shared.n_clusters == n_patterns
        assert ids is None or now[: len(ids)] == ids
        ids = now
    records, labels = blobs(2000, centers, seed=99)
    assert purity(labels, shared.predict_many(records)) == 1
    assert shared.frozen


def test_partitions_may_hold_different_fields_and_values_or_nothing():
    noise = np.random.default_rng(0).normal(size=500)
    tcp = learnt({"protocol": ["tcp"] * 500, "size": noise})
    udp = learnt({"protocol": ["udp"] * 500, "size": noise, "ttl": noise[::-1]})
    assert consolidate([IBFsART()], None).n_clusters == 0
    shared = consolidate([IBFsART(), tcp, udp], None)
    assert sorted(center["protocol"] for center in shared.centers.values()) == ["tcp", "udp"]


def test_the_budget_holds_over_all_partitions():
    random = np.random.default_rng(0)
    models = [learnt(random.random((2000, 2)) + part, max_clusters=10) for part in range(6)]
    assert consolidate(models, None).n_clusters == 10


def test_the_published_form_is_refused():
    with pytest.raises(TypeError, match="cannot be consolidated"):
        consolidate([IBFsART.paper()], None)
