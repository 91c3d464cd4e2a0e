"""`streamclust label` and `streamclust clusters`: what an operator can say of a stream."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamclust.cli import kafka_options, options
from streamclust.observe.phrases import moment, printable

_ABOUT = """List, name and pin the clusters of a topic or a saved model, or freeze its learning.

Each command takes --topic T or --model FILE. It exits with 4 if there is no such model, key or
cluster.

\b
Examples:
  streamclust clusters list --topic sensors
  streamclust clusters name 7 idle --model plant.model
"""

clusters = typer.Typer(help=_ABOUT, no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str | None, Argument(metavar="NAME", show_default=False)]
Remove = Annotated[bool, Option("--remove", help="Take back what was said, in place of a NAME.")]
Id = Annotated[int, Argument(metavar="ID", min=0, max=2**53, show_default=False)]
Of = Annotated[str | None, Option(metavar="KEY", help="With a model for each key: whose model.")]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="A saved model or a backup, in place of a topic.")
]
Topic = Annotated[str | None, Option(metavar="T", help="The topic that a service reads.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def label(
    start: Annotated[str, Option("--from", metavar="TIME", help="The first moment.")],
    end: Annotated[str, Option("--to", metavar="TIME", help="The last moment.")],
    name: Name = None,
    of: Annotated[str | None, Option(metavar="KEY", help="[default: every key]")] = None,
    remove: Remove = False,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Say what happened to a key over a range of time, for the trainer to learn.

    A TIME is a number or a date, as in the records' time field. Without a zone it is in UTC, and
    the reply gives it in UTC.

    \b
    Example:
      streamclust label cavitation --topic sensors --of pump-2 \\
        --from 2031-05-17T08:30:00Z --to 2031-05-17T08:42:00Z
    """
    given = dict(locals())
    from streamclust.retrain.ranges import LabelRange
    from streamclust.service.link import open_link
    from streamclust.service.settings import ServiceSettings

    name = _checked(name, remove)
    message = json.dumps({"key": of, "start": start, "end": end, "label": name}).encode()
    try:
        said = LabelRange.decode(message)
    except ValueError as error:
        raise typer.BadParameter(f"this is no label: {error}") from None
    with open_link(ServiceSettings.from_options(given)) as link:
        link.send(link.topics.labels, [json.dumps([of, start, end]).encode()], [message])
        # A date with no hour, or a time with no zone, may not cover what was meant.
        first, last = moment(said.start), moment(said.end)
        what = f"is {name}" if name else "has no label"
        whose = "every key" if of is None else of
        print(
            printable(f"sent to {link.topics.labels.name}: {whose} {what} from {first} to {last}")
        )


@clusters.command("list")
def list_(
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Show each cluster's id, name, size and usual ranges.

    \b
    Examples:
      streamclust clusters list --topic sensors
      streamclust clusters list --model pumps.model --of pump-2 --json
    """
    given = dict(locals())
    from streamclust.cli.cluster_list import list_clusters

    list_clusters(given)


@clusters.command("name")
def name_(
    cluster: Id,
    name: Name = None,
    remove: Remove = False,
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Give a cluster a name, which its results then carry.

    A named cluster is kept as a pinned one is, and labels the windows that lie mostly in it.
    Several clusters may share a name.

    \b
    Examples:
      streamclust clusters name 7 idle --topic sensors
      streamclust clusters name 3 "dry run" --model pumps.model --of pump-2
      streamclust clusters name 7 --remove --topic sensors
    """
    given = dict(locals())
    from streamclust.cli.cluster_orders import give_order

    give_order(given, "name", cluster, _checked(name, remove))


@clusters.command()
def pin(
    cluster: Id,
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Keep a cluster: it is never retired, or merged into another.

    \b
    Examples:
      streamclust clusters pin 7 --topic sensors
      streamclust clusters pin 3 --model pumps.model --of pump-2
    """
    given = dict(locals())
    from streamclust.cli.cluster_orders import give_order

    give_order(given, "pin", cluster, True)


@clusters.command()
def unpin(
    cluster: Id,
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Take a cluster's pin away. If it has a name, that still keeps it.

    \b
    Examples:
      streamclust clusters unpin 7 --topic sensors
      streamclust clusters unpin 3 --model pumps.model --of pump-2
    """
    given = dict(locals())
    from streamclust.cli.cluster_orders import give_order

    give_order(given, "pin", cluster, False)


@clusters.command()
def freeze(
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Stop learning. Records are still labelled and judged, and what is novel stays novel.

    \b
    Examples:
      streamclust clusters freeze --topic sensors
      streamclust clusters freeze --topic pumps --of pump-2
    """
    given = dict(locals())
    from streamclust.cli.cluster_orders import give_order

    give_order(given, "freeze", None, True)


@clusters.command()
def resume(
    of: Of = None,
    model: Model = None,
    as_json: AsJson = False,
    topic: Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Learn again after a freeze.

    \b
    Examples:
      streamclust clusters resume --topic sensors
      streamclust clusters resume --topic pumps --of pump-2
    """
    given = dict(locals())
    from streamclust.cli.cluster_orders import give_order

    give_order(given, "freeze", None, False)


def _checked(name: str | None, remove: bool) -> str | None:
    """Without padding, which would make two names that look like one."""
    from streamclust.online.clusterer import check_name

    if remove == (name is not None):
        raise typer.BadParameter("give either a NAME or --remove")
    try:
        if name is not None:
            check_name(name)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return name and name.strip()
