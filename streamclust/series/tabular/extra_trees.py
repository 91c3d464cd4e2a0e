"""Extremely randomised trees that try sixteen features at once, with out-of-bag votes."""

from dataclasses import replace

import numpy as np

from streamclust.arrays import Codes, Floats, Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.lanes import WIDTH, Lanes, load, multiply_add, splat, store, where
from streamclust.series.sampling import class_cap, shuffled_classes
from streamclust.series.tabular.forest import Forest
from streamclust.series.work import run_tasks

_FOLDS = 10
_MOST_CASES_A_TREE = 1000
_TRIED_SHARE = 0.1
_MOST_TRIED_BLOCKS = 32


def grow_extra_trees(
    table: Singles, codes: Indices, trees: int, random: np.random.Generator, n_jobs: int | None
) -> tuple[Forest, Floats]:
    """The forest, and each case's votes from the trees that were grown without it.

    Trees come in rounds of ten, and each tree of a round leaves out another tenth of each class.
    """
    blocks = -(-table.shape[1] // WIDTH)
    # Neighbouring features are often alike, and a block should hold sixteen different ones.
    columns = np.resize(random.permutation(table.shape[1]), blocks * WIDTH).astype(np.int32)
    blocked = np.ascontiguousarray(table[:, columns].reshape(-1, blocks, WIDTH).swapaxes(0, 1))
    tried = int(np.clip(np.ceil(blocks * _TRIED_SHARE), 1, _MOST_TRIED_BLOCKS))
    cap = class_cap(np.bincount(codes), _MOST_CASES_A_TREE)

    def grow_round(random: np.random.Generator) -> tuple[Forest, Floats]:
        by_class = shuffled_classes(codes, random)
        order = np.concatenate(by_class)
        folds = (np.arange(len(order)) + random.integers(_FOLDS)) % _FOLDS
        is_sampled = np.concatenate([np.arange(len(cases)) < cap for cases in by_class])
        grown, votes = [], np.empty((len(codes), len(by_class)))
        for fold in range(_FOLDS):
            cases, left_out = order[is_sampled & (folds != fold)], order[folds == fold]
            sizes = np.bincount(codes[cases], minlength=len(by_class))
            weights = (1 / np.maximum(sizes, 1)).astype(np.float32)
            tree = Forest(*_grow(blocked, cases, codes, weights, tried, random))
            grown.append(replace(tree, features=columns[tree.features]))
            votes[left_out] = grown[-1].predict_proba(table[left_out])
        return Forest.joined(grown), votes

    rounds = run_tasks(grow_round, random.spawn(-(-trees // _FOLDS)), n_jobs, "Trees")
    forest = Forest.joined([grown for grown, _ in rounds])
    return forest, np.mean([votes for _, votes in rounds], axis=0)


@step
def _try_block(
    block: Singles, cases: Indices, codes: Indices, weights: Singles, shares: Lanes
) -> tuple[Lanes, Lanes]:
    """Thresholds at `shares` of each feature's range, and the Gini purity that they leave.

    `cases` are grouped by class. A threshold that splits nothing has a purity of 0.
    """
    low = high = load(block, cases[0] * WIDTH)
    for case in cases:
        values = load(block, case * WIDTH)
        low, high = min(low, values), max(high, values)
    thresholds = multiply_add(high - low, shares, low)
    left = right = left_squares = right_squares = below = splat(0)
    run_start = 0
    for index, case in enumerate(cases):
        below += load(block, case * WIDTH) <= thresholds
        if index + 1 == len(cases) or codes[cases[index + 1]] != codes[case]:
            to_left = below * weights[codes[case]]
            to_right = (index + 1 - run_start - below) * weights[codes[case]]
            left, left_squares = left + to_left, multiply_add(to_left, to_left, left_squares)
            right, right_squares = right + to_right, multiply_add(to_right, to_right, right_squares)
            below, run_start = splat(0), index + 1
    return thresholds, where(right > 0, left_squares / left + right_squares / max(right, 1e-30), 0)


@threaded_kernel
def _grow(
    blocked: Singles,
    cases: Indices,
    codes: Indices,
    weights: Singles,
    tried: int,
    random: np.random.Generator,
) -> tuple[Codes, Codes, Singles, Codes, Singles]:
    """One tree, as a Forest's arrays. `cases` are grouped by class, and are reordered."""
    most = len(cases) + 1
    features, thresholds = np.empty(most, np.int32), np.empty(most, np.float32)
    links, leaves = np.empty(2 * most + 1, np.int32), np.zeros((most, len(weights)), np.float32)
    lanes, spare = np.empty((3, WIDTH), np.float32), np.empty_like(cases)
    splits = leaf_count = 0
    pending = [(0, len(cases), 0)]
    while pending:
        first, end, link = pending.pop()
        node = cases[first:end]
        best = np.float32(0)
        for attempt in range(tried + len(blocked) if codes[node[0]] != codes[node[-1]] else 0):
            if attempt >= tried and best > 0:
                break
            # If none of the random blocks can split the node, each block gets a turn.
            block = int(random.random() * len(blocked)) if attempt < tried else attempt - tried
            for lane in range(WIDTH):
                lanes[0, lane] = random.random()
            cuts, purities = _try_block(blocked[block], node, codes, weights, load(lanes, 0))
            store(lanes, WIDTH, cuts)
            store(lanes, 2 * WIDTH, purities)
            for lane in range(WIDTH):
                if lanes[2, lane] > best:
                    best, thresholds[splits] = lanes[2, lane], lanes[1, lane]
                    features[splits] = block * WIDTH + lane
        if best == 0:
            total = np.float32(0)
            for case in node:
                leaves[leaf_count, codes[case]] += weights[codes[case]]
                total += weights[codes[case]]
            for code in range(len(weights)):
                leaves[leaf_count, code] /= total
            links[link] = ~leaf_count
            leaf_count += 1
            continue
        block, lane = divmod(features[splits], WIDTH)
        below = above = 0
        for case in node:
            if blocked[block, case, lane] <= thresholds[splits]:
                node[below], below = case, below + 1
            else:
                spare[above], above = case, above + 1
        for index in range(above):
            node[below + index] = spare[index]
        links[link] = splits
        pending.append((first, first + below, 2 * splits + 1))
        pending.append((first + below, end, 2 * splits + 2))
        splits += 1
    children = links[1 : 2 * splits + 1].reshape(-1, 2)
    return links[:1], features[:splits], thresholds[:splits], children, leaves[:leaf_count]
