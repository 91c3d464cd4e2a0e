import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics

from streamclust.series.tabular.trees import TreeGrower, as_singles, bootstrap


def problem(seed, cases=90, features=4):
    random = np.random.default_rng(seed)
    codes = random.choice(3, cases, p=[0.6, 0.3, 0.1])
    return as_singles(random.normal(codes[:, None] / 2, 1, (cases, features)).round(1)), codes


def splits_of(forest, node, table, codes):
    """Each split, with the cases that reach it."""
    if node < 0:
        return
    feature, threshold = forest.features[node], forest.thresholds[node]
    yield table, codes, feature, threshold
    for child, side in enumerate([table[:, feature] <= threshold, table[:, feature] > threshold]):
        yield from splits_of(forest, forest.children[node, child], table[side], codes[side])


def disorder(is_below, codes):
    return sum(side.sum() * entropy(np.bincount(codes[side])) for side in (is_below, ~is_below))


def test_each_split_has_the_most_gain_among_the_trees_own_cases_and_features():
    table, codes = problem(0)
    random = np.random.default_rng(0)
    copies = bootstrap(2, len(codes), random)
    forest = TreeGrower(table, codes).grow(copies, random, tried=2, share_features=False)
    checked = 0
    for root, seen, own in zip(forest.roots, copies, ([0, 1], [2, 3]), strict=True):
        for rows, labels, feature, threshold in splits_of(
            forest, root, table.repeat(seen, axis=0), codes.repeat(seen)
        ):
            cuts = [rows[:, f] <= value for f in own for value in np.unique(rows[:, f])[:-1]]
            least = min(disorder(cut, labels) for cut in cuts)
            assert feature in own
            assert disorder(rows[:, feature] <= threshold, labels) == pytest.approx(least)
            checked += 1
    assert checked > 20


@pytest.mark.parametrize("seed", range(4))
def test_an_ar_split_takes_the_feature_that_best_ranks_an_outlying_class(seed):
    table, codes = problem(seed)
    balance = np.bincount(codes).min() / np.bincount(codes).max()
    candidates = []
    for feature in range(4):
        for scores in (table[:, feature], -table[:, feature]):
            auc, own = max((metrics.roc_auc_score(codes == c, scores), c) for c in range(3))
            area = metrics.average_precision_score(codes == own, scores)
            cuts = [scores >= value for value in np.unique(scores)]
            f = [
                2 * (cut & (codes == own)).sum() / (cut.sum() + (codes == own).sum())
                for cut in cuts
            ]
            if not (cut := cuts[np.argmax(f)]).all():
                candidates.append((balance * auc + (1 - balance) * area, feature, cut))
    _, feature, cut = max(candidates, key=lambda candidate: candidate[0])
    copies = np.ones((1, len(codes)), np.int32)
    forest = TreeGrower(table, codes, "ar").grow(copies, np.random.default_rng(0), 4, True)
    assert forest.features[0] == feature
    assert len(set(cut == (table[:, feature] <= forest.thresholds[0]))) == 1


@pytest.mark.parametrize("quality", ["gain", "ar"])
def test_equal_cases_share_a_leaf_and_adjacent_or_huge_values_do_not(quality):
    low = np.nextafter(np.float32(1), np.float32(2))
    values = [-1e300, low, np.nextafter(low, np.float32(2)), 5, 5, 5, 1e300]
    table, codes = as_singles(np.array(values)[:, None]), np.array([1, 0, 1, 0, 0, 1, 0])
    copies = np.ones((1, 7), np.int32)
    forest = TreeGrower(table, codes, quality).grow(copies, np.random.default_rng(0), 1, True)
    expected = [1, 0, 1, 1 / 3, 1 / 3, 1 / 3, 0]
    np.testing.assert_allclose(forest.predict_proba(table)[:, 1], expected, rtol=1e-6)
