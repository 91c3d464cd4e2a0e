"""How well diversified shapelets classify.

python -m benchmarks.series.shapelets accuracy|qualities|paper
"""

import sys

import numpy as np
from sklearn.base import clone

from benchmarks.series.archive import BALANCED, IMBALANCED, MULTIVARIATE, split
from benchmarks.series.scoring import mean_of, print_row, scores_on
from streamclust.series import DivTopKShapeletClassifier, DivTopKShapeletTransform
from streamclust.series.quality import QUALITIES
from streamclust.series.tabular.hesca import hesca_members

PAPERS_SETS = [
    "ECGFiveDays", "GunPoint", "SonyAIBORobotSurface1", "SyntheticControl", "Trace", "TwoLeadECG",
]  # fmt: skip
PAPERS_CLASSIFIERS = [
    "C4.5", "1-NN", "naive Bayes", "Bayesian network", "random forest", "rotation forest",
]  # fmt: skip
SEEDS = 5


def accuracy():
    print_row("Sets", "Accuracy", "Balanced accuracy", "Log loss")
    for title, names in [("Univariate", IMBALANCED + BALANCED), ("Multivariate", MULTIVARIATE)]:
        scores = [scores_on(name, DivTopKShapeletClassifier(random_state=0)) for name in names]
        print_row(title, *mean_of(scores, "accuracy", "balanced_accuracy", "log_loss"))


def qualities():
    """Gain, AF and AR on the imbalanced sets, in both forms."""
    figures = "balanced_accuracy", "f", "g_mean", "auc", "aucpr"
    print_row("Form", "Quality", *figures)
    forms = {"default": DivTopKShapeletClassifier, "published": DivTopKShapeletClassifier.paper}
    for form, make in forms.items():
        for quality in QUALITIES:
            scores = [scores_on(name, make(quality=quality, random_state=0)) for name in IMBALANCED]
            print_row(form, quality, *mean_of(scores, *figures))


def paper():
    """Each classifier's accuracy on the raw series, and on the distances to nine shapelets."""
    print_row("Set", *PAPERS_CLASSIFIERS)
    improved = 0
    for name in PAPERS_SETS:
        runs = np.mean([_without_and_with(name, seed) for seed in range(SEEDS)], axis=0)
        print_row(name, *(f"{without:.2f} → {with_:.2f}" for without, with_ in runs.T))
        improved += int((runs[1] > runs[0]).sum())
    print(f"The transform improves {improved} of {len(PAPERS_SETS) * len(PAPERS_CLASSIFIERS)}.")


def _without_and_with(name, seed):
    (X, y), (test, truth) = split(name, "TRAIN"), split(name, "TEST")
    transform = DivTopKShapeletTransform.paper(random_state=seed).fit(X, y)
    members = hesca_members(random_state=seed)
    return [
        [clone(members[member]).fit(table, y).score(later, truth) for member in PAPERS_CLASSIFIERS]
        for table, later in [(X[:, 0], test[:, 0]), map(transform.transform, (X, test))]
    ]


if __name__ == "__main__":
    {"accuracy": accuracy, "qualities": qualities, "paper": paper}[sys.argv[1]]()
