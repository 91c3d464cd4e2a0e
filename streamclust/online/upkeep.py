"""The work between records: making room, and the review that rescales and regroups.

Both are triggered by the records alone, never by the clock or by the size of a batch.
"""

import numpy as np

from streamclust.arrays import Codes, Floats
from streamclust.online.budget import FREED_PART, make_room, price, radius_for
from streamclust.online.calibration import calibrate
from streamclust.online.coding import encode_rows
from streamclust.online.grouping import group
from streamclust.online.keeping import hold_weights, kept_weights
from streamclust.online.learning import SETTLED, SUPPORT
from streamclust.online.matching import NOBODY, distances_between
from streamclust.online.network import (
    ANCHOR,
    BORROWED,
    COUNT,
    GAIN,
    LIMIT,
    MEAN,
    NO_CLUSTER,
    ROUGHNESS,
    STEEPNESS,
    UNIT,
    USES,
    Categories,
    Network,
    in_use,
    set_bars,
)
from streamclust.online.probation import detain_wild, release
from streamclust.online.profiles import CENTER, profile
from streamclust.online.scaling import fit_scales, tame_bounds
from streamclust.online.state import State

# Reviews come when the stream has doubled; from the first of these on, when it has grown by
# half; and never further apart than the second.
_DOUBLING_UNTIL, LONGEST_PERIOD = 256, 32_768

# Early reviews, which a new pattern asks for, come at most this often, after a burst of a few.
_EARLY_PERIOD, _EARLY_BURST = 16_384, 8

# Weights fall by a factor of e over about this many records, and a category with less is gone.
FADE_SPAN, _LEAST_WEIGHT = 200_000, 0.05

# A text value keeps its column, used or not, if this share of a kept cluster has it.
_TELLING_SHARE = 0.25

# The alarm's threshold rests on about this many novel records.
_ALARM_MEMORY = 40


def keep_up(state: State) -> None:
    """Do what the kernel stopped for."""
    progress, now = state.network.progress[0], state.n_records
    if progress["n_categories"] == state.budget:
        free_categories(state, state.budget // FREED_PART)
    elif progress["n_categories"] == len(state.network.categories):
        state.rebuild(in_use(state.network))

    scheduled = now >= progress["review_at"]
    if not (scheduled or (progress["review_asked"] and now >= progress["review_credit_at"])):
        return
    if scheduled:
        _evict_unused_columns(state)
    else:
        earliest = now - _EARLY_BURST * _EARLY_PERIOD
        progress["review_credit_at"] = max(progress["review_credit_at"], earliest) + _EARLY_PERIOD
    counts = state.identities.counts.copy()
    review(state)
    # A pattern that got no cluster must grow before it asks again.
    fruitful = scheduled or state.identities.counts != counts
    progress["patience"] = SUPPORT if fruitful else 4 * progress["patience"]
    if scheduled or now > 2 * LONGEST_PERIOD:
        progress["review_at"] = now + min(
            now if now < _DOUBLING_UNTIL else now // 2, LONGEST_PERIOD
        )


def free_categories(state: State, n_wanted: int) -> None:
    """Give up the cheapest categories, and tighten or loosen the vigilance to match."""
    categories = in_use(state.network)
    prices = price(categories, distances_between(state.network), state.n_records, state.budget)
    state.network.progress["radius"] = radius_for(prices, state.budget)
    before = categories.facts["cluster"].copy()
    heirs = make_room(categories, prices, state.budget, n_wanted)
    staying = heirs == np.arange(len(heirs))
    grown = heirs[(heirs != NOBODY) & ~staying]
    categories.codes[grown] = encode_rows(categories.moments[grown, MEAN], state.network.columns)
    state.identities.note_losses(before, categories.facts["cluster"], heirs, state.n_records)
    state.rebuild(categories.take(staying))


def review(state: State) -> None:
    """Age the categories, refit the scale, recalibrate novelty, and regroup."""
    progress = state.network.progress[0]
    _fade(state.network)
    categories = _without_the_faded(state)
    bounds = tame_bounds(categories.take(categories.established))
    detain_wild(categories, bounds, progress["probation_clock"] + progress["probation"])
    state.rebuild(rescale(state, categories, bounds))

    categories = in_use(state.network)
    distances = distances_between(state.network)
    prices = price(categories, distances, state.n_records, state.budget)
    progress["radius"] = radius_for(prices, state.budget)
    radii = calibrate(state.network, distances, prices.closest, bounds, state.fields.is_text)
    _regroup(state, categories, distances, radii)
    set_bars(state.network)
    state.known = profile(categories.take(categories.established), state.network.columns)
    progress["reviewed_at"] = state.n_records
    progress["review_asked"], progress["n_unplaced"] = False, 0


def rescale(state: State, categories: Categories, bounds: Floats) -> Categories:
    """Fit the scale to the established categories, and give all of them their new codes."""
    columns, fields = state.network.columns, state.fields
    known = categories.take(categories.established)
    former = columns[: LIMIT + 1].copy()
    fit_scales(known, bounds, columns, fields.places, fields.is_text, state.n_records)
    _estrange(categories, columns)
    # Where a category knows nothing of a field, it stands at that field's anchor.
    seen = categories.moments[:, COUNT] != 0
    means = np.where(seen, categories.moments[:, MEAN], columns[ANCHOR])
    categories.moments[:, MEAN] = means
    # A settled category stays where it is in each column whose scale does.
    settled = ((categories.facts["hits"] > SETTLED) & ~categories.facts["in_blob"])[:, None] & seen
    unmoved = settled & (former == columns[: LIMIT + 1]).all(axis=0)
    return categories._replace(
        codes=np.where(unmoved, categories.codes, encode_rows(means, columns))
    )


def _estrange(categories: Categories, columns: Floats) -> None:
    """Put each category far away in the fields of record types that share no field with it."""
    had = categories.moments[:, COUNT] > 0
    if had.all(axis=0).any():
        return
    kin = had.astype(np.float32) @ had.T.astype(np.float32)
    rows, foreign = np.nonzero((kin @ had.astype(np.float32) == 0) & (columns[GAIN] > 0))
    categories.moments[rows, MEAN, foreign] = (
        columns[ANCHOR, foreign] + 100 / columns[STEEPNESS, foreign]
    )
    categories.moments[rows, COUNT, foreign] = BORROWED


def _fade(network: Network) -> None:
    progress = network.progress[0]
    elapsed = progress["n_records"] - progress["reviewed_at"]
    fading = 1 / (1 + elapsed / FADE_SPAN)
    facts = in_use(network).facts
    lasting = kept_weights(facts) if facts["kept"].any() else None
    facts["weight"] *= fading
    if lasting:
        hold_weights(facts, lasting)
    network.columns[ROUGHNESS] *= fading
    # A young model's scores soon stop being like its present ones.
    memory = min(progress["n_records"] / 2, _ALARM_MEMORY / progress["novel_rate"])
    progress["scores"] *= np.float32(1 / (1 + elapsed / memory))


def _without_the_faded(state: State) -> Categories:
    """The categories, once those on probation are judged, less strays and the long unused."""
    categories = in_use(state.network)
    facts = categories.facts
    expired = release(categories, state.network.progress["probation_clock"][0], state.n_records)
    staying = (~expired | facts["kept"]) & (facts["weight"] >= _LEAST_WEIGHT)
    if not (categories.established & staying).any():
        # Novelty must be measured from something.
        facts["release_at"], staying = 0, facts["weight"] >= _LEAST_WEIGHT
    if not staying.all():
        state.identities.note_retirements(
            facts["cluster"], facts["cluster"][staying], state.n_records
        )
    return categories.take(staying)


def _regroup(state: State, categories: Categories, distances: Codes, radii: Floats) -> None:
    facts, now = categories.facts, state.n_records
    placed = categories.established | facts["in_new_cluster"] | (facts["hits"] >= SUPPORT)
    placed |= facts["kept"]
    if not placed.all():
        state.identities.note_retirements(facts["cluster"], facts["cluster"][placed], now)
        facts["cluster"][~placed] = NO_CLUSTER
        distances = distances.compress(placed, axis=0)[:, : len(placed)].compress(placed, axis=1)
    members = categories.take(placed)
    # A text field of ever new values has faded out of the search, and is no part of a shape either.
    faded_out = state.fields.is_text & (state.network.columns[GAIN] < UNIT / 4)
    if faded_out.any():
        members = members._replace(moments=members.moments.compress(~faded_out, axis=2))
    then = int(state.network.progress["reviewed_at"][0])
    groups, in_blob = group(members, distances, radii[placed], state.max_clusters, then, now)
    former, weights, kept = (members.facts[name] for name in ("cluster", "weight", "kept"))
    ids = state.identities.name_groups(groups, former, weights, kept, now)
    on_probation = np.bincount(groups, weights * ~members.established) / np.bincount(
        groups, weights
    )
    facts["cluster"][placed], facts["in_blob"][placed] = ids, in_blob
    facts["in_new_cluster"][placed] = on_probation[groups] > 0.5


def _evict_unused_columns(state: State) -> None:
    uses, facts = state.network.columns[USES], in_use(state.network).facts
    if facts["kept"].any():
        centers = state.known.ranges[
            np.isin(state.known.ids, facts["cluster"][facts["kept"]]), CENTER
        ]
        uses += np.where(state.fields.is_text, centers >= _TELLING_SHARE, ~np.isnan(centers)).any(
            axis=0
        )
    kept = state.fields.worth_keeping(uses)
    uses[:] = 0
    if not kept.all():
        state.keep_columns(kept)
