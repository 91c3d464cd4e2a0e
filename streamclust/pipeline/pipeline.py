"""The way of a batch: fields to features, features to the clusterer, verdicts to results."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from streamclust.online import IBFsART
from streamclust.pipeline.keyed import ModelStore
from streamclust.pipeline.results import Results
from streamclust.pipeline.roles import Role, Roles, has_value
from streamclust.pipeline.settings import StreamSettings
from streamclust.storage import Snapshot
from streamclust_connectors.batch import Batch, RejectReason


class Pipeline:
    """Clusters one ordered stream. Any split of it into batches gives the same results."""

    def __init__(self, settings: StreamSettings, store: ModelStore | None = None) -> None:
        self.settings = settings
        self.roles = Roles(settings)
        self.model = IBFsART(max_clusters=settings.max_clusters, novel_rate=settings.novel_rate)

    def process(self, batch: Batch, keys: Sequence[bytes | None] | None = None) -> Results:
        """Judge each record, then learn it."""
        if batch.source:
            self.roles.declare(batch.source)
        features = [self._features(frame) for frame in batch.frames]
        blank = np.concatenate([np.zeros(0, np.bool_), *map(_blank_rows, features)])
        if blank.any():
            batch = batch.reject(blank, RejectReason.NO_FEATURES, "no feature has a value")
            features = [self._features(frame) for frame in batch.frames]
        results = Results(
            batch,
            np.empty(len(batch), np.int64),
            np.empty(len(batch)),
            np.empty(len(batch), bool),
            {},
        )
        start = 0
        for frame in features:
            seen = self.model.observe_many(frame)
            rows = slice(start, start + frame.height)
            results.cluster[rows], results.novelty[rows], results.novel[rows] = seen[:3]
            results.why |= {start + row: why for row, why in seen.why.items()}
            start += frame.height
        return results

    def flush(self) -> list[str]:
        return []

    def snapshot(self) -> Snapshot:
        return {
            "kind": "IBFsART",
            "model": self.model.snapshot(),
            "pipeline": {"roles": list(self.roles.known.items())},
        }

    @classmethod
    def restore(
        cls, snapshot: Snapshot, settings: StreamSettings, store: ModelStore | None = None
    ) -> Self:
        pipeline = cls(settings, store)
        pipeline.model = IBFsART.restore(snapshot["model"])
        pipeline.roles = Roles(settings, {n: Role(r) for n, r in snapshot["pipeline"]["roles"]})
        return pipeline

    def _features(self, frame: pl.DataFrame) -> pl.DataFrame:
        roles = self.roles.assign(frame)
        columns = {name: frame[name] for name, role in roles.items() if role == Role.FEATURE}
        return pl.DataFrame(columns, height=frame.height)


def _blank_rows(features: pl.DataFrame) -> np.typing.NDArray[np.bool_]:
    blank = np.ones(features.height, np.bool_)
    for column in features:
        blank &= ~has_value(column).to_numpy()
        if not blank.any():
            break
    return blank
