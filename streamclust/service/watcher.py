"""How the status page sees a worker. Every call is made on the worker's own thread."""

from collections.abc import Mapping
from typing import Protocol

from streamclust.online import IBFsART
from streamclust.pipeline import Pipeline, Results
from streamclust.pipeline.events import Event


class View(Protocol):
    """The worker as it stands. It may be used only during the call that it is passed to."""

    @property
    def pipelines(self) -> Mapping[int, Pipeline]:
        """By partition."""

    @property
    def frozen(self) -> bool: ...

    def model(self, key: str | None = None) -> IBFsART | None:
        """The one that gives results their ids. A key's own is found only if it is in memory."""


class Watcher(Protocol):
    def committed(self, partition: int, results: Results) -> None:
        """A batch has been committed, with the events in `results.events`."""

    def shared_events(self, events: list[Event]) -> None:
        """The shared model of several partitions has had these births, merges and retirements."""

    def look(self, view: View) -> None:
        """Called at each turn of the worker's loop, idle or not."""
