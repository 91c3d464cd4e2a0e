"""A model for each key, with the idle ones kept out of memory."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from streamclust.online import IBFsART
from streamclust.online.reports import Observations
from streamclust.storage import pack, unpack

RESIDENT_MODELS = 10_000


class ModelStore(Protocol):
    """Where the models of keys are kept. `load` returns what `save` was last given."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, model: bytes) -> None: ...


class KeyedModels:
    """Holds the `resident` models that were used last. The others wait in `store`."""

    def __init__(self, create: Callable[[], IBFsART], store: ModelStore, resident: int) -> None:
        self.store = store
        self.n_keys = 0
        self.n_clusters = 0
        self.event_counts = {"birth": 0, "merge": 0, "retirement": 0}
        self._create = create
        self._capacity = resident
        self._resident: OrderedDict[str, IBFsART] = OrderedDict()
        self._changed: dict[str, None] = {}  # an ordered set

    def surplus(self, keys: Sequence[str], max_keys: int) -> list[str]:
        """Those of `keys`, taken in order, for which there is no room."""
        absent = [key for key in keys if key not in self._resident]
        room = max(max_keys - self.n_keys, 0)
        if len(absent) <= room:
            return []
        return [key for key in absent if self.store.load(key) is None][room:]

    def observe(self, key: str, records: Mapping[str, Any]) -> Observations:
        """Have the key's model judge and learn some records, given as columns."""
        model = self._resident.get(key)
        if model is None:
            self._make_room()
            model = self._resident[key] = self.read(key)
            self.n_keys += not model.n_records
        else:
            self._resident.move_to_end(key)
        self._changed[key] = None
        clusters, events = model.n_clusters, dict(model.event_counts)
        seen = model.observe_many(records)
        self.n_clusters += model.n_clusters - clusters
        for kind, count in model.event_counts.items():
            self.event_counts[kind] += count - events[kind]
        return seen

    def read(self, key: str) -> IBFsART:
        """The key's model, to look at. It does not come back into memory to stay."""
        if key in self._resident:
            return self._resident[key]
        stored = self.store.load(key)
        return IBFsART.restore(unpack(stored)) if stored else self._create()

    def flush(self) -> list[str]:
        """Save each model that has changed since it was last saved, and return their keys."""
        keys = list(self._changed)
        for key in keys:
            self._save(key)
        return keys

    def _make_room(self) -> None:
        while len(self._resident) >= self._capacity:
            idlest = next(iter(self._resident))
            if idlest in self._changed:
                self._save(idlest)
            del self._resident[idlest]

    def _save(self, key: str) -> None:
        self.store.save(key, pack(self._resident[key].snapshot()))
        del self._changed[key]
