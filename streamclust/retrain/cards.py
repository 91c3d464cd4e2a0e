"""A published model, and what is told of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from streamclust.pipeline.events import Event
from streamclust.storage import Snapshot, StorageError

FROM_FILE = "file"  # as a stage: published by hand
MAX_MODEL_BYTES = 64 << 20
_NAMES_IN_AN_EVENT = 20

# For each true class, how often each class was predicted. Zeros are left out.
Confusion: TypeAlias = dict[str, dict[str, int]]


def confusion_of(pairs: Mapping[tuple[str, str], int]) -> Confusion:
    """From the count of each true class with each predicted one."""
    confusion: Confusion = {}
    for (true, predicted), count in sorted(pairs.items()):
        confusion.setdefault(true, {})[predicted] = count
    return confusion


def recalls_of(confusion: Confusion) -> dict[str, float]:
    return {name: row.get(name, 0) / sum(row.values()) for name, row in confusion.items()}


class ShapeletSketch(msgspec.Struct, frozen=True):
    """The shapelet is the stretch of `series` from `first` to `last`, both included."""

    label: str
    channel: str
    quality: float
    is_of_changes: bool  # from step to step, rather than of the values
    series: list[float]
    first: int
    last: int


class ExemplarSketch(msgspec.Struct, frozen=True):
    label: str
    windows: int  # of its class, which are nearer to it than to any other exemplar
    series: dict[str, list[float]]  # by channel


class Card(msgspec.Struct, kw_only=True, frozen=True):
    """A published model, described. The scores are of its trial, before it was refitted."""

    version: int = 0
    replaces: int = 0  # the version that was in service, if any
    created: float = 0.0  # seconds since 1970
    size: int = 0  # bytes
    stage: str
    window: int | None  # None if it takes any length
    channels: list[str]
    classes: dict[str, int]  # with the windows of each that it learnt from
    sources: dict[str, int] = {}  # of those windows' labels
    times: tuple[float, float] | None = None  # the earliest and latest in them
    learnt_to: dict[int, float] = {}  # the number of the last record in them, by partition
    score: float | None = None  # balanced accuracy
    recalls: dict[str, float] = {}
    rival_score: float | None = None
    microseconds: float | None = None  # to classify one window
    cause: str = ""  # of its round
    scores: dict[str, float] = {}  # of each stage in its round
    confusion: Confusion = {}
    reasons: dict[str, str] = {}  # why each channel of the stream was kept or dropped
    shapelets: list[ShapeletSketch] = []
    exemplars: list[ExemplarSketch] = []


class History(NamedTuple):
    cards: list[Card]  # oldest first
    live: int  # the version that should be in service; 0 for none
    held: bool


Change: TypeAlias = Literal["model_published", "model_rolled_back", "model_released"]


def model_event(kind: Change, card: Card, previous: int, held: bool) -> Event:
    """`previous` is the version that was in service. Only the trainer gives a card its cause."""
    return {
        "kind": kind,
        "model": card.version,
        "previous": previous or None,
        "by": "trainer" if kind == "model_published" and card.cause else "operator",
        "held": held,
        "stage": card.stage,
        "score": card.score,
        "classes": list(card.classes)[:_NAMES_IN_AN_EVENT],
    }


class Model(NamedTuple):
    card: Card
    content: bytes  # a packed `Classifier`

    def snapshot(self) -> Snapshot:
        card = msgspec.json.encode(self.card).decode()
        return {"card": card, "content": np.frombuffer(self.content, np.uint8)}

    @classmethod
    def restore(cls, stored: Snapshot) -> Self:
        """Raises StorageError."""
        try:
            return cls(msgspec.json.decode(stored["card"], type=Card), stored["content"].tobytes())
        except (KeyError, TypeError, AttributeError, msgspec.DecodeError) as error:
            raise StorageError(f"its classifier is malformed: {error}") from None
