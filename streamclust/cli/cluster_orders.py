"""Naming, pinning and freezing: checks an order, gives it, and says what came of it."""

import json
import sys
from collections.abc import Mapping
from typing import Any, Literal

from streamclust.cli.cluster_target import Target, check_key, model_of, open_target, subject
from streamclust.observe import phrases
from streamclust.online import IBFsART
from streamclust.pipeline.controls import Controls, Marks, Order
from streamclust.pipeline.saved_controls import is_per_key
from streamclust.service.errors import StateError

_LISTED_IDS = 64


def give_order(
    given: Mapping[str, Any],
    kind: Literal["name", "pin", "freeze"],
    cluster: int | None,
    value: str | bool | None,
) -> None:
    key = given["of"]
    with open_target(given, [] if key is None else [key]) as target:
        check_key(target, key, needed=cluster is not None)
        controls, order = target.controls, Order(kind, key, cluster, value)
        # What was said can always be taken back, even of a cluster that is not there.
        taking_back = not value and any(o[:3] == order[:3] for o in controls[key].orders(key))
        model = None
        if not taking_back and (key is not None or not is_per_key(target.saved)):
            model = model_of(target, key)
            _check_cluster(target, order, model)
        try:
            controls.take(order)
        except ValueError as error:
            raise StateError(f"{error}: take some back first") from None
        target.write(order)
    outcome = _outcome(order, controls)
    print(json.dumps(outcome) if given["as_json"] else _in_words(order, controls))
    if model and value and cluster is not None and _is_full(model, controls[key]):
        print(
            f"All {model.max_clusters} clusters that max_clusters allows are named or pinned, so "
            "a new pattern will get the id and name of the nearest.",
            file=sys.stderr,
        )


def _check_cluster(target: Target, order: Order, model: IBFsART) -> None:
    if order.cluster is None or order.cluster in model.cluster_ids:
        return
    whose = target.called if order.key is None else f"the key {order.key!r}"
    fate = ""
    for event in model.events:
        if event["cluster"] == order.cluster and event["kind"] != "birth":
            fate = f" (it was merged into {event['other']})"
            fate = " (it was retired)" if event["kind"] == "retirement" else fate
    alive = phrases.listed([*map(str, sorted(model.cluster_ids))], _LISTED_IDS) or "none yet"
    raise StateError(f"{whose} has no cluster {order.cluster}{fate}; the live ones are: {alive}")


def _is_full(model: IBFsART, marks: Marks) -> bool:
    kept = (marks.names.keys() | marks.pinned) & model.cluster_ids
    return len(kept) == getattr(model, "max_clusters", None)  # the published form has no limit


def _outcome(order: Order, controls: Controls) -> dict[str, Any]:
    marks, whose = controls[order.key], {} if order.key is None else {"key": order.key}
    if (cluster := order.cluster) is None:
        return {**whose, "frozen": marks.frozen or controls.frozen}
    return {
        **whose,
        "id": cluster,
        "name": marks.names.get(cluster),
        "pinned": cluster in marks.pinned,
    }


def _in_words(order: Order, controls: Controls) -> str:
    kind, key, cluster, value = order
    if cluster is not None:
        if kind == "name":
            return subject(key, cluster) + (f" is called {value}" if value else " has no name")
        named = not value and cluster in controls[key].names
        said = " is pinned" if value else " is not pinned"
        return subject(key, cluster) + said + ", but its name still keeps it" * named
    learning = "learning" if key is None else f"learning for {phrases.text(key, 256)}"
    if value:
        return f"{learning} is frozen"
    if controls.frozen:
        return f"{learning} stays frozen with all the keys: resume them without --of"
    if key is None and controls.frozen_keys:
        left = phrases.count(len(controls.frozen_keys), "key")
        return f"{learning} has resumed, but for {left} frozen with --of"
    return f"{learning} has resumed"
