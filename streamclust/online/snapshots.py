"""A default model's state as arrays plus JSON, and back.

The kernels check no index, so a snapshot is checked here before they see it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.online.fields import MAX_COLUMNS, Column, Fields
from streamclust.online.identities import BIRTH, KINDS
from streamclust.online.network import (
    ANCHOR,
    BORROWED,
    CATEGORY,
    CENTER,
    CODE_WEIGHT,
    GAIN,
    LIMIT,
    NO_CLUSTER,
    PROGRESS,
    REACH,
    ROUGHNESS,
    STEEPNESS,
    VALUE,
    VALUE_WEIGHT,
    Categories,
    assemble,
    in_use,
    new_columns,
)
from streamclust.online.profiles import Profiles
from streamclust.online.state import State
from streamclust.storage import Snapshot, StorageError

# Each range is far wider than a sound model's values. A weight is summed in 32-bit floats.
_COUNT, _AMOUNT = (0, 2**53), (0, np.inf)
_CATEGORY_RANGES = {
    "hits": (1, 2**53),
    "weight": (0.01, 1e9),
    "recent": _AMOUNT,
    "first_hit": _COUNT,
    "last_hit": _COUNT,
    "release_at": _AMOUNT,
    "remoteness": (0, 100),
}
_PROGRESS_RANGES = {
    **dict.fromkeys(("n_records", "review_at", "reviewed_at", "n_unplaced", "scores"), _COUNT),
    **dict.fromkeys(("radius", "probation", "probation_clock", "threshold"), _AMOUNT),
    **dict.fromkeys(("typical_codes", "typical_values"), (0.01, 1e12)),
    "novel_rate": (5e-324, 1),
    "alarm_credit": _AMOUNT,
}
_COLUMN_RANGES = {
    ANCHOR: (-1e100, 1e100),
    GAIN: (0, 1e12),
    LIMIT: (0, REACH),
    CODE_WEIGHT: (0, 1),
    **dict.fromkeys((STEEPNESS, VALUE_WEIGHT, ROUGHNESS), _AMOUNT),
}
# The mean, variance and count, as columns.
_LEAST_MOMENTS, _MOST_MOMENTS = np.array([[-1e100, 0, BORROWED], [1e100, 1e200, 2**53]])[:, :, None]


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
    _require_within(categories.codes, CENTER - REACH, CENTER + REACH, "a category's code")
    _require_within(categories.moments, _LEAST_MOMENTS, _MOST_MOMENTS, "a category's mean")
    for name, (low, high) in _CATEGORY_RANGES.items():
        _require_within(facts[name], low, high, f"a category's {name}")
    for row, (low, high) in _COLUMN_RANGES.items():
        _require_within(columns[row], low, high, "a field's scale")
    require(((facts["cluster"] >= NO_CLUSTER) & (facts["cluster"] < next_id)).all(), "a cluster id")
    require((facts["cluster"][facts["kept"]] != NO_CLUSTER).all(), "a kept category's cluster")
    require(np.isin(facts["cluster"][categories.established], ids).all(), "a cluster's profile")
    require((np.diff(ids) > 0).all(), "the order of the profiles")
    n_alive = len(set(facts["cluster"].tolist()) - {NO_CLUSTER})
    require(min(counts) >= 0 and n_alive <= state.max_clusters, "the number of clusters")

    progress = _from_names(snapshot["progress"], PROGRESS, 1)
    for name, (low, high) in _PROGRESS_RANGES.items():
        _require_within(progress[name], low, high, f"its {name}")
    require(progress["reviewed_at"] <= progress["n_records"], "its reviewed_at")
    state.network = assemble(categories, columns, progress, state.budget)
    state.fields, state.known = fields, Profiles(ids.copy(), ranges.copy())
    state.identities.log, state.identities.counts = log.copy(), counts


def require(condition: object, part: str) -> None:
    if not condition:
        raise StorageError(f"the model is unsound: {part} is out of range")


def _require_within(values: NDArray[Any], low: Any, high: Any, part: str) -> None:
    require(((values >= low) & (values <= high)).all(), part)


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
