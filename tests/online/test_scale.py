"""Nothing that a field holds may ruin the scale, and no CPU may change the result."""

import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from river import datasets

from streamclust import IBFsART
from tests.online.streams import blobs, corners, learnt, purity, state_of, untidy_records

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("place", [0, 1, 20, 200, 5000])
@pytest.mark.parametrize("wild", [1e300, -1e300, 1e6])
def test_one_wild_reading_leaves_the_model_sane(place, wild):
    records, labels = blobs(12_000, [[0, 0], [15, 0], [30, 0]])
    spoilt = records.copy()
    spoilt[place, 0] = wild
    model = IBFsART()
    seen = model.observe_many(spoilt)
    assert np.isfinite(seen.novelty).all()
    assert seen.novel.mean() < 0.003
    assert purity(labels, model.predict_many(records)) == 1
    assert sorted(c[0] for c in model.centers.values()) == pytest.approx([0, 15, 30], abs=0.2)
    assert model.explain_one({0: 45, 1: 0})["novel"]


@pytest.mark.parametrize("value", [0.0, 0.1, 1e12])
def test_a_stuck_field_does_no_harm_and_is_the_reason_when_it_moves(value):
    records, labels = blobs(5000, corners(3, 2))
    model = learnt(np.c_[records, np.full(5000, value)])
    assert model.n_clusters == 3
    assert purity(labels, model.predict_many(np.c_[records, np.full(5000, value)])) == 1
    why = model.explain_one({0: 0, 1: 0, 2: value + 1000})
    assert why["novel"]
    assert why["fields"] == [{"field": 2, "value": value + 1000, "usual": [value, value]}]


def test_a_stream_of_one_repeated_record_is_one_quiet_cluster():
    model = IBFsART()
    seen = model.observe_many(np.tile([1.0, 0.0, -3.3], (5000, 1)))
    assert (set(seen.cluster), seen.novel.sum(), model.n_clusters) == ({0}, 0, 1)


def test_heavy_tails_hide_no_structure():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=20_000)
    records = np.c_[random.lognormal(5 * labels, 1), random.standard_cauchy(20_000)]
    assert purity(labels, learnt(records).predict_many(records)) > 0.9


def test_500_fields():
    records, labels = blobs(15_000, np.random.default_rng(1).normal(0, 3, (4, 500)))
    model = IBFsART()
    seen = model.observe_many(records)
    assert model.n_clusters == 4
    assert purity(labels, model.predict_many(records)) == 1
    assert seen.novel.mean() < 0.003


def test_units_offsets_and_order_barely_move_purity():
    rows, names = zip(*datasets.ImageSegments(), strict=True)
    records = np.array([list(row.values()) for row in rows])
    labels, random = np.unique(names, return_inverse=True)[1], np.random.default_rng(0)
    plain = purity(labels, learnt(records).predict_many(records))
    assert plain > 0.88
    converted = records * 10.0 ** random.integers(-6, 7, 18) + random.normal(0, 100, 18)
    assert purity(labels, learnt(converted).predict_many(converted)) == pytest.approx(
        plain, abs=0.02
    )
    shuffled = [learnt(random.permutation(records)).predict_many(records) for _ in range(5)]
    assert np.mean([purity(labels, c) for c in shuffled]) == pytest.approx(plain, abs=0.02)


def fingerprint():
    # Only exactly rounded arithmetic makes these records, so they too are the same everywhere.
    random = np.random.default_rng(0)
    wide = random.random((40_000, 37)) * random.random((40_000, 1)) / (random.random(37) + 0.01)
    checksum = 0
    for model, records in (
        (IBFsART(), wide),
        (IBFsART(8), list(untidy_records(4000))),
        (IBFsART.paper(0.8), random.random((3000, 9))),
    ):
        seen = model.observe_many(records)
        content = seen.cluster.tobytes() + seen.novelty.tobytes() + state_of(model)
        checksum = zlib.crc32(content, checksum)
    return checksum


def test_a_generic_cpu_gives_the_same_bits(tmp_path, pytestconfig):
    vector_features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    generic = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(vector_features),
    }
    program = "from tests.online.test_scale import fingerprint; print(fingerprint())"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | generic, cwd=pytestconfig.rootpath
    )
    assert int(printed) == fingerprint()


@pytest.mark.parametrize("share", [0.001, 0.02])
@pytest.mark.parametrize("error_code", [-9999, 65535, 1e300])
def test_a_recurring_error_code_does_not_blind_its_field(error_code, share):
    records, labels = blobs(60_000, [[20, 0, 0], [40, 0, 0]])
    spoilt = records.copy()
    spoilt[np.random.default_rng(1).random(len(records)) < share, 0] = error_code
    model = learnt(spoilt)
    assert purity(labels, model.predict_many(records)) == 1
    assert model.explain_one({0: 150, 1: 0, 2: 0})["novel"]
