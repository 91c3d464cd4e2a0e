"""Ridge regression on many more features than cases, as a calibrated classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import threaded_kernel
from streamclust.series.lanes import WIDTH, load, multiply_add, splat, store
from streamclust.series.sampling import shuffled_classes
from streamclust.series.stored import Storable, is_array
from streamclust.series.tabular.calibration import Calibration
from streamclust.series.work import one_blas_thread, run_tasks, spans, with_progress

# Relative to a feature's variance, summed over the features.
_PENALTIES = np.logspace(-3, 1.5, 10)
# With no two classes of several cases, leaving one out always favours the greatest penalty.
_UNTESTED_PENALTIES = np.array([0.1])
# In standard deviations: no single strange feature may decide a case.
_FARTHEST = 3.0
_LEAST_DEVIATION = 1e-5
# An exact fit takes the cube of the cases, so larger sets are fitted in shards and averaged.
_SHARD_CASES = 1000
_LEAST_OF_A_CLASS = 50
_FEATURES_PER_TASK = 4096


@dataclass(frozen=True, eq=False)
class RidgeVote(Storable):
    """A case's scores are `weights @ clip((features - centres) * scales) + intercepts`."""

    centres: Singles
    scales: Singles
    weights: Singles  # (classes, features in whole lanes)
    intercepts: Floats
    calibration: Calibration

    @classmethod
    def fit(
        cls,
        table_of: Callable[[Indices], Singles],
        codes: Indices,
        importances: Singles,
        random: np.random.Generator,
        n_jobs: int | None,
        is_balanced: bool = True,
    ) -> tuple[Self, Floats]:
        """The model, and each case's leave-one-out probabilities.

        `table_of` gives some cases' features, in an array that may be overwritten.
        `importances` are the features' prior variances, in any unit.
        """
        shards, targets = _shards(codes, random), np.eye(codes.max() + 1)[codes]
        classes, features = targets.shape[1], len(importances)
        weights = np.zeros((classes, -(-features // WIDTH) * WIDTH), np.float32)
        intercepts, left_out = np.zeros(classes), np.zeros(targets.shape)
        penalties = _PENALTIES if np.sum(np.bincount(codes) > 1) > 1 else _UNTESTED_PENALTIES
        with one_blas_thread():
            for cases in with_progress(shards, "Ridge", len(shards)):
                table = table_of(cases)
                if cases is shards[0]:
                    centres, scales = _standardisation(table)
                    used = importances * (scales > 0)
                    roots = np.sqrt(used / max(used.sum(), 1e-9))
                table -= centres
                table *= scales
                np.clip(table, -_FARTHEST, _FARTHEST, out=table)
                table *= roots
                duals, intercept, scores = solve(_gram(table, n_jobs), targets[cases], penalties)
                weights[:, :features] += duals.T.astype(np.float32) @ table * roots / len(shards)
                intercepts += intercept / len(shards)
                left_out[cases] += scores
        left_out /= np.bincount(np.concatenate(shards))[:, None]
        calibration = Calibration.of(left_out, codes, is_balanced=is_balanced)
        return cls(centres, scales, weights, intercepts, calibration), calibration.apply(left_out)

    def predict_proba(self, table: Singles) -> Floats:
        if table.shape[1] != len(self.centres):
            raise ValueError(f"{len(self.centres)} features are needed, not {table.shape[1]}")
        scores = _score(np.ascontiguousarray(table), self.centres, self.scales, self.weights)
        return self.calibration.apply(scores + self.intercepts)

    def _is_sound(self) -> bool:
        features = len(self.centres)
        return (
            is_array(self.centres, np.float32, features)
            and is_array(self.scales, np.float32, features)
            and is_array(self.weights, np.float32, None, -(-features // WIDTH) * WIDTH)
        )


def solve(
    gram: Floats, targets: Floats, penalties: Floats = _PENALTIES
) -> tuple[Floats, Floats, Floats]:
    """Dual weights, intercepts and leave-one-out scores, at the penalty of least such error."""
    means, mean_target = gram.mean(axis=0), targets.mean(axis=0)
    eigenvalues, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
    eigenvalues = np.maximum(eigenvalues, 0)
    rotated, squares = vectors.T @ (targets - mean_target), vectors**2
    fits = []
    for penalty in penalties:
        duals = vectors @ (rotated / (eigenvalues + penalty)[:, None])
        one_less_leverage = squares @ (penalty / (eigenvalues + penalty)) - 1 / len(gram)
        fits.append((duals, penalty * duals / np.maximum(one_less_leverage, 1e-12)[:, None]))
    duals, errors = min(fits, key=lambda fit: float((fit[1] ** 2).sum()))
    return duals, mean_target - means @ duals, targets - errors


def _shards(codes: Indices, random: np.random.Generator) -> list[Indices]:
    """Each case is in one shard at least, and a rare class is whole in all of them."""
    count = -(-len(codes) // _SHARD_CASES)
    by_class = shuffled_classes(codes, random)
    least = min(_LEAST_OF_A_CLASS, _SHARD_CASES // (2 * len(by_class)))
    shares = [min(max(-(-len(cases) // count), least), len(cases)) for cases in by_class]
    return [
        np.concatenate(
            [
                cases.take(shard * share + np.arange(share), mode="wrap")
                for cases, share in zip(by_class, shares, strict=True)
            ]
        )
        for shard in range(count)
    ]


def _standardisation(table: Singles) -> tuple[Singles, Singles]:
    # Sums of differences from one row are exact for a constant feature, in float32 too.
    shifted = table - table[0]
    means = shifted.mean(axis=0)
    variances = np.einsum("ij,ij->j", shifted, shifted) / len(table) - means**2
    deviations = np.sqrt(np.maximum(variances, 0))
    scales = (deviations > _LEAST_DEVIATION) / np.maximum(deviations, _LEAST_DEVIATION)
    return means + table[0], scales


def _gram(table: Singles, n_jobs: int | None) -> Floats:
    pieces = spans(table.shape[1], _FEATURES_PER_TASK)
    parts = run_tasks(lambda piece: table[:, piece] @ table[:, piece].T, pieces, n_jobs, "Ridge")
    return np.asarray(np.sum(parts, axis=0, dtype=np.float64))


@threaded_kernel
def _score(table: Singles, centres: Singles, scales: Singles, weights: Singles) -> Floats:
    """Unlike a BLAS product, this gives a case the same bits in a batch of any size."""
    classes, width = weights.shape
    standard, lanes = np.zeros(width, np.float32), np.empty(WIDTH, np.float32)
    scores, farthest = np.zeros((len(table), classes)), np.float32(_FARTHEST)
    for case in range(len(table)):
        for feature in range(table.shape[1]):
            value = (table[case, feature] - centres[feature]) * scales[feature]
            standard[feature] = min(max(value, -farthest), farthest)
        for code in range(classes):
            total = splat(0)
            for first in range(0, width, WIDTH):
                own = load(weights, code * width + first)
                total = multiply_add(load(standard, first), own, total)
            store(lanes, 0, total)
            for lane in range(WIDTH):
                scores[case, code] += lanes[lane]
    return scores
