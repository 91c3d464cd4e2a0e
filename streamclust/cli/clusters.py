"""The work of `streamclust clusters`, alike for a live topic and a saved model."""

import json
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import typer

from streamclust.cli.tables import aligned
from streamclust.observe import phrases
from streamclust.online import IBFsART
from streamclust.online.reports import ClusterSummary
from streamclust.pipeline import SettingsError
from streamclust.pipeline.controls import Controls, Marks, Order
from streamclust.pipeline.saved_controls import controls_in, is_per_key, models_in, with_controls
from streamclust.service.errors import StateError
from streamclust.storage import Snapshot, StorageError, pack, unpack, write_atomically
from streamclust_connectors.errors import InputError

_LISTED_IDS = 64
_SHOWN_NAME_CHARS = 40


class _Target(NamedTuple):
    called: str
    saved: Snapshot
    controls: Controls
    write: Callable[[Order], None]  # once `controls` has taken the order


def list_clusters(given: Mapping[str, Any]) -> None:
    key = given["of"]
    with _open(given, None if key is None else [key]) as target:
        _check_key(target, key, needed=False)
        models = models_in(target.saved) if key is None else [(key, _model_of(target, key))]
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
        print(f"Learning is frozen for {phrases.listed(shown, _LISTED_IDS)}.")


def give_order(
    given: Mapping[str, Any],
    kind: Literal["name", "pin", "freeze"],
    cluster: int | None,
    value: str | bool | None,
) -> None:
    key = given["of"]
    with _open(given, [] if key is None else [key]) as target:
        _check_key(target, key, needed=cluster is not None)
        controls, order = target.controls, Order(kind, key, cluster, value)
        # What was said can always be taken back, even of a cluster that is not there.
        taking_back = not value and any(o[:3] == order[:3] for o in controls[key].orders(key))
        model = None
        if not taking_back and (key is not None or not is_per_key(target.saved)):
            model = _model_of(target, key)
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


@contextmanager
def _open(given: Mapping[str, Any], only: Collection[str] | None) -> Iterator[_Target]:
    """`only` says which keys' models are wanted, as a topic may have very many."""
    if not (path := given["model"]):
        with _open_topic(given, only) as target:
            yield target
        return
    if given["topic"]:
        raise typer.BadParameter("give either --topic or --model")
    try:
        saved = unpack(path.read_bytes())
        controls = controls_in(saved)
        yield _Target(str(path), saved, controls, lambda _: _rewrite(path, saved, controls))
    except StorageError as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None


@contextmanager
def _open_topic(given: Mapping[str, Any], only: Collection[str] | None) -> Iterator[_Target]:
    from streamclust.service.backup import open_store, read_state
    from streamclust.service.control import ControlLog, send_order
    from streamclust.service.settings import ServiceSettings

    try:
        settings = ServiceSettings.from_options(given)
    except SettingsError as error:
        if given["topic"] or "STREAMCLUST_TOPIC) is required" not in str(error):
            raise
        raise typer.BadParameter("give either --topic or --model") from None
    with open_store(settings, existing=True) as store:
        saved, controls = read_state(store, only), ControlLog(store).controls
        with store.naming_damage(0):
            yield _Target(f"topic {settings.topic}", saved, controls, partial(send_order, store))


def _rewrite(path: Path, saved: Snapshot, controls: Controls) -> None:
    write_atomically(path.resolve(), pack(with_controls(saved, controls)))


def _check_key(target: _Target, key: str | None, needed: bool) -> None:
    if not is_per_key(target.saved):
        if key is not None:
            raise typer.BadParameter(
                f"{target.called} has one model for all keys", param_hint="--of"
            )
    elif key is None and needed:
        raise typer.BadParameter(
            f"{target.called} has a model for each key: say whose cluster it is with --of KEY"
        )


def _model_of(target: _Target, key: str | None) -> IBFsART:
    for _, model in models_in(target.saved, None if key is None else [key]):
        return model
    raise StateError(f"{target.called} has no model for the key {key!r}")


def _check_cluster(target: _Target, order: Order, model: IBFsART) -> None:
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


def _listing(controls: Controls, key: str | None, model: IBFsART) -> list[dict[str, Any]]:
    marks, whose = controls[key], {} if key is None else {"key": key}
    for lost in sorted((marks.names.keys() | marks.pinned) - model.cluster_ids):
        print(f"{_subject(key, lost)} has a name or a pin, but is not alive", file=sys.stderr)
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


def _subject(key: str | None, cluster: int) -> str:
    return f"cluster {cluster}" + ("" if key is None else f" of {phrases.text(key, 256)}")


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
            return _subject(key, cluster) + (f" is called {value}" if value else " has no name")
        named = not value and cluster in controls[key].names
        said = " is pinned" if value else " is not pinned"
        return _subject(key, cluster) + said + ", but its name still keeps it" * named
    subject = "learning" if key is None else f"learning for {phrases.text(key, 256)}"
    if value:
        return f"{subject} is frozen"
    if controls.frozen:
        return f"{subject} stays frozen with all the keys: resume them without --of"
    if key is None and controls.frozen_keys:
        left = phrases.count(len(controls.frozen_keys), "key")
        return f"{subject} has resumed, but for {left} frozen with --of"
    return f"{subject} has resumed"
