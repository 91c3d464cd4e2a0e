"""The log of a command that runs until it is stopped, and of its children: text or JSON lines."""

import json
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypeAlias

from streamclust.observe.phrases import printable

Format: TypeAlias = Literal["text", "json"]
Level: TypeAlias = Literal["debug", "info", "warning", "error"]

REPEAT_INTERVAL = 60.0  # seconds
_MAX_REMEMBERED = 1000
_SILENT = logging.CRITICAL + 1
_CLIENTS = ("kafka", "librdkafka")
# Never the clients' own DEBUG, which shows requests, and so records and passwords.
_CLIENT_LEVELS = {"debug": logging.INFO, "error": _SILENT}

log = logging.getLogger("streamclust")


class Style(NamedTuple):
    format: Format = "text"
    level: Level = "info"
    process: str = "worker"
    is_child: bool = False


_style: Style | None = None


def start(style: Style) -> None:
    """Send to standard error all that this process logs, warns of or dies of."""
    global _style
    _style = style
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(style) if style.format == "json" else _Text(style))
    handler.addFilter(_temper_clients)
    handler.addFilter(Repeats())
    level = logging.getLevelNamesMapping()[style.level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    log.setLevel(level)
    for name in _CLIENTS:
        logging.getLogger(name).setLevel(_CLIENT_LEVELS.get(style.level, logging.WARNING))
    # It warns whenever its thread has had to wait for the processor.
    logging.getLogger("kafka.net.selector").setLevel(_SILENT)
    logging.captureWarnings(True)
    sys.excepthook = _log_crash
    threading.excepthook = lambda ended: _log_crash(*ended[:3])


def is_started() -> bool:
    return _style is not None


def carried_into(process: str, target: Callable[..., None]) -> Callable[..., None]:
    """`target`, for a spawned process that is to log as this one does, under its own name."""
    if _style is None:
        return target
    return partial(_run_child, _style._replace(process=process, is_child=True), target)


def _run_child(style: Style, target: Callable[..., None], *arguments: Any) -> None:
    start(style)
    try:
        target(*arguments)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception:
        _log_crash(*sys.exc_info())  # multiprocessing would pass over the hook
        sys.exit(1)


def _log_crash(
    kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
) -> None:
    if kind and error and kind is not SystemExit:
        log.critical("crashed: %s: %s", kind.__name__, error, exc_info=(kind, error, trace))


def _temper_clients(record: logging.LogRecord) -> bool:
    """What a client calls an error is waited out, so it is only a warning here."""
    if record.levelno > logging.WARNING and record.name.partition(".")[0] in _CLIENTS:
        record.levelno, record.levelname = logging.WARNING, "WARNING"
        record.exc_info = None
    return not _is_no_news(record)


def _is_no_news(record: logging.LogRecord) -> bool:
    if record.name == "librdkafka":
        # A new producer's coordinator is often not there at the first try. Giving up is an error.
        return _gist(record) == "GETPID"
    # An error with no cause is how kafka-python tells of a connection that we closed ourselves.
    return record.name.startswith("kafka.") and any(
        str(argument) == "KafkaConnectionError" and isinstance(argument, Exception)
        for argument in record.args or ()
    )


class Repeats(logging.Filter):
    """Lets a warning through once a minute, with the number of its repeats since the last time."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._lock = threading.RLock()
        self._seen: dict[tuple[str, str], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not logging.WARNING <= record.levelno < logging.CRITICAL:
            return True
        key, now = (record.name, _gist(record)), self._clock()
        with self._lock:
            due, repeats = self._seen.pop(key, (now, 0))
            self._seen[key] = (due, repeats + 1) if now < due else (now + REPEAT_INTERVAL, 0)
            if len(self._seen) > _MAX_REMEMBERED:
                del self._seen[next(iter(self._seen))]
        record.repeats = repeats
        return now >= due


def _gist(record: logging.LogRecord) -> str:
    """A client's messages differ in their ports and timings, even when they say the same."""
    if record.name == "librdkafka" and isinstance(record.args, tuple) and record.args:
        return str(record.args[0])  # its code for the kind of message
    if record.name.partition(".")[0] == "kafka":
        return str(record.lineno)
    return record.getMessage()


class _Text(logging.Formatter):
    """A message may quote a user's text, which must not pass for a line of the log."""

    def __init__(self, style: Style) -> None:
        super().__init__()
        self._speaker = f"{style.process}: " if style.is_child else ""

    def format(self, record: logging.LogRecord) -> str:
        library = record.name.partition(".")[0]
        source = "" if library == log.name else f"{library}: "
        line = f"{_time(record)} {record.levelname} {self._speaker}{source}{record.getMessage()}"
        if repeats := getattr(record, "repeats", 0):
            line += f" (and {repeats:,} like it before)"
        trace = self.formatException(record.exc_info).split("\n") if record.exc_info else []
        return "\n    ".join(map(printable, [line, *trace]))


class _Json(logging.Formatter):
    def __init__(self, style: Style) -> None:
        super().__init__()
        self._process = style.process

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name in ("repeats", "exit_code"):
            if value := getattr(record, name, 0):
                entry[name] = value
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
