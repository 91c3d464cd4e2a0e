"""Keeps the models of idle keys on disk for the length of a replay."""

import sqlite3
import weakref


class TemporaryStore:
    """A `ModelStore` in SQLite's nameless temporary file, which goes when the process does."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE models (key TEXT PRIMARY KEY, model BLOB)")

    def load(self, key: str) -> bytes | None:
        found = self._database.execute("SELECT model FROM models WHERE key = ?", [key]).fetchone()
        return found[0] if found else None

    def save(self, key: str, model: bytes) -> None:
        self._database.execute("REPLACE INTO models VALUES (?, ?)", [key, model])

    def keys(self) -> list[str]:
        return [key for (key,) in self._database.execute("SELECT key FROM models ORDER BY key")]
