"""`streamclust models`: see, publish and roll back a service's classifiers."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from streamclust.cli import kafka_options, options
from streamclust.observe.phrases import listed, moment, printable

if TYPE_CHECKING:
    from streamclust.retrain.cards import Card
    from streamclust.service.link import Link

app = typer.Typer(
    help="List, publish or roll back a service's classifiers.",
    epilog="\b\nExamples:\n"
    "  streamclust models list --topic sensors\n"
    "  streamclust models rollback --topic sensors",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_LISTED_CLASSES = 12
_HELD = ", and held until `streamclust models release`"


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

    from streamclust.service.catalogue import Catalogue

    with _open_link(given) as link:
        (catalogue := Catalogue(link)).refresh()
    cards, live, held = catalogue.history
    if as_json:
        listing = {"live": live, "held": held, "models": msgspec.to_builtins(cards)}
        print(json.dumps(listing))
        return
    for card in cards:
        state = ", in service" + " and held" * held if card.version == live else ""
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
    """Put a saved classifier in service.

    FILE is from `train --save`, or from `replay --window N --save`. The classifier is tried on
    the stream's latest windows first, and what it calls them is shown.

    \b
    Examples:
      streamclust models publish faults.model --topic sensors --channel flow --channel pressure
      streamclust models publish history.model --topic sensors
    """
    given = dict(locals())
    from streamclust.service.catalogue import Catalogue
    from streamclust.service.model_files import read_model, try_out
    from streamclust.service.window_log import latest_windows

    content = file.read_bytes()
    with _open_link(given) as link:
        stream = latest_windows(link.journal(link.topics.windows))
        model = read_model(str(file), content, channel, stream)
        named = try_out(str(file), model, stream)
        card = (catalogue := Catalogue(link)).publish(model, hold=hold)
    assert card
    print(f"model {card.version} is in service" + _HELD * (hold or catalogue.live.held))
    if named:
        counts = {name or "no class": count for name, count in named.most_common()}
        print(printable(f"the latest {named.total():,} windows: {_listed(counts)}"))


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
    """Put an earlier model back in service, and hold it.

    The trainer publishes nothing until `models release`.

    \b
    Examples:
      streamclust models rollback --topic sensors
      streamclust models rollback 3 --topic sensors
    """
    given = dict(locals())
    from streamclust.service.catalogue import Catalogue
    from streamclust.service.window_log import latest_windows, shape_of

    with _open_link(given) as link:
        shape = shape_of(latest_windows(link.journal(link.topics.windows)))
        restored = Catalogue(link).roll_back(version, *shape)
    print(f"model {restored} is in service{_HELD}")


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
    given = dict(locals())
    from streamclust.service.catalogue import Catalogue

    with _open_link(given) as link:
        was_held = Catalogue(link).release()
    print("the trainer may replace the model in service" if was_held else "no model was held")


def _open_link(given: dict[str, Any]) -> AbstractContextManager["Link"]:
    from streamclust.service.link import open_link
    from streamclust.service.settings import ServiceSettings

    return open_link(ServiceSettings.from_options(given))


def _describe(card: "Card", state: str) -> Iterator[str]:
    cause = f" on {card.cause}" if card.cause else ""
    yield f"model {card.version}{state}: {card.stage}, published {moment(card.created)}{cause}"
    if card.score is not None:
        rival = "" if card.rival_score is None else f", against {card.rival_score:.3f}"
        yield f"  score     balanced accuracy {card.score:.3f}{rival}"
        yield "  recall    " + _listed(card.recalls, ".2f")
        yield "  stages    " + _listed(card.scores, ".3f")
    yield "  channels  " + ", ".join(card.channels)
    if not card.sources:
        yield "  classes   " + ", ".join(card.classes)
        return
    span = f", from {moment(card.times[0])} to {moment(card.times[1])}" if card.times else ""
    yield f"  data      {sum(card.classes.values()):,} windows of {card.window}{span}"
    yield "  classes   " + _listed(card.classes)
    yield "  labels    " + _listed(card.sources)
    yield f"  cost      {card.microseconds or 0:,.0f} µs a window, {card.size / 1000:,.0f} kB"


def _listed(values: Mapping[str, float], form: str = ",") -> str:
    return listed([f"{name} {value:{form}}" for name, value in values.items()], _LISTED_CLASSES)
