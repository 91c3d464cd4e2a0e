import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics

from streamclust.series.quality import ALL_CLASSES, rate


def tied_values(seed):
    random = np.random.default_rng(seed)
    codes = np.r_[0, 1, 2, random.choice(3, 37, p=[0.6, 0.3, 0.1])]
    return (random.normal(size=40) - (codes == 2)).round(1).astype(np.float32), codes


def gain_at(values, codes, threshold):
    sides = [codes[values <= threshold], codes[values > threshold]]
    after = sum(len(side) * entropy(np.bincount(side), base=2) for side in sides if len(side))
    return entropy(np.bincount(codes), base=2) - after / len(codes)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("own", [ALL_CLASSES, 2])
def test_gain_is_the_best_over_all_thresholds(seed, own):
    values, codes = tied_values(seed)
    sides = codes if own == ALL_CLASSES else (codes == own).astype(int)
    (gain,), (threshold,) = rate(values[None], codes, np.array([own]), "gain")
    assert gain == pytest.approx(max(gain_at(values, sides, value) for value in values))
    assert gain == pytest.approx(gain_at(values, sides, threshold))


@pytest.mark.parametrize("seed", range(5))
def test_af_and_ar_blend_scikit_learns_metrics(seed):
    values, codes = tied_values(seed)
    is_rare, balance = codes == 2, np.bincount(codes).min() / np.bincount(codes).max()
    auc = metrics.roc_auc_score(is_rare, -values)
    best_f = max(metrics.f1_score(is_rare, values <= value) for value in np.unique(values))
    aucpr = metrics.average_precision_score(is_rare, -values)
    for quality, score in [("af", best_f), ("ar", aucpr)]:
        (index,), (threshold,) = rate(values[None], codes, np.array([2]), quality)
        assert index == pytest.approx(balance * auc + (1 - balance) * score)
        assert metrics.f1_score(is_rare, values <= threshold) == pytest.approx(best_f)
