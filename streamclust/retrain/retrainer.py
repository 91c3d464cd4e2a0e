"""What `replay` and the service's trainer both drive: a labelled sample, and rounds on it."""

import logging
import math

import msgspec

from streamclust.retrain.cards import Card, Model
from streamclust.retrain.contest import Contest
from streamclust.retrain.holdout import Holdout
from streamclust.retrain.labels import Labeller, Source
from streamclust.retrain.reports import Outcome, Round
from streamclust.retrain.sample import MIN_WINDOWS, Sample
from streamclust.retrain.settings import RetrainSettings
from streamclust.retrain.shortfalls import shortfalls
from streamclust.retrain.steps import Runner
from streamclust.retrain.triggers import Triggers

log = logging.getLogger(__name__)


class Retrainer:
    def __init__(self, settings: RetrainSettings) -> None:
        self.labeller = Labeller(settings)
        self.sample = Sample(settings.sample_size, self.labeller)
        self.triggers = Triggers(self.sample, settings.retrain_labels)
        self._settings = settings
        self._efforts: dict[str, float] = {}
        self._background_due: float | None = None
        self._is_awaiting_background = False

    @property
    def shortfalls(self) -> dict[str, str]:
        return shortfalls(self.sample, self.labeller.ranges)

    def cause(self, live: Card | None, is_scheduled: bool, now: float) -> str | None:
        """Why a round should be held now, if it should."""
        if self._is_awaiting_background and now >= (self._background_due or 0):
            return "label delay"
        is_worthwhile = is_scheduled and self.triggers.has_news()
        return self.triggers.cause(live) or ("schedule" if is_worthwhile else None)

    def hold_round(self, cause: str, rival: Model | None, run: Runner, now: float) -> Round:
        """A round on the sample as it was last settled, against the model in service."""
        self.triggers.note_round()
        self._is_awaiting_background = False
        ended = self._contest(cause, rival, run, now)
        if ended.outcome != Outcome.WAITING:
            self.triggers.note_contest(promoted=ended.winner is not None)
        if ended.winner:
            card = msgspec.structs.replace(ended.winner.card, cause=cause)
            ended.winner = ended.winner._replace(card=card)
        return ended

    def _contest(self, cause: str, rival: Model | None, run: Runner, now: float) -> Round:
        if not (windows := self.sample.windows):
            return Round(Outcome.WAITING, "there are no windows to learn from yet")
        holdout = Holdout.of(windows, self.sample.labelling, rival.card if rival else None)
        if not windows.channels:
            reason = "no feature is a number, so windows have no channels"
        elif len(holdout.counts) < 2:
            reason = f"it takes two classes of {MIN_WINDOWS} windows or more"
            if Source.CLUSTER in self.sample.labelling.sources:
                reason += ", and with no labels each steady state of the stream is one"
        elif self._awaits_background(holdout, now):
            self._is_awaiting_background = True
            reason = "unlabelled windows become the background only after label_delay"
        else:
            sizes = len(holdout.windows), len(holdout.counts)
            log.info("a round begins on %s, with %d windows of %d classes", cause, *sizes)
            return Contest(holdout, self._settings, run, self._efforts).hold(rival)
        return Round(Outcome.WAITING, reason, holdout.waiting)

    def _awaits_background(self, holdout: Holdout, now: float) -> bool:
        """A model that knew only faults would find one in every healthy window.

        The wait ends with the delay, since every window may be labelled in the end.
        """
        delay, sample = self._settings.label_delay, self.sample
        if self._settings.background in holdout.counts or math.isinf(delay):
            return False
        assert sample.windows
        pending = sample.windows.stamp[sample.labelling.sources == Source.PENDING]
        if self._background_due is None and len(pending):
            self._background_due = pending[-1] + delay
        return self._background_due is not None and now < self._background_due
