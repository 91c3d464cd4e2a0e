"""How well one number separates classes: information gain, and the AF and AR indices.

The paper's formulas for AF and AR are lost, so these are ours. With λ the smallest class's size
over the largest's, AF = λ·AUC + (1 - λ)·F and AR = λ·AUC + (1 - λ)·AUCPR, for one class against
the rest, where a low value speaks for that class. F is taken at its best threshold.
"""

import numpy as np
from scipy.special import xlogy

from streamclust.arrays import Flags, Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel

QUALITIES = ("gain", "af", "ar")
ALL_CLASSES = -1


def rate(
    values: Singles, codes: Indices, own_classes: Indices, quality: str
) -> tuple[Floats, Floats]:
    """The quality and best threshold of each row of `(features, cases)`.

    A row is rated for its own class against the rest; gain also takes `ALL_CLASSES`.
    """
    if quality not in QUALITIES:
        raise ValueError(f"quality must be one of {QUALITIES}, not {quality!r}")
    order = np.argsort(values, axis=1)
    tables = count_entropies(len(codes)), class_balance(codes)
    return _rate(values, order, codes, own_classes, QUALITIES.index(quality), *tables)


def class_balance(codes: Indices) -> float:
    """λ: 1 for classes of equal size, and near 0 when one is rare."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float(sizes.min() / sizes.max())


def count_entropies(cases: int) -> Floats:
    """n·log₂n for each count up to `cases`."""
    counts = np.arange(cases + 1.0)
    return np.asarray(xlogy(counts, counts) / np.log(2))


@step
def information_gain(
    values: Singles, codes: Indices, entropies: Floats, counts: Indices
) -> tuple[float, float]:
    """The best gain, in bits, and its threshold. `values` ascend; `counts` is (2, classes) room.

    Of equal gains, the one with the widest gap wins.
    """
    cases = len(values)
    counts[:] = 0
    for code in codes:
        counts[1, code] += 1
    within = 0.0
    for size in counts[1]:
        within += entropies[size]
    unsplit = entropies[cases] - within
    best, widest, threshold = 0.0, 0.0, float(values[cases - 1])
    for below in range(1, cases):
        code = codes[below - 1]
        left, right = counts[0, code], counts[1, code]
        within += entropies[left + 1] - entropies[left] + entropies[right - 1] - entropies[right]
        counts[0, code], counts[1, code] = left + 1, right - 1
        gap = values[below] - values[below - 1]
        gain = (unsplit + within - entropies[below] - entropies[cases - below]) / cases
        if gain > best - 1e-9 and gap > 0 and (gain > best + 1e-9 or gap > widest):
            best, widest, threshold = gain, gap, values[below - 1] + gap / 2
    return best, threshold


@step
def ranking_index(
    values: Singles, is_member: Flags | Indices, balance: float, uses_f: bool
) -> tuple[float, float]:
    """AF or AR, and the threshold of the best F. `values` ascend; `balance` is λ."""
    cases, members = len(values), 0
    for case in range(cases):
        members += is_member[case]
    hits = earlier_hits = earlier_seen = 0
    ordered_pairs = precision_area = best_f = 0.0
    threshold = float(values[cases - 1])
    for seen in range(1, cases + 1):
        hits += is_member[seen - 1]
        if seen < cases and values[seen] == values[seen - 1]:
            continue
        new_hits = hits - earlier_hits
        ordered_pairs += (seen - earlier_seen - new_hits) * (earlier_hits + new_hits / 2)
        if new_hits:
            precision_area += new_hits * hits / seen
            if 2 * hits > best_f * (seen + members):
                best_f = 2 * hits / (seen + members)
                threshold = (float(values[seen - 1]) + values[min(seen, cases - 1)]) / 2
        earlier_hits, earlier_seen = hits, seen
    auc = ordered_pairs / max(members * (cases - members), 1)
    rare_class_score = best_f if uses_f else precision_area / max(members, 1)
    return balance * auc + (1 - balance) * rare_class_score, threshold


@threaded_kernel
def _rate(
    values: Singles,
    order: Indices,
    codes: Indices,
    own_classes: Indices,
    quality: int,
    entropies: Floats,
    balance: float,
) -> tuple[Floats, Floats]:
    rows, cases = values.shape
    qualities, thresholds = np.empty(rows), np.empty(rows)
    ascending, sides = np.empty(cases, np.float32), np.empty(cases, np.int64)
    counts = np.empty((2, max(codes.max() + 1, 2)), np.int64)
    for row in range(rows):
        own = own_classes[row]
        for rank in range(cases):
            case = order[row, rank]
            ascending[rank] = values[row, case]
            sides[rank] = codes[case] if own == ALL_CLASSES else codes[case] == own
        if quality == 0:
            qualities[row], thresholds[row] = information_gain(ascending, sides, entropies, counts)
        else:
            qualities[row], thresholds[row] = ranking_index(ascending, sides, balance, quality == 1)
    return qualities, thresholds
