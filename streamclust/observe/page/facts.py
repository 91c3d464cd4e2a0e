"""All that a page shows, as plain values that can be sent to the process that draws it."""

from typing import Self, TypeAlias

from msgspec import Struct, convert

Usual: TypeAlias = list[float | str]
Why: TypeAlias = list[tuple[str, float | str, Usual]]  # each field, with its value


class Cluster(Struct):
    id: int
    size: int
    center: dict[str, float | str]
    usual: dict[str, Usual]  # most telling first
    name: str | None = None
    pinned: bool = False
    label: tuple[str, float] | None = None  # the commonest, and its share


class Point(Struct):
    """A sampled record's numbers."""

    at: float
    cluster: int
    novel: bool
    values: dict[str, float]


class Stranger(Struct):
    """A novel record."""

    at: float
    novelty: float
    cluster: int
    key: str | None
    place: str
    time: str | None
    why: Why


class Slice(Struct):
    """A stretch of the stream. `start` and `end` count records in a replay, else seconds."""

    start: float
    end: float
    records: int
    novel: int
    mean_novelty: float
    top_novelty: float
    clusters: dict[int, int]
    time: str | None = None  # what its first record's time field says


class Change(Struct):
    at: float
    kind: str
    cluster: int
    other: int | None


class View(Struct):
    """One clusterer: the stream's, or one key's."""

    key: str | None
    clusters: list[Cluster]
    slices: list[Slice]
    changes: list[Change]
    points: list[Point]


class Incident(Struct):
    start: float | None  # None if it opened before the page began
    end: float | None  # None while it is open
    key: str | None
    place: str  # of its first novel record
    time: str | None
    novel: int
    novelty: float
    cluster: int
    why: Why
    ending: str | None = None


class KeyCounts(Struct):
    key: str
    records: int = 0
    novel: int = 0


class Skipped(Struct):
    place: str
    reason: str
    detail: str


class Shapelet(Struct):
    label: str
    channel: str
    is_of_changes: bool
    series: list[float]
    first: int
    last: int


class Exemplar(Struct):
    label: str
    windows: int
    series: dict[str, list[float]]


class Classifier(Struct):
    """The parts of a model's card that are shown."""

    version: int
    created: float
    stage: str
    channels: list[str]
    classes: dict[str, int]
    score: float | None
    rival_score: float | None
    cause: str
    confusion: dict[str, dict[str, int]]
    reasons: dict[str, str]
    shapelets: list[Shapelet]
    exemplars: list[Exemplar]
    records: int | None = None  # that a replay had seen when it was promoted

    @classmethod
    def of(cls, card: object) -> Self:
        return convert(card, cls, from_attributes=True)


class Training(Struct):
    serving: Classifier | None
    history: list[Classifier]  # oldest first
    note: str = ""
    confusion: dict[str, dict[str, int]] = {}  # test, then train, over a whole replay


class Worker(Struct):
    partitions: list[int]  # at the last look, which may be a moment behind `held`
    held: int
    all_partitions: int
    lag: int
    obstacle: str | None
    started: float
    last_record: float | None
    frozen: bool = False


class Facts(Struct, kw_only=True):
    title: str
    made: float
    records: int
    novel: int
    novel_rate: float  # that is expected of a steady stream
    n_clusters: int
    slices: list[Slice]
    strangers: list[Stranger]
    views: list[View]
    roles: dict[str, str]
    skipped: dict[str, int]
    skipped_examples: list[Skipped]
    missing: dict[str, int] = {}  # records with no reading of a feature, most first
    incidents: list[Incident] = []
    n_incidents: int = 0
    keys: list[KeyCounts] = []
    n_keys: int | None = None  # with a model for each key
    sources: list[tuple[str, str]] = []  # each file, and how it was read
    scores: dict[str, float] = {}  # against the labels
    training: Training | None = None
    worker: Worker | None = None
