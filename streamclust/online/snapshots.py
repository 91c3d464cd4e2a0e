"""A default model's state as arrays plus JSON, and back.

The kernels check no index, so a snapshot is checked here before they see it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.online.fields import MAX_COLUMNS, Column, Fields
from streamclust.online.identities import BIRTH, KINDS
from streamclust.online.network import (
    CATEGORY,
    CENTER,
    NO_CLUSTER,
    PROGRESS,
    REACH,
    VALUE,
    Categories,
    assemble,
    in_use,
    new_columns,
)
from streamclust.online.profiles import Profiles
from streamclust.online.state import State
from streamclust.storage import Snapshot, StorageError


def snapshot_of(state: State) -> Snapshot:
    network, identities = state.network, state.identities
    codes, moments, facts = in_use(network)
    return {
        "fields": [list(column) for column in state.fields.columns],
        "columns": network.columns[:VALUE].copy(),
        "codes": codes.copy(),
        "moments": moments.copy(),
        "categories": _by_name(facts),
        "progress": _by_name(network.progress),
        "known_ids": state.known.ids.copy(),
        "known_ranges": state.known.ranges.copy(),
        "events": identities.log.copy(),
        "event_counts": np.array(identities.counts),
    }


def restore_into(state: State, snapshot: Snapshot) -> None:
    """Fill an empty state."""
    fields = Fields(Column(*column) for column in snapshot["fields"])
    count, width = len(snapshot["codes"]), len(fields.columns)
    require(width <= MAX_COLUMNS and len(set(fields.columns)) == width, "the list of fields")
    require(count < state.budget, "the number of categories")

    columns = new_columns(width)
    columns[:VALUE] = shaped(snapshot, "columns", np.float64, VALUE, width)
    categories = Categories(
        shaped(snapshot, "codes", np.int32, count, width),
        shaped(snapshot, "moments", np.float64, count, 3, width),
        _from_names(snapshot["categories"], CATEGORY, count),
    )
    ids = shaped(snapshot, "known_ids", np.int64, len(snapshot["known_ids"]))
    ranges = shaped(snapshot, "known_ranges", np.float64, len(ids), 3, width)
    log = shaped(snapshot, "events", np.int64, len(snapshot["events"]), 4)
    counts = shaped(snapshot, "event_counts", np.int64, len(KINDS)).tolist()
    facts, next_id = categories.facts, counts[BIRTH]
    require(np.isin(log[:, 1], range(len(KINDS))).all(), "the kind of an event")
    require((abs(categories.codes - CENTER) <= REACH).all(), "a category's code")
    require(np.isfinite(categories.moments).all(), "a category's mean")
    require(((facts["weight"] > 0) & (facts["hits"] > 0)).all(), "a category's weight")
    require(((facts["cluster"] >= NO_CLUSTER) & (facts["cluster"] < next_id)).all(), "a cluster id")
    require((facts["cluster"][facts["kept"]] != NO_CLUSTER).all(), "a kept category's cluster")
    require(np.isin(facts["cluster"][categories.established], ids).all(), "a cluster's profile")

    progress = _from_names(snapshot["progress"], PROGRESS, 1)
    state.network = assemble(categories, columns, progress, state.budget)
    state.fields, state.known = fields, Profiles(ids.copy(), ranges.copy())
    state.identities.log, state.identities.counts = log.copy(), counts


def require(condition: object, part: str) -> None:
    if not condition:
        raise StorageError(f"the model is unsound: {part} is out of range")


def shaped(snapshot: Snapshot, name: str, dtype: Any, *shape: int) -> NDArray[Any]:
    array: NDArray[Any] = snapshot[name]
    require(array.dtype == dtype and array.shape == shape, f"the shape of {name!r}")
    return array


def _by_name(records: NDArray[Any]) -> Snapshot:
    return {name: records[name].copy() for name in records.dtype.names or ()}


def _from_names(parts: Snapshot, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    records = np.zeros(count, dtype)
    for name in dtype.names or ():
        records[name] = shaped(parts, name, dtype[name].base, count, *dtype[name].shape)
    return records
