"""What the partitions of a topic tell each other, through the shared topic.

Its partition 0 carries the shared model, from the owner of input partition 0. Its partition P + 1
carries the notices of input partition P. So each has a single, fenced writer.
"""

from collections.abc import Sequence

from streamclust.pipeline.events import Event
from streamclust.service.journal import Assembler, Entry, Journal
from streamclust.service.partition import Partition
from streamclust.service.store import StateStore
from streamclust.service.topics import Topic
from streamclust.storage import Snapshot, pack, unpack

NOTICE = "notice"
MODEL_CHANNEL = 0


def channel_of(partition: int) -> int:
    return partition + 1


class Board:
    """Posts notices, and keeps the latest of each channel that it follows."""

    def __init__(self, store: StateStore, topic: Topic) -> None:
        self.topic = topic
        self.latest: dict[int, Snapshot] = {}
        self._store = store
        self._journal = Journal(store.admin, store.client, topic, store.progress)
        self._reader = store.client.reader(topic.name, wait=0.5)
        self._followed: dict[int, Assembler] = {}

    def post(
        self, author: Partition, channel: int, notice: Snapshot, events: Sequence[Event] = ()
    ) -> None:
        author.publish(self.topic, channel, NOTICE, pack(notice), events)

    def follow(self, channel: int, *, fenced: bool = False) -> None:
        """Read a channel's latest notice now, and later ones with each `refresh`."""
        self.unfollow(channel)
        span = self._journal.span(channel, fenced=fenced)
        if entry := self._journal.last(channel, span, NOTICE):
            self._keep(channel, entry)
        self._reader.start(channel, span.end)
        self._followed[channel] = Assembler()

    def unfollow(self, channel: int) -> None:
        if self._followed.pop(channel, None):
            self._reader.stop(channel)
            self.latest.pop(channel, None)

    def refresh(self, timeout: float) -> set[int]:
        """Wait up to `timeout` seconds for news. Returns the channels that have some."""
        news = {}
        for channel, messages in self._reader.poll(timeout, 1000).items():
            for entry in self._followed[channel].add(messages):
                news[channel] = entry
        for channel, entry in news.items():
            self._keep(channel, entry)
        return set(news)

    def close(self) -> None:
        self._journal.close()
        self._reader.close()

    def _keep(self, channel: int, entry: Entry) -> None:
        if entry.compressed:
            with self._store.naming_damage(channel, self.topic.name):
                self.latest[channel] = unpack(entry.open())
