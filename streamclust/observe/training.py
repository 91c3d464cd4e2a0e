"""The trainer's Prometheus metrics. Only class names come from users."""

from collections.abc import Iterable, Mapping

from streamclust.observe.registry import MAX_LABELS, Instruments, process_registry


class TrainerMetrics(Instruments):
    def __init__(self, outcomes: Iterable[str]) -> None:
        super().__init__(process_registry())
        self.rounds = self._counter("retrain_rounds", "Rounds of retraining.", "outcome")
        for outcome in outcomes:
            self.rounds.labels(outcome)
        self._stage_runs = self._counter("stage_runs", "How stages ended.", "stage", "outcome")
        self._stage_seconds = self._gauge("stage_seconds", "A stage's latest time.", "stage")
        self._stage_score = self._gauge("stage_score", "Its latest balanced accuracy.", "stage")
        self._sampled = self._gauge("sample_windows", "Windows in the sample.", "class")
        self._classes: set[str] = set()
        self.waiting = self._gauge("waiting_classes", "Classes with too few windows to learn.")
        self.unreadable = self._counter("unreadable_messages", "Messages passed over.", "topic")
        for topic in "labels", "control", "windows", "sample":
            self.unreadable.labels(topic)  # `increase` misses the step that starts a series
        self.published = self._gauge("published_version", "The version that should be in service.")
        self.held = self._gauge("model_held", "1 while an operator holds that version.")
        self.recoveries = self._counter("recoveries", "Rebuilds of the sample after a failure.")

    def count_stage(self, stage: str, outcome: str, seconds: float, score: float | None) -> None:
        self._stage_runs.labels(stage, outcome).inc()
        self._stage_seconds.labels(stage).set(seconds)
        self._stage_score.labels(stage).set(float("nan") if score is None else score)

    def set_sample(self, counts: Mapping[str, int]) -> None:
        """The series of any class that is left out is removed."""
        largest = sorted(counts, key=lambda name: -counts[name])[:MAX_LABELS]
        for name in self._classes.difference(largest):
            self._sampled.remove(name)
        for name in largest:
            self._sampled.labels(name).set(counts[name])
        self._classes = set(largest)
