import subprocess
import sys

import numba
import numpy as np
import pytest

from streamclust.compiled import in_python, is_cached, kernel
from streamclust.online import compile_kernels
from streamclust.online import network as net
from streamclust.online.budget import _closest_alike
from streamclust.online.coding import doublings, encode_rows, excess_of
from streamclust.online.learning import RECENT_SPAN, faded
from streamclust.online.matching import distances_between
from streamclust.online.search import INPUT, new_probe, search, set_weight
from streamclust.online.tree import grow_tree, link_neighbours
from tests.online import naive
from tests.online.streams import blobs, corners, learnt


@numba.njit
def compiled_search(weights, probe, overlap):
    search(weights, probe, overlap)


@numba.njit
def compiled_set_weight(weights, probe, overlap, category, weight):
    return set_weight(weights, probe, overlap, category, weight)


@pytest.mark.parametrize("n_features", [1, 2, 3, 4, 5, 17, 64])
def test_search_keeps_the_true_overlap_whatever_changes(n_features):
    random = np.random.default_rng(n_features)
    weights = random.integers(1 << 20, size=(n_features, 96), dtype=np.int32)
    probe, overlap = new_probe(n_features), np.zeros(96, np.int32)
    for _ in range(200):
        changing = random.random(n_features) < random.random()
        probe[INPUT, changing] = random.integers(1 << 20, size=changing.sum())
        compiled_search(weights, probe, overlap)
        weight = random.integers(1 << 20, size=n_features, dtype=np.int32)
        size = compiled_set_weight(weights, probe, overlap, random.integers(96), weight)
        assert size == weight.sum()
        assert (overlap == np.minimum(probe[INPUT, :, None], weights).sum(axis=0)).all()


def test_the_logarithm_is_linear_to_its_knee_and_close_beyond():
    log2, inverse = numba.njit(lambda x: doublings(x)), numba.njit(lambda x: excess_of(x))
    for excess in (0.0, 0.25, 0.9, 1.0):
        assert log2(excess) == pytest.approx(excess, abs=1e-6)
    for excess in np.geomspace(1, 1e30, 200):
        assert log2(excess) == pytest.approx(np.log2(1 + excess), abs=0.09)
        assert inverse(log2(excess)) == pytest.approx(excess, rel=1e-5)


def test_fading_is_close_to_exponential():
    ages = np.arange(0, 2 * RECENT_SPAN)
    assert in_python(faded)(1.0, ages) == pytest.approx(np.exp(-ages / RECENT_SPAN), abs=0.02)


@pytest.fixture(scope="module")
def trained():
    records = np.exp(blobs(3000, corners(4, 5, side=3))[0])
    return learnt(records), records


def test_distances_between_categories_are_city_block(trained):
    network = trained[0]._engine.state.network
    codes = net.in_use(network).codes
    expected = abs(codes[:, None] - codes[None]).sum(axis=2)
    assert (distances_between(network)[:, : len(codes)] == expected).all()


def test_a_record_takes_the_cluster_nearest_on_the_fields_it_has(trained):
    model, records = trained
    records = np.where(np.random.default_rng(0).random(records.shape) < 0.3, np.nan, records)
    records = records[~np.isnan(records).all(axis=1)]
    network = model._engine.state.network
    categories = net.in_use(network)
    categories = categories.take(categories.facts["cluster"] != net.NO_CLUSTER)
    gaps = abs(encode_rows(records, network.columns)[:, None] - categories.codes[None])
    nearest = (gaps * ~np.isnan(records)[:, None]).sum(axis=2).argmin(axis=1)
    assert (model.predict_many(records) == categories.facts["cluster"][nearest]).all()


def test_novelty_is_its_formula(trained):
    model, records = trained
    network = model._engine.state.network
    columns, progress, known = network.columns, network.progress[0], net.in_use(network)
    known = known.take(known.established)
    gaps = abs(encode_rows(records, columns)[:, None] - known.codes[None])
    nearest = gaps.sum(axis=2).argmin(axis=1)
    by_codes = gaps[np.arange(len(records)), nearest] @ columns[net.CODE_WEIGHT]
    deviations = (records - known.moments[nearest, net.MEAN]) * columns[net.VALUE_WEIGHT]
    by_values = np.linalg.norm(deviations, axis=1)
    distance = (by_codes / progress["typical_codes"] + by_values / progress["typical_values"]) / 2
    expected = distance + known.facts["remoteness"][nearest]
    assert model.score_many(records) == pytest.approx(expected, abs=0.06)


def test_learning_and_merging_keep_the_mean_and_variance_of_the_records():
    records = np.random.default_rng(0).random((1000, 3))
    model = learnt(records, novel_rate=1e-12)
    _, moments, facts = net.in_use(model._engine.state.network)
    assert len(facts) < 256
    shares = facts["hits"] / len(records)
    mean = shares @ moments[:, net.MEAN]
    variance = shares @ (moments[:, net.VARIANCE] + (moments[:, net.MEAN] - mean) ** 2)
    assert mean == pytest.approx(records.mean(axis=0), rel=1e-3)
    assert variance == pytest.approx(records.var(axis=0), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_without_links_or_loyalty_the_tree_is_wards(seed):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(16, 3)) * 10_000, random.uniform(2, 50, 16)
    distances = np.linalg.norm(points[:, None] - points[None], axis=2).astype(np.int32)
    no_links, no_clusters = np.zeros((16, 16), np.float32), np.full(16, net.NO_CLUSTER)
    order, joins = grow_tree(distances, weights, no_links, no_clusters, 1.0)
    groups = [frozenset(order[join["start"] : join["stop"]].tolist()) for join in joins]
    assert groups == list(naive.ward_partitions(distances, weights))


def test_categories_link_to_their_five_nearest_within_reach():
    positions = np.array([0, 10, 21, 33, 46, 60, 75, 5000])
    distances = abs(positions[:, None] - positions[None]).astype(np.int32)
    links = link_neighbours(distances, np.full(8, 50.0), np.ones(8))
    assert (links == links.T).all()
    assert links[0, 1] > links[0, 2] > links[0, 5] > 0
    assert links[0, 6] == links[7].sum() == 0


def test_a_kernel_still_compiles_where_nothing_can_be_cached():
    # A function with no file gets no cache folder, just as on a read-only file system.
    fileless = kernel(eval("lambda x: 2 * x"))
    assert not is_cached(fileless)
    assert fileless(21) == 42


def twice(number):
    return 2 * number


def test_a_cache_that_two_processes_mixed_up_gives_no_wrong_code(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(twice, "__module__", "__main__")
    assert [*map(kernel(twice), (1, 0.25))] == [2, 0.5]
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert kernel(twice)(0.25) == 0.5


def test_compiled_kernels_load_without_numbas_compiler():
    compile_kernels()
    program = (
        "import sys; from streamclust.online import compile_kernels; compile_kernels();"
        "sys.exit('numba.np.arraymath' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("count", [1, 2, 33, 100])
def test_each_category_finds_the_first_closest_of_its_kind(count):
    random = np.random.default_rng(count)
    points = random.integers(20, size=count, dtype=np.int32)
    kinds = random.integers(1 + count // 3, size=count, dtype=np.int32)
    distances = abs(points[:, None] - points)
    closest, gap, gap_to_any = _closest_alike(distances, kinds)
    np.fill_diagonal(distances, net.BARRED)
    alike = np.where(kinds[:, None] == kinds, distances, net.BARRED)
    assert (gap_to_any == distances.min(axis=1)).all()
    assert (gap == alike.min(axis=1)).all()
    assert (closest == np.where(gap == net.BARRED, np.arange(count), alike.argmin(axis=1))).all()
