"""Whether the worker is alive, and whether it is fit for work."""

import time
from collections.abc import Callable

HUNG_AFTER = 120.0  # seconds; well past the deadline of any call to Kafka
SILENT_AFTER = 5.0


class Health:
    """The worker's loop reports here. Both verdicts go by the clock, so a stuck loop shows."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._progressed = self._answered = clock()
        self._obstacle: str | None = "starting"

    def progress(self) -> None:
        """The loop has taken a step."""
        self._progressed = self._clock()

    def answered(self) -> None:
        """Kafka has answered a request."""
        self._answered = self._clock()

    def report(self, obstacle: str | None) -> None:
        """Say what keeps the worker from its work, or that nothing does."""
        self._obstacle = obstacle

    def why_not_alive(self) -> str | None:
        stalled = self._clock() - self._progressed
        return f"no progress for {stalled:.0f} s" if stalled > HUNG_AFTER else None

    def why_not_ready(self) -> str | None:
        silence = self._clock() - self._answered
        if not self._obstacle and silence > SILENT_AFTER:
            return f"Kafka has not answered for {silence:.0f} s"
        return self._obstacle
