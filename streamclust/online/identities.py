"""Cluster ids: carried through each regrouping, never reused, and every change recorded."""

from typing import get_args

import numpy as np

from streamclust.arrays import Flags, Floats, Indices
from streamclust.online.matching import NOBODY
from streamclust.online.network import NO_CLUSTER
from streamclust.online.reports import Event, EventKind

KEPT_EVENTS, _MOST_EVENTS = 256, 4096

KINDS = get_args(EventKind)
BIRTH, MERGE, RETIREMENT = range(3)


class Identities:
    """`log` has a row for each of the latest events: record count, kind, cluster, other cluster."""

    def __init__(self) -> None:
        self.counts = [0, 0, 0]
        self.log: Indices = np.zeros((0, 4), np.int64)

    @property
    def n_alive(self) -> int:
        return self.counts[BIRTH] - self.counts[MERGE] - self.counts[RETIREMENT]

    @property
    def events(self) -> list[Event]:
        return self.since(0)

    def since(self, n_earlier: int) -> list[Event]:
        """The events that followed the first `n_earlier`, as far as the log has them."""
        start = max(len(self.log) - (sum(self.counts) - n_earlier), 0)
        return [
            Event(record=now, kind=KINDS[kind], cluster=cluster, other=None if other < 0 else other)
            for now, kind, cluster, other in self.log[start:].tolist()
        ]

    def name_groups(
        self, groups: Indices, former: Indices, weights: Floats, kept: Flags, now: int
    ) -> Indices:
        """The cluster id of each category, given its new group and its former cluster."""
        clusters, index_of = np.unique(former, return_inverse=True)
        n_groups = int(groups.max()) + 1
        shared = np.bincount(groups * len(clusters) + index_of, weights, n_groups * len(clusters))
        shared = shared.reshape(n_groups, len(clusters))
        # A scrap of a cluster does not bring its id to a group of strangers.
        rightful = 2 * shared >= np.minimum(shared.sum(axis=0), shared.sum(axis=1)[:, None])
        claimants, claimed = np.nonzero(rightful & (clusters != NO_CLUSTER))
        strongest_first = np.argsort(-shared[claimants, claimed], kind="stable")

        ids, taken = [NO_CLUSTER] * n_groups, {NO_CLUSTER}
        for group, cluster in zip(groups[kept].tolist(), former[kept].tolist(), strict=True):
            ids[group] = cluster
            taken.add(cluster)
        claims = claimants[strongest_first].tolist(), clusters[claimed[strongest_first]].tolist()
        for group, cluster in zip(*claims, strict=True):
            if ids[group] == NO_CLUSTER and cluster not in taken:
                ids[group] = cluster
                taken.add(cluster)

        events: list[tuple[int, int, int, int]] = []
        for group, source in enumerate(clusters[shared.argmax(axis=1)].tolist()):
            if ids[group] == NO_CLUSTER:
                # Every id is born once, so the count of births is the next id.
                ids[group] = self.counts[BIRTH] + len(events)
                events.append((now, BIRTH, ids[group], source))
        merges = [
            (now, MERGE, cluster, ids[group])
            for cluster, group in zip(
                clusters.tolist(), shared.argmax(axis=0).tolist(), strict=True
            )
            if cluster not in taken
        ]
        self._record(events + merges)
        return np.array(ids, np.int64)[groups]

    def note_losses(self, before: Indices, after: Indices, heirs: Indices, now: int) -> None:
        """Record the end of each cluster whose last category was merged away or dropped."""
        events = []
        for cluster in _ended(before, after[heirs == np.arange(len(heirs))]):
            inherited = after[heirs[(before == cluster) & (heirs != NOBODY)]]
            heir = int(inherited.max(initial=NO_CLUSTER))
            events.append((now, RETIREMENT if heir == NO_CLUSTER else MERGE, cluster, heir))
        self._record(events)

    def note_retirements(self, before: Indices, after: Indices, now: int) -> None:
        self._record([(now, RETIREMENT, cluster, NO_CLUSTER) for cluster in _ended(before, after)])

    def _record(self, events: list[tuple[int, int, int, int]]) -> None:
        for _, kind, _, _ in events:
            self.counts[kind] += 1
        if events:
            log = np.vstack([self.log, events])
            # Those of the present record all stay, so that a caller can pass every one on.
            n_present = int((log[:, 0] == log[-1, 0]).sum())
            self.log = log[-min(max(KEPT_EVENTS, n_present), _MOST_EVENTS) :].copy()


def _ended(before: Indices, after: Indices) -> list[int]:
    return sorted(set(before.tolist()) - set(after.tolist()) - {NO_CLUSTER})
