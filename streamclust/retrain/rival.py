"""The model in service, as the one to beat."""

import numpy as np

from streamclust.pipeline.windows import Texts
from streamclust.retrain.cards import FROM_FILE, Card
from streamclust.retrain.holdout import Holdout
from streamclust.retrain.labels import Source
from streamclust.retrain.sample import places_by_class

MARGIN = 0.005  # of balanced accuracy, by which a challenger must win
# A class is given up if less than this share of its recall is left.
_LEAST_RECALL_KEPT = 1 / 2


def rival_recalls(card: Card, holdout: Holdout, predicted: Texts) -> dict[str, float]:
    """On a window that it may have learnt, it gets no more credit than it earned in its trial.

    Otherwise it would have every rare class by heart, and nothing could ever replace it.
    """
    later = holdout.windows[holdout.later]
    learnt_to = [card.learnt_to.get(partition, -1) for partition in later.partition.tolist()]
    seen = later.first <= np.array(learnt_to)
    recalls = {}
    for name, group in places_by_class(holdout.classes[holdout.later]).items():
        hits = predicted[group] == name
        credit = min(hits[seen[group]].sum(), card.recalls.get(name, 1) * seen[group].sum())
        recalls[name] = float(credit + hits[~seen[group]].sum()) / len(group)
    return recalls


def score_to_beat(rival_score: float | None, holdout: Holdout) -> float:
    least = 1 / len(holdout.counts)  # chance
    if holdout.is_of_states:
        least = (least + 1) / 2  # Nobody asked for these classes, so they must be clear.
    return max(rival_score or 0, least) + MARGIN


def unlearnable(card: Card, holdout: Holdout, background: str) -> list[str]:
    """Its classes that no successor could name, unless their labels were simply taken back."""
    if Source.CLUSTER.name.lower() in card.sources:
        return []
    absent = card.classes.keys() - holdout.counts.keys() - {background}
    return sorted(absent if card.stage == FROM_FILE else absent & holdout.waiting.keys())


def given_up(recalls: dict[str, float], rivals: dict[str, float], holdout: Holdout) -> list[str]:
    """The classes on which a challenger does far worse.

    States come and go, and a rival that is no better than chance has none to lose.
    """
    if holdout.is_of_states or sum(rivals.values()) <= 1:
        return []
    return [name for name, recall in rivals.items() if recalls[name] < recall * _LEAST_RECALL_KEPT]
