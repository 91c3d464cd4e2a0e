"""Everything that a default model has learnt."""

from dataclasses import dataclass, field

import numpy as np

from streamclust.arrays import Flags, Floats
from streamclust.online.coding import encode_rows
from streamclust.online.fields import Column, Fields
from streamclust.online.identities import Identities
from streamclust.online.learning import SUPPORT
from streamclust.online.network import (
    COUNT,
    HIGHEST,
    LIMIT,
    LOWEST,
    MEAN,
    PROGRESS,
    Categories,
    Network,
    assemble,
    in_use,
    new_columns,
    no_categories,
)
from streamclust.online.profiles import Profiles
from streamclust.online.search import BLOCK

CATEGORIES_PER_CLUSTER, LEAST_CATEGORIES = 4, 256

# A new field is given a scale after this many records.
_NEW_FIELD_DELAY = 64


def _no_profiles() -> Profiles:
    return Profiles(np.zeros(0, np.int64), np.zeros((0, 3, 0)))


@dataclass
class State:
    max_clusters: int
    network: Network
    fields: Fields = field(default_factory=Fields)
    identities: Identities = field(default_factory=Identities)
    # The established part of each cluster at the last review, which explanations refer to.
    known: Profiles = field(default_factory=_no_profiles)

    @classmethod
    def empty(cls, max_clusters: int, novel_rate: float, probation: int) -> "State":
        progress = np.zeros(1, PROGRESS)
        progress["novel_rate"], progress["probation"] = novel_rate, probation
        progress["threshold"], progress["patience"] = np.inf, SUPPORT
        progress["typical_codes"] = progress["typical_values"] = progress["review_at"] = 1
        progress["review_credit_at"] = -(2**62)
        return cls(max_clusters, assemble(no_categories(0), new_columns(0), progress, BLOCK))

    @property
    def budget(self) -> int:
        """The most categories there may be."""
        wanted = max(CATEGORIES_PER_CLUSTER * self.max_clusters, LEAST_CATEGORIES)
        return -(-wanted // BLOCK) * BLOCK

    @property
    def n_records(self) -> int:
        return int(self.network.progress["n_records"][0])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.network, *self.known, self.identities.log))

    def rebuild(self, categories: Categories, columns: Floats | None = None) -> None:
        columns = self.network.columns if columns is None else columns
        self.network = assemble(categories, columns, self.network.progress, self.budget)

    def add_columns(self, added: list[Column]) -> None:
        """Widen the model. Until a review, the new columns count for nothing in novelty."""
        network, categories = self.network, in_use(self.network)
        columns, moments = new_columns(len(added)), np.zeros((len(categories.facts), 3, len(added)))
        progress = network.progress[0]
        for index, (name, text) in enumerate(added):
            if text is not None and name in self.fields.vocabularies:
                # Every record that had this field had some other value.
                sibling = self.fields.text_places[name]
                columns[: LIMIT + 1, index] = network.columns[: LIMIT + 1, sibling]
                columns[LOWEST, index] = columns[HIGHEST, index] = 0
                moments[:, COUNT, index] = categories.moments[:, COUNT, sibling]
            else:
                progress["review_at"] = min(
                    progress["review_at"], self.n_records + _NEW_FIELD_DELAY
                )
        codes = np.hstack([categories.codes, encode_rows(moments[:, MEAN].copy(), columns)])
        widened = Categories(codes, np.dstack([categories.moments, moments]), categories.facts)
        self.rebuild(widened, np.hstack([network.columns, columns]))
        self.fields = Fields([*self.fields.columns, *added])
        never_seen = np.zeros((len(self.known.ids), 3, len(added)))
        self.known = Profiles(self.known.ids, np.dstack([self.known.ranges, never_seen]))

    def keep_columns(self, kept: Flags) -> None:
        codes, moments, facts = in_use(self.network)
        self.rebuild(
            Categories(codes[:, kept], moments[:, :, kept], facts), self.network.columns[:, kept]
        )
        self.fields = Fields(self.fields.columns[index] for index in np.flatnonzero(kept))
        self.known = Profiles(self.known.ids, self.known.ranges.compress(kept, axis=2))
