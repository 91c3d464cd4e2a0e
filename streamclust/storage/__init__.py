"""The one format for models and state: arrays plus JSON, versioned and checksummed."""

from streamclust.storage.atomic import write_atomically
from streamclust.storage.format import FORMAT_VERSION, Snapshot, StorageError, pack, unpack

__all__ = ["FORMAT_VERSION", "Snapshot", "StorageError", "pack", "unpack", "write_atomically"]
