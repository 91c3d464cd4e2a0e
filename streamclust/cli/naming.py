"""`streamclust label` and `streamclust clusters name`: an operator's two ways to give labels."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

from streamclust.cli import kafka_options, options
from streamclust.cli.terminal import printable

clusters = typer.Typer(
    help="Name a service's clusters.", no_args_is_help=True, rich_markup_mode=None
)

Name = Annotated[str | None, Argument(metavar="[NAME]", show_default=False)]
Remove = Annotated[bool, Option("--remove", help="Take back what was said, in place of a NAME.")]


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

    A TIME is a number or a date, as in the records' time field. Without a zone it is in UTC.

    \b
    Example:
      streamclust label cavitation --topic sensors --of pump-2 \\
        --from 2031-05-17T08:30:00Z --to 2031-05-17T08:42:00Z
    """
    given = dict(locals())
    from streamclust.retrain.ranges import LabelRange
    from streamclust.service.link import open_link
    from streamclust.service.settings import ServiceSettings

    _check_name(name, remove)
    message = json.dumps({"key": of, "start": start, "end": end, "label": name}).encode()
    try:
        LabelRange.decode(message)
    except ValueError as error:
        raise typer.BadParameter(f"this is no label: {error}") from None
    with open_link(ServiceSettings.from_options(given)) as link:
        link.send(link.topics.labels, [json.dumps([of, start, end]).encode()], [message])
        print(f"sent to {link.topics.labels.name}")


@clusters.command("name")
def name_(
    cluster: Annotated[int, Argument(metavar="ID", min=0, max=2**53, show_default=False)],
    name: Name = None,
    of: Annotated[
        str | None, Option(metavar="KEY", help="With a model for each key: whose cluster it is.")
    ] = None,
    remove: Remove = False,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
) -> None:
    """Give a cluster a name, which labels the windows that lie mostly in it.

    Several clusters may share a name.

    \b
    Examples:
      streamclust clusters name 7 idle --topic sensors
      streamclust clusters name 7 --remove --topic sensors
    """
    given = dict(locals())
    from streamclust.service.control import name_cluster
    from streamclust.service.link import open_link
    from streamclust.service.settings import ServiceSettings

    _check_name(name, remove)
    with open_link(ServiceSettings.from_options(given)) as link:
        name_cluster(link, (of, cluster), name)
    print(printable(f"cluster {cluster} " + (f"is called {name}" if name else "has no name")))


def _check_name(name: str | None, remove: bool) -> None:
    from streamclust.pipeline.channels import MAX_LABEL_CHARS

    if remove == (name is not None):
        raise typer.BadParameter("give either a NAME or --remove")
    if name is not None and not (0 < len(name) <= MAX_LABEL_CHARS and name.isprintable()):
        raise typer.BadParameter(f"a NAME is 1 to {MAX_LABEL_CHARS} printable characters")
