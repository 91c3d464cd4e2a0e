"""The work between records: making room, and the review that rescales and regroups.

Both are triggered by the records alone, never by the clock or by the size of a batch.
"""

from dataclasses import dataclass, field

import numpy as np

from streamclust.online.arrays import Codes
from streamclust.online.budget import FREED_PART, keep_only, make_room, price, radius_for, survivors
from streamclust.online.calibration import calibrate
from streamclust.online.coding import encode_rows
from streamclust.online.fields import Column, Fields
from streamclust.online.grouping import group
from streamclust.online.identities import Identities
from streamclust.online.learning import SUPPORT
from streamclust.online.matching import NOBODY, distances_between
from streamclust.online.network import (
    ANCHOR,
    COUNT,
    HIGHEST,
    LIMIT,
    LOWEST,
    MEAN,
    NO_CLUSTER,
    PROGRESS,
    ROUGHNESS,
    USES,
    Categories,
    Network,
    assemble,
    in_use,
    new_columns,
    no_categories,
)
from streamclust.online.profiles import Profiles, profile
from streamclust.online.scaling import fit_numeric_scales, fit_text_scales, tame_bounds
from streamclust.online.search import BLOCK

CATEGORIES_PER_CLUSTER, LEAST_CATEGORIES = 4, 256

# Reviews come each time the stream has grown by half, and at least this often.
LONGEST_PERIOD = 16_384

# Early reviews, for new patterns and fields, come at most this often, after a burst of a few.
_EARLY_PERIOD, _EARLY_BURST = 8192, 8

# A new field is given a scale after this many records.
_NEW_FIELD_DELAY = 64

# Weights fall by a factor of e over about this many records, and a category with less is gone.
FADE_SPAN, _LEAST_WEIGHT = 200_000, 0.05

# The alarm's threshold rests on about this many novel records.
_ALARM_MEMORY = 40

_LEAST_TO_JUDGE_STRAYS = 16


@dataclass
class State:
    """Everything that a default model has learnt."""

    max_clusters: int
    network: Network
    fields: Fields = field(default_factory=Fields)
    identities: Identities = field(default_factory=Identities)
    # The established part of each cluster at the last review, which explanations refer to.
    known: Profiles = field(
        default_factory=lambda: Profiles(np.zeros(0, np.int64), np.zeros((0, 3, 0)))
    )

    @classmethod
    def empty(cls, max_clusters: int, novel_rate: float, probation: int) -> "State":
        progress = np.zeros(1, PROGRESS)
        progress["novel_rate"], progress["probation"] = novel_rate, probation
        progress["threshold"] = np.inf
        progress["typical_codes"] = progress["typical_values"] = progress["review_at"] = 1
        progress["patience"], progress["review_credit_at"] = SUPPORT, -_EARLY_BURST * _EARLY_PERIOD
        return cls(max_clusters, assemble(no_categories(0), new_columns(0), progress, BLOCK))

    @property
    def budget(self) -> int:
        """The most categories there may be."""
        wanted = max(CATEGORIES_PER_CLUSTER * self.max_clusters, LEAST_CATEGORIES)
        return -(-wanted // BLOCK) * BLOCK

    @property
    def n_records(self) -> int:
        return int(self.network.progress["n_records"][0])

    def rebuild(self, categories: Categories) -> None:
        network = self.network
        self.network = assemble(categories, network.columns, network.progress, self.budget)


def keep_up(state: State) -> None:
    """Do what the kernel stopped for."""
    progress = state.network.progress[0]
    if progress["n_categories"] == state.budget:
        free_categories(state, state.budget // FREED_PART)
    elif progress["n_categories"] == len(state.network.categories):
        state.rebuild(in_use(state.network))

    now = state.n_records
    if now >= progress["review_at"]:
        progress["review_at"] = now + min(now // 2 + 1, LONGEST_PERIOD)
        progress["patience"] = SUPPORT
        _evict_unused_columns(state)
        review(state)
    elif progress["review_asked"] and now >= progress["review_credit_at"]:
        earliest = now - _EARLY_BURST * _EARLY_PERIOD
        progress["review_credit_at"] = max(progress["review_credit_at"], earliest) + _EARLY_PERIOD
        n_births = state.identities.counts["birth"]
        review(state)
        # A pattern that got no cluster must grow before it asks again.
        fruitful = state.identities.counts["birth"] > n_births
        progress["patience"] = SUPPORT if fruitful else 4 * progress["patience"]


def add_columns(state: State, added: list[Column]) -> None:
    """Widen the model. Until a review, the new columns count for nothing in novelty."""
    network, categories = state.network, in_use(state.network)
    columns, moments = new_columns(len(added)), np.zeros((len(categories.facts), 3, len(added)))
    progress = network.progress[0]
    for index, (name, text) in enumerate(added):
        if text is not None and name in state.fields.vocabularies:
            # Every record that had this field had some other value.
            sibling = next(iter(state.fields.vocabularies[name].values()))
            columns[: LIMIT + 1, index] = network.columns[: LIMIT + 1, sibling]
            columns[LOWEST, index] = columns[HIGHEST, index] = 0
            moments[:, COUNT, index] = categories.moments[:, COUNT, sibling]
        else:
            progress["review_at"] = min(progress["review_at"], state.n_records + _NEW_FIELD_DELAY)
    state.fields = Fields([*state.fields.columns, *added])
    widened = Categories(
        np.hstack([categories.codes, encode_rows(moments[:, MEAN].copy(), columns)]),
        np.dstack([categories.moments, moments]),
        categories.facts,
    )
    state.network = assemble(
        widened, np.hstack([network.columns, columns]), network.progress, state.budget
    )
    never_seen = np.zeros((len(state.known.ids), 3, len(added)))
    state.known = Profiles(state.known.ids, np.dstack([state.known.ranges, never_seen]))


def free_categories(state: State, n_wanted: int) -> None:
    """Give up the cheapest categories, and tighten or loosen the vigilance to match."""
    categories = in_use(state.network)
    prices = price(categories, distances_between(state.network), state.n_records)
    state.network.progress["radius"] = radius_for(prices, state.budget)
    before = categories.facts["cluster"].copy()
    heirs = make_room(categories, prices, state.budget, n_wanted)
    grown = heirs[(heirs != NOBODY) & (heirs != np.arange(len(heirs)))]
    categories.codes[grown] = encode_rows(categories.moments[grown, MEAN], state.network.columns)
    state.identities.note_losses(before, categories.facts["cluster"], heirs, state.n_records)
    state.rebuild(survivors(categories, heirs))


def review(state: State) -> None:
    """Age the categories, refit the scale, regroup, and recalibrate novelty."""
    progress = state.network.progress[0]
    _fade(state.network)
    categories = _settle_probation(state, in_use(state.network))
    state.rebuild(rescale(state, categories))

    categories = in_use(state.network)
    distances = distances_between(state.network)
    prices = price(categories, distances, state.n_records)
    progress["radius"] = radius_for(prices, state.budget)
    calibrate(state.network, distances, prices.closest, state.fields.is_text)
    _regroup(state, categories, distances)
    state.rebuild(categories)
    state.known = profile(categories.take(categories.established), state.network.columns)
    progress["reviewed_at"] = state.n_records
    progress["review_asked"], progress["n_unplaced"] = False, 0


def _fade(network: Network) -> None:
    progress = network.progress[0]
    elapsed = progress["n_records"] - progress["reviewed_at"]
    fading = 1 / (1 + elapsed / FADE_SPAN)
    in_use(network).facts["weight"] *= fading
    network.columns[ROUGHNESS] *= fading
    # A young model's scores soon stop being like its present ones.
    memory = min(progress["n_records"] / 2, _ALARM_MEMORY / progress["novel_rate"])
    progress["scores"] *= np.float32(1 / (1 + elapsed / memory))


def _settle_probation(state: State, categories: Categories) -> Categories:
    """Establish the patterns that have served their time, and drop what has faded away."""
    facts, progress = categories.facts, state.network.progress[0]
    served = ~categories.established & (facts["release_at"] <= progress["probation_clock"])
    lone = facts["hits"] < 2
    # A new cluster is released whole, by its first category.
    released_clusters = facts["cluster"][served & facts["in_new_cluster"] & ~lone]
    released = (served & ~lone) | np.isin(facts["cluster"], released_clusters)
    facts["release_at"][released] = 0
    dropped = (served & ~released) | (facts["weight"] < _LEAST_WEIGHT)
    if not (categories.established & ~dropped).any():
        facts["release_at"][~dropped] = 0

    if categories.established.sum() >= _LEAST_TO_JUDGE_STRAYS:
        # A wild value that came before the alarm could catch it goes on probation now.
        low, high = tame_bounds(categories.take(categories.established))
        means = categories.moments[:, MEAN]
        wild = (((means < low) | (means > high)) & (categories.moments[:, COUNT] > 0)).any(axis=1)
        strays = wild & lone & categories.established
        if 2 * strays.sum() < categories.established.sum():
            facts["release_at"][strays] = progress["probation_clock"] + progress["probation"]
    if not dropped.any():
        return categories
    state.identities.note_retirements(facts["cluster"], facts["cluster"][~dropped], state.n_records)
    return keep_only(categories, ~dropped)


def rescale(state: State, categories: Categories) -> Categories:
    columns, fields = state.network.columns, state.fields
    known, numeric = categories.take(categories.established), ~fields.is_text
    numbers = Categories(known.codes, known.moments[:, :, numeric], known.facts)
    columns[: LIMIT + 1, numeric] = fit_numeric_scales(
        numbers, columns[:, numeric].copy(), state.n_records
    )
    if fields.vocabularies:
        columns[: LIMIT + 1, fields.is_text] = fit_text_scales(known, fields.places, fields.is_text)
    # Where a category has never had a field, it stands at that field's anchor.
    means = np.where(categories.moments[:, COUNT] > 0, categories.moments[:, MEAN], columns[ANCHOR])
    categories.moments[:, MEAN] = means
    return categories._replace(codes=encode_rows(means, columns))


def _regroup(state: State, categories: Categories, distances: Codes) -> None:
    facts = categories.facts
    stray = ~categories.established & ~facts["in_new_cluster"] & (facts["hits"] < SUPPORT)
    if stray.any():
        state.identities.note_retirements(
            facts["cluster"], facts["cluster"][~stray], state.n_records
        )
        facts["cluster"][stray] = NO_CLUSTER
        distances = distances[~stray][:, ~stray]
    members = keep_only(categories, ~stray)
    groups, in_blob = group(
        members, np.ascontiguousarray(distances), state.max_clusters, state.n_records
    )
    weights = members.facts["weight"]
    ids = state.identities.name_groups(groups, members.facts["cluster"], weights, state.n_records)
    on_probation = np.bincount(groups, weights * ~members.established) / np.bincount(
        groups, weights
    )
    facts["cluster"][~stray], facts["in_blob"][~stray] = ids, in_blob
    facts["in_new_cluster"][~stray] = on_probation[groups] > 0.5


def _evict_unused_columns(state: State) -> None:
    network = state.network
    keep = state.fields.worth_keeping(network.columns[USES])
    network.columns[USES] = 0
    if not keep.all():
        categories = in_use(network)
        narrowed = Categories(
            categories.codes[:, keep], categories.moments[:, :, keep], categories.facts
        )
        state.fields = Fields(c for c, kept in zip(state.fields.columns, keep, strict=True) if kept)
        state.network = assemble(narrowed, network.columns[:, keep], network.progress, state.budget)
