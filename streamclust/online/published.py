"""The published form of IBFsART: fields in [0, 1], a fixed vigilance, and no budget."""

import math

import numpy as np

from streamclust.arrays import Codes, Floats, Indices
from streamclust.online.basis import ONE, interactions
from streamclust.online.batches import to_table
from streamclust.online.processing import EXPLAIN_ALL, EXPLAIN_NOVEL, JUDGE, LEARN, VERDICT
from streamclust.online.readings import read
from streamclust.online.reports import (
    ClusterSummary,
    Event,
    Explanation,
    FieldName,
    Findings,
    Reason,
)
from streamclust.online.resonance import NARROW, SIZE, TILE, Boxes, resonate
from streamclust.online.search import BLOCK, aligned_codes, new_probe
from streamclust.online.snapshots import require, shaped
from streamclust.online.table import Record, Table
from streamclust.storage import Snapshot

# More would overflow the kernel's 32-bit sums.
MAX_FIELDS = 1000

# Records are expanded this many values at a time, so that they stay in the CPU's cache.
_VALUES_AT_ONCE = 1 << 14

_NO_MISMATCHES = np.empty(0)


class PublishedART:
    def __init__(
        self,
        vigilance: float,
        basis: str | None,
        exponent: float,
        choice: float,
        learning_rate: float,
    ) -> None:
        self._vigilance, self._basis, self._exponent = vigilance, basis, exponent
        self._choice, self._learning_rate = float(choice), float(learning_rate)
        # The first record fixes the fields, and their order pairs them in cross-interactions.
        self.fields: list[FieldName] = []
        self._hold(np.zeros((0, 0), np.int32), np.zeros(0, np.int64))

    @property
    def n_records(self) -> int:
        return int(self._boxes.hits.sum())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._boxes)

    @property
    def events(self) -> list[Event]:
        return []

    @property
    def event_counts(self) -> dict[str, int]:
        return {"birth": self.n_clusters, "merge": 0, "retirement": 0}

    @property
    def ids(self) -> set[int]:
        return set(range(self.n_clusters))

    def events_since(self, n_earlier: int) -> list[Event]:
        return []

    def keep(self, cluster: int, kept: bool) -> None:
        """Nothing to do: no category of this form ever ends."""

    def summaries(self) -> list[ClusterSummary]:
        lows, highs = self._corners()
        centers, hits = (lows + highs) / 2, self._boxes.hits[: self.n_clusters]
        departures = abs(centers - hits @ centers / max(self.n_records, 1))
        return [
            ClusterSummary(
                id=box,
                name=None,
                pinned=False,
                size=int(hits[box]),
                center=dict(zip(self.fields, centers[box].tolist(), strict=True)),
                usual=dict(zip(self.fields, np.c_[lows[box], highs[box]].tolist(), strict=True)),
                distinctive=[self.fields[f] for f in np.argsort(-departures[box], kind="stable")],
            )
            for box in np.argsort(-hits, kind="stable").tolist()
        ]

    def learn_one(self, record: Record) -> None:
        self._resonate(self._row(record, learning=True), True, _NO_MISMATCHES)

    def predict_one(self, record: Record) -> int:
        return int(self._resonate(self._row(record, learning=False), False, _NO_MISMATCHES)[0])

    def score_one(self, record: Record) -> float:
        mismatches = np.empty(1)
        self._resonate(self._row(record, learning=False), False, mismatches)
        return float(mismatches[0])

    def explain_one(self, record: Record) -> Explanation:
        verdicts, why, _ = self.run(to_table([record]), JUDGE | EXPLAIN_ALL)
        cluster, novelty, novel, _ = verdicts[0].item()
        return Explanation(cluster=cluster, novelty=novelty, novel=novel, fields=why.get(0, []))

    def run(self, table: Table, tasks: int) -> Findings:
        """Do `tasks` for each record. A record is novel if no category passes the vigilance."""
        verdicts = np.zeros(len(table), VERDICT)
        why: dict[int, list[Reason]] = {}
        if not len(table):
            return Findings(verdicts, why, [])
        learning = bool(tasks & LEARN)
        inputs = self._inputs(table, learning)
        # Reasons refer to the boxes as they were, so records that need them go one at a time.
        explaining = tasks & (EXPLAIN_NOVEL | EXPLAIN_ALL)
        stride = 1 if explaining else _VALUES_AT_ONCE // inputs.shape[1]
        for start in range(0, len(inputs), stride):
            some, verdict = inputs[start : start + stride], verdicts[start : start + stride]
            mismatches = np.empty(len(some)) if tasks & JUDGE else _NO_MISMATCHES
            if explaining and self.n_clusters:
                nearest = int(self._resonate(some, False, mismatches)[0])
                if tasks & EXPLAIN_ALL or 1 - mismatches[0] < self._vigilance:
                    why[start] = self._reasons(some[0], nearest)
            verdict["cluster"] = self._resonate(some, learning, mismatches)
            if tasks & JUDGE:
                verdict["novelty"], verdict["novel"] = mismatches, 1 - mismatches < self._vigilance
        return Findings(verdicts, why, [])

    def snapshot(self) -> Snapshot:
        count = self.n_clusters
        weights, hits = self._boxes.weights[:, :count].copy(), self._boxes.hits[:count].copy()
        return {"fields": list(self.fields), "weights": weights, "hits": hits}

    def restore(self, snapshot: Snapshot) -> None:
        self.fields, count = list(snapshot["fields"]), len(snapshot["hits"])
        require(len(self.fields) <= MAX_FIELDS, "the list of fields")
        weights = shaped(snapshot, "weights", np.int32, 2 * self._n_features, count)
        require(((weights >= 0) & (weights <= ONE)).all(), "a weight")
        self._hold(weights, shaped(snapshot, "hits", np.int64, count))

    @property
    def _n_features(self) -> int:
        return len(self.fields) * (1 if self._basis is None else 2)

    def _hold(self, weights: Codes, hits: Indices) -> None:
        """Take these categories, with as much room again."""
        width, self.n_clusters = weights.shape
        # An odd number of blocks keeps the rows of the weights out of each other's cache sets.
        room = ((2 * self.n_clusters // BLOCK + 1) | 1) * BLOCK
        roomy, lanes = aligned_codes(width, room), aligned_codes(2, room)
        roomy[:, : self.n_clusters] = weights
        lanes[SIZE] = roomy.sum(axis=0)
        self._boxes = Boxes(
            roomy,
            lanes,
            hits=np.pad(hits, (0, room - self.n_clusters)),
            probe=new_probe(width),
            scratch=np.zeros(width, np.int32),
            tile=aligned_codes(NARROW + 1, TILE),
            leaders=np.zeros((2, TILE), np.int64),
        )
        # The least overlap whose match, as floats reckon it, reaches the vigilance.
        whole = max(ONE * width // 2, 1)
        least = max(math.floor(self._vigilance * whole) - 1, 0)
        while least / whole < self._vigilance:
            least += 1
        self._least_overlap = least

    def _resonate(self, inputs: Floats, learning: bool, mismatches: Floats) -> Indices:
        labels = np.full(len(inputs), -1)
        if not self.fields:
            mismatches[:] = 0.0
            return labels
        inputs = np.require(inputs, requirements=("C", "W"))
        added, start = interactions(inputs, self._basis, self._exponent), 0
        while True:
            n_done, self.n_clusters = resonate(
                self._boxes,
                self.n_clusters,
                inputs[start:],
                added[start:],
                self._least_overlap if learning else 0,
                self._choice,
                self._learning_rate if learning else 0.0,
                labels[start:],
                mismatches[start:],
            )
            start += n_done
            if start == len(inputs):
                return labels
            self._hold(self._boxes.weights, self._boxes.hits)

    def _row(self, record: Record, learning: bool) -> Floats:
        readings = [read(field, record.get(field)) for field in self.fields]
        if len(record) == len(readings) > 0 and all(
            isinstance(reading, float) and 0 <= reading <= 1 for reading in readings
        ):
            return np.array([readings])
        return self._inputs(to_table([record]), learning)

    def _inputs(self, table: Table, learning: bool) -> Floats:
        """The table's values in the model's order. Raises unless the paper can take them."""
        for field, column in table.text.items():
            _refuse(f"field {field!r} holds the text {column.texts[0]!r}")
        fields = self.fields or list(table.numeric)
        for field in [*fields, *table.numeric]:
            if field not in table.numeric or field not in fields:
                _refuse(f"field {field!r} is {'missing' if field in fields else 'new'}")
        if not 0 < len(fields) <= MAX_FIELDS:
            _refuse(f"there are {len(fields)} fields, and not 1 to {MAX_FIELDS}")
        places = [table.numeric[field] for field in fields]
        inputs = table.values if places == list(range(len(places))) else table.values[:, places]
        if not (inputs.min() >= 0 and inputs.max() <= 1):
            row, place = np.argwhere(~((inputs >= 0) & (inputs <= 1)))[0]
            _refuse(f"field {fields[place]!r} is {inputs[row, place]} in row {row}")
        if learning and not self.fields:
            self.fields = fields
            self._hold(np.zeros((2 * self._n_features, 0), np.int32), np.zeros(0, np.int64))
        return inputs

    def _corners(self) -> tuple[Floats, Floats]:
        """Each box's low and high corner in the fields themselves, without the basis features."""
        weights, n_fields = self._boxes.weights[:, : self.n_clusters].T / ONE, len(self.fields)
        return weights[:, :n_fields], 1 - weights[:, self._n_features :][:, :n_fields]

    def _reasons(self, values: Floats, box: int) -> list[Reason]:
        low, high = (corner[box] for corner in self._corners())
        excess = np.maximum(low - values, values - high)
        return [
            Reason(
                field=self.fields[f], value=float(values[f]), usual=[float(low[f]), float(high[f])]
            )
            for f in np.argsort(-excess, kind="stable").tolist()
            if excess[f] > 1 / ONE
        ]


def _refuse(problem: str) -> None:
    raise ValueError(
        f"{problem}, but the published form needs the same numeric fields in [0, 1] in every "
        "record: scale them, or use IBFsART(), which takes raw records"
    )
