"""What `streamclust clusters` acts on: a live topic or a saved model, opened alike."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import typer

from streamclust.observe import phrases
from streamclust.online import IBFsART
from streamclust.pipeline.controls import Controls, Order
from streamclust.pipeline.saved_controls import controls_in, is_per_key, models_in, with_controls
from streamclust.service.errors import StateError
from streamclust.storage import Snapshot, StorageError, pack, unpack, write_atomically
from streamclust_connectors.errors import InputError


class Target(NamedTuple):
    called: str
    saved: Snapshot
    controls: Controls
    write: Callable[[Order], None]  # once `controls` has taken the order


@contextmanager
def open_target(given: Mapping[str, Any], only: Collection[str] | None) -> Iterator[Target]:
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
        yield Target(str(path), saved, controls, lambda _: _rewrite(path, saved, controls))
    except StorageError as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None


@contextmanager
def _open_topic(given: Mapping[str, Any], only: Collection[str] | None) -> Iterator[Target]:
    from streamclust.cli.topic_or_file import topic_settings
    from streamclust.service.backup import read_state
    from streamclust.service.control import ControlLog, send_order
    from streamclust.service.store import open_store

    settings = topic_settings(given, "--model")
    with open_store(settings, existing=True) as store:
        saved, controls = read_state(store, only), ControlLog(store).controls
        with store.naming_damage(0):
            yield Target(f"topic {settings.topic}", saved, controls, partial(send_order, store))


def _rewrite(path: Path, saved: Snapshot, controls: Controls) -> None:
    write_atomically(path.resolve(), pack(with_controls(saved, controls)))


def check_key(target: Target, key: str | None, needed: bool) -> None:
    if not is_per_key(target.saved):
        if key is not None:
            raise typer.BadParameter(
                f"{target.called} has one model for all keys", param_hint="--of"
            )
    elif key is None and needed:
        raise typer.BadParameter(
            f"{target.called} has a model for each key: say whose cluster it is with --of KEY"
        )


def model_of(target: Target, key: str | None) -> IBFsART:
    for _, model in models_in(target.saved, None if key is None else [key]):
        return model
    raise StateError(f"{target.called} has no model for the key {key!r}")


def subject(key: str | None, cluster: int) -> str:
    return f"cluster {cluster}" + ("" if key is None else f" of {phrases.text(key, 256)}")
