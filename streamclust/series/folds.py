"""Cross-validation that copes with classes smaller than the number of folds."""

from collections.abc import Callable

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.series.base import draw_seed
from streamclust.series.work import run_tasks


def stratified_folds(codes: Indices, count: int, generator: np.random.Generator) -> list[Indices]:
    """The cases of each fold: every class is shuffled and dealt round."""
    if count < 2:
        raise ValueError(f"cross-validation needs 2 or more folds, not {count}")
    dealt = np.lexsort((generator.random(len(codes)), codes))
    return [np.sort(dealt[fold::count]) for fold in range(min(count, len(codes)))]


def cross_validate(
    judge: Callable[[Indices, Indices, Indices, int], Floats],
    codes: Indices,
    count: int,
    generator: np.random.Generator,
    n_jobs: int | None = 1,
) -> Floats:
    """Each case's probabilities, `(cases, ..., classes)`, from a model that left it out.

    `judge(training, training_codes, held_out, seed)` fits to some cases and gives the
    probabilities of others. It sees two or more classes, numbered from 0 without a gap.
    """
    folds = stratified_folds(codes, count, generator)
    seeds = [draw_seed(generator) for _ in folds]
    classes = np.eye(codes.max() + 1)

    def run(fold: int) -> Floats | None:
        training = np.delete(np.arange(len(codes)), folds[fold])
        present, training_codes = np.unique(codes[training], return_inverse=True)
        if len(present) < 2:
            return None
        return judge(training, training_codes, folds[fold], seeds[fold]) @ classes[present]

    judged = run_tasks(run, range(len(folds)), n_jobs, "Cross-validating")
    shape = next((part.shape[1:] for part in judged if part is not None), (len(classes),))
    probabilities = np.zeros((len(codes), *shape))
    for held_out, part in zip(folds, judged, strict=True):
        only_class_left = classes[np.delete(codes, held_out)[0]]
        probabilities[held_out] = only_class_left if part is None else part
    return probabilities
