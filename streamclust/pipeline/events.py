"""Events: what has happened to a stream, as against the verdict on each record."""

from typing import Any, NamedTuple, TypeAlias

# Plain JSON. "kind" says which other fields it has: see docs/naming.md.
Event: TypeAlias = dict[str, Any]


class RowEvent(NamedTuple):
    row: int  # the record of the batch at which it happened
    event: Event
