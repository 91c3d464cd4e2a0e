"""`streamclust clusters list`."""

import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from streamclust.cli.cluster_target import check_key, model_of, open_target, subject
from streamclust.cli.tables import aligned
from streamclust.observe import phrases
from streamclust.online import IBFsART
from streamclust.online.reports import ClusterSummary
from streamclust.pipeline.controls import Controls
from streamclust.pipeline.saved_controls import is_per_key, models_in

_LISTED_KEYS = 64
_SHOWN_NAME_CHARS = 40


def list_clusters(given: Mapping[str, Any]) -> None:
    key = given["of"]
    with open_target(given, None if key is None else [key]) as target:
        check_key(target, key, needed=False)
        models = models_in(target.saved) if key is None else [(key, model_of(target, key))]
        listed = {owner: _listing(target.controls, owner, model) for owner, model in models}
        frozen, frozen_keys = target.controls.frozen, sorted(target.controls.frozen_keys)
    rows = [row for owner in sorted(listed, key=str) for row in listed[owner]]
    if given["as_json"]:
        per_key = {"frozen_keys": frozen_keys} if is_per_key(target.saved) else {}
        print(json.dumps({"frozen": frozen, **per_key, "clusters": rows}))
        return
    print(*_table(rows), sep="\n")
    if frozen:
        print("Learning is frozen.")
    if shown := [phrases.text(owner) for owner in frozen_keys if key in (None, owner)]:
        print(f"Learning is frozen for {phrases.listed(shown, _LISTED_KEYS)}.")


def _listing(controls: Controls, key: str | None, model: IBFsART) -> list[dict[str, Any]]:
    marks, whose = controls[key], {} if key is None else {"key": key}
    for lost in sorted((marks.names.keys() | marks.pinned) - model.cluster_ids):
        print(f"{subject(key, lost)} has a name or a pin, but is not alive", file=sys.stderr)
    marks.put_on(model)
    return [{**whose, **summary} for summary in model.clusters]


def _table(clusters: list[Any]) -> Iterator[str]:
    if not clusters:
        yield "There are no clusters yet."
        return
    totals: dict[str | None, int] = {}
    for cluster in clusters:
        totals[cluster.get("key")] = totals.get(cluster.get("key"), 0) + cluster["size"]
    rows = [["key", "id", "name", "pinned", "records", "share"]]
    rows += [
        [
            phrases.text(cluster.get("key"), 256),
            str(cluster["id"]),
            phrases.text(cluster["name"] or "", _SHOWN_NAME_CHARS),
            "yes" if cluster["pinned"] else "",
            f"{cluster['size']:,}",
            f"{cluster['size'] / totals[cluster.get('key')]:.1%}",
        ]
        for cluster in clusters
    ]
    start = None in totals
    heading, *lines = aligned([row[start:] for row in rows], "<><<>>"[start:])
    yield f"{heading}  usual range of its most telling fields"
    width = shutil.get_terminal_size((120, 0)).columns
    for line, cluster in zip(lines, clusters, strict=True):
        yield f"{line}  {_ranges(cluster, width - len(line) - 2)}"


def _ranges(cluster: ClusterSummary, width: int) -> str:
    """As many as fit, and at least one."""
    shown: list[str] = []
    for field in cluster["distinctive"]:
        words = f"{phrases.text(field)} {phrases.usual(cluster['usual'][field])}"
        if shown and len(", ".join([*shown, words])) > width:
            break
        shown.append(words)
    return ", ".join(shown)
