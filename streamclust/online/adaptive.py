"""The default form of IBFsART: feeds records to the kernel, and does the upkeep it stops for."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Floats
from streamclust.compiled import entry_point
from streamclust.online.explanations import explain
from streamclust.online.fields import Fields
from streamclust.online.identities import KINDS
from streamclust.online.keeping import keep
from streamclust.online.network import NO_CLUSTER, in_use
from streamclust.online.processing import (
    EXPLAIN_ALL,
    EXPLAIN_NOVEL,
    JUDGE,
    LEARN,
    NUMERIC,
    VERDICT,
    process,
)
from streamclust.online.profiles import summarise
from streamclust.online.readings import read
from streamclust.online.reports import ClusterSummary, Event, Explanation, FieldName, Findings
from streamclust.online.snapshots import restore_into, snapshot_of
from streamclust.online.state import State
from streamclust.online.table import Record, Table
from streamclust.online.upkeep import LONGEST_PERIOD, keep_up
from streamclust.storage import Snapshot

# A result carries this many of a novel record's reasons.
REASONS_IN_RESULTS = 3

_EXPLAINED_AT_ONCE = 256
_NO_EVIDENCE = np.empty((1, 2, 0))


@cache
def _compiled_process() -> Any:
    any_records = numba.types.Array(numba.float64, 2, "A", readonly=True)
    network, layout = State.empty(1, 0.5, 0).network, Fields().record_layout
    return entry_point(process, network, any_records, layout, 0, np.empty(1, VERDICT), _NO_EVIDENCE)


class AdaptiveART:
    """Takes raw records, and finds its own scale, basis functions and vigilance."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._verdict = np.empty(1, VERDICT)

    @property
    def fields(self) -> list[FieldName]:
        return list(self.state.fields.names)

    @property
    def n_records(self) -> int:
        return self.state.n_records

    @property
    def n_clusters(self) -> int:
        return self.state.identities.n_alive

    @property
    def nbytes(self) -> int:
        return self.state.nbytes

    @property
    def events(self) -> list[Event]:
        return self.state.identities.events

    @property
    def event_counts(self) -> dict[str, int]:
        return dict(zip(KINDS, self.state.identities.counts, strict=True))

    @property
    def ids(self) -> set[int]:
        return set(in_use(self.state.network).facts["cluster"].tolist()) - {NO_CLUSTER}

    def events_since(self, n_earlier: int) -> list[Event]:
        return self.state.identities.since(n_earlier)

    def keep(self, cluster: int, kept: bool) -> None:
        keep(in_use(self.state.network).facts, cluster, kept)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self.state)

    def restore(self, snapshot: Snapshot) -> None:
        restore_into(self.state, snapshot)

    def summaries(self) -> list[ClusterSummary]:
        network = self.state.network
        return summarise(in_use(network), network.columns, self.state.fields)

    def learn_one(self, record: Record) -> None:
        state = self.state
        if not state.fields.fill_row(record) and (added := state.fields.newcomers(record)):
            state.add_columns(added)
            state.fields.fill_row(record)
        fields = state.fields
        learnt, upkeep_due, _ = _compiled_process()(
            state.network, fields.row, fields.record_layout, LEARN, self._verdict, _NO_EVIDENCE
        )
        if upkeep_due:
            keep_up(state)
            if not learnt:
                self.learn_one(record)

    def predict_one(self, record: Record, tasks: int = 0) -> int:
        fields = self.state.fields
        fields.fill_row(record)
        cluster: int = _compiled_process()(
            self.state.network, fields.row, fields.record_layout, tasks, self._verdict, _NO_EVIDENCE
        )[2]
        return cluster

    def score_one(self, record: Record) -> float:
        self.predict_one(record, JUDGE)
        return float(self._verdict["novelty"][0])

    def explain_one(self, record: Record) -> Explanation:
        state, fields, verdict = self.state, self.state.fields, self._verdict
        fields.fill_row(record)
        evidence = np.empty((1, 2, len(fields.columns)))
        _compiled_process()(
            state.network, fields.row, fields.record_layout, JUDGE | EXPLAIN_ALL, verdict, evidence
        )
        _, novelty, novel, cluster = verdict[0].item()
        if cluster == NO_CLUSTER:
            return Explanation(cluster=cluster, novelty=novelty, novel=novel, fields=[])

        def value_at(_: int, field: FieldName) -> float | str | None:
            return read(field, record[field])

        rows, most = np.zeros(1, np.int64), len(fields.names)
        why = explain(value_at, rows, verdict, evidence, state.known, fields, most)
        return Explanation(cluster=cluster, novelty=novelty, novel=novel, fields=why[0])

    def judge_columns(self, rows: Floats) -> NDArray[Any]:
        """The verdicts on rows that hold a value for each column, such as categories' means."""
        layout = np.array([range(rows.shape[1]), [NUMERIC] * rows.shape[1]], np.int32)
        verdicts = np.empty(len(rows), VERDICT)
        _compiled_process()(self.state.network, rows, layout, JUDGE, verdicts, _NO_EVIDENCE)
        return verdicts

    def run(self, table: Table, tasks: int) -> Findings:
        """Do `tasks` for each record, exactly as if they came one at a time."""
        state = self.state
        if not table.named and state.fields.names and 0 not in state.fields.names:
            _refuse_array(state.fields.names)
        found = Findings(np.empty(len(table), VERDICT), {}, [])
        laid_out, start = None, 0
        while start < len(table):
            stop = len(table)
            if tasks & LEARN:
                stop = state.fields.first_row_to_admit(
                    table, start, min(stop, start + LONGEST_PERIOD)
                )
            if stop == start:
                state.add_columns(state.fields.newcomers(table.record(start)))
                continue
            if laid_out is not state.fields:
                laid_out, layout = state.fields, state.fields.layout_of(table)
            # The kernel may stop early, but what was found out above holds until the fields change.
            while start < stop and laid_out is state.fields:
                start = self._run_until_upkeep(table, layout, tasks, start, stop, found)
        return found

    def _run_until_upkeep(
        self,
        table: Table,
        layout: Codes,
        tasks: int,
        start: int,
        stop: int,
        found: Findings,
    ) -> int:
        state, fields = self.state, self.state.fields
        verdicts, why, events = found
        explaining = tasks & EXPLAIN_NOVEL
        evidence = (
            np.empty((_EXPLAINED_AT_ONCE, 2, len(fields.columns))) if explaining else _NO_EVIDENCE
        )
        n_done, upkeep_due, _ = _compiled_process()(
            state.network, table.values[start:stop], layout, tasks, verdicts[start:], evidence
        )
        stop = start + int(n_done)
        if explaining and len(rows := start + np.flatnonzero(verdicts["novel"][start:stop])):
            novel, most = verdicts.take(rows), REASONS_IN_RESULTS
            why |= explain(table.value_at, rows, novel, evidence, state.known, fields, most)
        if upkeep_due:
            n_earlier = sum(state.identities.counts)
            keep_up(state)
            if explaining:
                row = max(stop - 1, start)
                events += [(row, event) for event in self.events_since(n_earlier)]
        if upkeep_due and n_done:
            verdicts["cluster"][stop - 1] = self.predict_one(table.record(stop - 1))
        return stop


def _refuse_array(names: list[FieldName]) -> None:
    if all(isinstance(name, str) for name in names):
        raise ValueError(
            f"this model learnt named fields, such as {names[0]!r}, and an array's columns have "
            "no names: pass a frame or a dict of columns"
        )
