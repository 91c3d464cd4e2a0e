import doctest
import functools
import random

import numpy as np
import pytest
from river import checks, compose, datasets, metrics, preprocessing
from river.checks import common

from streamclust import IBFsART
from streamclust.online import clusterer
from tests.online.streams import blobs, corners

DATA_CHECKS = [
    check
    for name, check in vars(common).items()
    if name.startswith("check_")
    and "dataset" in check.__code__.co_varnames[:2]
    and name not in ("check_debug_one", "check_seeding_is_idempotent")
    and not any(kind in name for kind in ("regressor", "proba", "transform"))
]


@functools.cache
def segments():
    return list(datasets.ImageSegments().take(600))


@pytest.mark.parametrize("model", [IBFsART(), IBFsART.paper()], ids=str)
def test_rivers_estimator_checks(model):
    checks.check_estimator(model)


@pytest.mark.parametrize("check", DATA_CHECKS, ids=lambda check: check.__name__)
def test_rivers_data_checks(check):
    random.seed(0)  # river drops and shuffles fields with the global generator
    check(IBFsART(), iter(segments()))


def test_it_works_in_a_pipeline_with_rivers_metrics():
    discard, scale, model = compose.Discard(0), preprocessing.StandardScaler(), IBFsART(4)
    pipeline, prepare = compose.Pipeline(discard, scale, model), compose.Pipeline(discard, scale)
    rand, silhouette = metrics.AdjustedRand(), metrics.Silhouette()
    records, labels = blobs(1500, corners(4, 4))
    for index, (record, label) in enumerate(zip(records, labels, strict=True)):
        x = dict(enumerate(record))
        pipeline.learn_one(x)
        if index > 1000:
            cluster = pipeline.predict_one(x)
            rand.update(label, cluster)
            silhouette.update(prepare.transform_one(x), cluster, model.centers)
    assert rand.get() > 0.95
    assert silhouette.get() < 0.3


def test_a_clone_has_the_settings_and_none_of_the_learning():
    model = IBFsART.paper(0.8, None)
    model.learn_many(np.eye(3))
    clone = model.clone({"vigilance": 0.5})
    assert (clone.vigilance, clone.basis, clone.n_clusters) == (0.5, None, 0)


def test_the_docstring_example():
    result = doctest.testmod(clusterer)
    assert result.attempted > 0
    assert result.failed == 0
