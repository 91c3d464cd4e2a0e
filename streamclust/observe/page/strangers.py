"""Picks the strangest records: one for each leading field, so one fault cannot hide the rest."""

from collections.abc import Iterable

import numpy as np

from streamclust.arrays import Indices
from streamclust.observe.page.facts import Stranger
from streamclust.observe.page.places import (
    KEPT_CHARS,
    FileNames,
    kept_reasons,
    place_text,
    time_text,
)
from streamclust.pipeline import Results


def leading_field(stranger: Stranger) -> str | None:
    """The field that sets it apart most."""
    return stranger.why[0][0] if stranger.why else None


def strangest(strangers: Iterable[Stranger], count: int) -> list[Stranger]:
    best: dict[str | None, Stranger] = {}
    for stranger in sorted(strangers, key=lambda stranger: -stranger.novelty):
        best.setdefault(leading_field(stranger), stranger)
    return list(best.values())[:count]


def challengers(
    results: Results, novel: Indices, held: Iterable[Stranger], count: int
) -> list[int]:
    """Those of the `novel` rows that could join the `count` strangest, which are now `held`."""
    to_beat = {leading_field(stranger): stranger.novelty for stranger in held}
    floor = min(to_beat.values()) if len(to_beat) == count else 0.0
    best: dict[str | None, int] = {}
    for row in novel[np.argsort(-results.novelty[novel], kind="stable")].tolist():
        if len(best) == count or results.novelty[row] <= floor:
            break
        why = results.why.get(row)
        best.setdefault(str(why[0]["field"]) if why else None, row)
    return [row for field, row in best.items() if results.novelty[row] > to_beat.get(field, 0.0)]


def describe(results: Results, row: int, at: float, file_names: FileNames) -> Stranger:
    place, key = results.locate(row), results.record_keys()[row]
    return Stranger(
        at=at,
        novelty=results.novelty.item(row),
        cluster=results.cluster.item(row),
        # A key that has a model is short already, and must stay whole to find that model.
        key=key if results.key is not None or key is None else key[:KEPT_CHARS],
        place=place_text(place, file_names),
        time=time_text(place),
        why=kept_reasons(results.why.get(row, ())),
    )
