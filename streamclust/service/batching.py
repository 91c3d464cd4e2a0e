"""How much of the input a worker reads before it learns and commits."""

import time
from collections.abc import Iterator

from streamclust_connectors.kafka.interface import Messages, Reader

BACKLOG_READ = 0.1  # seconds for which a batch grows while messages pour in
COMMIT_INTERVAL = 0.2  # seconds between batches that are not full, as each commit has a fixed cost
IDLE_WAIT = 0.5  # seconds between looks at the group and the stop signal
MAX_READ_MESSAGES = 50_000
MAX_READ_BYTES = 16 << 20
_TRICKLE_BYTES = 32 << 10
_TRICKLE_PAUSE = 0.02


class Batcher:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._read_at = 0.0

    def read(self) -> Iterator[tuple[int, Messages]]:
        """The next batch, in pieces, each with the number of its partition."""
        count = size = 0
        timeout, deadline, due = IDLE_WAIT, None, self._read_at + COMMIT_INTERVAL
        while timeout > 0 and count < MAX_READ_MESSAGES and size < MAX_READ_BYTES:
            polled = self._reader.poll(timeout, 5000)
            if not polled:
                break
            before = size
            for number, messages in polled.items():
                count += len(messages.values)
                size += sum(map(len, filter(None, messages.values)))
                yield number, messages
            if size - before < _TRICKLE_BYTES:
                if time.monotonic() >= due:
                    break
                time.sleep(_TRICKLE_PAUSE)  # a fetch for every few messages would cost the most
            deadline = deadline or max(time.monotonic() + BACKLOG_READ, due)
            timeout = deadline - time.monotonic()
        if count:
            self._read_at = time.monotonic()
