"""Novelty, probation and explanations."""

import numpy as np
import pytest

from streamclust import IBFsART
from streamclust.online.alarm import WARM_UP
from tests.online.streams import blobs, corners, learnt, state_of, untidy_records

N_RECORDS = 100_000
STATIONARY = {
    "one field": lambda random: random.normal(size=(N_RECORDS, 1)),
    "blobs": lambda random: blobs(N_RECORDS, corners(4, 8))[0],
    "fifty fields": lambda random: blobs(N_RECORDS, corners(4, 50))[0],
    "uniform": lambda random: random.random((N_RECORDS, 4)),
    "heavy tails": lambda random: random.standard_t(2, (N_RECORDS, 5)),
    "skewed": lambda random: random.lognormal(0, 2, (N_RECORDS, 5)),
    "counts": lambda random: random.poisson(3, (N_RECORDS, 3)),
}


@pytest.mark.parametrize("rate", [0.001, 0.01])
@pytest.mark.parametrize("name", STATIONARY)
def test_the_alarm_fires_at_its_rate_on_a_stationary_stream(name, rate):
    records = STATIONARY[name](np.random.default_rng(0))
    assert rate / 2 < IBFsART(novel_rate=rate).observe_many(records).novel.mean() < 2 * rate


def test_the_alarm_is_quiet_while_it_warms_up_and_judges_before_learning():
    records = blobs(1000, [[0, 0]])[0]
    records[[WARM_UP - 1, 900], 0] = 1000, -1000
    model = IBFsART()
    seen = model.observe_many(records)
    assert not seen.novel[:WARM_UP].any()
    assert seen.novel[900]
    assert set(seen.why) == set(np.flatnonzero(seen.novel))


@pytest.mark.parametrize("healthy", [600, 5000, 80_000])
@pytest.mark.parametrize("spacing", [1, 10])
def test_a_fault_of_1000_records_stays_novel_and_is_a_cluster_of_its_own(healthy, spacing):
    records = blobs(healthy + 1000 * spacing, corners(3, 6))[0]
    faulty = np.arange(healthy, len(records), spacing)
    records[faulty] = blobs(1000, [[0, 0, -25, 0, 0, 0]], seed=1)[0]
    seen = IBFsART().observe_many(records)
    assert seen.novel[faulty].all()
    assert np.delete(seen.novel, faulty).mean() < 0.005
    assert not set(seen.cluster[faulty[20:]]) & set(seen.cluster[:healthy])
    assert {seen.why[row][0]["field"] for row in faulty} == {2}


@pytest.mark.parametrize("probation", [300, 2000])
def test_a_lasting_pattern_becomes_normal_after_its_probation_and_keeps_its_id(probation):
    model = learnt(blobs(3000, [[0, 0]])[0], probation=probation)
    seen = model.observe_many(blobs(probation + 1000, [[30, 0]], seed=1)[0])
    assert seen.novel[:probation].all()
    assert seen.novel[probation + 50 :].mean() < 0.03
    assert len(set(seen.cluster[100:])) == 1


def test_probation_ends_on_time_for_a_new_regime_that_drifts():
    records = blobs(15_000, [[0, 0, 0, 0]])[0]
    records[10_000:, 0] += 30 + np.arange(5000) / 100
    novel = IBFsART().observe_many(records).novel
    assert novel[10_000:12_000].all()
    assert novel[12_200:].mean() < 0.1


def test_a_frozen_model_judges_and_learns_nothing():
    model = learnt(blobs(3000, [[0, 0]])[0])
    model.frozen = True
    before, fault = state_of(model), blobs(5000, [[30, 0, 1]])[0]
    assert model.observe_many(fault).novel.all()
    model.learn_one({0: 30, 1: 0})
    model.learn_many(fault)
    assert state_of(model) == before
    model.frozen = False
    model.learn_many(fault)
    assert model.n_records == 8000


@pytest.mark.parametrize(("n_blobs", "n_fields"), [(1, 3), (4, 8), (4, 30)])
def test_the_first_reason_is_the_field_at_fault(n_blobs, n_fields):
    random, units = np.random.default_rng(1), 10.0 ** (np.arange(n_fields) % 9 - 4)
    records = blobs(10_400, corners(n_blobs, n_fields))[0]
    model, faults = learnt(records[:10_000] * units), records[10_000:]
    at_fault = random.integers(n_fields, size=len(faults))
    faults[np.arange(len(faults)), at_fault] += random.choice([-7, 7], len(faults))
    firsts = [model.explain_one(dict(enumerate(f * units)))["fields"][0]["field"] for f in faults]
    assert (firsts == at_fault).mean() >= 0.95


def test_a_reason_gives_the_value_and_the_usual_range_in_the_users_units():
    records = blobs(5000, [[0, 0], [30, 30]])[0]
    model = learnt({"rpm": 900 + 10 * records[:, 0], "bar": 2 + records[:, 1] / 10})
    why = model.explain_one({"rpm": 1200, "bar": 6.5})
    assert why["cluster"] == model.predict_one({"rpm": 1200, "bar": 5})
    assert why["novel"]
    assert why["fields"] == [
        {"field": "bar", "value": 6.5, "usual": pytest.approx([4.74, 5.26], abs=0.02)}
    ]
    assert model.explain_one({"rpm": 1200, "bar": 5})["fields"] == []


def test_records_with_missing_fields_leave_no_hole_for_a_fault():
    records = blobs(6000, corners(2, 3))[0]
    records[np.random.default_rng(0).random(6000) < 0.05, 2] = np.nan
    records[5000:, 2] += 25
    novel = IBFsART().observe_many(records).novel
    assert novel[5000:][~np.isnan(records[5000:, 2])].all()


@pytest.mark.parametrize("records_between", [3000, 30_000, 48_000, 60_000])
def test_an_old_spike_does_not_vouch_for_a_fault_in_the_same_place(records_between):
    records = blobs(6000 + records_between, [[0, 0, 0]])[0]
    records[5000, 0] += 50
    records[-1000:, 0] += 50
    assert IBFsART().observe_many(records).novel[-1000:].all()


def test_a_few_records_are_not_given_as_the_whole_usual_range():
    records, probes = np.random.default_rng(0).random((2, 200, 6))
    model = learnt(records)
    reasons = [r for probe in probes for r in model.explain_one(dict(enumerate(probe)))["fields"]]
    assert min(reason["usual"][1] - reason["usual"][0] for reason in reasons) > 0.1


def test_one_record_is_explained_as_it_is_in_a_batch():
    records = [*untidy_records(3000), {"load": 1e300}, {"bytes": 1, "service": " unheard of "}]
    model = learnt(records[:1500])
    model.frozen = True
    why = model.observe_many(records).why
    assert len(records) - 2 in why
    for row, reasons in why.items():
        assert model.explain_one(records[row])["fields"][:3] == reasons
