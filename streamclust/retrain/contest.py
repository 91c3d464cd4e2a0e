"""One round: select channels, try each stage on the later windows, and refit a winner."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamclust.arrays import Floats
from streamclust.pipeline.classifier import filled
from streamclust.pipeline.sliding import TIME
from streamclust.retrain import stages
from streamclust.retrain.cards import FROM_FILE, MAX_MODEL_BYTES, Card, Confusion, Model, recalls_of
from streamclust.retrain.holdout import Holdout
from streamclust.retrain.labels import Source
from streamclust.retrain.reports import Outcome, Round, StageReport, StepFailed
from streamclust.retrain.reports import StageOutcome as Ended
from streamclust.retrain.rival import MARGIN, given_up, rival_recalls, score_to_beat, unlearnable
from streamclust.retrain.settings import RetrainSettings
from streamclust.retrain.steps import Runner

T = TypeVar("T")

SELECTION, RIVAL, SKETCHES = "channels", "in-service", "sketches"
_LEAST_EFFORT = 0.02
_EFFORTS_TRIED = 3
_UNSTEADY = "dropped: either the earlier or the later windows have no readings of it"
_CHANNEL_NUMBER = re.compile(r"(?<=repeats )channel (\d+)$")
_HEADROOM = 0.7  # of the budget, aimed at when effort is cut, since a refitted model is larger


class _Entry(NamedTuple):
    report: StageReport
    recipe: stages.Recipe
    confusion: Confusion

    @property
    def recalls(self) -> dict[str, float]:
        return recalls_of(self.confusion)


class Contest:
    """`efforts` has each stage's effort, which is cut to suit the budget and kept for next time."""

    def __init__(
        self, holdout: Holdout, settings: RetrainSettings, run: Runner, efforts: dict[str, float]
    ) -> None:
        self._holdout = holdout
        self._settings = settings
        self._run = run
        self._efforts = efforts
        self._reports: list[StageReport] = []
        self._later = holdout.windows[holdout.later].compacted()
        self._budget = settings.predict_budget or holdout.windows.spare or np.inf
        self._rival_score: float | None = None
        self._rival_recalls: dict[str, float] = {}
        self._reasons: dict[str, str] = {}

    def hold(self, rival: Model | None) -> Round:
        try:
            if early := self._face(rival):
                return early
            channels, usual, cases = self._select_channels()
        except StepFailed as failure:
            return self._end(Outcome.FAILED, f"{self._reports[-1].stage}: {failure}")
        recipes = [
            stages.Recipe(stage, self._efforts.get(stage, 1.0), channels, usual)
            for stage in dict.fromkeys(self._settings.stages)
        ]
        entries = [entry for recipe in recipes if (entry := self._enter(recipe, cases))]
        for entry in sorted(entries, key=lambda entry: -fmean(entry.recalls.values())):
            if self._beats_rival(entry) and (winner := self._refit(entry, cases)):
                entry.report.outcome = Ended.WON
                winner = self._with_sketches(winner, cases)
                return self._end(Outcome.PROMOTED, f"{entry.report.stage} won", winner)
        tried = [report for report in self._reports if report.stage in self._settings.stages]
        if all(report.has_failed for report in tried):
            return self._end(Outcome.FAILED, "every stage failed")
        if all(report.has_failed or report.outcome == Ended.TOO_SLOW for report in tried):
            reason = f"no stage is within a predict_budget of {self._budget:,.0f} µs"
            return self._end(Outcome.KEPT, f"{reason}: raise that, or the hop")
        return self._end(Outcome.KEPT, "no stage won")

    def _face(self, rival: Model | None) -> Round | None:
        """Score the model in service. Returns the round's end, if that settles it."""
        if not rival:
            return None
        report = self._report(RIVAL)
        predicted = self._step(report, stages.try_rival, rival.content, self._later)
        if predicted is None:
            report.outcome, report.detail = Ended.CRASHED, "it cannot be loaded"
            return None
        self._rival_recalls = rival_recalls(rival.card, self._holdout, predicted)
        self._rival_score = report.score = fmean(self._rival_recalls.values())
        if lost := unlearnable(rival.card, self._holdout, self._settings.background):
            reason = f"the model in service names {lost[0]!r}, which has too few windows to learn"
            if rival.card.stage == FROM_FILE:
                reason += " (`retrain --once --force` replaces it even so)"
            return self._end(Outcome.WAITING, reason)
        if self._rival_score + MARGIN >= 1:
            return self._end(Outcome.KEPT, "the model in service cannot be bettered")
        return None

    def _select_channels(self) -> tuple[list[str], Floats, Floats]:
        holdout, report = self._holdout, self._report(SELECTION)
        cases = holdout.windows.readings(holdout.windows.channels)
        # One that has come or gone would tell the classes apart by their age alone.
        absent = [np.isnan(cases[p]).all(axis=(0, 2)) for p in (holdout.earlier, holdout.later)]
        if not len(reported := np.flatnonzero(~(absent[0] | absent[1]))):
            report.outcome, report.detail = Ended.CRASHED, "no channel has lasted"
            raise StepFailed(report.outcome, report.detail)
        cases = cases[:, reported]
        usual = np.nanmedian(cases[holdout.earlier], axis=(0, 2))
        cases = filled(cases, usual)
        earlier = cases[holdout.earlier], holdout.classes[holdout.earlier]
        chosen, reasons = self._step(report, stages.select_channels, *earlier)
        names = [holdout.windows.channels[channel] for channel in reported]
        self._reasons = dict.fromkeys(holdout.windows.channels, _UNSTEADY)
        for name, reason in zip(names, reasons, strict=True):
            self._reasons[name] = _CHANNEL_NUMBER.sub(lambda found: names[int(found[1])], reason)
        channels = [names[channel] for channel in chosen]
        report.detail = f"{len(channels)} of {len(reported)} kept"
        return channels, usual[chosen], cases[:, chosen]

    def _enter(self, recipe: stages.Recipe, cases: Floats) -> _Entry | None:
        holdout, report = self._holdout, self._report(recipe.stage)
        data = cases[holdout.earlier], holdout.classes[holdout.earlier], self._later
        for _ in range(_EFFORTS_TRIED):
            try:
                trial = self._step(report, stages.try_stage, recipe, *data)
            except StepFailed:
                return None
            entry = _Entry(report, recipe, holdout.confusion(trial.predicted))
            report.score = fmean(entry.recalls.values())
            if self._is_quick_enough(report, recipe, trial.microseconds):
                report.outcome, report.detail = Ended.LOST, ""
                return entry
            if self._efforts[recipe.stage] == recipe.effort:
                break
            recipe = recipe._replace(effort=self._efforts[recipe.stage])
        return None

    def _is_quick_enough(self, report: StageReport, recipe: stages.Recipe, took: float) -> bool:
        suitable = recipe.effort * _HEADROOM * self._budget / max(took, 1e-3)
        self._efforts[recipe.stage] = min(max(suitable, _LEAST_EFFORT), 1.0)
        if took > self._budget:
            report.outcome = Ended.TOO_SLOW
            report.detail = (
                f"it takes {took:,.0f} µs a window, over a predict_budget of {self._budget:,.0f}"
            )
        return bool(took <= self._budget)

    def _beats_rival(self, entry: _Entry) -> bool:
        if fmean(entry.recalls.values()) <= score_to_beat(self._rival_score, self._holdout):
            return False
        if lost := given_up(entry.recalls, self._rival_recalls, self._holdout):
            entry.report.outcome = Ended.GAVE_UP_A_CLASS
            entry.report.detail = (
                f"its recall of {lost[0]!r} is {entry.recalls[lost[0]]:.2f}, "
                f"against {self._rival_recalls[lost[0]]:.2f}"
            )
        return not lost

    def _refit(self, entry: _Entry, cases: Floats) -> Model | None:
        report, recipe, confusion = entry
        holdout, windows = self._holdout, self._holdout.windows
        try:
            data = cases, holdout.classes, self._later
            content, took = self._step(report, stages.refit, recipe, *data)
        except StepFailed:
            return None
        if len(content) > MAX_MODEL_BYTES:
            report.outcome = Ended.OUT_OF_MEMORY
            report.detail = f"its model has {len(content):,} bytes, more than a worker takes"
            return None
        if not self._is_quick_enough(report, recipe, took):
            return None
        times = windows.column(TIME)
        times = times[~np.isnan(times)]
        card = Card(
            stage=recipe.stage,
            window=windows.form.length,
            channels=recipe.channels,
            classes=holdout.counts,
            sources=dict(Counter(Source(source).name.lower() for source in holdout.sources)),
            times=(float(times.min()), float(times.max())) if len(times) else None,
            learnt_to=dict(zip(windows.partition.tolist(), windows.last.tolist(), strict=True)),
            score=report.score,
            recalls=entry.recalls,
            rival_score=self._rival_score,
            microseconds=round(took, 1),
            scores={
                other.stage: other.score
                for other in self._reports
                if other.stage != RIVAL and other.score is not None
            },
            confusion=confusion,
            reasons=self._reasons,
        )
        return Model(card, content)

    def _with_sketches(self, model: Model, cases: Floats) -> Model:
        """A model is worth publishing even without them."""
        with suppress(StepFailed):
            data = model.content, cases, self._holdout.classes
            shapelets, exemplars = self._step(self._report(SKETCHES), stages.sketch, *data)
            card = msgspec.structs.replace(model.card, shapelets=shapelets, exemplars=exemplars)
            return model._replace(card=card)
        return model

    def _report(self, stage: str) -> StageReport:
        self._reports.append(StageReport(stage))
        return self._reports[-1]

    def _step(self, report: StageReport, step: Callable[..., T], *arguments: Any) -> T:
        started = time.monotonic()
        try:
            return self._run(step, *arguments)
        except StepFailed as failure:
            report.outcome, report.detail = failure.outcome, str(failure)
            raise
        finally:
            report.seconds += time.monotonic() - started

    def _end(self, outcome: Outcome, reason: str, winner: Model | None = None) -> Round:
        return Round(outcome, reason, self._holdout.waiting, self._reports, winner)
