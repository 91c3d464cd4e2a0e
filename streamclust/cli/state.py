"""`streamclust state`: back up, seed or reset the state of a service."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from streamclust.cli import kafka_options, options

if TYPE_CHECKING:
    from streamclust.service.replacing import Start
    from streamclust.service.store import StateStore

app = typer.Typer(
    help="Back up, seed or reset a service's state.",
    epilog="\b\nExamples:\n"
    "  streamclust state export flows.backup --topic flows\n"
    "  streamclust state reset --topic flows --from latest",
    no_args_is_help=True,
    rich_markup_mode=None,
)

File = Annotated[Path, Argument(metavar="FILE", show_default=False)]
_STARTS = "earliest, latest, current (where the service is now), or an offset"


@app.command()
def export(
    file: File,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    group: kafka_options.Group = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Write the state to FILE. Workers may keep running.

    \b
    Example:
      streamclust state export flows.backup --topic flows
    """
    given = dict(locals())
    from streamclust.service.backup import export_state
    from streamclust.storage import pack, write_atomically

    with _open_store(given, existing=True) as store:
        write_atomically(file, pack(export_state(store)))
        print(f"wrote the state in {store.topics.state.name} to {file}")


@app.command("import")
def import_(
    file: File,
    start: Annotated[
        str,
        Option("--from", metavar="POSITION", help=f"Where to read on: saved, {_STARTS}."),
    ] = "current",
    replace: Annotated[bool, Option("--replace", help="Discard the model that is there.")] = False,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    group: kafka_options.Group = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Set the state from FILE: a backup, or a model from `replay --save`. Stop the workers first.

    \b
    Examples:
      streamclust state import history.model --topic flows
      streamclust state import flows.backup --topic flows --replace
    """
    given = dict(locals())
    from streamclust.service.errors import StateError
    from streamclust.service.replacing import has_learnt, replace_state
    from streamclust.storage import StorageError, unpack

    position = _parse_start(start)
    try:
        saved = unpack(file.read_bytes())
        with _open_store(given) as store:
            if not replace and has_learnt(store):
                raise StateError(
                    f"{store.topics.state.name} holds a model already: add --replace to discard it"
                )
            _show(replace_state(store, saved, position))
    except StorageError as error:
        raise StateError(f"cannot import {file}: {error}") from None


@app.command()
def reset(
    start: Annotated[
        str, Option("--from", metavar="POSITION", help=f"Where to read from: {_STARTS}.")
    ],
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    group: kafka_options.Group = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Discard every model, and start over. Stop the workers first.

    Cluster ids begin again, and records that are read again get a second result.

    \b
    Example:
      streamclust state reset --topic flows --from current
    """
    given = dict(locals())
    from streamclust.service.replacing import replace_state

    position = _parse_start(start)
    with _open_store(given) as store:
        _show(replace_state(store, None, position))


def _open_store(
    given: dict[str, Any], existing: bool = False
) -> AbstractContextManager["StateStore"]:
    from streamclust.service.settings import ServiceSettings
    from streamclust.service.store import open_store

    return open_store(ServiceSettings.from_options(given), existing=existing)


def _parse_start(text: str) -> "Start":
    match text:
        case "earliest" | "latest" | "current" | "saved":
            return text
        case _ if text.isdecimal():
            return int(text)
    raise typer.BadParameter(f"use {_STARTS}", param_hint="--from")


def _show(offsets: dict[int, int]) -> None:
    for partition, offset in offsets.items():
        print(f"partition {partition} will resume at offset {offset}")
