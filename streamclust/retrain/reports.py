"""How a round of retraining ended, and each of its stages."""

from enum import StrEnum

import msgspec

from streamclust.observe.phrases import listed
from streamclust.retrain.cards import Model

_LISTED_CLASSES = 5


class Outcome(StrEnum):
    """Of a round."""

    PROMOTED = "promoted"
    KEPT = "kept"
    WAITING = "waiting"
    HELD = "held"
    FAILED = "failed"


class StageOutcome(StrEnum):
    WON = "won"
    DONE = "done"  # of a step that does not compete
    LOST = "lost"
    GAVE_UP_A_CLASS = "gave_up_a_class"
    TOO_SLOW = "too_slow"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"


class StepFailed(Exception):
    def __init__(self, outcome: StageOutcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome = outcome


class StageReport(msgspec.Struct):
    stage: str
    outcome: StageOutcome = StageOutcome.DONE
    seconds: float = 0.0
    score: float | None = None
    detail: str = ""

    @property
    def has_failed(self) -> bool:
        failures = (StageOutcome.CRASHED, StageOutcome.TIMED_OUT, StageOutcome.OUT_OF_MEMORY)
        return self.outcome in failures

    def __str__(self) -> str:
        score = "" if self.score is None else f", balanced accuracy {self.score:.3f}"
        outcome = f"{self.outcome.replace('_', ' ')} in {self.seconds:.1f} s{score}"
        return f"{self.stage}: {outcome}" + (f"; {self.detail}" if self.detail else "")


class Round(msgspec.Struct):
    outcome: Outcome
    reason: str
    waiting: dict[str, int] = {}
    stages: list[StageReport] = []
    winner: Model | None = None

    def __str__(self) -> str:
        waiting = [f"{name!r} ({count})" for name, count in self.waiting.items()]
        note = f"; too few windows of {listed(waiting, _LISTED_CLASSES)}" if waiting else ""
        return f"{self.outcome}, as {self.reason}{note}"
