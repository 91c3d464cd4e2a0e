"""Cluster ids: carried through each regrouping, never reused, and every change recorded."""

from collections import Counter, deque
from typing import Literal

import numpy as np

from streamclust.online.arrays import Floats, Indices
from streamclust.online.matching import NOBODY
from streamclust.online.network import NO_CLUSTER
from streamclust.online.reports import Event

KEPT_EVENTS = 256


class Identities:
    def __init__(self) -> None:
        self.next_id = 0
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.counts = {"birth": 0, "merge": 0, "retirement": 0}

    def name_groups(self, groups: Indices, former: Indices, weights: Floats, now: int) -> Indices:
        """The cluster id of each category, given its new group and its former cluster."""
        shared: Counter[tuple[int, int]] = Counter()
        for pair, weight in zip(
            zip(groups.tolist(), former.tolist(), strict=True), weights.tolist(), strict=True
        ):
            shared[pair] += weight  # type: ignore[assignment]
        group_weight = np.bincount(groups, weights).tolist()
        former_weight: dict[int, float] = {}
        for (_, cluster), weight in shared.items():
            former_weight[cluster] = former_weight.get(cluster, 0.0) + weight

        ids: dict[int, int] = {}
        main_source: dict[int, int] = {}
        main_destination: dict[int, int] = {}
        taken = {NO_CLUSTER}
        for (group, cluster), weight in shared.most_common():
            main_source.setdefault(group, cluster)
            main_destination.setdefault(cluster, group)
            # A scrap of a cluster does not bring its id to a group of strangers.
            rightful = 2 * weight >= group_weight[group] or 2 * weight >= former_weight[cluster]
            if rightful and group not in ids and cluster not in taken:
                ids[group] = cluster
                taken.add(cluster)

        for group, source in main_source.items():
            if group not in ids:
                ids[group] = self.next_id
                self.next_id += 1
                self._record("birth", ids[group], None if source == NO_CLUSTER else source, now)
        for cluster, group in main_destination.items():
            if cluster not in taken:
                self._record("merge", cluster, ids[group], now)
        return np.array([ids[group] for group in range(len(ids))], np.int64)[groups]

    def note_losses(self, before: Indices, after: Indices, heirs: Indices, now: int) -> None:
        """Record the end of each cluster whose last category was merged away or dropped."""
        alive = set(after[heirs == np.arange(len(heirs))].tolist())
        for cluster in sorted(set(before.tolist()) - alive - {NO_CLUSTER}):
            inherited = after[heirs[(before == cluster) & (heirs != NOBODY)]]
            inherited = inherited[inherited != NO_CLUSTER]
            if len(inherited):
                self._record("merge", cluster, int(inherited[0]), now)
            else:
                self._record("retirement", cluster, None, now)

    def note_retirements(self, before: Indices, after: Indices, now: int) -> None:
        for cluster in sorted(set(before.tolist()) - set(after.tolist()) - {NO_CLUSTER}):
            self._record("retirement", cluster, None, now)

    def _record(
        self,
        kind: Literal["birth", "merge", "retirement"],
        cluster: int,
        other: int | None,
        now: int,
    ) -> None:
        self.counts[kind] += 1
        self.events.append(Event(record=now, kind=kind, cluster=cluster, other=other))
