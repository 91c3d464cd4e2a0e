"""Each key's latest rows, and patches from which they can be built again."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from streamclust.arrays import Indices
from streamclust.pipeline.sliding import FRESH_KEY, NUMBER, READINGS, RUN, SEEN
from streamclust.pipeline.windows import texts
from streamclust.storage import Snapshot

MAX_KEY_BYTES = 256
MAX_BYTES = 128 << 20


class Rings:
    """A key has a slot: its ring in `rows`, its state in `keys`, and its last class in `named`."""

    def __init__(self, length: int, max_keys: int) -> None:
        self.rows = np.empty((0, length, READINGS))
        self.keys = np.empty((0, len(FRESH_KEY)))
        self.named = texts([])
        self.evicted = 0
        self._max_keys = max_keys
        self._slots: dict[str, int] = {}

    @property
    def nbytes(self) -> int:
        return len(self._slots) * self.rows[:1].nbytes

    def widen(self, channels: int) -> None:
        if more := READINGS + channels - self.rows.shape[2]:
            self._keep_busiest(self._capacity(READINGS + channels))
            self.rows = np.pad(self.rows, [(0, 0), (0, 0), (0, more)], constant_values=np.nan)

    def slots(self, keys: Sequence[str]) -> Iterator[Indices]:
        """The slots of consecutive runs of keys; -1 for a key that is too long.

        When there is no room for a new key, the idlest quarter go. That moves the slots, so each
        run must be used before the next is asked for.
        """
        known: list[Any] = list(map(self._slots.get, keys))
        if None not in known:
            yield np.array(known, np.int64)
            return
        run: list[int] = []
        capacity = self._capacity(self.rows.shape[2])
        for key in keys:
            if key not in self._slots and len(key.encode()) <= MAX_KEY_BYTES:
                if len(self._slots) >= capacity:
                    yield np.array(run, np.int64)
                    run = []
                    self._keep_busiest(capacity * 3 // 4)
                self._add(key)
            run.append(self._slots.get(key, -1))
        yield np.array(run, np.int64)

    def patch(self, since: int) -> Snapshot:
        """What the records from that number on have changed. It does not tell of evictions."""
        slots = np.flatnonzero(self.keys[: len(self._slots), SEEN] >= since)
        in_use = np.arange(self.rows.shape[1]) < self.keys[slots, RUN, None]
        owners, places = np.nonzero(in_use & (self.rows[slots, :, NUMBER] >= since))
        return {
            "names": texts(list(self._slots))[slots].tolist(),
            "keys": self.keys[slots],
            "named": self.named[slots].tolist(),
            "cells": (owners * self.rows.shape[1] + places).astype(np.int32),
            "rows": self.rows[slots[owners], places],
        }

    def apply(self, patch: Snapshot) -> None:
        """The rings must be as wide as the patch, or wider."""
        names = msgspec.convert(patch["names"], list[str])
        for name in names:
            if name not in self._slots:
                self._add(name)
        slots = np.array([self._slots[name] for name in names], np.int64)
        self.keys[slots] = patch["keys"]
        self.named[slots] = msgspec.convert(patch["named"], list[str])
        owners, places = np.divmod(patch["cells"], self.rows.shape[1])
        self.rows[slots[owners], places, : patch["rows"].shape[1]] = patch["rows"]

    def _capacity(self, width: int) -> int:
        return min(self._max_keys, int(MAX_BYTES // (self.rows.shape[1] * width * 8)))

    def _add(self, key: str) -> None:
        slot = self._slots[key] = len(self._slots)
        if slot == len(self.keys):
            more = max(min(slot, self._capacity(self.rows.shape[2]) - slot), 1)
            self.rows = np.pad(self.rows, [(0, more), (0, 0), (0, 0)], constant_values=np.nan)
            self.keys = np.concatenate([self.keys, np.tile(FRESH_KEY, (more, 1))])
            self.named = np.concatenate([self.named, texts([""] * more)])

    def _keep_busiest(self, count: int) -> None:
        surplus = max(len(self._slots) - count, 0)
        kept = np.sort(np.argsort(self.keys[: len(self._slots), SEEN])[surplus:])
        self._slots = {key: slot for slot, key in enumerate(texts(list(self._slots))[kept])}
        self.rows, self.keys, self.named = self.rows[kept], self.keys[kept], self.named[kept]
        self.evicted += surplus
