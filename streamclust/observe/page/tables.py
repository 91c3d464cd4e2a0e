"""What goes into the page's tables, and in which order."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from streamclust.observe.page.facts import Incident, Stranger, Training
from streamclust.observe.page.legend import PALETTE, Legend
from streamclust.observe.page.strangers import leading_field
from streamclust.observe.page.time_axis import TimeAxis

LISTED_STRANGERS = 10
LISTED_INCIDENTS = 50
LISTED_CLASSES = 16


def strangest(strangers: list[Stranger]) -> list[Stranger]:
    """The strangest for each key and leading field first, so one fault cannot fill the list."""
    seen = Counter[object]()
    ranked: list[tuple[int, int, Stranger]] = []
    for stranger in sorted(strangers, key=lambda stranger: -stranger.novelty):
        kind = stranger.key, leading_field(stranger)
        ranked.append((seen[kind], len(ranked), stranger))
        seen[kind] += 1
    chosen = [stranger for *_, stranger in sorted(ranked)[:LISTED_STRANGERS]]
    return sorted(chosen, key=lambda stranger: -stranger.novelty)


def foremost(incidents: list[Incident]) -> list[Incident]:
    """The open ones and the largest, with the open ones first and then the latest."""
    chosen = sorted(incidents, key=lambda i: (i.end is not None, -i.novel))[:LISTED_INCIDENTS]
    return sorted(chosen, key=lambda incident: (incident.end is not None, -(incident.start or 0)))


def by_role(roles: dict[str, str]) -> dict[str, list[str]]:
    fields = defaultdict(list)
    for name, role in roles.items():
        fields[role].append(name)
    return dict(sorted(fields.items(), key=lambda item: item[0] != "feature"))


def class_colours(training: Training | None) -> dict[str, str]:
    if not (model := training and training.serving):
        return {}
    shown = (sketch.label for sketches in (model.shapelets, model.exemplars) for sketch in sketches)
    names = dict.fromkeys([*model.classes, *shown])
    return {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(names)}


def sparkline(legend: Legend, cluster: int, time: TimeAxis) -> str:
    """A path in a box of 100 by 20: the cluster's share, to its own peak."""
    slices, shares = legend.view.slices, legend.shares(cluster)
    if not shares.any():
        return ""
    spans = np.array([(part.start, part.end) for part in slices])
    edges = np.clip((spans - time.start) / (time.end - time.start) * 100, 0, 100)
    heights = np.zeros(100, int)
    for (start, end), height in zip(edges, np.ceil(20 * shares / shares.max()), strict=True):
        covered = heights[min(int(start), 99) : max(round(end), int(start) + 1)]
        np.maximum(covered, int(height), out=covered)
    steps = np.flatnonzero(np.diff(heights, prepend=0)).tolist()
    return "M0 20" + "".join(f"H{x}V{20 - heights[x]}" for x in steps) + "H100V20Z"


def matrix(confusion: dict[str, dict[str, int]]) -> dict[str, Any]:
    """Of the largest classes. What they were taken for beyond those is counted together."""
    totals = {name: sum(row.values()) for name, row in confusion.items()}
    classes = sorted(sorted(totals, key=lambda name: -totals[name])[:LISTED_CLASSES])
    rows = {name: [confusion[name].get(other, 0) for other in classes] for name in classes}
    rest = {name: totals[name] - sum(row) for name, row in rows.items()}
    if has_rest := any(rest.values()):
        rows = {name: [*row, rest[name]] for name, row in rows.items()}
    return {"rows": rows, "has_rest": has_rest, "left_out": len(totals) - len(classes)}
