"""The trainer: follows the windows, holds a round when one is due, and publishes the winner."""

import logging
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import msgspec

from streamclust.observe.health import Health
from streamclust.observe.http import serving_status
from streamclust.observe.training import TrainerMetrics
from streamclust.retrain.cards import Card, Model
from streamclust.retrain.reports import Outcome, Round
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.steps import Child
from streamclust.service.catalogue import Catalogue, Live, Refused
from streamclust.service.intake import Intake
from streamclust.service.link import Link, open_link
from streamclust.service.settings import ServiceSettings
from streamclust_connectors.kafka.interface import BrokerError

DEFAULT_PORT = 9465
UPDATE_INTERVAL = 1.0  # seconds
_RETRY_DELAY = 2.0
FIRST_RETRY = 15.0  # seconds after a failed round; it doubles while they keep failing
_LOGGED_SHORTFALLS = 10
_PUBLISH_RETRIES = 2

log = logging.getLogger(__name__)


class _Stopping(Exception):
    pass


class Trainer:
    """Holds nothing that Kafka cannot give back, so it may be killed at any moment."""

    def __init__(self, settings: ServiceSettings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self._metrics = TrainerMetrics(Outcome)
        self._health = Health()

    def run(self) -> None:
        """Work until stopped. Once it has connected, trouble with Kafka is waited out."""
        with open_link(self._settings) as link:
            log.info("training on %s", link.topics.windows.name)
        address, registry = self._settings.retrain_http, self._metrics.registry
        with serving_status(address, DEFAULT_PORT, registry, self._health), suppress(_Stopping):
            while True:
                try:
                    with self._session() as session:
                        session.follow()
                except BrokerError as error:
                    self._health.report(f"recovering: {error}")
                    self._metrics.recoveries.inc()
                    log.warning("rebuilding the sample: %s", error)
                self._stop.wait(_RETRY_DELAY)
        log.info("stopped")

    def run_once(self, force: bool = False) -> Round:
        """One round on all that there is now. With `force`, the model in service is no rival."""
        with suppress(_Stopping), self._session() as session:
            return session.hold_round("request", force)
        return Round(Outcome.FAILED, "it was stopped")

    @contextmanager
    def _session(self) -> Iterator["_Session"]:
        self._progress()
        with open_link(self._settings, self._progress) as link:
            yield _Session(self._settings, link, self._metrics, self._health)

    def _progress(self) -> None:
        self._health.progress()
        if self._stop.is_set():
            raise _Stopping


class _Session:
    """From one failure of Kafka to the next."""

    def __init__(
        self, settings: ServiceSettings, link: Link, metrics: TrainerMetrics, health: Health
    ) -> None:
        self._settings = settings
        self._link = link
        self._metrics = metrics
        self._health = health
        self._retrainer = Retrainer(settings)
        self._intake = Intake(link, self._retrainer, metrics)
        self._catalogue = Catalogue(link)
        self._updated_at = -UPDATE_INTERVAL
        self._short: set[str] = set()  # the classes that have been logged as waiting
        self._passed_over: set[str] = set()  # by the last round
        self._keep_up()

    def follow(self) -> None:
        scheduled_at, rested_at = time.monotonic() + self._settings.retrain_every, 0.0
        was_held, retry_at, patience = False, math.inf, FIRST_RETRY
        while True:
            time.sleep(0.1)
            if not self._keep_up() or (started := time.monotonic()) < rested_at:
                continue
            live, is_scheduled = self._catalogue.live, started >= scheduled_at
            card = self._catalogue.cards.get(live.version)
            cause = self._retrainer.cause(card, is_scheduled, time.time())
            if live.held != was_held:
                cause, was_held = "hold" if live.held else "release", live.held
            if not cause and started < retry_at:
                continue
            has_failed = self.hold_round(cause or "retry").outcome == Outcome.FAILED
            ended = time.monotonic()
            # However fast labels come, fitting takes half of the time at most.
            rested_at, scheduled_at = 2 * ended - started, ended + self._settings.retrain_every
            retry_at = min(ended + patience, scheduled_at) if has_failed else math.inf
            patience = 2 * patience if has_failed else FIRST_RETRY

    def hold_round(self, cause: str, force: bool = False) -> Round:
        self._intake.save_sample()
        live = self._catalogue.live
        limits = self._settings.fit_seconds, self._settings.fit_megabytes
        if live.held:
            self._retrainer.triggers.note_round()
            ended = Round(Outcome.HELD, f"model {live.version} is held until `models release`")
        else:
            with closing(Child(*limits, meanwhile=self._keep_up)) as child:
                rival = None if force else self._in_service()
                ended = self._retrainer.hold_round(cause, rival, child, time.time())
        if ended.winner and (card := self._publish(ended.winner, live)):
            ended.winner = ended.winner._replace(card=card)
            ended.reason += f", and is now model {card.version}"
        elif ended.winner:
            reason = f"{ended.reason}, but the model in service has changed since"
            ended = msgspec.structs.replace(ended, outcome=Outcome.KEPT, reason=reason, winner=None)
        self._report(cause, ended)
        return ended

    def _publish(self, model: Model, over: Live) -> Card | None:
        """Another writer fences this one, which is no reason to rebuild the sample.

        Trying again is safe even if the first try went through, as `over` then no longer holds.
        """
        for _ in range(_PUBLISH_RETRIES):
            try:
                return self._catalogue.publish(model, over=over)
            except BrokerError as error:
                log.info("publishing was interrupted, and is tried again: %s", error)
                time.sleep(random.uniform(1, 2) * UPDATE_INTERVAL)
        return self._catalogue.publish(model, over=over)

    def _keep_up(self) -> bool:
        """Read on, if it is time to."""
        self._link.progress()
        if time.monotonic() - self._updated_at < UPDATE_INTERVAL:
            return False
        self._intake.update()
        self._catalogue.refresh()
        self._updated_at = time.monotonic()
        self._health.answered()
        self._health.report(None)
        self._metrics.published.set(self._catalogue.live.version)
        self._metrics.held.set(self._catalogue.live.held)
        self._report_sample()
        return True

    def _report_sample(self) -> None:
        counts = Counter(filter(None, self._retrainer.sample.labelling.classes))
        shortfalls = self._retrainer.shortfalls
        self._metrics.set_sample(counts)
        self._metrics.waiting.set(len(shortfalls.keys() | (self._passed_over & counts.keys())))
        for name in [name for name in shortfalls if name not in self._short][:_LOGGED_SHORTFALLS]:
            log.log(
                logging.INFO if name in counts else logging.WARNING,
                "class %r waits: %s",
                name,
                shortfalls[name],
            )
        self._short = set(shortfalls)

    def _in_service(self) -> Model | None:
        """As a worker would choose it."""
        windows, catalogue = self._retrainer.sample.windows, self._catalogue
        for version in catalogue.lineage() if windows else ():
            assert windows
            with suppress(Refused):
                card = catalogue.check(version, windows.form.length, windows.channels)
                return catalogue.fetch(card)
        return None

    def _report(self, cause: str, ended: Round) -> None:
        self._metrics.rounds.labels(ended.outcome).inc()
        if ended.outcome != Outcome.HELD:
            self._passed_over = set(ended.waiting)
            self._report_sample()
        for stage in ended.stages:
            self._metrics.count_stage(stage.stage, stage.outcome, stage.seconds, stage.score)
            log.log(logging.WARNING if stage.has_failed else logging.INFO, "%s", stage)
        level = logging.WARNING if ended.outcome == Outcome.FAILED else logging.INFO
        log.log(level, "retraining on %s: %s", cause, ended)
