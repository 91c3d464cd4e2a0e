"""Events: what has happened to a stream, as against the verdict on each record."""

from typing import Any, NamedTuple, TypeAlias

from streamclust.online import reports

# Plain JSON. "kind" says which other fields it has: see docs/messages.md.
Event: TypeAlias = dict[str, Any]


class RowEvent(NamedTuple):
    row: int  # the record of the batch at which it happened
    event: Event


def change_event(change: reports.Event, place: dict[str, Any]) -> Event:
    """A birth, merge or retirement."""
    return {"kind": change["kind"], **place, "cluster": change["cluster"], "other": change["other"]}
