"""Saving any model of the package to a file, and loading it again."""

import os
from pathlib import Path

from streamclust.online import IBFsART
from streamclust.storage import StorageError, pack, unpack, write_atomically

_KINDS = {"IBFsART": IBFsART}


def save(model: IBFsART, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. A reader finds the old file or the new one, never a part."""
    kind = next((name for name, known in _KINDS.items() if isinstance(model, known)), None)
    if kind is None:
        raise TypeError(f"only streamclust's models can be saved, not a {type(model).__name__}")
    for field in model.fields:
        if not isinstance(field, str | int):
            raise TypeError(f"a field's name must be text or an integer to be saved, not {field!r}")
    write_atomically(path, pack({"kind": kind, "model": model.snapshot()}))


def load(path: str | os.PathLike[str]) -> IBFsART:
    """The model in a file that `save` or `streamclust replay --save` wrote."""
    try:
        stored = unpack(Path(path).read_bytes())
        if str(stored.get("kind")) not in _KINDS or "model" not in stored:
            raise StorageError(f"it holds {stored.get('kind')!r}, which is not a single model")
        return _KINDS[stored["kind"]].restore(stored["model"])
    except StorageError as error:
        raise StorageError(f"cannot load {path}: {error}") from error
