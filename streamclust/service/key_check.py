"""Checks that a topic is partitioned by key, as a model for each key needs."""

import logging
from collections.abc import Mapping

from streamclust.observe.metrics import Metrics
from streamclust.service.board import Board, channel_of
from streamclust.service.errors import TopicError
from streamclust.service.key_samples import sample_keys, split_keys
from streamclust.service.partition import Partition
from streamclust.service.store import StateStore
from streamclust.service.topics import Topic

_TOLERATED_STRAYS = 2

log = logging.getLogger(__name__)


class KeyCheck:
    """Stops the worker if most keys are split. A few strays are only reported."""

    obstacle = None

    def __init__(self, store: StateStore, topic: Topic, metrics: Metrics) -> None:
        self._input = store.topics.input
        self._metrics = metrics
        self._board = Board(store, topic)
        self._reported: set[str] = set()
        for number in range(store.topics.partitions):
            self._board.follow(channel_of(number))
        self._check()

    def settle(self, partitions: Mapping[int, Partition]) -> list[Partition]:
        """The partitions that have results to commit. Raises TopicError."""
        learnt = [partition for partition in partitions.values() if partition.results is not None]
        news = self._board.refresh(0)
        if sum(map(self._post_sample, learnt)) or news:
            self._check()
        return learnt

    def close(self) -> None:
        self._board.close()

    def _post_sample(self, partition: Partition) -> bool:
        assert partition.results is not None
        channel, keys = channel_of(partition.number), partition.results.key
        posted = self._board.latest.get(channel, {}).get("keys", [])
        sample = sample_keys(posted, () if keys is None else keys.unique())
        if sample == posted:
            return False
        self._board.latest[channel] = notice = {"keys": sample}
        self._board.post(partition, channel, notice)
        return True

    def _check(self) -> None:
        split, sampled = split_keys(self._board.latest.values())
        self._metrics.split_keys.set(len(split))
        if len(split) * 2 > sampled and len(split) > _TOLERATED_STRAYS:
            raise TopicError(
                f"{self._input} is not partitioned by key, as --model-per-key needs: {len(split)} "
                f"of {sampled} keys sampled, such as {min(split)!r}, are on several partitions. "
                "Make the device the Kafka key of its messages, then use `streamclust state reset`"
            )
        if new := split - self._reported:
            log.warning("key %r is on several partitions, and has a model on each", min(new))
        self._reported = split
