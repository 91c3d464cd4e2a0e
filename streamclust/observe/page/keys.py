"""With a model for each key: which few keys deserve a place on the page."""

import copy
import heapq

import polars as pl

from streamclust.arrays import Flags
from streamclust.observe.page.facts import KeyCounts

FOLLOWED_KEYS = 6
LISTED_KEYS = 40
COUNTED_KEYS = 10_000

# A key takes another's place only when it is this much weightier, since its history starts anew.
_LEAD = 2


class Keys:
    """A key weighs its records, and a novel one as many as a steady stream has for each."""

    def __init__(self, novel_rate: float) -> None:
        self.followed: list[str] = []  # weightiest first
        self._novel_weight = 1 / novel_rate
        self._counts: dict[str, tuple[int, int, float]] = {}  # records, novel, weight

    def add(self, keys: pl.Series, novel: Flags) -> None:
        frame = pl.DataFrame({"key": keys, "novel": novel})
        totals = frame.group_by("key", maintain_order=True).agg(pl.len(), pl.sum("novel"))
        for key, records, n_novel in totals.iter_rows():
            had, had_novel, weight = self._counts.get(key, (0, 0, 0.0))
            weight += records + n_novel * self._novel_weight
            self._counts[key] = had + records, had_novel + n_novel, weight
        followed = set(self.followed)
        contenders = dict.fromkeys([*self.followed, *totals["key"]])
        self.followed = heapq.nlargest(
            FOLLOWED_KEYS, contenders, lambda k: self._weight(k) * (_LEAD if k in followed else 1)
        )
        self.followed.sort(key=self._weight, reverse=True)
        if len(self._counts) > 2 * COUNTED_KEYS:
            kept = [*self.followed, *heapq.nlargest(COUNTED_KEYS, self._counts, self._weight)]
            self._counts = {key: self._counts[key] for key in kept}

    def fade(self) -> None:
        """Halve the weights, so that today's trouble outweighs last month's."""
        self._counts = {key: (n, novel, w / 2) for key, (n, novel, w) in self._counts.items()}

    def foremost(self) -> list[KeyCounts]:
        keys = heapq.nlargest(LISTED_KEYS, self._counts, self._weight)
        return [KeyCounts(key, *self._counts[key][:2]) for key in keys]

    def copy(self) -> "Keys":
        made = copy.copy(self)
        made._counts = self._counts.copy()
        return made

    def _weight(self, key: str) -> float:
        return self._counts[key][2]
