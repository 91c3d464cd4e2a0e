"""What the clusterer tells its callers. The dicts are plain JSON."""

from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

# A dict key or column name. The columns of an array are named 0, 1, 2…
FieldName: TypeAlias = str | int

# `[low, high]` for a numeric field; the commonest values, first to last, for a text field.
Usual: TypeAlias = list[float] | list[str]


EventKind: TypeAlias = Literal["birth", "merge", "retirement"]


class Reason(TypedDict):
    """One field that sets a record apart from its nearest cluster."""

    field: FieldName
    value: float | str
    usual: Usual


class Explanation(TypedDict):
    """The nearest cluster, and the fields that lie outside it, strangest first."""

    cluster: int
    novelty: float
    novel: bool
    fields: list[Reason]


class Event(TypedDict):
    """A change to the set of clusters."""

    record: int  # how many records had been learnt
    kind: EventKind
    cluster: int
    other: int | None  # the cluster that a birth split off from, or that a merge went into


class Findings(NamedTuple):
    """What an engine makes of a table."""

    verdicts: NDArray[Any]
    why: dict[int, list[Reason]]
    events: list[tuple[int, Event]]


class Observations(NamedTuple):
    """The verdict on each record of a batch, as it arrived."""

    cluster: NDArray[np.int64]
    novelty: NDArray[np.float64]
    novel: NDArray[np.bool_]
    why: dict[int, list[Reason]]  # by row of the batch, for novel rows only
    events: list[tuple[int, Event]]  # each with the row that brought it about


class ClusterSummary(TypedDict):
    """A live cluster in the user's units."""

    id: int
    name: str | None
    pinned: bool
    size: int
    center: dict[FieldName, float | str]
    usual: dict[FieldName, Usual]
    distinctive: list[FieldName]  # every field, first those that most set the cluster apart
