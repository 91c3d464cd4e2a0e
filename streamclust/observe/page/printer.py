"""Has the status page drawn by a child process, no more often than the worker can afford."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import msgspec

from streamclust.observe.page.facts import Facts

FRESH_SECONDS = 5.0
MAX_WAITING = 8
DEADLINE = 60.0  # seconds

# A page is kept for this many times as long as it took to draw, but never for long.
_REST, _LONGEST_REST = 4, 20.0

log = logging.getLogger(__name__)


class Unavailable(Exception):
    """There is no page just now."""


def draw_in_child(facts: Facts) -> bytes:
    """Drawing would hold the GIL for a second, and matplotlib would stay in memory for good."""
    command = [sys.executable, "-P", "-m", "streamclust.observe.page.render"]
    content = msgspec.msgpack.encode(facts)
    done = subprocess.run(command, input=content, capture_output=True, timeout=DEADLINE)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace")[-2000:]
        raise RuntimeError(f"its process ended with code {done.returncode}: {last_words}")
    return done.stdout


class Printer:
    """Call it from any thread. One page is drawn at a time, and all who ask meanwhile share it."""

    def __init__(
        self,
        facts: Callable[[], Facts],
        draw: Callable[[Facts], bytes] = draw_in_child,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._facts = facts
        self._draw = draw
        self._clock = clock
        self._places = threading.Semaphore(MAX_WAITING)
        self._drawing = threading.Lock()
        self._page: bytes | None = None
        self._stale_at = clock()

    def __call__(self) -> bytes:
        """Raises Unavailable."""
        if not self._places.acquire(blocking=False):
            raise Unavailable("too many are waiting for the page; try again in a moment")
        try:
            with self._drawing:
                if self._clock() >= self._stale_at:
                    self._redraw()
                page = self._page
        finally:
            self._places.release()
        if page is None:
            raise Unavailable("the page could not be drawn; the worker's log says why")
        return page

    def _redraw(self) -> None:
        started, self._page = self._clock(), None
        try:
            self._page = self._draw(self._facts())
        except Exception:  # a failure is kept as long as a page, or each request would repeat it
            log.exception("the page could not be drawn")
        now = self._clock()
        self._stale_at = now + min(max(FRESH_SECONDS, _REST * (now - started)), _LONGEST_REST)
