"""The windows topic: what workers write to it, and the trainer's reading of it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from streamclust.pipeline.sliding import TIME
from streamclust.pipeline.windows import Windows
from streamclust.service.journal import Entry, Journal, to_chunks
from streamclust.service.topics import Topic
from streamclust.storage import StorageError, pack, unpack
from streamclust_connectors.kafka.admin import Span

MAX_ENTRY_BYTES = 128 << 20
_ENTRY = "windows"
_VALUES_IN_AN_ENTRY = 1 << 20
_BLOCK_BYTES = 1 << 20

# Microseconds: about half of what a worker spends anyway, on a record and on its message.
_SPARE_FOR_A_RECORD = 1.5
_SPARE_FOR_A_MESSAGE = {"kafka-python": 15.0, "librdkafka": 0.3}
_LEAST_SPARE = 24.0  # for a window, or a short hop would rule out every model


def spare_time(client: str, messages_per_record: float, hop: int) -> float:
    """The microseconds for a window that leave a worker more than half of its throughput."""
    spare = _SPARE_FOR_A_RECORD + _SPARE_FOR_A_MESSAGE[client] * min(messages_per_record, 1)
    return max(spare * hop, _LEAST_SPARE)


def window_messages(
    windows: Windows, partition: int, topic: Topic
) -> tuple[list[bytes], list[bytes]]:
    count = len(windows)
    stamps, partitions = np.full(count, time.time()), np.full(count, partition)
    keys: list[bytes] = []
    values: list[bytes] = []
    for part in replace(windows, partition=partitions, stamp=stamps).parts(_VALUES_IN_AN_ENTRY):
        chunk_keys, chunks = to_chunks(_ENTRY, pack(part.compacted().snapshot()), topic)
        keys += chunk_keys
        values += chunks
    return keys, values


def open_windows(entry: Entry) -> Windows:
    """Raises StorageError."""
    return Windows.restore(unpack(entry.open_up_to(MAX_ENTRY_BYTES)))


def latest_windows(journal: Journal) -> list[Windows]:
    """The last that each partition was sent, which show what the stream's windows are like."""
    found = []
    for partition, span in journal.news():
        with suppress(StorageError):
            if entry := journal.last(partition, span, _ENTRY):
                found.append(open_windows(entry))
    return [windows for windows in found if windows]


def shape_of(latest: Sequence[Windows]) -> tuple[int | None, list[str]]:
    """The length and the channels of the stream's windows, if it has any."""
    newest = max(latest, key=lambda part: part.stamp.max(), default=None)
    channels = list(dict.fromkeys(name for part in latest for name in part.channels))
    return newest.form.length if newest else None, channels


@dataclass
class _Block:
    """A stretch of one partition, and the times of the records in it."""

    offsets: Span
    earliest: float = np.inf
    latest: float = -np.inf
    size: int = 0


class WindowLog:
    """Remembers where each time is, so that a late label costs only the windows that it covers."""

    def __init__(self, journal: Journal, on_damage: Callable[[StorageError], None]) -> None:
        self._journal = journal
        self._on_damage = on_damage
        self._blocks: dict[int, list[_Block]] = {}

    def news(self) -> Iterator[Windows]:
        for partition, span in self._journal.news():
            blocks = self._blocks.setdefault(partition, [])
            for entry in self._journal.entries(partition, span, MAX_ENTRY_BYTES):
                try:
                    windows = open_windows(entry)
                except StorageError as error:
                    self._on_damage(error)
                    continue
                if not blocks or blocks[-1].size > _BLOCK_BYTES:
                    self._forget_deleted(partition)
                    blocks.append(_Block(entry.offsets))
                block, times = blocks[-1], windows.rows[:, TIME]
                block.offsets = Span(block.offsets.start, entry.offsets.end)
                block.earliest = np.fmin.reduce(times, initial=block.earliest)
                block.latest = np.fmax.reduce(times, initial=block.latest)
                block.size += len(entry.compressed)
                yield windows

    def again(self, times: Sequence[tuple[float, float]]) -> Iterator[Windows]:
        """The windows already read that may touch any of these ranges of time."""
        starts, ends = np.array(times).reshape(-1, 2).T
        for partition, blocks in self._blocks.items() if times else ():
            for block in blocks:
                if np.any((starts <= block.latest) & (ends >= block.earliest)):
                    oldest = self._journal.span(partition, fenced=False).start
                    span = Span(max(block.offsets.start, oldest), block.offsets.end)
                    for entry in self._journal.entries(partition, span, MAX_ENTRY_BYTES):
                        with suppress(StorageError):  # it was reported when it was new
                            yield open_windows(entry)

    def _forget_deleted(self, partition: int) -> None:
        oldest, blocks = self._journal.span(partition, fenced=False).start, self._blocks[partition]
        blocks[:] = [block for block in blocks if block.offsets.end > oldest]
