"""What a vote is worth, given how the voter did on cases that it had not seen."""

from collections.abc import Callable

from streamclust.series.scores import Scores


def three_metric_mean(scores: Scores) -> float:
    """IMHIVE-COTE's weight."""
    return (scores.auc + scores.aucpr + scores.g_mean) / 3


WEIGHTINGS: dict[str, Callable[[Scores], float]] = {
    "imbalance": three_metric_mean,
    "accuracy": lambda scores: scores.accuracy,
}
