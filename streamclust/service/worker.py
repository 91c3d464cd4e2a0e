"""A worker: starts up, runs one session after another, and stops when it is asked to."""

import logging
import threading
from contextlib import ExitStack

from streamclust.observe.health import Health
from streamclust.observe.http import Page, serving_status
from streamclust.observe.metrics import Metrics
from streamclust.observe.page.printer import Printer
from streamclust.service.serving import Serving
from streamclust.service.session import Session
from streamclust.service.settings import ServiceSettings
from streamclust.service.status import Status
from streamclust.service.store import StateStore, open_store
from streamclust_connectors.kafka.interface import BrokerError
from streamclust_connectors.kafka.membership import Membership

DEFAULT_PORT = 9464
# Seconds. A worker that was fenced needs a heartbeat to learn that its partition has moved.
_RETRY_DELAY = 1.5

log = logging.getLogger(__name__)


class Worker:
    """Making one connects to Kafka and prepares the topics, so that mistakes show at once."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._metrics = Metrics(windows=settings.window is not None)
        self._health = Health()
        self._membership: Membership | None = None
        # A stranger is refused before it can fence the rightful workers.
        with open_store(settings) as store:
            self._topics = store.topics
            if checkpoint := store.last_committed(0):
                store.check_origin(checkpoint)
        self._serving = None
        if self._metrics.naming:
            saved = (checkpoint and checkpoint.pipeline) or {}
            channels = saved.get("windows", {}).get("channels", ())
            self._serving = Serving(settings, self._metrics.naming, channels)
        self._status = None
        if settings.page:
            self._status = Status(settings, self._metrics, self._health, self._serving)

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set. Trouble with Kafka is waited out; other errors are raised."""
        registry = self._metrics.registry
        with ExitStack() as resources:
            if self._serving:
                resources.callback(self._serving.close)
            shown = registry, self._health, self._page()
            resources.enter_context(serving_status(self._settings.http, DEFAULT_PORT, *shown))
            log.info("reading %s into %s", self._topics.input, self._topics.results.name)
            try:
                while not stop.is_set():
                    self._run_session(stop)
            finally:
                if self._membership:
                    self._membership.close()
        log.info("stopped")

    def _run_session(self, stop: threading.Event) -> None:
        """There is one way to recover: drop all that is in memory, and restore the last commit."""
        with ExitStack() as resources:
            try:
                self._health.progress()
                store = resources.enter_context(open_store(self._settings, self._health.progress))
                observers = self._metrics, self._health
                if self._status:
                    self._status.all_partitions = store.topics.partitions
                session = Session(
                    store, self._join(store), *observers, resources, self._serving, self._status
                )
                while not stop.is_set():
                    session.step()
                    self._health.progress()
            except BrokerError as error:
                self._health.report(f"recovering: {error}")
                self._metrics.recoveries.inc()
                log.warning("going back to the last commit: %s", error)
        stop.wait(_RETRY_DELAY)

    def _page(self) -> Page | None:
        if not self._status:
            return None
        token = self._settings.page_token
        secret = token.get_secret_value() if token else None
        return Page(Printer(self._status.facts), secret, self._settings.page_port)

    def _join(self, store: StateStore) -> Membership:
        """Membership outlives a session, so that one worker's trouble moves no partitions."""
        grown, self._topics = store.topics.partitions != self._topics.partitions, store.topics
        if self._membership and (grown or self._membership.has_ended):
            self._membership.close()
            self._membership = None
        if not self._membership:
            timeout = self._settings.session_timeout
            member = store.client.member(store.topics.input, session_timeout=timeout)
            self._membership = Membership(member)
        return self._membership
