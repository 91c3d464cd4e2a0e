"""Where the models of keys stay while they are out of memory: the state topic."""

from collections import OrderedDict

from streamclust.service.journal import Entry, Journal, compress, cut, decompress
from streamclust_connectors.kafka.admin import Span
from streamclust_connectors.kafka.interface import BrokerError

KEY_PREFIX = "key/"
_READ_AHEAD = 200  # messages; keys that were written together tend to come back together


class KeyModels:
    """One partition's `ModelStore`. It holds each key's offsets, and `cache_bytes` of models."""

    def __init__(self, journal: Journal, partition: int, cache_bytes: int) -> None:
        self._journal = journal
        self._partition = partition
        self._offsets: dict[str, Span] = {}
        self._end = 0
        self._unsent: dict[str, bytes] = {}  # compressed
        self._sent: list[tuple[str, int]] = []
        self._cache: OrderedDict[str, Entry] = OrderedDict()
        self._cache_room = cache_bytes

    def index(self, span: Span) -> None:
        """Find every key's newest model."""
        for entry in self._journal.entries(self._partition, span):
            if entry.name.startswith(KEY_PREFIX):
                self._uncache(entry.name)
                self._offsets.pop(entry.name, None)
                if entry.compressed:
                    self._offsets[entry.name] = entry.offsets
                    self._add_to_cache(entry)
        self._end = span.end

    def keys(self) -> list[str]:
        """The keys whose models are committed."""
        return [name.removeprefix(KEY_PREFIX) for name in self._offsets]

    def load(self, key: str) -> bytes | None:
        name = KEY_PREFIX + key
        if name in self._unsent:
            return decompress(self._unsent[name])
        if name not in self._offsets:
            return None
        return (self._uncache(name) or self._fetch(name)).open()

    def save(self, key: str, model: bytes) -> None:
        self._uncache(KEY_PREFIX + key)
        self._unsent[KEY_PREFIX + key] = compress(model)

    def take_unsent(self) -> tuple[list[bytes], list[bytes]]:
        """The keys and values of the messages that hold the models saved since the last call."""
        keys: list[bytes] = []
        values: list[bytes] = []
        for name, model in self._unsent.items():
            chunk_keys, chunks = cut(name, model, self._journal.topic)
            keys += chunk_keys
            values += chunks
            self._sent.append((name, len(chunks)))
        self._unsent = {}
        return keys, values

    def note_written(self, start: int) -> None:
        """Those messages went to consecutive offsets from `start`."""
        for name, count in self._sent:
            self._offsets[name] = Span(start, start + count)
            self._uncache(name)
            self._end = start = start + count
        self._sent = []

    def _fetch(self, name: str) -> Entry:
        start, end = self._offsets[name]
        wanted = None
        span = Span(start, min(end + _READ_AHEAD, self._end))
        for entry in self._journal.entries(self._partition, span):
            if self._offsets.get(entry.name) == entry.offsets:
                if entry.name == name:
                    wanted = entry
                elif entry.name not in self._cache:
                    self._add_to_cache(entry)
        if wanted is None:
            raise BrokerError(f"a newer owner has written to {self._journal.topic.name}")
        return wanted

    def _add_to_cache(self, entry: Entry) -> None:
        self._cache[entry.name] = entry
        self._cache_room -= len(entry.compressed)
        while self._cache_room < 0:
            self._uncache(next(iter(self._cache)))

    def _uncache(self, name: str) -> Entry | None:
        if entry := self._cache.pop(name, None):
            self._cache_room += len(entry.compressed)
        return entry
