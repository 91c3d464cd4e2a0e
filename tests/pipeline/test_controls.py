"""With a model for each key, what is said of one key holds for it alone, in memory or out."""

import numpy as np
import polars as pl
import pytest

from streamclust.pipeline import Pipeline, StreamSettings
from streamclust.pipeline.controls import Controls, Order
from streamclust_connectors.batch import ALONE, Batch
from tests.online.streams import blobs, commonest


class Store(dict):
    load, save = dict.get, dict.__setitem__


def twins(records):
    """The same records from the keys a and b, in turn."""
    frame = pl.DataFrame(records.repeat(2, axis=0))
    frame = frame.with_columns(pump=pl.Series(["a", "b"] * len(records)))
    return Batch([frame], np.arange(frame.height), np.full(frame.height, ALONE))


@pytest.mark.parametrize("seed", range(2))
def test_a_keys_named_cluster_outlasts_pressure_that_ends_its_twin(seed):
    random, settings = np.random.default_rng(seed), {"max_clusters": 3, "model_per_key": True}
    pipeline = Pipeline(StreamSettings(key="pump", **settings), Store(), resident=1)
    records, labels = blobs(2000, [[0, 0, 0], [20, 0, 0], [20, 0, 0]], seed)
    home, ids = records[labels == 0], pipeline.process(twins(records)).cluster[::2]
    cluster = int(commonest(ids[labels == 0]))
    controls = Controls()
    controls.take(Order("name", "a", cluster, "idle"))
    pipeline.obey(controls)

    ended = set()
    for phase in range(4):
        centers = random.uniform(100, 900, (10, 3)) * random.choice([-1, 1], (10, 3))
        events = pipeline.process(twins(blobs(5000, centers, phase)[0])).events
        ended |= {
            (e["key"], e["cluster"]) for _, e in events if e["kind"] in ("merge", "retirement")
        }
    assert ("a", cluster) not in ended
    assert ("b", cluster) in ended
    names = pipeline.process(twins(home)).name
    # The distant patterns have changed the scale, which moves the border with its neighbour.
    assert (names[::2] == "idle").mean() > 0.8
    assert set(names[1::2]) == {None}

    controls.take(Order("name", "a", cluster, None))
    pipeline.obey(controls)
    assert pipeline.process(twins(home[:100])).name is None
    assert pipeline.keyed.read("a").names == {}
