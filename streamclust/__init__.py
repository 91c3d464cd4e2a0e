"""Says which known pattern each record of a stream is, or that it is new, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamclust.online import IBFsART
    from streamclust.persistence import load, save

__all__ = ["IBFsART", "load", "save"]

# Imported on first use, so that `streamclust --help` does not wait for numba.
_HOMES = {"IBFsART": "online", "load": "persistence", "save": "persistence"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
