"""Ids, drift and the budget."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from streamclust import IBFsART
from tests.online.streams import blobs, commonest, corners, learnt, purity

STATIONARY = {
    "one blob": blobs(20_000, [[0, 0, 0]])[0],
    "four blobs": blobs(20_000, corners(4, 2))[0],
    "six wide blobs": blobs(20_000, corners(6, 30, side=5))[0],
    "overlapping blobs": blobs(40_000, corners(5, 3, side=3))[0],
    "uniform square": np.random.default_rng(0).random((20_000, 2)),
}


@pytest.mark.parametrize(("n_blobs", "n_fields"), [(1, 4), (2, 1), (3, 2), (5, 8), (6, 40)])
def test_well_separated_blobs_are_one_cluster_each(n_blobs, n_fields):
    records, labels = blobs(10_000, corners(n_blobs, n_fields))
    model = learnt(records * 10.0 ** (np.arange(n_fields) % 7))
    assert model.n_clusters == n_blobs
    assert purity(labels, model.predict_many(records * 10.0 ** (np.arange(n_fields) % 7))) == 1


@pytest.mark.parametrize("seed", range(3))
def test_bent_patterns_are_parted_along_the_valley_between_them(seed):
    records, labels = make_moons(5000, noise=0.05, random_state=seed)
    assert purity(labels, learnt(records, max_clusters=2).predict_many(records)) > 0.99


def test_clusters_are_described_in_the_users_units():
    records, labels = blobs(5000, [[0, 0], [20, 0]])
    model = learnt({"volts": 230 + records[:, 0], "amps": records[:, 1] / 100})
    cluster = next(c for c in model.clusters if c["center"]["volts"] > 240)
    assert cluster["size"] == pytest.approx(labels.sum(), abs=10)
    assert cluster["center"] == pytest.approx({"volts": 250, "amps": 0}, abs=0.1)
    assert cluster["usual"]["volts"] == pytest.approx([247.4, 252.6], abs=0.2)
    assert cluster["distinctive"] == ["volts", "amps"]


@pytest.mark.parametrize("name", STATIONARY)
def test_on_a_stationary_stream_points_keep_their_ids(name):
    first_half, second_half = np.split(STATIONARY[name], 2)
    model, probes = learnt(first_half), first_half[:2000]
    halfway = model.predict_many(probes)
    model.learn_many(second_half)
    assert (model.predict_many(probes) == halfway).mean() >= 0.95


def test_a_pattern_keeps_its_id_while_others_come_and_go_and_events_say_so():
    model = learnt(blobs(2000, [[0, 0]])[0], max_clusters=6)
    steady = model.predict_one({0: 0, 1: 0})
    alive, ever, n_read = set(), set(), 0
    for era in range(40):
        visitor = 30 * np.array([np.cos(era), np.sin(era)]) * (1 + era % 3)
        model.learn_many(blobs(20_000, [[0, 0], [0, 0], visitor], seed=era)[0])
        assert model.predict_one({0: 0, 1: 0}) == steady

        n_new = sum(model.event_counts.values()) - n_read
        n_read += n_new
        for event in model.events[len(model.events) - n_new :]:
            if event["kind"] == "birth":
                assert event["cluster"] not in ever
                alive.add(event["cluster"])
                ever.add(event["cluster"])
            else:
                alive.remove(event["cluster"])
                assert event["other"] in (alive if event["kind"] == "merge" else {None})
        assert alive == set(model.centers)
        assert len(alive) == model.n_clusters <= 6
    assert model.event_counts["merge"] > 0
    assert model.event_counts["birth"] > 12


@pytest.mark.parametrize("max_clusters", [1, 2, 7, 64, 100])
def test_the_budget_holds_and_memory_stays_flat_on_noise(max_clusters):
    random, model, sizes = np.random.default_rng(0), IBFsART(max_clusters), []
    for _ in range(30):
        records = random.standard_cauchy((5000, 4))
        model.learn_many(records)
        assert len(set(model.predict_many(records))) <= len(model.centers) == model.n_clusters
        assert model.n_clusters <= max_clusters
        sizes.append(model.nbytes)
    assert max(sizes[15:]) <= 1.15 * max(sizes[:15])


@pytest.mark.parametrize("place", [30, 3000])
def test_one_stray_record_is_no_cluster(place):
    records = blobs(6000, corners(2, 3))[0]
    records[place] = [500, -500, 80]
    assert learnt(records[: place + 1]).n_clusters == learnt(records[:place]).n_clusters
    assert learnt(records).n_clusters == 2


def test_slow_drift_is_followed_under_one_id_and_raises_no_alarm():
    records, labels = blobs(40_000, [[0, 0], [-40, 0], [0, -40]])
    moving = labels == 0
    records[moving, 0] += np.linspace(0, 15, moving.sum())
    seen = IBFsART().observe_many(records)
    ids = seen.cluster[moving][300:]
    assert (ids == ids[0]).mean() > 0.99
    assert seen.novel.mean() < 0.003


def test_an_abrupt_change_gets_new_clusters_and_a_returning_regime_its_old_ones():
    before, before_labels = blobs(8000, [[0, 0, 0], [20, 0, 0]])
    after, after_labels = blobs(8000, [[0, 30, 0], [20, 30, 30]], seed=1)
    model = IBFsART()
    old = model.learn_predict_many(before)
    new = model.learn_predict_many(after)
    assert not set(new[50:]) & set(old)
    assert purity(after_labels[50:], new[50:]) == 1
    returned = model.observe_many(before)
    assert (returned.cluster[1000:] == old[1000:]).mean() > 0.999
    assert purity(before_labels, returned.cluster) == 1
    assert returned.novel.mean() < 0.003


def test_stale_categories_make_room_and_their_clusters_retire():
    random = np.random.default_rng(0)
    model = learnt(random.random((5000, 2)))
    model.learn_many(random.normal(-30, 0.01, (10, 2)))
    old_ids, visitor = set(model.centers), model.predict_one({0: -30, 1: -30})
    model.learn_many(5 + random.random((1_500_000, 2)))
    assert sum(center[0] > 4 for center in model.centers.values()) > 0.8 * model.n_clusters
    assert len(old_ids & set(model.centers)) < len(old_ids) / 4
    assert model.event_counts["retirement"] > 0
    assert visitor not in model.centers


@pytest.mark.parametrize("background", ["blobs", "uniform"])
def test_a_rare_distinct_pattern_is_not_merged_away_and_becomes_normal(background):
    random = np.random.default_rng(1)
    records = blobs(200_000, corners(3, 4))[0]
    if background == "uniform":
        records = random.uniform(0, 20, records.shape)
    rare = random.random(len(records)) < 0.001
    records[rare] = random.normal([45, 10, 10, 10], size=(rare.sum(), 4))
    model = IBFsART()
    seen = model.observe_many(records)
    clusters = model.predict_many(records)
    assert not set(clusters[rare]) & set(clusters[~rare])
    assert (clusters[rare] == commonest(clusters[rare])).mean() > 0.9
    assert seen.novel[rare][100:].mean() < 0.25


@pytest.mark.parametrize("seed", range(4))
def test_distinct_new_patterns_get_distinct_ids(seed):
    model = learnt(blobs(100_000, [[0, 0, 0]], seed)[0])
    faults = [blobs(300, [center + 100], seed)[0] for center in corners(6, 3, side=150)]
    assert len({commonest(model.learn_predict_many(fault)) for fault in faults}) == 6


@pytest.mark.parametrize("seed", range(5))
def test_two_far_patterns_keep_apart_from_their_first_records(seed):
    records, labels = blobs(1000, [[0, 0], [80, 60]], seed)
    assert purity(labels[32:], IBFsART().learn_predict_many(records)[32:]) == 1


@pytest.mark.parametrize(("n_blobs", "n_fields"), [(1, 2), (3, 3), (4, 8)])
def test_a_young_model_does_not_cut_blobs_up_before_it_can_tell(n_blobs, n_fields):
    models = [learnt(blobs(1000, corners(n_blobs, n_fields), seed)[0]) for seed in range(10)]
    assert np.median([model.event_counts["birth"] for model in models]) <= 2 * n_blobs
