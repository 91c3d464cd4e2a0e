import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from streamclust.replay import scores
from streamclust.replay.scores import Agreement


@pytest.mark.parametrize(("n_clusters", "n_labels"), [(7, 4), (1, 3), (3, 1), (1, 1)])
def test_scores_built_in_batches_equal_scikit_learns(n_clusters, n_labels):
    chance = np.random.default_rng(0)
    labels = chance.integers(n_labels, size=1_000)
    clusters = (labels + chance.integers(2, size=1_000)) % n_clusters
    agreement = Agreement()
    # One label comes as 1.0 in a batch of numbers and as "1" in a batch that also holds text.
    agreement.add(pl.Series(clusters[:300]), pl.Series(labels[:300], dtype=pl.Float64))
    agreement.add(pl.Series(clusters[300:]), pl.Series(labels[300:]).cast(pl.String))
    agreement.add(pl.Series([0, 0]), pl.Series([None, float("nan")]))
    table = metrics.cluster.contingency_matrix(labels, clusters)
    assert agreement.scores() == pytest.approx(
        {
            "purity": table.max(axis=0).sum() / 1_000,
            "nmi": metrics.normalized_mutual_info_score(labels, clusters),
            "rand_index": metrics.rand_score(labels, clusters),
        }
    )


def test_a_label_with_endless_values_is_not_scored(monkeypatch):
    monkeypatch.setattr(scores, "MAX_LABELS", 3)
    agreement = Agreement()
    agreement.add(pl.Series([0] * 4), pl.Series([0.1, 0.2, 0.3, 0.4]))
    assert agreement.too_many_labels
    assert not agreement
