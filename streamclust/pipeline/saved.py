"""What a pipeline stores beside its models, and whether new settings can carry on from it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Annotated, Any, Self

import msgspec
import numpy as np
import zstandard

from streamclust.online import IBFsART
from streamclust.pipeline.hints import Role
from streamclust.pipeline.keyed import KeyedModels, ModelStore
from streamclust.pipeline.roles import Roles
from streamclust.pipeline.screening import Sample
from streamclust.pipeline.settings import SettingsError, StreamSettings, flag
from streamclust.storage import Snapshot, StorageError
from streamclust_connectors.batch import plain_name

_FIXED = ("max_clusters", "novel_rate", "model_per_key")
_MAX_MODEL_BYTES = 1 << 29


class SavedPipeline(msgspec.Struct):
    """The settings that shaped the models, and the role of each field in order of appearance."""

    max_clusters: int
    novel_rate: float
    model_per_key: bool = False
    key: str | None = None
    window: Annotated[int, msgspec.Meta(ge=4, le=4096)] | None = None
    hop: Annotated[int, msgspec.Meta(ge=1)] | None = None
    roles: list[tuple[str, Role]] = []
    samples: dict[str, Sample] = {}  # of the fields that may yet prove to be counters or ids
    where: tuple[str, ...] = ()
    n_keys: Annotated[int, msgspec.Meta(ge=0)] = 0
    n_clusters: Annotated[int, msgspec.Meta(ge=0)] = 0  # of all keys together
    event_counts: dict[str, int] = {}
    frozen: bool = False
    has_names: bool = False

    @classmethod
    def of(cls, settings: StreamSettings, roles: Roles, keyed: KeyedModels | None) -> Self:
        fixed = {name: getattr(settings, name) for name in _FIXED}
        saved = cls(**fixed, key=settings.key, roles=list(roles.known.items()))
        saved.window, saved.hop = settings.window, settings.hop
        saved.samples, saved.where = dict(sorted(roles.samples.items())), settings.where
        if keyed:
            saved.n_keys, saved.n_clusters = keyed.n_keys, keyed.n_clusters
            saved.event_counts = keyed.event_counts
            saved.frozen, saved.has_names = keyed.frozen, keyed.has_names
        return saved

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """Raises StorageError. For a model saved on its own, its fields are the features."""
        if "pipeline" in snapshot:
            try:
                return msgspec.convert(snapshot["pipeline"], cls)
            except msgspec.ValidationError as error:
                raise StorageError(f"its field roles or settings are malformed: {error}") from None
        if snapshot.get("kind") != "IBFsART":
            raise StorageError("it does not hold a clusterer")
        model = IBFsART.restore(snapshot.get("model", {}))
        if snapshot["model"]["published"]:
            raise StorageError("it is the paper's form of the model, which cannot take raw records")
        if not all(isinstance(name, str) for name in model.fields):
            raise StorageError("it learnt from arrays, whose columns have no names to match")
        roles = [(str(name), Role.FEATURE) for name in model.fields]
        return cls(model.max_clusters, model.novel_rate, roles=roles)

    def to_snapshot(self) -> Snapshot:
        snapshot: Snapshot = msgspec.to_builtins(self)
        return snapshot

    def fill_in(self, settings: StreamSettings) -> StreamSettings:
        """`settings`, with the saved value of each one that the user left unset."""
        unset = {*_FIXED, "key", "where"} - settings.model_fields_set
        if settings.window in (None, self.window):
            unset |= {"window", "hop"} - settings.model_fields_set
        return settings.model_copy(update={name: getattr(self, name) for name in unset})

    def check(self, settings: StreamSettings) -> None:
        """Raise SettingsError if the models were made under other settings."""
        changed = [name for name in _FIXED if getattr(self, name) != getattr(settings, name)]
        if self.model_per_key and plain_name(self.key or "") != plain_name(settings.key or ""):
            changed.append("key")
        for name in changed:
            raise SettingsError(
                f"{flag(name)} is {getattr(settings, name)}, but the saved state was made with "
                f"{getattr(self, name)}: keep that value, or start without the state"
            )


def pack_models(keys: Sequence[str], store: ModelStore) -> Snapshot:
    """The stored models of `keys`, as `join_models` lays them out."""
    return join_models((key, model) for key in keys if (model := store.load(key)))


def join_models(models: Iterable[tuple[str, bytes]]) -> Snapshot:
    """The models of keys, each compressed, end to end in one array."""
    content, sizes = bytearray(), []
    for key, model in models:
        start = len(content)
        content += zstandard.compress(model, level=1)
        sizes.append((key, len(content) - start))
    return {"sizes": sizes, "content": np.frombuffer(content, np.uint8)}


def unpack_models(models: Any, store: ModelStore) -> None:
    """Put what `join_models` made into a store. Raises StorageError."""
    for key, model in each_model(models):
        store.save(key, model)


def each_model(models: Any, only: Collection[str] | None = None) -> Iterator[tuple[str, bytes]]:
    """What `join_models` was given, or the part for some keys. Raises StorageError."""
    try:
        content, end = memoryview(models["content"]), 0
        for key, size in msgspec.convert(models["sizes"], list[tuple[str, int]]):
            compressed, end = content[end : end + size], end + size
            if only is not None and key not in only:
                continue
            if zstandard.frame_content_size(compressed) > _MAX_MODEL_BYTES:
                raise StorageError(f"the model of the key {key!r} is too large to be sound")
            yield key, zstandard.decompress(compressed)
    except (msgspec.ValidationError, zstandard.ZstdError, KeyError, TypeError) as error:
        raise StorageError(f"the models of its keys are malformed: {error}") from None
