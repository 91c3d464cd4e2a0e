"""A worker's following of the control topic."""

import logging
import time

from streamclust.observe.metrics import Metrics
from streamclust.service.control import ControlLog
from streamclust.service.store import StateStore

# Seconds. Even an empty poll costs kafka-python over a millisecond, and so does each fetch.
_POLL_INTERVAL = 0.4
_FETCH_WAIT = 5.0  # the broker answers as soon as there is a message

log = logging.getLogger(__name__)


class ControlFollower:
    """`controls` has all that was said before it was made, and the rest as it is refreshed."""

    def __init__(self, store: StateStore, metrics: Metrics) -> None:
        self._metrics = metrics
        self._log = ControlLog(store, metrics.unreadable_controls.inc)
        self.controls = self._log.controls
        self._reader = store.client.reader(store.topics.control.name, wait=_FETCH_WAIT)
        self._reader.start(0, self._log.end)
        self._next_poll = 0.0
        self._was_frozen = False

    def refresh(self) -> None:
        if time.monotonic() < self._next_poll:
            return
        self._next_poll = time.monotonic() + _POLL_INTERVAL
        for messages in self._reader.poll(0, 5000).values():
            self._log.take(messages)
        if (frozen := self.controls.frozen) != self._was_frozen:
            log.info("learning is frozen" if frozen else "learning has resumed")
        self._was_frozen = frozen
        self._metrics.frozen.set(frozen)
        self._metrics.frozen_keys.set(len(self.controls.frozen_keys))

    def close(self) -> None:
        self._reader.close()
