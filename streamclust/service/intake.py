"""Keeps the trainer's sample up to date from Kafka: windows, labels and clusters' names."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from functools import partial

from streamclust.observe.training import TrainerMetrics
from streamclust.pipeline.controls import Controls
from streamclust.pipeline.windows import Windows
from streamclust.retrain.ranges import decode_ranges
from streamclust.retrain.retrainer import Retrainer
from streamclust.service.control import ids_since, take_orders
from streamclust.service.journal import Journal, to_chunks
from streamclust.service.link import Link
from streamclust.service.window_log import WindowLog, open_windows
from streamclust.storage import StorageError, pack
from streamclust_connectors.kafka.interface import BrokerError, Messages

_SAMPLE = "sample"
_UNSETTLED_BYTES = 16 << 20
_UNSETTLED_PARTS = 1000

log = logging.getLogger(__name__)


class Intake:
    """Making one rebuilds the sample, from its last copy and all the windows that Kafka still has.

    The copy is what keeps a rare incident once newer windows have pushed it out of their topic.
    """

    def __init__(self, link: Link, retrainer: Retrainer, metrics: TrainerMetrics) -> None:
        self._link = link
        self._retrainer = retrainer
        self._metrics = metrics
        self._labels = link.journal(link.topics.labels)
        self._control = link.journal(link.topics.control)
        self._controls = Controls()
        self._windows = WindowLog(
            link.journal(link.topics.windows), partial(self._pass_over, "windows")
        )
        copies = link.journal(link.topics.sample)
        if entry := copies.last(0, copies.span(0, fenced=False), _SAMPLE):
            try:
                retrainer.sample.offered.append(open_windows(entry))
            except StorageError as error:
                self._pass_over("sample", error)
        self.update()

    def update(self) -> None:
        relabelled = self._read_labels() + self._read_names()
        self._offer(self._windows.again(relabelled))
        self._offer(self._windows.news())
        self._retrainer.sample.settle(time.time())

    def save_sample(self) -> None:
        if not (windows := self._retrainer.sample.windows):
            return
        topic = self._link.topics.sample
        try:
            with self._link.transaction(topic) as writer:
                writer.send(topic.name, 0, *to_chunks(_SAMPLE, pack(windows.snapshot()), topic))
        except BrokerError as error:  # as when a second trainer is saving its own
            log.warning("could not save the sample this time: %s", error)

    def _offer(self, parts: Iterable[Windows]) -> None:
        sample, size = self._retrainer.sample, 0
        for windows in parts:
            sample.offered.append(windows)
            size += windows.rows.nbytes
            if size > _UNSETTLED_BYTES or len(sample.offered) > _UNSETTLED_PARTS:
                sample.settle(time.time())
                size = 0

    def _read_labels(self) -> list[tuple[float, float]]:
        ranges = []
        for messages in _news(self._labels):
            decoded = decode_ranges(value or b"" for value in messages.values)
            for offset, given in zip(messages.offsets, decoded, strict=True):
                if isinstance(given, str):
                    self._pass_over("labels", f"offset {offset}: {given}")
                else:
                    ranges.append(given)
        if ranges:
            self._retrainer.labeller.ranges.extend(ranges)
        return [(given.start, given.end) for given in ranges]

    def _read_names(self) -> list[tuple[float, float]]:
        labeller = self._retrainer.labeller
        before = labeller.names
        for messages in _news(self._control):
            take_orders(messages, self._controls, partial(self._pass_over, "control"))
            labeller.ids_since = ids_since(messages, labeller.ids_since)
            labeller.names = {
                (key, cluster): name
                for _, key, cluster, name in self._controls.orders()
                if cluster is not None and isinstance(name, str)
            }
        return [] if labeller.names == before else [(-math.inf, math.inf)]

    def _pass_over(self, suffix: str, fault: object) -> None:
        self._metrics.unreadable.labels(suffix).inc()
        topic = getattr(self._link.topics, suffix).name
        log.warning("passed over a message of %s: %s", topic, fault)


def _news(journal: Journal) -> Iterator[Messages]:
    for partition, span in journal.news():
        yield from journal.messages(partition, span)
