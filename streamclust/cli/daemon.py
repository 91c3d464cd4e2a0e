"""What the commands that run until they are stopped have in common."""

import logging
import signal
import threading

from streamclust.cli.terminal import printable


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def log_to_stderr(speaker: str = "") -> logging.Logger:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(f"%(asctime)s %(levelname)s {speaker}%(message)s"))
    log = logging.getLogger("streamclust")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    return log


class _OneLine(logging.Formatter):
    """A message may quote a user's text, which must not pass for a line of the log."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))
