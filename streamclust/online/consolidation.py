"""One set of cluster ids for the models of several partitions."""

from collections.abc import Sequence

import numpy as np

from streamclust.arrays import Flags, Indices
from streamclust.online.adaptive import AdaptiveART
from streamclust.online.clusterer import IBFsART
from streamclust.online.coding import encode_rows
from streamclust.online.fields import MAX_COLUMNS
from streamclust.online.keeping import hold_weights, kept_weights
from streamclust.online.network import (
    COUNT,
    HIGHEST,
    LOWEST,
    MEAN,
    NO_CLUSTER,
    Categories,
    in_use,
    no_categories,
)
from streamclust.online.scaling import tame_bounds
from streamclust.online.state import State
from streamclust.online.upkeep import free_categories, rescale, review

# A category with more novelty than this is new to the previous model, and has no claim to an id.
_STRANGER = 8.0

# One with less than this takes the place of the kept category that it is nearest to.
_KIN = 3.0


def consolidate(models: Sequence[IBFsART], previous: IBFsART | None) -> IBFsART:
    """A frozen model that pools the categories of `models`, with ids that go on from `previous`.

    The names and pins are those of `previous`, whose kept clusters last even if every one of
    `models` has forgotten them. None of the models given is changed.
    """
    pooled = IBFsART.restore(previous.snapshot()) if previous else models[0].clone()
    pooled.frozen = True
    engine, sources = _engine_of(pooled), [_engine_of(m).state for m in models if m.n_records]
    if not sources:
        return pooled
    state = engine.state
    wanted = dict.fromkeys(column for source in sources for column in source.fields.columns)
    held = set(state.fields.columns)
    state.add_columns(
        [column for column in wanted if column not in held][: MAX_COLUMNS - len(held)]
    )

    now = sum(source.n_records for source in sources)
    parts = [_translated(source, state, now) for source in sources]
    before = in_use(state.network)
    before = before._replace(facts=before.facts.copy())
    former, lasting = before.facts["cluster"], kept_weights(before.facts)
    unreplaced = before.facts["kept"].copy()
    # With each category as its own cluster, a verdict says which one is nearest.
    in_use(state.network).facts["cluster"] = np.arange(len(former))
    for part in parts:
        unreplaced[_inherit(part, before, engine)] = False
    if unreplaced.any():
        parts.append(_carried_over(before, unreplaced, _joined(parts), now))
    for part in parts:
        part.facts["release_at"], part.facts["in_new_cluster"] = 0, False

    state.network.progress["n_records"] = now
    state.network.progress["reviewed_at"] = min(state.network.progress["reviewed_at"][0], now)
    fullest = max(sources, key=lambda source: source.n_records)
    state.network.progress["threshold"] = fullest.network.progress["threshold"]
    everything = _joined(parts)
    rescale(state, everything, tame_bounds(everything))
    state.rebuild(no_categories(len(state.fields.columns)))
    for part in parts:
        _take_in(state, part)
    state.identities.note_retirements(
        former, np.concatenate([p.facts["cluster"] for p in parts]), now
    )
    hold_weights(in_use(state.network).facts, lasting)
    review(state)
    return pooled


def _engine_of(model: IBFsART) -> AdaptiveART:
    if not isinstance(model._engine, AdaptiveART):
        raise TypeError(
            "the published form has no budget of clusters, so it cannot be consolidated"
        )
    return model._engine


def _translated(source: State, target: State, now: int) -> Categories:
    """A model's placed categories, in the columns and time of the pooled one."""
    theirs = in_use(source.network)
    theirs = theirs.take(theirs.facts["cluster"] != NO_CLUSTER)
    index_of = {column: index for index, column in enumerate(source.fields.columns)}
    moments = np.zeros((len(theirs.facts), 3, len(target.fields.columns)))
    ours, their_columns = target.network.columns, source.network.columns
    for place, column in enumerate(target.fields.columns):
        if (index := index_of.get(column)) is not None:
            moments[:, :, place] = theirs.moments[:, :, index]
            ours[LOWEST, place] = min(ours[LOWEST, place], their_columns[LOWEST, index])
            ours[HIGHEST, place] = max(ours[HIGHEST, place], their_columns[HIGHEST, index])
        elif column.text is not None and column.field in source.fields.vocabularies:
            sibling = source.fields.text_places[column.field]
            moments[:, COUNT, place] = theirs.moments[:, COUNT, sibling]
    facts = theirs.facts.copy()
    facts["last_hit"] += now - source.n_records
    facts["first_hit"] = facts["first_hit"] * (now / source.n_records)
    return Categories(np.zeros(moments[:, MEAN].shape, np.int32), moments, facts)


def _inherit(part: Categories, before: Categories, judge: AdaptiveART) -> Indices:
    """Give categories the ids of those nearest in `before`. Returns the kept ones they replace."""
    present = np.where(part.moments[:, COUNT] > 0, part.moments[:, MEAN], np.nan)
    verdicts = judge.judge_columns(present)
    nearest: Indices = verdicts["cluster"]
    known = (verdicts["novelty"] < _STRANGER) & (nearest != NO_CLUSTER)
    part.facts["cluster"], part.facts["kept"] = NO_CLUSTER, False
    part.facts["cluster"][known] = before.facts["cluster"][nearest[known]]
    kin = known & part.established & (verdicts["novelty"] < _KIN)
    part.facts["kept"][kin] = before.facts["kept"][nearest[kin]]
    return nearest.compress(part.facts["kept"])


def _carried_over(before: Categories, chosen: Flags, others: Categories, now: int) -> Categories:
    """Kept categories that no model has any more. They count only records that `others` do not."""
    facts = before.facts[chosen]
    for cluster in np.unique(facts["cluster"]).tolist():
        had, has = (c.facts["hits"][c.facts["cluster"] == cluster].sum() for c in (before, others))
        hits = facts["hits"][facts["cluster"] == cluster]
        share = max(had - has, 0) / hits.sum()
        facts["hits"][facts["cluster"] == cluster] = np.maximum(np.rint(hits * share), 2)
    for moment in ("first_hit", "last_hit"):
        facts[moment] = np.minimum(facts[moment], now)
    return before.take(chosen)._replace(facts=facts)


def _joined(parts: Sequence[Categories]) -> Categories:
    return Categories(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _take_in(state: State, part: Categories) -> None:
    """Add one model's categories, and merge the cheapest until the budget is kept again."""
    part = part._replace(codes=encode_rows(part.moments[:, MEAN].copy(), state.network.columns))
    state.rebuild(_joined([in_use(state.network), part]))
    while (n_over := len(in_use(state.network).facts) - state.budget + 1) > 0:
        free_categories(state, n_over)
