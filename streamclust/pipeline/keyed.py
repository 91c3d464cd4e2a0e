"""A model for each key, with the idle ones kept out of memory."""

from typing import Protocol


class ModelStore(Protocol):
    """Where the models of keys are kept. `load` returns what `save` was last given."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, model: bytes) -> None: ...
