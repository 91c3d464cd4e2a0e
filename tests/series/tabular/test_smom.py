import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from streamclust.series import SMOM
from streamclust.series.tabular import smom_directions


def mixture(sizes=(70, 60, 24, 9, 5), seed=0):
    random = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    table = random.normal(size=(len(codes), 2))
    table[np.flatnonzero(codes == 2)[:14]] = random.normal([2.6, 0], 0.3, (14, 2))
    return table, codes


def naive_weights(table, codes, own):
    """For each case of the class, the weight of each partner; and the outstanding cases."""
    members, sizes = np.flatnonzero(codes == own).tolist(), np.bincount(codes)

    def nearest(x, among, count):
        return sorted(set(among) - {x}, key=lambda y: np.linalg.norm(table[x] - table[y]))[:count]

    near = {x: nearest(x, range(len(codes)), 8) for x in members}
    partners = {x: nearest(x, members, 12) for x in members}
    cores = {x for x in members if sum(codes[near[x]] == own) >= 5}
    taken, outstanding = set(), set()
    for seed in sorted(cores):
        cluster = {seed} - taken
        for _ in members:
            cluster |= {
                y for x in cluster & cores for y in members if y in near[x] or x in near[y]
            } - taken
        taken |= cluster
        outstanding |= cluster if len(cluster) >= 10 else set()

    def weight(x, y):
        if x in outstanding:
            return 1
        if y in outstanding and x in partners[y]:
            return 1 + 0.2 / np.e
        centre, radius = (table[x] + table[y]) / 2, np.linalg.norm(table[x] - table[y]) / 2
        inside = np.linalg.norm(table - centre, axis=1) <= radius + 1e-9
        counts = np.bincount(codes[inside], minlength=len(sizes))
        g, counts[own] = counts[own], 0
        p, q = counts[sizes <= sizes.mean()], counts[sizes > sizes.mean()]
        e_p, e_q = (entropy(mix, base=2) if mix.any() else 0 for mix in (p, q))
        harm = p.sum() / g / 3 + 0.2 * e_p + (q.sum() / g / 3 + 0.2 * e_q) / 2
        return np.exp(-harm) + 0.2 * np.exp(-g / (g + p.sum() + q.sum()))

    weights = {x: {y: weight(x, y) for y in partners[x]} for x in members}
    for x in set(members) - outstanding:
        if max(weights[x].values()) <= 1:
            weights[x][x] = 1 + 0.2 / np.e
    return weights, outstanding


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("flat_features", [0, 20], ids=["tree", "brute force"])
def test_directions_weigh_what_the_definition_says(seed, flat_features, monkeypatch):
    monkeypatch.setattr(smom_directions, "_CELLS_AT_ONCE", 1000)
    table, codes = mixture(seed=seed)
    expected, outstanding = naive_weights(table, codes, own=2)
    assert 10 <= len(outstanding) < len(expected)
    members = np.flatnonzero(codes == 2)
    table = np.pad(table, [(0, 0), (0, flat_features)])
    given = smom_directions.directions(table, codes, 2, 12, smom_directions.Density(8, 5 / 8, 10))
    for x, partners, weights in zip(members, *given, strict=True):
        found = {y: w for y, w in zip(members[partners], weights, strict=True) if w}
        assert found == pytest.approx(expected[x])


def test_new_cases_follow_the_old_and_fill_each_class_within_its_own_range():
    table, codes = mixture(sizes=(40, 1, 14, 2))
    names = np.array(["ok", "lone", "wear", "pair"])[codes]
    values, labels = SMOM(random_state=0).fit_resample(table, names)
    np.testing.assert_array_equal(values[: len(table)], table)
    assert list(labels[: len(table)]) == list(names)
    assert set(Counter(labels).values()) == {40}
    for name in set(names):
        own, new = table[names == name], values[labels == name]
        assert (new >= own.min(axis=0)).all() and (new <= own.max(axis=0)).all()
    assert len(np.unique(values[labels == "wear"], axis=0)) == 40
    again = clone(SMOM(random_state=0)).fit_resample(table * [1, 1024], names)[0]
    np.testing.assert_allclose(again, values * [1, 1024])


def test_new_cases_seldom_land_among_another_class():
    """Two camps of the rare class lie on either side of the common one."""
    random = np.random.default_rng(0)
    table = np.r_[random.uniform(-1, 1, 300), random.uniform(2, 3, 6), random.uniform(-3, -2, 6)]
    sampler = SMOM(sampling_strategy={True: 20_000}, random_state=0)
    values, _ = sampler.fit_resample(table[:, None], np.arange(312) >= 300)
    # Choosing partners evenly would put a fifth there.
    assert np.mean(np.abs(values[312:]) < 1) < 0.08


@pytest.mark.parametrize(
    ("strategy", "sizes"), [(0.5, [70, 60, 35, 35, 35]), ({4: 8, 0: 71}, [71, 60, 24, 9, 8])]
)
def test_sizes_can_be_asked_for(strategy, sizes):
    _, labels = SMOM(sampling_strategy=strategy, random_state=0).fit_resample(*mixture())
    assert np.bincount(labels).tolist() == sizes


@pytest.mark.parametrize(
    "parameters",
    [{"k_neighbors": 0}, *({"sampling_strategy": s} for s in ("all", 2, {9: 20}, {0: 3}))],
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        SMOM(**parameters).fit_resample(*mixture())


def test_memory_does_not_hold_every_pair():
    table = np.random.default_rng(0).normal(size=(20_000, 2))
    tracemalloc.start()
    SMOM(random_state=0).fit_resample(table, np.arange(20_000) < 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 1000 / 4


def test_frames_stay_frames():
    table, codes = mixture()
    frame, labels = pd.DataFrame(table, columns=["a", "b"]), pd.Series(codes, name="kind")
    values, labels = SMOM(random_state=0).fit_resample(frame, labels.astype("category"))
    assert (list(values), labels.name, labels.dtype, len(values)) == (
        ["a", "b"],
        "kind",
        "category",
        350,
    )


def test_works_in_an_imbalanced_learn_pipeline():
    table, codes = mixture()
    model = make_pipeline(SMOM(random_state=0), LogisticRegression()).fit(table, codes)
    assert 4 in model.predict(table)
    assert 4 not in LogisticRegression().fit(table, codes).predict(table)
