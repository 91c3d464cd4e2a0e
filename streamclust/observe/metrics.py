"""The worker's Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl
import prometheus_client

from streamclust.observe.naming import NamingMetrics
from streamclust.observe.readings import Readings
from streamclust.observe.registry import FewLabels, Instruments, process_registry
from streamclust_connectors.batch import RejectReason

_RECENT_RECORDS = 10_000


class MissingReadings(FewLabels):
    def __init__(self, counter: prometheus_client.Counter) -> None:
        super().__init__(counter)
        self._readings = Readings()

    def count(self, features: Iterable[str], frames: Sequence[pl.DataFrame]) -> None:
        """`features` are all that the stream has had, since a frame leaves out an absent one."""
        records, present = sum(frame.height for frame in frames), self._readings.count(frames)
        for field in features:
            self.add(field, records - present[field])


class Metrics(Instruments):
    """Counts only what has been committed, so work redone after a failure counts once."""

    def __init__(self, windows: bool = False) -> None:
        super().__init__(process_registry())
        self.naming = NamingMetrics(self.registry) if windows else None
        self._records = self._counter("records", "Records given a result.")
        self.messages = self._counter("messages", "Input messages committed.")
        self._novel = self._counter("novel", "Records called novel.")
        self._named = FewLabels(
            self._counter("named_records", "Records in named clusters.", "name")
        )
        self.missing = MissingReadings(
            self._counter("missing_readings", "Blank features.", "field")
        )
        self._rejected = self._counter("rejected", "Records rejected.", "reason")
        for reason in RejectReason:
            self._rejected.labels(reason)
        self.passed_over = self._counter("passed_over", "Records that did not match --where.")
        self._events = {
            "birth": self._counter("births", "Clusters born."),
            "merge": self._counter("merges", "Clusters merged into others."),
            "retirement": self._counter("retirements", "Clusters retired."),
        }
        self.skipped = self._counter("skipped_offsets", "Input offsets deleted before being read.")
        self.recoveries = self._counter("recoveries", "Returns to the last commit after a failure.")
        self.clusters = self._gauge("clusters", "Live clusters.")
        self.incidents = self._counter("incidents", "Incidents opened.")
        self.open_incidents = self._gauge("open_incidents", "Incidents that have not closed.")
        self.frozen = self._gauge("frozen", "1 while all learning is frozen.")
        self.frozen_keys = self._gauge("frozen_keys", "Keys whose learning is frozen by name.")
        self.unreadable_controls = self._counter(
            "unreadable_controls", "Messages of the control topic that were passed over."
        )
        self.partitions = self._gauge("partitions", "Input partitions that this worker holds.")
        self.split_keys = self._gauge("split_keys", "Sampled keys seen on several partitions.")
        self._lag = self._gauge("lag_messages", "Input messages not yet read.", "partition")
        self._lagging: set[int] = set()
        self.batch_seconds = self._histogram("batch_seconds", "From reading a batch to its commit.")
        self.restore_seconds = self._histogram("restore_seconds", "Taking over one partition.")

        self._recent_novel = self._recent_records = 0.0
        novel_ratio = self._gauge("novel_ratio", "Share of recent records called novel.")
        novel_ratio.set_function(lambda: self._recent_novel / max(self._recent_records, 1))
        self._last_commit = time.monotonic()
        age = self._gauge("last_commit_age_seconds", "Time since the last commit, or the start.")
        age.set_function(lambda: time.monotonic() - self._last_commit)

    def count_commit(self, records: int, novel: int, rejects: Iterable[RejectReason]) -> None:
        self._records.inc(records)
        self._novel.inc(novel)
        for reason in rejects:
            self._rejected.labels(reason).inc()
        kept = (1 - 1 / _RECENT_RECORDS) ** records
        self._recent_novel = self._recent_novel * kept + novel
        self._recent_records = self._recent_records * kept + records
        self._last_commit = time.monotonic()

    def count_names(self, names: Iterable[str | None]) -> None:
        """Of each record's cluster."""
        for name, count in Counter(filter(None, names)).items():
            self._named.add(name, count)

    def count_events(self, before: Mapping[str, int], after: Mapping[str, int]) -> None:
        """Add the growth in a model's `event_counts`."""
        for kind, counter in self._events.items():
            counter.inc(max(after.get(kind, 0) - before.get(kind, 0), 0))

    def set_lag(self, lag: Mapping[int, int]) -> None:
        """The series of any partition that is left out is removed."""
        for partition in self._lagging - lag.keys():
            self._lag.remove(partition)
        for partition, messages in lag.items():
            self._lag.labels(partition).set(messages)
        self._lagging = set(lag)
