"""From facts to one HTML document. As a program, it reads the facts from standard input."""

import os
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

import jinja2
import msgspec
import numpy as np
from markupsafe import Markup

from streamclust.observe import phrases
from streamclust.observe.page import (
    cluster_charts,
    glance,
    novelty_chart,
    placing,
    policy,
    training_charts,
)
from streamclust.observe.page.chart import page_style
from streamclust.observe.page.facts import Facts, Incident, Stranger, Training
from streamclust.observe.page.legend import PALETTE, Legend
from streamclust.observe.page.scales import range_of
from streamclust.observe.page.time_axis import TimeAxis

LISTED_STRANGERS = 10
LISTED_INCIDENTS = 50
LISTED_CLASSES = 16

# A history is drawn at two widths, since one that was only shrunk could not be read.
WIDTHS = 1060, 440


def render(facts: Facts) -> str:
    time = TimeAxis(facts.slices, by_clock=facts.worker is not None)
    with page_style():
        return (
            _environment()
            .get_template("page.html")
            .render(
                facts=facts,
                time=time,
                legends=[Legend(view, f"v{number}") for number, view in enumerate(facts.views)],
                strangest=_strangest(facts.strangers),
                incidents=_foremost(facts.incidents),
                roles=_by_role(facts.roles),
                class_colours=_class_colours(facts.training),
            )
        )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamclust.observe.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelt_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": phrases.text,
        "number": phrases.number,
        "usual": phrases.usual,
        "counted": phrases.count,
        "percent": glance.percent,
        "duration": glance.duration,
        "reasons": glance.reasons,
        "thousands": "{:,}".format,
        "date": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC",
    }
    environment.globals |= {
        "style_sheet": Markup(policy.style_sheet()),
        "policy": policy.content_security_policy(),
        "WIDTHS": WIDTHS,
        "glance": glance,
        "cluster_charts": cluster_charts,
        "novelty_chart": novelty_chart,
        "training_charts": training_charts,
        "telling_fields": placing.telling_fields,
        "range_of": range_of,
        "sparkline": _sparkline,
        "matrix": _matrix,
    }
    return environment


def _spelt_out(value: Any) -> Any:
    """Control characters could hide or reorder the text round them."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return phrases.printable(value) if is_plain else value


def _strangest(strangers: list[Stranger]) -> list[Stranger]:
    """The strangest for each key and leading field first, so one fault cannot fill the list."""
    seen = Counter[object]()
    ranked = []
    for stranger in sorted(strangers, key=lambda stranger: -stranger.novelty):
        kind = stranger.key, stranger.why[0][0] if stranger.why else None
        ranked.append((seen[kind], len(ranked), stranger))
        seen[kind] += 1
    chosen = [stranger for *_, stranger in sorted(ranked)[:LISTED_STRANGERS]]
    return sorted(chosen, key=lambda stranger: -stranger.novelty)


def _foremost(incidents: list[Incident]) -> list[Incident]:
    """The open ones and the largest, with the open ones first and then the latest."""
    chosen = sorted(incidents, key=lambda i: (i.end is not None, -i.novel))[:LISTED_INCIDENTS]
    return sorted(chosen, key=lambda incident: (incident.end is not None, -(incident.start or 0)))


def _by_role(roles: dict[str, str]) -> dict[str, list[str]]:
    fields = defaultdict(list)
    for name, role in roles.items():
        fields[role].append(name)
    return dict(sorted(fields.items(), key=lambda item: item[0] != "feature"))


def _class_colours(training: Training | None) -> dict[str, str]:
    if not (model := training and training.serving):
        return {}
    shown = (sketch.label for sketches in (model.shapelets, model.exemplars) for sketch in sketches)
    names = dict.fromkeys([*model.classes, *shown])
    return {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(names)}


def _sparkline(legend: Legend, cluster: int, time: TimeAxis) -> str:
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


def _matrix(confusion: dict[str, dict[str, int]]) -> dict[str, Any]:
    """Of the largest classes. What they were taken for beyond those is counted together."""
    totals = {name: sum(row.values()) for name, row in confusion.items()}
    classes = sorted(sorted(totals, key=lambda name: -totals[name])[:LISTED_CLASSES])
    rows = {name: [confusion[name].get(other, 0) for other in classes] for name in classes}
    rest = {name: totals[name] - sum(row) for name, row in rows.items()}
    if has_rest := any(rest.values()):
        rows = {name: [*row, rest[name]] for name, row in rows.items()}
    return {"rows": rows, "has_rest": has_rest, "left_out": len(totals) - len(classes)}


if __name__ == "__main__":
    os.nice(10)  # the worker comes first
    given = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Facts)
    sys.stdout.buffer.write(render(given).encode())
