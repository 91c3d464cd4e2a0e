"""A worker's use of the classifier: swapping it between batches, and naming each batch."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace

from streamclust.observe.naming import NamingMetrics
from streamclust.pipeline.windower import compile_windows
from streamclust.pipeline.windows import Verdicts, Windows
from streamclust.retrain.cards import Card, History
from streamclust.retrain.stages import import_estimators
from streamclust.service.loader import Loaded, Loader
from streamclust.service.partition import Partition
from streamclust.service.settings import ServiceSettings

log = logging.getLogger(__name__)


class Serving:
    """Outlives a session, so that trouble with Kafka does not cost the worker its model."""

    def __init__(
        self, settings: ServiceSettings, metrics: NamingMetrics, channels: Iterable[str]
    ) -> None:
        compile_windows()
        import_estimators()  # an import holds up every thread, so none is left for later
        self._metrics = metrics
        self._loader = Loader(settings, metrics, channels)
        self._model: Loaded | None = None
        self._failed: Loaded | None = None

    @property
    def card(self) -> Card | None:
        """Of the model being served. Like `history`, it may be read from any thread."""
        return model.card if (model := self._model) else None

    @property
    def history(self) -> History:
        return self._loader.history

    def name(self, settled: list[Partition], held: Iterable[Partition]) -> None:
        """Give classes to the results of the partitions that are about to commit."""
        cuts = [partition.cut_windows() for partition in settled]
        for partition in held:
            assert partition.pipeline.windower
            self._loader.channels |= frozenset(partition.pipeline.windower.channels.names)
        self._swap_if_ready()
        for partition, cut in zip(settled, cuts, strict=True):
            assert partition.results is not None
            assert partition.pipeline.windower
            verdicts = self._classify(cut.windows)
            cut.windows = replace(cut.windows, named=verdicts.name, model=verdicts.model)
            partition.results.verdicts = partition.pipeline.windower.name(cut, verdicts)

    def close(self) -> None:
        self._loader.close()

    def _swap_if_ready(self) -> None:
        usable = (model for model in (self._loader.ready, self._model) if self._is_usable(model))
        if (model := next(usable, None)) is self._model:
            return
        self._model = model
        if model:
            card, classifier = model
            self._metrics.set_model(card.version, card.created, classifier.classes.tolist())
            log.info("serving model %d", card.version)
        else:
            self._metrics.set_model(0, math.nan, [])

    def _is_usable(self, model: Loaded | None) -> bool:
        """One that was loaded before any record came has yet to be checked against the channels."""
        if not model or model is self._failed:
            return False
        known = self._loader.channels
        return not known or known.issuperset(model.card.channels)

    def _classify(self, windows: Windows) -> Verdicts:
        started = time.perf_counter()
        try:
            if self._model and self._model is not self._failed:
                return self._model.classifier.classify(windows)
        except Exception as error:  # every record gets its result, with a class or without
            assert self._model
            self._loader.condemn(self._model.card, error)
            self._failed = self._model
        finally:
            self._metrics.classify_seconds.inc(time.perf_counter() - started)
        return Verdicts.none(len(windows))
