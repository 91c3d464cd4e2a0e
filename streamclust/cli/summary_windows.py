"""What a replay with windows learnt to name, as text and as totals."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from streamclust.retrain.labels import Source
from streamclust.retrain.reports import Outcome

if TYPE_CHECKING:
    from streamclust.replay.retraining import Retraining

# Lays out a text behind the start of its first line.
Wrap: TypeAlias = Callable[[str, str], list[str]]

_LISTED_CLASSES = 12
_SOURCES = {
    Source.TOPIC: "by --labels",
    Source.FIELD: "by the label field",
    Source.BACKGROUND: "as the background",
    Source.CLUSTER: "by their clusters' ids",
    Source.PENDING: "unlabelled",
    Source.NOVEL: "left out as novel",
    Source.RECURRING: "left out as like a labelled incident",
    Source.STRADDLING: "left out for straddling labels",
    Source.BETWEEN_STATES: "left out as between states",
}


def totals(retraining: "Retraining") -> dict[str, Any]:
    promotions = [
        {
            "records": records,
            "cause": cause,
            "model": card.version,
            "stage": card.stage,
            "score": card.score,
            "rival_score": card.rival_score,
            "channels": card.channels,
            "classes": card.classes,
        }
        for records, cause, card in retraining.promotions
    ]
    return {
        "windows": retraining.windows,
        "irregularities": dict(retraining.irregular),
        "balanced_accuracy": retraining.balanced_accuracy,
        "recalls": retraining.recalls,
        "confusion": retraining.confusion,
        "rounds": dict(retraining.rounds),
        "failures": retraining.failures,
        "waiting": retraining.retrainer.shortfalls,
        "promotions": promotions,
    }


def sections(retraining: "Retraining", wrap: Wrap) -> list[Iterator[str]]:
    return [_windows(retraining, wrap), _rounds(retraining, wrap), _scores(retraining, wrap)]


def _windows(retraining: "Retraining", wrap: Wrap) -> Iterator[str]:
    yield f"{retraining.windows:,} windows"
    sources = (f"{n:,} {_SOURCES[source]}" for source, n in sorted(retraining.sources.items()))
    yield from wrap("  labelled    ", ", ".join(sources))
    irregular = (f"{count:,} {kind}" for kind, count in retraining.irregular.items() if count)
    yield from wrap("  irregular   ", ", ".join(irregular))


def _rounds(retraining: "Retraining", wrap: Wrap) -> Iterator[str]:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in retraining.rounds.items())
    yield f"Rounds of retraining: {outcomes or 'none, as there were too few windows'}"
    for records, cause, card in retraining.promotions:
        rival = "" if card.rival_score is None else f" against {card.rival_score:.3f}"
        yield from wrap(
            f"  model {card.version:<5} ",
            f"at record {records:,}, on {cause}: {card.stage} scored {card.score:.3f}{rival}, "
            f"with {len(card.classes)} classes, from {', '.join(card.channels)}",
        )
    for stage, failure in retraining.failures.items():
        yield from wrap("  failed      ", f"{stage}: {failure}")
    for name, reason in list(retraining.retrainer.shortfalls.items())[:_LISTED_CLASSES]:
        yield from wrap("  waiting     ", f"{name!r}: {reason}")
    if (last := retraining.last_round) and (last.waiting or last.outcome != Outcome.PROMOTED):
        yield from wrap("  the last    ", str(last))


def _scores(retraining: "Retraining", wrap: Wrap) -> Iterator[str]:
    if (score := retraining.balanced_accuracy) is None:
        return
    tested = Counter({name: sum(row.values()) for name, row in retraining.confusion.items()})
    yield f"Test, then train, on {tested.total():,} windows: balanced accuracy {score:.3f}"
    largest = [name for name, _ in tested.most_common(_LISTED_CLASSES)]
    recalls = retraining.recalls
    yield from wrap("  recall      ", ", ".join(f"{c} {recalls[c]:.2f}" for c in largest))
