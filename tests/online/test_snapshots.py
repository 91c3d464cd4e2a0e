"""The kernels check no index, so a damaged snapshot must not reach them, and a sound one must."""

import numpy as np
import pytest

from streamclust import IBFsART
from streamclust.online import consolidate
from streamclust.online.network import CODE_WEIGHT, LIMIT, VARIANCE
from streamclust.storage import StorageError
from tests.online.streams import blobs, learnt, state_of


@pytest.mark.parametrize(
    ("part", "place", "value"),
    [
        ("categories", "remoteness", -1),
        ("categories", "weight", np.inf),
        ("categories", "weight", 1e-300),
        ("categories", "release_at", np.nan),
        ("progress", "typical_codes", 0),
        ("progress", "n_records", -1),
        ("progress", "reviewed_at", 10**9),
        ("columns", CODE_WEIGHT, -1),
        ("columns", LIMIT, 1e9),
        ("moments", np.s_[:, VARIANCE], -1),
    ],
)
def test_a_value_that_no_sound_model_has_is_refused(part, place, value):
    snapshot = learnt(blobs(300, [[0, 0], [9, 9]])[0]).snapshot()
    snapshot["state"][part][place][:] = value
    with pytest.raises(StorageError, match="out of range"):
        IBFsART.restore(snapshot)


@pytest.mark.parametrize("seed", range(6))
def test_whatever_a_model_has_learnt_it_can_be_restored(seed):
    random = np.random.default_rng(seed)
    extremes = [0, 1, -1, 5e-324, 1e-160, 1e-30, 1e30, 1e308, -1e308, np.nan]
    model, shared = IBFsART(max_clusters=int(random.choice([1, 64]))), None
    for size in (1, 1, 3, 20, 300, 300, 2000):
        records = random.normal(size=(size, 4)) * random.choice(extremes[:7], 4)
        odd = random.random(records.shape) < random.choice([0, 0.01, 0.5, 1], 4)
        model.learn_many(np.where(odd, random.choice(extremes, records.shape), records))
        shared = consolidate([model, model], shared)
        for each in (model, shared):
            assert state_of(IBFsART.restore(each.snapshot())) == state_of(each)
