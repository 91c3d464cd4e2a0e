"""`streamclust inspect`: what is in a stream, written as a config file to start from."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from streamclust.cli import kafka_options, options


def inspect(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", show_default=False)] = None,
    topic: Annotated[str | None, Option(metavar="T", help="A topic, in place of files.")] = None,
    records: Annotated[
        int, Option(metavar="N", min=1, max=100_000, help="How many records to look at.")
    ] = 5000,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    client: kafka_options.Client = None,
    config: options.Config = None,
    label: options.Label = None,
    key: options.Key = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    feature: options.Feature = None,
    category: options.Category = None,
    where: options.Where = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    member: options.Member = None,
) -> None:
    """Show the fields of files or a topic: roles, ranges and problems.

    It looks at the first records and changes nothing. What it prints is a config file, with the
    findings as comments.

    \b
    Examples:
      streamclust inspect readings.csv
      streamclust inspect eve.json --where event_type=flow > streamclust.toml
      streamclust inspect --topic sensors
    """
    given = dict(locals())
    if files and topic:
        raise BadParameter("give either files or --topic")

    from streamclust.cli.findings import as_config
    from streamclust.cli.topic_or_file import topic_settings
    from streamclust.pipeline import StreamSettings
    from streamclust.replay.survey import Survey
    from streamclust.service.peek import peek
    from streamclust.service.settings import ServiceSettings
    from streamclust_connectors.errors import InputError
    from streamclust_connectors.files import TableOptions, read_files

    if files:
        survey = Survey(StreamSettings.from_options(given, ServiceSettings.model_fields))
        table = TableOptions(separator, decimal, header, encoding, member)
        for file in files:
            known = list(survey.roles.known)
            batches = read_files([file], table, survey.settings.text_fields, known)
            survey.read(batches, -(-records // len(files)))
    else:
        survey = Survey(settings := topic_settings(given, "files"))
        survey.read(peek(settings, records), records)
    if not survey.sources:
        raise InputError(f"{settings.topic} has no messages yet")
    stated = (name for name in ("separator", "decimal", "encoding", "member") if given[name])
    flags = [f"--{name}={given[name]}" for name in stated]
    flags += {True: ["--header"], False: ["--no-header"], None: []}[header]
    print("\n".join(as_config(survey, "line" if files else "offset", flags)))
