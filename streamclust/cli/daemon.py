"""What the commands that run until they are stopped have in common."""

import os
import signal
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamclust.observe import logs

if TYPE_CHECKING:
    from streamclust.service.settings import ServiceSettings

LogFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="text, or json: an object a line.  [default: text]")
]
LogLevel = Annotated[
    str | None, Option(metavar="LEVEL", help="debug, info, warning or error.  [default: info]")
]


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def load_and_log(options: Mapping[str, Any], process: str) -> "ServiceSettings":
    """Load a command's settings, and start its log as they say."""
    # A collector of JSON must also be able to read that a setting is wrong.
    if (options.get("log_format") or os.environ.get("STREAMCLUST_LOG_FORMAT")) == "json":
        logs.start(logs.Style("json", process=process))

    from streamclust.service.settings import ServiceSettings

    settings = ServiceSettings.from_options(options)
    logs.start(logs.Style(settings.log_format, settings.log_level, process))
    return settings
