"""Follows the models topic, and has the right classifier ready, off the worker's loop."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from streamclust.observe.naming import NamingMetrics, Refusal
from streamclust.pipeline.classifier import Classifier
from streamclust.retrain.cards import Card, History
from streamclust.retrain.steps import Child
from streamclust.service.catalogue import Catalogue, Refused
from streamclust.service.errors import TopicError
from streamclust.service.link import open_link
from streamclust.service.settings import ServiceSettings
from streamclust.service.warming import warm_up
from streamclust.storage import unpack
from streamclust_connectors.kafka.interface import BrokerError

LOOK_INTERVAL = 1.0  # seconds

log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    card: Card
    classifier: Classifier


class Loader:
    """`ready` is the live model or, if that is refused, the last before it that is sound.

    Making one loads it, so that a worker's first result already has a class. The worker keeps
    `channels` up to date.
    """

    def __init__(
        self, settings: ServiceSettings, metrics: NamingMetrics, channels: Iterable[str]
    ) -> None:
        self.ready: Loaded | None = None
        self.history = History([], 0, False)
        self.channels = frozenset(channels)
        self._settings = settings
        self._metrics = metrics
        self._unsound: set[tuple[int, float]] = set()
        self._reported: set[object] = set()
        self._stop = threading.Event()
        self._connection = ExitStack()
        self._catalogue: Catalogue | None = None
        self._thread = threading.Thread(target=self._follow, name="models", daemon=True)
        self._look()
        self._thread.start()

    def condemn(self, card: Card, error: Exception) -> None:
        """Never offer this model again."""
        self._unsound.add((card.version, card.created))
        refusal = (
            error if isinstance(error, Refused) else Refused.as_unreadable(card.version, error)
        )
        self._report((card.version, refusal.reason), refusal.reason, refusal)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(timeout=2)  # it may be compiling

    def _follow(self) -> None:
        with self._connection:
            while not self._stop.wait(LOOK_INTERVAL):
                try:
                    self._look()
                except (BrokerError, TopicError) as error:
                    log.warning("cannot look for a new model: %s", error)
                    self._catalogue = None
                    self._connection.close()

    def _look(self) -> None:
        if not self._catalogue:
            self._catalogue = Catalogue(self._connection.enter_context(open_link(self._settings)))
        catalogue = self._catalogue
        for offset, fault in catalogue.refresh().items():
            self._report(offset, Refusal.CORRUPT, f"in the models topic, {fault}")
        self.history = catalogue.history
        for version in catalogue.lineage():
            try:
                card = catalogue.check(version, self._settings.window, self.channels)
            except Refused as refusal:
                self._report((version, refusal.reason), refusal.reason, refusal)
                continue
            if (version, card.created) not in self._unsound and self._load(catalogue, card):
                return

    def _load(self, catalogue: Catalogue, card: Card) -> bool:
        if self.ready and self.ready.card == card:
            return True
        assert self._settings.window
        try:
            with self._metrics.load_seconds.time():
                content = catalogue.fetch(card).content
                classifier = Classifier.restore(unpack(content), card.version)
                if classifier.channels != card.channels:
                    raise ValueError("its channels are not those on its card")
                warm_up(classifier, content, self._settings.window, self._in_child)
        except BrokerError:
            raise
        except Exception as error:  # whatever a model holds, the worker goes on
            self.condemn(card, error)
            return False
        self.ready = Loaded(card, classifier)
        return True

    def _in_child(self, step: Callable[..., None], *arguments: Any) -> None:
        """At the start there is no loop to hold up, and a child would only take longer."""
        if self._thread.is_alive():
            log.info("compiling for a new model, which this machine does only once")
            limits = self._settings.fit_seconds, self._settings.fit_megabytes
            with closing(Child(*limits, meanwhile=self._end_if_stopped)) as child:
                child(step, *arguments)

    def _end_if_stopped(self) -> None:
        if self._stop.is_set():
            raise SystemExit  # of this thread

    def _report(self, subject: object, reason: Refusal, message: object) -> None:
        if subject not in self._reported:
            self._reported.add(subject)
            self._metrics.refused.labels(reason).inc()
            log.warning("%s", message)
