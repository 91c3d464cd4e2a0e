"""A model for each key, with the idle ones kept out of memory."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from streamclust.online import IBFsART
from streamclust.online.reports import Observations
from streamclust.pipeline.controls import Controls
from streamclust.storage import pack, unpack

RESIDENT_MODELS = 10_000

# Fewer models stay in memory if they average more than this, so 10,000 never take over 400 MB.
BYTES_PER_RESIDENT = 40_000


class ModelStore(Protocol):
    """Where the models of keys are kept. `load` returns what `save` was last given."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, model: bytes) -> None: ...


class KeyedModels:
    """Holds up to `resident` models, those used last. The others wait in `store`."""

    def __init__(self, create: Callable[[], IBFsART], store: ModelStore, resident: int) -> None:
        self.store = store
        self.n_keys = 0
        self.n_clusters = 0
        self.event_counts = {"birth": 0, "merge": 0, "retirement": 0}
        self.frozen = False  # for all keys, whatever each model says
        self.has_names = False
        self._controls: Controls | None = None
        self._create = create
        self._capacity = resident
        self._resident: OrderedDict[str, IBFsART] = OrderedDict()
        self._bytes = 0
        self._changed: dict[str, None] = {}  # an ordered set

    def obey(self, controls: Controls) -> None:
        """Each key's model takes its marks from `controls` when it is next used."""
        self._controls = controls
        self.frozen, self.has_names = controls.frozen, controls.n_names > 0

    def surplus(self, keys: Sequence[str], max_keys: int) -> list[str]:
        """Those of `keys`, taken in order, for which there is no room."""
        absent = [key for key in keys if key not in self._resident]
        room = max(max_keys - self.n_keys, 0)
        if len(absent) <= room or self.frozen:
            return []
        return [key for key in absent if self.store.load(key) is None][room:]

    def observe(self, key: str, records: Mapping[str, Any]) -> Observations:
        """Have the key's model judge and learn some records, given as columns."""
        model = self._resident.get(key)
        if model is None:
            stored = self.store.load(key)
            model = self._open(stored)
            if stored is None and self.frozen:
                model.frozen = True
                return model.observe_many(records)
            self._resident[key] = model
            self.n_keys += stored is None
        else:
            self._resident.move_to_end(key)
            self._bytes -= model.nbytes
        if self._controls:
            self._controls[key].put_on(model)
        clusters, events, frozen = model.n_clusters, model.event_counts, model.frozen
        model.frozen = frozen or self.frozen
        if not (model.frozen and model.n_records):
            self._changed[key] = None
        seen = model.observe_many(records)
        model.frozen = frozen
        self.n_clusters += model.n_clusters - clusters
        for kind, count in model.event_counts.items():
            self.event_counts[kind] += count - events[kind]
        self._bytes += model.nbytes
        self._make_room()
        return seen

    def resident_first(self, keys: Iterable[str]) -> list[str]:
        """An order of work in which no model leaves memory just before it is needed."""
        return sorted(keys, key=lambda key: key not in self._resident)

    def resident(self, key: str) -> IBFsART | None:
        """The key's model, if it is in memory."""
        model = self._resident.get(key)
        if model and self._controls:
            self._controls[key].put_on(model)
        return model

    def read(self, key: str) -> IBFsART:
        """The key's model, to look at. It does not come back into memory to stay."""
        return self._resident[key] if key in self._resident else self._open(self.store.load(key))

    def flush(self) -> list[str]:
        """Save each model that has changed since it was last saved, and return their keys."""
        keys = list(self._changed)
        for key in keys:
            self._save(key)
        return keys

    def _open(self, stored: bytes | None) -> IBFsART:
        return self._create() if stored is None else IBFsART.restore(unpack(stored))

    def _make_room(self) -> None:
        while len(self._resident) > self._capacity or (
            self._bytes > self._capacity * BYTES_PER_RESIDENT and len(self._resident) > 1
        ):
            idlest = next(iter(self._resident))
            if idlest in self._changed:
                self._save(idlest)
            self._bytes -= self._resident.pop(idlest).nbytes

    def _save(self, key: str) -> None:
        self.store.save(key, pack(self._resident[key].snapshot()))
        del self._changed[key]
