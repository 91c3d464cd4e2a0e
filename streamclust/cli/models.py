"""`streamclust models`: see, publish and roll back a service's classifiers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from streamclust.cli import kafka_options, options
from streamclust.cli.terminal import printable

if TYPE_CHECKING:
    from streamclust.retrain.reports import Card
    from streamclust.service.catalogue import Catalogue

app = typer.Typer(
    help="List, publish or roll back a service's classifiers.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_YEAR_2000, _YEAR_5000 = 946_684_800, 95_617_584_000


@app.command("list")
def list_(
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Show each version, with its scores, channels and training data.

    \b
    Example:
      streamclust models list --topic sensors
    """
    given = dict(locals())
    import msgspec

    with _open_catalogue(given) as catalogue:
        catalogue.refresh()
    live, cards = catalogue.live, [card for _, card in sorted(catalogue.cards.items())]
    if as_json:
        listing = {"live": live.version, "held": live.held, "models": msgspec.to_builtins(cards)}
        print(json.dumps(listing))
        return
    for card in cards:
        state = ", in service" + " and held" * live.held if card.version == live.version else ""
        print("\n".join(map(printable, _describe(card, state))))
    if not cards:
        print("no model has been published")


@app.command()
def publish(
    file: Annotated[Path, Argument(metavar="FILE", show_default=False)],
    channel: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="The field of each of its channels, in order. Repeatable."),
    ] = None,
    hold: Annotated[bool, Option("--hold", help="Keep the trainer from replacing it.")] = False,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Put in service a classifier from `train --save`, or from `replay --window N --save`.

    \b
    Examples:
      streamclust models publish faults.model --topic sensors --channel flow --channel pressure
      streamclust models publish history.model --topic sensors
    """
    given = dict(locals())
    from streamclust.service.catalogue import Catalogue
    from streamclust.service.link import open_link
    from streamclust.service.model_files import read_model
    from streamclust.service.settings import ServiceSettings
    from streamclust.service.window_log import latest_windows

    settings, content = ServiceSettings.from_options(given), file.read_bytes()
    with open_link(settings) as link:
        stream = latest_windows(link.journal(link.topics.windows))
        card = Catalogue(link).publish(read_model(str(file), content, channel, stream), hold=hold)
    assert card
    print(f"model {card.version} is in service")


@app.command()
def rollback(
    version: Annotated[
        int | None, Argument(metavar="[VERSION]", help="[default: the one before]")
    ] = None,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Put an earlier model back in service, and hold it there until `models release`.

    \b
    Examples:
      streamclust models rollback --topic sensors
      streamclust models rollback 3 --topic sensors
    """
    with _open_catalogue(dict(locals())) as catalogue:
        restored = catalogue.roll_back(version)
    print(f"model {restored} is in service, and held until `streamclust models release`")


@app.command()
def release(
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Let the trainer replace the model in service again.

    \b
    Example:
      streamclust models release --topic sensors
    """
    with _open_catalogue(dict(locals())) as catalogue:
        catalogue.release()
    print("the trainer may replace the model in service")


@contextmanager
def _open_catalogue(given: dict[str, Any]) -> Iterator["Catalogue"]:
    from streamclust.service.catalogue import Catalogue
    from streamclust.service.link import open_link
    from streamclust.service.settings import ServiceSettings

    with open_link(ServiceSettings.from_options(given)) as link:
        yield Catalogue(link)


def _describe(card: "Card", state: str) -> Iterator[str]:
    yield f"model {card.version}{state}: {card.stage}, published {_moment(card.created)}"
    if card.score is not None:
        rival = "" if card.rival_score is None else f", against {card.rival_score:.3f}"
        yield f"  score     balanced accuracy {card.score:.3f}{rival}"
        yield "  recall    " + ", ".join(f"{c} {recall:.2f}" for c, recall in card.recalls.items())
    yield "  channels  " + ", ".join(card.channels)
    if not card.sources:
        yield "  classes   " + ", ".join(card.classes)
        return
    span = f", from {_moment(card.times[0])} to {_moment(card.times[1])}" if card.times else ""
    yield f"  data      {sum(card.classes.values()):,} windows of {card.window}{span}"
    yield "  classes   " + ", ".join(f"{name} {count}" for name, count in card.classes.items())
    yield "  labels    " + ", ".join(f"{name} {count}" for name, count in card.sources.items())
    yield f"  cost      {card.microseconds or 0:,.0f} µs a window, {card.size / 1000:,.0f} kB"


def _moment(seconds: float) -> str:
    """A small number is likelier a count than a date."""
    if not _YEAR_2000 <= seconds < _YEAR_5000:
        return f"{seconds:,.10g}"
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S} UTC"
