"""The retraining loop within a replay. It goes by counts, never by the clock, so it repeats."""

import math
from bisect import insort
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from streamclust.pipeline import Pipeline, Results
from streamclust.pipeline.classifier import Classifier
from streamclust.pipeline.events import RowEvent
from streamclust.pipeline.windows import Verdicts, Windows
from streamclust.retrain.cards import Card, Confusion, Model, confusion_of, model_event, recalls_of
from streamclust.retrain.labels import Source
from streamclust.retrain.ranges import decode_ranges
from streamclust.retrain.reports import Round
from streamclust.retrain.retrainer import Retrainer
from streamclust.retrain.settings import RetrainSettings
from streamclust.retrain.steps import run_here
from streamclust.storage import Snapshot, StorageError, unpack
from streamclust_connectors.errors import InputError

# The trainer looks at the stream every so many windows: less often as it grows.
_FIRST_STRIDE, _LAST_STRIDE, _STRIDE_SHARE = 4, 256, 1 / 256
# Unless a schedule is set, a round is due when the stream has grown by so many hops, and by half.
_SCHEDULED_HOPS = 100
_BY_IDS = {Source.CLUSTER, Source.BETWEEN_STATES}
_NOW = math.inf  # no label comes late, so there is no delay to wait out


class Promotion(NamedTuple):
    records: int  # that had been seen
    cause: str
    card: Card


class Retraining:
    """Each window is classified and scored first, and only then offered for training."""

    def __init__(self, settings: RetrainSettings) -> None:
        self.retrainer = Retrainer(settings)
        self.model: Model | None = None
        self.windows = 0
        self.irregular = Counter[str]()
        self.sources = Counter[Source]()
        self.promotions: list[Promotion] = []
        self.rounds = Counter[str]()
        self.failures: dict[str, str] = {}  # the last of each stage
        self.last_round: Round | None = None
        self.on_progress: Callable[[str], None] = lambda doing: None
        self._settings = settings
        self._classifier: Classifier | None = None
        self._tested = Counter[tuple[str, str]]()
        self._next_look = _FIRST_STRIDE
        self._last_round_at = 0

    @property
    def confusion(self) -> Confusion:
        """Over the labelled windows that came while a model was in service."""
        return confusion_of(self._tested)

    @property
    def recalls(self) -> dict[str, float]:
        return recalls_of(self.confusion)

    @property
    def balanced_accuracy(self) -> float | None:
        return fmean(self.recalls.values()) if self._tested else None

    def read_labels(self, path: Path) -> None:
        lines = enumerate(path.read_bytes().removeprefix(BOM_UTF8).splitlines(), start=1)
        filled, ranges = {number: line for number, line in lines if line.strip()}, []
        for number, decoded in zip(filled, decode_ranges(filled.values()), strict=True):
            if isinstance(decoded, str):
                raise InputError(f"{path}, line {number} is not a label: {decoded}")
            ranges.append(decoded)
        self.retrainer.labeller.ranges.extend(ranges)

    def name(self, pipeline: Pipeline, results: Results) -> None:
        """Give the results their classes, retraining on the way whenever that is due."""
        assert pipeline.windower
        cut = pipeline.cut_windows(results)
        self.irregular.update(cut.irregular)
        verdicts, rest, promoted = [], cut.windows, len(self.promotions)
        while rest:
            room = self._next_look - self.windows
            part, rest = rest[:room].compacted(), rest[room:]
            said = self._classifier.classify(part) if self._classifier else Verdicts.none(len(part))
            verdicts.append(said)
            self.retrainer.sample.offered.append(replace(part, named=said.name, model=said.model))
            self.windows += len(part)
            if self.windows == self._next_look:
                self._look(records=int(part.last[-1]) + 1, hop=part.form.hop)
        results.verdicts = pipeline.windower.name(cut, Verdicts.joined(verdicts))
        before = pipeline.windower.records - len(results)
        for records, _, card in self.promotions[promoted:]:
            event = model_event("model_published", card, card.replaces, held=False)
            insort(results.events, RowEvent(records - 1 - before, event), key=lambda e: e.row)

    def take_in(self) -> None:
        """Score the windows that have been classified since the last call, and sample them."""
        if not (offered := self.retrainer.sample.offered):
            return
        windows = Windows.joined(offered)
        self.retrainer.sample.settle(_NOW)
        classes, sources = self.retrainer.labeller.label(windows, _NOW)
        if self.sources.keys() & _BY_IDS and _BY_IDS.isdisjoint(sources.tolist()):
            # The first real label ends the use of ids, and their scores would only mislead.
            self.sources, self._tested = Counter(), Counter()
        self.sources.update(map(Source, sources.tolist()))
        tested = (classes != "") & (windows.model > 0)
        self._tested.update(zip(classes[tested], windows.named[tested], strict=True))

    def snapshot(self) -> Snapshot:
        sample = self.retrainer.sample.windows
        return {
            **({"sample": sample.snapshot()} if sample else {}),
            **({"model": self.model.snapshot()} if self.model else {}),
        }

    def restore(self, saved: Snapshot) -> None:
        """What was made for windows of another length is left behind. Raises StorageError."""
        if not isinstance(saved, dict):
            raise StorageError("its classifier is malformed")
        length, sample = self._settings.window, self.retrainer.sample
        if "sample" in saved and (kept := Windows.restore(saved["sample"])).form.length == length:
            sample.windows = kept
            sample.settle(_NOW)
            self.retrainer.triggers.note_round()
        if "model" in saved and (model := Model.restore(saved["model"])).card.window == length:
            self._serve(model)

    def _look(self, records: int, hop: int) -> None:
        stride = min(max(int(self.windows * _STRIDE_SHARE), _FIRST_STRIDE), _LAST_STRIDE)
        self._next_look += stride
        self.take_in()
        usual = max(_SCHEDULED_HOPS * hop, self._last_round_at // 2)
        is_scheduled = records - self._last_round_at >= (self._settings.retrain_records or usual)
        live = self.model.card if self.model else None
        if not (cause := self.retrainer.cause(live, is_scheduled, _NOW)):
            return
        self.on_progress(f"Retraining at record {records:,}")
        ended = self.last_round = self.retrainer.hold_round(cause, self.model, run_here, _NOW)
        self._last_round_at = records
        self.rounds[ended.outcome] += 1
        self.failures |= {stage.stage: stage.detail for stage in ended.stages if stage.has_failed}
        if ended.winner:
            card, content = ended.winner
            before = live.version if live else 0
            numbers = {"version": before + 1, "replaces": before, "size": len(content)}
            self._serve(Model(card := msgspec.structs.replace(card, **numbers), content))
            self.promotions.append(Promotion(records, cause, card))

    def _serve(self, model: Model) -> None:
        self._classifier = Classifier.restore(unpack(model.content), model.card.version)
        self.model = model
