"""A cluster with a name or a pin lasts, and goes on meaning the same records."""

import pickle

import numpy as np
import pytest

from streamclust import IBFsART, load, save
from streamclust.online import consolidate
from streamclust.storage import StorageError
from tests.online.streams import blobs, commonest, corners, learnt, state_of


def ended(events):
    return {event["cluster"] for event in events if event["kind"] != "birth"}


def pressure(random, n_fields, n_phases, n_records):
    """Phases of far more patterns than there is room for, none of them near the origin."""
    for _ in range(n_phases):
        centers = random.uniform(60, 400, (random.integers(2, 30), n_fields))
        centers *= random.choice([-1, 1], centers.shape)
        yield blobs(n_records, centers, random.integers(2**31))[0]


def mark_all(model, centers):
    """Name some of the centres' clusters and pin the others."""
    ids = model.predict_many(np.asarray(centers, float)).tolist()
    assert len(set(ids)) == len(centers)
    for place, cluster in enumerate(ids):
        model.pin(cluster) if place % 2 else model.name_cluster(cluster, f"pattern {place}")
    return ids


def share_with_own_id(model, centers, ids):
    records, labels = blobs(2000, centers, seed=99)
    return (model.predict_many(records) == np.array(ids)[labels]).mean()


@pytest.mark.parametrize("seed", range(4))
def test_kept_clusters_outlast_any_pressure_and_know_their_records_again(seed):
    random = np.random.default_rng(seed)
    n_fields, n_kept = int(random.integers(2, 9)), int(random.integers(2, 5))
    most = n_kept + int(random.integers(3))
    centers = corners(n_kept, n_fields)
    model = learnt(blobs(3000, centers, seed)[0], max_clusters=most)
    control = IBFsART.restore(model.snapshot())
    ids = mark_all(model, centers)

    events = []
    for records in pressure(random, n_fields, 6, 25_000):
        events += [event for _, event in model.observe_many(records).events]
        control.learn_many(records)
        assert set(ids) <= model.cluster_ids
        assert len(model.cluster_ids) == model.n_clusters <= most
        if most > n_kept:
            assert np.isin(model.predict_many(records[-3000:]), ids).mean() < 0.01
        assert model.nbytes < 1.5 * control.nbytes
        model = IBFsART.restore(model.snapshot())

    assert not ended(events) & set(ids)
    assert not set(ids) <= control.cluster_ids, "the pressure should be enough to end a cluster"
    assert share_with_own_id(model, centers, ids) > 0.99
    records, labels = blobs(20_000, centers, seed + 1)
    assert (model.learn_predict_many(records) == np.array(ids)[labels]).mean() > 0.99


def test_a_kept_cluster_outlasts_an_absence_that_fades_any_other_away():
    centers = [[0, 0], [30, 0]]
    model = learnt(blobs(600, centers)[0])
    control = IBFsART.restore(model.snapshot())
    (cluster,) = mark_all(model, centers[:1])
    for each in (model, control):
        each.learn_many(blobs(2_000_000, centers[1:], seed=1)[0])

    assert cluster not in control.cluster_ids
    seen = model.observe_many(blobs(5000, centers[:1], seed=2)[0])
    assert (seen.cluster == cluster).mean() > 0.99
    assert seen.novel.mean() < 0.2


def test_differently_named_clusters_stay_apart_when_their_records_run_together():
    centers = [[0, 0], [12, 0]]
    model = learnt(blobs(2000, centers)[0], max_clusters=2)
    ids = mark_all(model, centers)
    model.learn_many(np.random.default_rng(0).uniform([-3, -3], [15, 3], (40_000, 2)))
    model.learn_many(blobs(40_000, [[500, 500]])[0])

    assert model.cluster_ids == set(ids)
    assert share_with_own_id(model, centers, ids) > 0.99


def test_a_new_pattern_does_not_take_a_name_while_there_is_room_for_it():
    model = learnt(blobs(3000, [[0, 0, 0]])[0])
    (cluster,) = mark_all(model, [[0, 0, 0]])
    records, labels = blobs(8000, [[0, 0, 0], [14, 0, 0]], seed=1)
    clusters = model.learn_predict_many(records)

    assert (clusters[labels == 0] == cluster).mean() > 0.99
    assert (clusters[labels == 1] == cluster).mean() < 0.01


def test_a_kept_cluster_does_not_creep_over_its_neighbours():
    records = np.random.default_rng(0).uniform(size=(300_000, 2))
    model = learnt(records[:20_000], max_clusters=12)
    model.pin(cluster := commonest(model.predict_many(records[:5000])))
    before = model.predict_many(records[:5000]) == cluster
    model.learn_many(records[20_000:])

    after = model.predict_many(records[:5000]) == cluster
    assert after[before].mean() > 0.8
    assert after.sum() < 1.5 * before.sum()


def test_a_fault_can_be_named_while_it_is_still_novel():
    healthy, faulty = np.zeros((1, 6)), 40 * np.eye(1, 6)
    model = learnt(blobs(5000, healthy)[0])
    seen = model.observe_many(blobs(30, faulty, seed=1)[0])
    assert seen.novel.all()
    fault = seen.cluster[-1]
    assert fault != model.predict_many(healthy)[0]
    model.name_cluster(fault, "leak")
    model.learn_many(blobs(100_000, healthy, seed=2)[0])

    assert (model.learn_predict_many(blobs(5000, faulty, seed=3)[0]) == fault).mean() > 0.98


def test_a_kept_cluster_keeps_its_text_value_when_the_field_runs_out_of_room():
    noise = np.random.default_rng(0).normal
    model = learnt({"x": noise([30, 0] * 500), "mode": ["purge", "run"] * 500})
    model.name_cluster(model.predict_one({"x": 30, "mode": "purge"}), "purging")
    modes = [f"job {index // 300}" for index in range(120_000)]
    model.learn_many({"x": noise(size=len(modes)), "mode": modes})

    (summary,) = (summary for summary in model.clusters if summary["name"])
    assert summary["center"]["mode"] == "purge"


@pytest.mark.parametrize("seed", range(3))
def test_kept_clusters_outlast_partitions_that_have_all_forgotten_them(seed):
    random, centers = np.random.default_rng(seed), corners(3, 2 + seed)
    parts = [learnt(blobs(2000, centers, seed + n)[0], max_clusters=5) for n in range(3)]
    shared = control = consolidate(parts, None)
    shared = IBFsART.restore(shared.snapshot())
    ids = mark_all(shared, centers)

    for records in pressure(random, 2 + seed, 8, 60_000):
        for number, part in enumerate(parts):
            part.learn_many(records[number::3])
        counts = shared.event_counts
        shared, control = consolidate(parts, shared), consolidate(parts, control)
        assert not ended(shared.events_since(counts)) & set(ids)
        assert set(ids) <= shared.cluster_ids
        assert len(shared.cluster_ids) == shared.n_clusters <= 5
        assert np.isin(shared.predict_many(records[-3000:]), ids).mean() < 0.01

    assert not set(ids) <= control.cluster_ids
    assert share_with_own_id(shared, centers, ids) > 0.99
    assert shared.names == {ids[0]: "pattern 0", ids[2]: "pattern 2"}


def test_consolidating_again_and_again_counts_a_kept_clusters_records_once():
    centers = corners(2, 3)
    parts = [learnt(blobs(1000, centers, seed)[0]) for seed in range(2)]
    shared = consolidate(parts, None)
    ids = mark_all(shared, centers)
    for turn in range(40):
        parts[turn % 2].learn_many(blobs(500, centers, 2 + turn)[0])
        shared = consolidate(parts, shared)

    assert shared.cluster_ids == set(ids)
    assert sum(summary["size"] for summary in shared.clusters) == pytest.approx(22_000, rel=0.03)


def test_taking_a_name_and_a_pin_away_leaves_no_trace():
    model = learnt(blobs(2000, corners(2, 2))[0])
    before, cluster = state_of(model), min(model.cluster_ids)
    model.name_cluster(cluster, "idle")
    model.pin(cluster)
    model.name_cluster(cluster, None)
    assert state_of(model) != before
    model.unpin(cluster)
    assert state_of(model) == before


@pytest.mark.parametrize("model", [IBFsART(), IBFsART.paper(0.7)], ids=["default", "paper"])
def test_names_and_pins_are_summarised_saved_and_pickled(model, tmp_path):
    model.learn_many(blobs(1000, [[10, 10], [40, 40]])[0] / 50)
    first, second = (summary["id"] for summary in model.clusters)
    model.name_cluster(np.int64(first), "Leerlauf ✓")
    model.pin(second)
    save(model, tmp_path / "model")

    for copy in (model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        marks = [(summary["name"], summary["pinned"]) for summary in copy.clusters]
        assert marks == [("Leerlauf ✓", False), (None, True)]
        assert (copy.names, copy.pinned) == ({first: "Leerlauf ✓"}, {second})
    assert model.clone().names == {}


def test_only_a_live_cluster_and_a_sound_name_are_taken():
    model = learnt(blobs(500, [[0, 0]])[0])
    (cluster,) = model.cluster_ids
    for missing in (cluster + 1, -1, "0", True, 0.0):
        with pytest.raises(ValueError, match=f"no cluster .*the live ones are: {cluster}"):
            model.pin(missing)
    for name in ("", "  ", "a\nb", "x" * 101, 7):
        with pytest.raises(ValueError, match="a name is 1 to 100 printable"):
            model.name_cluster(cluster, name)
    with pytest.raises(StorageError, match="no cluster 99"):
        IBFsART.restore(model.snapshot() | {"names": [[99, "ghost"]]})


def test_a_batch_reports_every_event_at_its_row_however_many_there_are():
    records = np.random.default_rng(0).uniform(size=(3000, 3))
    model = IBFsART(max_clusters=400)
    events = model.observe_many(records).events

    assert len(events) == sum(model.event_counts.values()) > len(model.events)
    assert all(event["record"] == row + 1 for row, event in events)
