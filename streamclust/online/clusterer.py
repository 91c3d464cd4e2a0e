"""IBFsART, as river and its users see it."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from river import base

from streamclust.online.adaptive import AdaptiveART
from streamclust.online.basis import BASES
from streamclust.online.batches import Answers, Batch, column_for, to_table
from streamclust.online.processing import EXPLAIN_NOVEL, JUDGE, LEARN
from streamclust.online.published import PublishedART
from streamclust.online.reports import ClusterSummary, Event, Explanation, FieldName, Observations
from streamclust.online.state import State
from streamclust.online.table import Record
from streamclust.storage import Snapshot, StorageError

MAX_CLUSTERS = 1000
MAX_NAME_CHARS = 100


class IBFsART(base.Clusterer):
    """Online clustering of raw records by adaptive resonance with interactive basis functions.

    Each record resonates with the nearest of a few hundred fine categories, or founds a new one.
    From those categories the model works out each field's basis function and scale, and groups
    them into clusters whose ids last. It needs no bounds, scaling or vigilance, and its memory is
    bounded. This default is our own development of the algorithm; `IBFsART.paper` is the
    published one.

    A value may be a number, a boolean, numeric text, other text (a category), or missing. Fields
    may appear, vanish and change order. Records give the same result one at a time as in batches.

    Parameters
    ----------
    max_clusters
        The most clusters that are alive at once.
    novel_rate
        The share of records that is called novel on a stream that does not change.
    probation
        A new, distant pattern stays novel until this many more novel records have come, or 25
        times as many others.

    Attributes
    ----------
    frozen
        Set it to stop learning. Records are still labelled and judged.

    References
    ----------
    Huang, Li, Jiang and Xu. Data stream clustering with interactive basis functions (in Chinese).

    Examples
    --------
    >>> import random
    >>> from streamclust import IBFsART
    >>> noise = random.Random(0).gauss
    >>> model = IBFsART()
    >>> for _ in range(500):
    ...     model.learn_one({"rpm": noise(900, 10), "bar": noise(2, 0.1), "mode": "idle"})
    ...     model.learn_one({"rpm": noise(3000, 10), "bar": noise(6, 0.1), "mode": "load"})
    >>> model.n_clusters
    2
    >>> why = model.explain_one({"rpm": 3005, "bar": 4.5, "mode": "load"})
    >>> why["novel"], why["fields"][0]["field"]
    (True, 'bar')
    >>> model.name_cluster(why["cluster"], "under load")
    >>> model.names[model.predict_one({"rpm": 2990, "bar": 6.1, "mode": "load"})]
    'under load'

    """

    _engine: AdaptiveART | PublishedART
    _names: dict[int, str]
    _pinned: set[int]

    def __init__(
        self, max_clusters: int = 64, novel_rate: float = 0.001, probation: int = 2000
    ) -> None:
        _check(
            "max_clusters",
            max_clusters,
            Integral,
            f"from 1 to {MAX_CLUSTERS}",
            lambda n: 1 <= n <= MAX_CLUSTERS,
        )
        _check("novel_rate", novel_rate, Real, "between 0 and 1", lambda rate: 0 < rate < 1)
        _check("probation", probation, Integral, "of at least 1", lambda n: n >= 1)
        self.max_clusters, self.novel_rate, self.probation = max_clusters, novel_rate, probation
        self.frozen = False
        self._names, self._pinned = {}, set()
        self._engine = AdaptiveART(State.empty(int(max_clusters), novel_rate, probation))

    @staticmethod
    def paper(
        vigilance: float = 0.9,
        basis: str | None = "power",
        exponent: float = 0.5,
        choice: float = 1e-3,
        learning_rate: float = 1.0,
    ) -> "PaperIBFsART":
        """The published algorithm. See `PaperIBFsART` for the parameters."""
        return PaperIBFsART(vigilance, basis, exponent, choice, learning_rate)

    def learn_one(self, x: Record) -> None:
        if not self.frozen:
            self._engine.learn_one(x)

    def predict_one(self, x: Record) -> int:
        """The record's cluster; -1 if the model is empty, or knows none of the record's fields."""
        return self._engine.predict_one(x)

    def score_one(self, x: Record) -> float:
        """The record's novelty; higher is stranger."""
        return self._engine.score_one(x)

    def explain_one(self, x: Record) -> Explanation:
        """The nearest established cluster, and the fields outside its usual range."""
        return self._engine.explain_one(x)

    def learn_many(self, X: Batch) -> None:
        if not self.frozen:
            self._engine.run(to_table(X), LEARN)

    def predict_many(self, X: Batch) -> Answers:
        return self._column(X, 0, "cluster")

    def score_many(self, X: Batch) -> Answers:
        return self._column(X, JUDGE, "novelty")

    def learn_predict_many(self, X: Batch) -> Answers:
        """Learn each record, and give the cluster that it got as it arrived."""
        return self._column(X, 0 if self.frozen else LEARN, "cluster")

    def observe_many(self, X: Batch) -> Observations:
        """As `learn_predict_many`, with each record's novelty and reasons before learning."""
        tasks = JUDGE | EXPLAIN_NOVEL | (0 if self.frozen else LEARN)
        verdicts, why, events = self._engine.run(to_table(X), tasks)
        cluster, novelty, novel = (verdicts[name].copy() for name in Observations._fields[:3])
        return Observations(cluster, novelty, novel, why, events)

    def name_cluster(self, cluster: int, name: str | None) -> None:
        """Give a live cluster a name, which keeps it as a pin does. None takes the name away."""
        cluster = self._live(cluster)
        if name is None:
            self._names.pop(cluster, None)
        else:
            self._names[cluster] = check_name(name)
        self._keep(cluster)

    def pin(self, cluster: int) -> None:
        """Keep a live cluster: it is never retired, or merged into another."""
        cluster = self._live(cluster)
        self._pinned.add(cluster)
        self._keep(cluster)

    def unpin(self, cluster: int) -> None:
        cluster = self._live(cluster)
        self._pinned.discard(cluster)
        self._keep(cluster)

    @property
    def names(self) -> dict[int, str]:
        """The name of each cluster that has one."""
        return dict(sorted(self._names.items()))

    @property
    def pinned(self) -> set[int]:
        return set(self._pinned)

    @property
    def cluster_ids(self) -> set[int]:
        """The clusters that are alive."""
        return self._engine.ids

    @property
    def n_clusters(self) -> int:
        return self._engine.n_clusters

    @property
    def n_records(self) -> int:
        """How many records have been learnt."""
        return self._engine.n_records

    @property
    def nbytes(self) -> int:
        """The size of the model's arrays, which are nearly all of it."""
        return self._engine.nbytes

    @property
    def fields(self) -> list[FieldName]:
        """The features that the model has learnt from."""
        return list(self._engine.fields)

    @property
    def centers(self) -> dict[int, dict[FieldName, float | str]]:
        """Each cluster's mean in the user's units, with the commonest value of a text field."""
        return {cluster["id"]: cluster["center"] for cluster in self.clusters}

    @property
    def clusters(self) -> list[ClusterSummary]:
        """Each cluster's name, size, centre and usual ranges, largest first."""
        summaries = self._engine.summaries()
        for summary in summaries:
            summary["name"] = self._names.get(summary["id"])
            summary["pinned"] = summary["id"] in self._pinned
        return summaries

    @property
    def events(self) -> list[Event]:
        """The latest births, merges and retirements of clusters, oldest first."""
        return self._engine.events

    def events_since(self, counts: Mapping[str, int]) -> list[Event]:
        """Those of `events` that came after `event_counts` stood at `counts`."""
        return self._engine.events_since(sum(counts.values()))

    @property
    def event_counts(self) -> dict[str, int]:
        """How many events of each kind there have ever been."""
        return self._engine.event_counts

    def snapshot(self) -> Snapshot:
        """A copy of the settings and all that was learnt, as arrays and plain values."""
        settings = {name: np.asarray(value).item() for name, value in self._get_params().items()}
        return {
            "published": isinstance(self, PaperIBFsART),
            "settings": settings,
            "frozen": bool(self.frozen),
            "names": [list(pair) for pair in self.names.items()],
            "pinned": sorted(self._pinned),
            "state": self._engine.snapshot(),
        }

    @staticmethod
    def restore(snapshot: Snapshot) -> "IBFsART":
        """The model that gave a snapshot. Raises StorageError if the snapshot is unsound."""
        try:
            model = (PaperIBFsART if snapshot["published"] else IBFsART)(**snapshot["settings"])
            model.frozen = bool(snapshot["frozen"])
            model._engine.restore(snapshot["state"])
            for cluster, name in snapshot["names"]:
                model.name_cluster(cluster, name)
            for cluster in snapshot["pinned"]:
                model.pin(cluster)
        except StorageError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise StorageError(f"the model is unsound: {error!r}") from error
        return model

    def _live(self, cluster: int) -> int:
        ids = self.cluster_ids
        if isinstance(cluster, bool) or not isinstance(cluster, Integral) or cluster not in ids:
            alive = ", ".join(map(str, sorted(ids))) or "none yet"
            raise ValueError(f"there is no cluster {cluster!r}; the live ones are: {alive}")
        return int(cluster)

    def _keep(self, cluster: int) -> None:
        self._engine.keep(cluster, cluster in self._names or cluster in self._pinned)

    def _column(self, batch: Batch, tasks: int, name: str) -> Answers:
        verdicts = self._engine.run(to_table(batch), tasks).verdicts
        return column_for(batch, name, verdicts[name].copy())

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) and name in self._get_params():
            raise AttributeError(
                f"{name} is fixed once a model is made: use clone({{{name!r}: …}})"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> Snapshot:
        return self.snapshot()

    def __setstate__(self, state: Snapshot) -> None:
        vars(self).update(vars(self.restore(state)))


class PaperIBFsART(IBFsART):
    """IBFs_ART as published: Fuzzy ART on each record's fields and their basis features.

    Every record must have the same numeric fields, in [0, 1]. Clusters are the categories
    themselves, numbered in order of creation, and nothing limits how many there are.

    Parameters
    ----------
    vigilance
        The least match with which a record may join a category.
    basis
        A self-interaction ("power", "complement", "exponential"), a cross-interaction ("sum",
        "product", "radial", "exponential_product"), or None for plain Fuzzy ART.
    exponent
        The basis function's exponent. The paper uses 1/2 and 1/4.
    choice
        Added to a category's size in the choice function.
    learning_rate
        How far a category grows toward a record that joins it.

    """

    def __init__(
        self,
        vigilance: float = 0.9,
        basis: str | None = "power",
        exponent: float = 0.5,
        choice: float = 1e-3,
        learning_rate: float = 1.0,
    ) -> None:
        _check("vigilance", vigilance, Real, "from 0 to 1", lambda rho: 0 <= rho <= 1)
        _check("exponent", exponent, Real, "above 0, up to 100", lambda a: 0 < a <= 100)
        _check("choice", choice, Real, "above 0", lambda alpha: 0 < alpha < np.inf)
        _check("learning_rate", learning_rate, Real, "above 0, up to 1", lambda beta: 0 < beta <= 1)
        if basis is not None and basis not in BASES:
            raise ValueError(f"basis must be None or one of {', '.join(BASES)}, not {basis!r}")
        self.vigilance, self.basis, self.exponent = vigilance, basis, exponent
        self.choice, self.learning_rate = choice, learning_rate
        self.frozen = False
        self._names, self._pinned = {}, set()
        self._engine = PublishedART(vigilance, basis, exponent, choice, learning_rate)

    def _unit_test_skips(self) -> set[str]:
        return {"check_learn_one_constant"}  # its record lies outside [0, 1]


def check_name(name: str) -> str:
    """Raises ValueError unless it can be a cluster's name."""
    if not (
        isinstance(name, str)
        and name.strip()
        and len(name) <= MAX_NAME_CHARS
        and name.isprintable()
    ):
        raise ValueError(f"a name is 1 to {MAX_NAME_CHARS} printable characters, not all spaces")
    return name


def _check(name: str, value: Any, kind: type, bounds: str, holds: Callable[[Any], bool]) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not holds(value):
        noun = "a whole number" if kind is Integral else "a number"
        raise ValueError(f"{name} must be {noun} {bounds}, not {value!r}")
