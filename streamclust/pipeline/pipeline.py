"""The way of a batch: fields to features, features to the clusterer, verdicts to results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamclust.arrays import Floats
from streamclust.online import IBFsART
from streamclust.online.batches import Factorised
from streamclust.pipeline.controls import Controls
from streamclust.pipeline.incidents import Incidents
from streamclust.pipeline.keyed import RESIDENT_MODELS, KeyedModels, ModelStore
from streamclust.pipeline.results import Offsets, Results
from streamclust.pipeline.rings import MAX_KEY_BYTES
from streamclust.pipeline.roles import Roles
from streamclust.pipeline.saved import SavedPipeline, pack_models, unpack_models
from streamclust.pipeline.settings import StreamSettings
from streamclust.pipeline.values import has_value
from streamclust.pipeline.where import Where
from streamclust.pipeline.windower import Cut, Windower
from streamclust.storage import Snapshot
from streamclust_connectors.batch import Batch, RejectReason, without_rows


class Pipeline:
    """Clusters one ordered stream. Any split of it into batches gives the same results.

    With `settings.model_per_key`, `model` stays empty: each key's own is in `keyed`, which holds
    `resident` of them in memory and the rest in `store`.
    """

    def __init__(
        self,
        settings: StreamSettings,
        store: ModelStore | None = None,
        resident: int = RESIDENT_MODELS,
    ) -> None:
        self.settings = settings
        self.roles = Roles(settings)
        self.where = Where(settings.where)
        self.model = self._new_model()
        self.keyed: KeyedModels | None = None
        if settings.model_per_key:
            if store is None:
                raise ValueError("a pipeline with a model for each key needs a store")
            self.keyed = KeyedModels(self._new_model, store, resident)
        self.incidents = Incidents(settings.novel_rate)
        self.windower = Windower(settings) if settings.window else None

    def process(self, batch: Batch, keys: Sequence[bytes | None] | None = None) -> Results:
        """Judge each record, then learn it. `keys` has the Kafka key of each message."""
        results = self.judge(batch, keys)
        self.conclude(results)
        return results

    def judge(
        self,
        batch: Batch,
        keys: Sequence[bytes | None] | None = None,
        offsets: Offsets | None = None,
    ) -> Results:
        """The first half of `process`, after which the results' ids may still be replaced."""
        if batch.source:
            self.roles.declare(batch.source)
        batch = self.where.choose(batch)
        features = [self.roles.features(frame) for _, frame in batch.placed_frames()]
        if features:
            blank = np.concatenate([_blank_rows(frame) for frame in features])
            batch = batch.reject(blank, RejectReason.NO_FEATURES, "no feature has a value")
            features = without_rows(features, blank)
        if self.keyed:
            batch, owners, features = self._with_usable_keys(self.keyed, batch, features, keys)
        results = Results.for_batch(batch, owners if self.keyed else None)
        results.features, results.offsets, results.time_field = features, offsets, self.roles.time()
        results.record_keys = cache(
            owners.clone if self.keyed else partial(self._keys, batch, keys)
        )
        if self.keyed:
            _judge_by_key(self.keyed, results)
            return results
        for (start, _), frame in zip(batch.placed_frames(), features, strict=True):
            seen = self.model.observe_many(_as_columns(frame))
            results.record(np.arange(start, start + frame.height), seen)
        if names := self.model.names:
            results.give_names(names)
        return results

    def conclude(self, results: Results) -> None:
        """The second half: add the incidents that open and close to the results' events."""
        results.events += self.incidents.track(results)
        results.events.sort(key=lambda event: event.row)

    def obey(self, controls: Controls) -> None:
        """Take names, pins and freezes from `controls`, in place of those that the models have."""
        if self.keyed:
            self.keyed.obey(controls)
        else:
            controls[None].put_on(self.model)

    @property
    def frozen(self) -> bool:
        """Whether all learning is frozen."""
        return (self.keyed or self.model).frozen

    def cut_windows(self, results: Results, arrivals: Floats | None = None) -> Cut:
        """Add the records to their keys' windows, once their cluster ids are final.

        `arrivals` has the Kafka time of each message.
        """
        assert self.windower
        names = results.record_keys().fill_null("").to_list()
        times = None if arrivals is None else arrivals[results.batch.position]
        return self.windower.cut(results, self.roles, names, times)

    @property
    def n_clusters(self) -> int:
        """The live clusters, of all keys together."""
        return (self.keyed or self.model).n_clusters

    @property
    def event_counts(self) -> Mapping[str, int]:
        """Births, merges and retirements so far, of all keys together."""
        return (self.keyed or self.model).event_counts

    def flush(self) -> list[str]:
        """Save to the store each key's model that has changed, and return those keys."""
        return self.keyed.flush() if self.keyed else []

    def snapshot(self, keys: Sequence[str] | None = None, with_rings: bool = True) -> Snapshot:
        """The state. The models of keys stay in the store, unless `keys` asks for them."""
        saved = SavedPipeline.of(self.settings, self.roles, self.keyed).to_snapshot()
        snapshot: Snapshot = {"pipeline": saved, "incidents": self.incidents.snapshot()}
        if self.windower:
            snapshot["windows"] = self.windower.snapshot(with_rings)
        if not self.keyed:
            return {"kind": "IBFsART", "model": self.model.snapshot(), **snapshot}
        snapshot["kind"] = "IBFsART for each key"
        if keys is not None:
            self.flush()
            snapshot["models"] = pack_models(keys, self.keyed.store)
        return snapshot

    @classmethod
    def restore(
        cls,
        snapshot: Snapshot,
        settings: StreamSettings,
        store: ModelStore | None = None,
        resident: int = RESIDENT_MODELS,
    ) -> Self:
        """Carry on from `snapshot`, or from a model saved on its own.

        Raises StorageError if it is unsound, and SettingsError if it was made under other settings.
        """
        saved = SavedPipeline.from_snapshot(snapshot)
        saved.check(settings)
        pipeline = cls(settings, store, resident)
        pipeline.roles = Roles(settings, dict(saved.roles), saved.samples)
        if "incidents" in snapshot:
            pipeline.incidents.restore(snapshot["incidents"])
        if pipeline.windower and "windows" in snapshot:
            pipeline.windower.restore(snapshot["windows"])
        if not pipeline.keyed:
            pipeline.model = IBFsART.restore(snapshot.get("model", {}))
            return pipeline
        pipeline.keyed.n_keys, pipeline.keyed.n_clusters = saved.n_keys, saved.n_clusters
        pipeline.keyed.event_counts |= saved.event_counts
        pipeline.keyed.frozen, pipeline.keyed.has_names = saved.frozen, saved.has_names
        if "models" in snapshot:
            unpack_models(snapshot["models"], pipeline.keyed.store)
        return pipeline

    def _new_model(self) -> IBFsART:
        return IBFsART(max_clusters=self.settings.max_clusters, novel_rate=self.settings.novel_rate)

    def _keys(self, batch: Batch, message_keys: Sequence[bytes | None] | None) -> pl.Series:
        """Each record's key field, or else its Kafka key, as text; null where it has none."""
        if self.settings.key or message_keys is None:
            return pl.concat([pl.Series(dtype=pl.String), *map(self.roles.keys, batch.frames)])
        texts = [key.decode(errors="backslashreplace") if key else None for key in message_keys]
        return pl.Series(texts, dtype=pl.String)[batch.position]

    def _with_usable_keys(
        self,
        models: KeyedModels,
        batch: Batch,
        features: list[pl.DataFrame],
        message_keys: Sequence[bytes | None] | None,
    ) -> tuple[Batch, pl.Series, list[pl.DataFrame]]:
        keys = self._keys(batch, message_keys)
        usable = keys.str.len_bytes().is_between(1, MAX_KEY_BYTES).fill_null(False)
        detail = f"with a model for each key, a record needs a key of 1 to {MAX_KEY_BYTES} bytes"
        batch = batch.reject(~usable.to_numpy(), RejectReason.BAD_KEY, detail)
        keys, features = keys.filter(usable), without_rows(features, ~usable.to_numpy())
        limit = self.settings.max_keys
        if surplus := models.surplus(keys.unique(maintain_order=True).to_list(), limit):
            refused = keys.is_in(surplus)
            detail = f"its key is new, and {limit:,} keys have a model already: raise max_keys"
            batch = batch.reject(refused.to_numpy(), RejectReason.TOO_MANY_KEYS, detail)
            keys, features = keys.filter(~refused), without_rows(features, refused.to_numpy())
        return batch, keys, features


def _judge_by_key(models: KeyedModels, results: Results) -> None:
    assert results.key is not None
    if models.has_names:
        results.name = np.full(len(results), None, object)
    for (start, _), frame in zip(results.batch.placed_frames(), results.features, strict=True):
        columns = {column.name: column.to_numpy() for column in frame}
        rows_by_key = defaultdict(list)
        for row, key in enumerate(results.key.slice(start, frame.height).to_list()):
            rows_by_key[key].append(row)
        for key in models.resident_first(rows_by_key):
            rows = np.array(rows_by_key[key])
            records = {name: column[rows] for name, column in columns.items()}
            results.record(start + rows, models.observe(key, records))
            if models.has_names and (model := models.resident(key)) and (names := model.names):
                results.give_names(names, start + rows)


def _as_columns(features: pl.DataFrame) -> dict[str, NDArray[Any] | Factorised]:
    """The form of batch that costs the clusterer least to take in."""
    return {c.name: _factorised(c) if c.dtype == pl.String else c.to_numpy() for c in features}


def _factorised(texts: pl.Series) -> Factorised:
    """A cast needs none of polars' threads, which the reading of the next batch may be using."""
    categories = pl.Categories.random()
    coded = (texts.fill_null("") if texts.has_nulls() else texts).cast(pl.Categorical(categories))
    return Factorised(categories.to_series().to_list(), coded.to_physical().to_numpy())


def _blank_rows(features: pl.DataFrame) -> NDArray[np.bool_]:
    blank = np.ones(features.height, np.bool_)
    # One full column settles it, and numbers are the quicker to check.
    for column in sorted(features, key=lambda column: column.dtype == pl.String):
        blank &= ~has_value(column)
        if not blank.any():
            break
    return blank
