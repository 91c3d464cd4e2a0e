"""Saving any model of the package to a file, and loading it again."""

import os
from pathlib import Path
from typing import Any

from streamclust.online import IBFsART
from streamclust.storage import Snapshot, StorageError, pack, unpack, write_atomically

_FOR_A_PIPELINE = (
    "save the step that is ours, or pickle the whole. A channel selector and a classifier can be "
    "saved together as a SelectedChannelsClassifier"
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. A reader finds the old file or the new one, never a part."""
    write_atomically(path, pack(to_snapshot(model)))


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file that `save`, `replay --save` or `train --save` wrote."""
    try:
        return from_snapshot(unpack(Path(path).read_bytes()))
    except StorageError as error:
        raise StorageError(f"cannot load {path}: {error}") from error


def to_snapshot(model: Any) -> Snapshot:
    if isinstance(model, IBFsART):
        for field in model.fields:
            if not isinstance(field, str | int):
                raise TypeError(
                    f"a field's name must be text or an integer to be saved, not {field!r}"
                )
        return {"kind": "IBFsART", "model": model.snapshot()}
    # scikit-learn takes a second to import, which a clusterer's user need not wait for.
    from streamclust.series import stored

    if not isinstance(model, stored.Storable):
        kind = type(model).__name__
        raise TypeError(
            f"only streamclust's models can be saved, not a {kind}: "
            + (_FOR_A_PIPELINE if kind == "Pipeline" else "call save(model, path)")
        )
    return {"kind": "series", "model": stored.snapshot(model)}


def from_snapshot(snapshot: Snapshot) -> Any:
    kind = snapshot.get("kind")
    if kind not in ("IBFsART", "series") or "model" not in snapshot:
        raise StorageError(f"it holds {kind!r}, which is not a single model")
    if kind == "IBFsART":
        return IBFsART.restore(snapshot["model"])
    from streamclust.series import stored

    return stored.restore(snapshot["model"])
