"""Slow, obvious versions of the kernels."""

import itertools

import numpy as np


def fuzzy_art(features, vigilance, choice=1e-3, learning_rate=1.0):
    """The paper's search loop, in float64."""
    weights, labels = [], []
    for record in features:
        coded = np.concatenate([record, 1 - record])
        overlaps = [np.minimum(coded, weight).sum() for weight in weights]
        choices = [o / (choice + w.sum()) for o, w in zip(overlaps, weights, strict=True)]
        for winner in sorted(range(len(weights)), key=lambda j: -choices[j]):
            if overlaps[winner] / coded.sum() >= vigilance:
                weight = weights[winner]
                weights[winner] = (
                    learning_rate * np.minimum(coded, weight) + (1 - learning_rate) * weight
                )
                break
        else:
            winner = len(weights)
            weights.append(coded)
        labels.append(winner)
    return np.array(labels)


def ward_partitions(distances, weights):
    """The groups after each join of Ward's method, each cost worked out from scratch."""

    def scatter(members):
        pairs = itertools.combinations(members, 2)
        total = sum(weights[a] * weights[b] * float(distances[a, b]) ** 2 for a, b in pairs)
        return total / sum(weights[member] for member in members)

    groups = [frozenset([index]) for index in range(len(weights))]
    while len(groups) > 1:
        a, b = min(
            itertools.combinations(groups, 2),
            key=lambda pair: scatter(pair[0] | pair[1]) - scatter(pair[0]) - scatter(pair[1]),
        )
        groups = [group for group in groups if group not in (a, b)] + [a | b]
        yield a | b
