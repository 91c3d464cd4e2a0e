"""`streamclust feed`: files into a topic."""

import sys
from contextlib import closing
from itertools import chain
from typing import Annotated

from typer import Option

from streamclust.cli import kafka_options, options
from streamclust.observe.phrases import printable

_SKIPS_SHOWN = 10


def feed(
    files: options.Files,
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    client: kafka_options.Client = None,
    rate: Annotated[
        float | None,
        Option(metavar="N", min=0.001, max=1e9, help="Records a second.  [default: no limit]"),
    ] = None,
    partitions: Annotated[
        int, Option(metavar="N", min=1, help="For the topic, if it has to be created.")
    ] = 1,
    per_message: Annotated[
        int, Option(metavar="N", min=1, max=100_000, help="Records in each message.")
    ] = 1,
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
    """Send files to a Kafka topic, as JSON records.

    With --key, that field becomes the Kafka key and chooses the partition. Otherwise messages go
    to each partition in turn. A missing topic is created.

    \b
    Examples:
      streamclust feed kddcup.data_10_percent.gz --topic flows --rate 5000
      streamclust feed readings.csv --topic sensors --key device --partitions 6
    """
    given = dict(locals())

    from streamclust.service.feed import Feeder
    from streamclust.service.settings import ServiceSettings
    from streamclust_connectors.files import TableOptions, read_files

    settings = ServiceSettings.from_options(given)
    table = TableOptions(separator, decimal, header, encoding, member)
    batches = read_files(files, table, settings.text_fields)
    first = next(batches)  # a file that cannot be read should not leave a new topic behind
    skipped = 0
    with closing(Feeder(settings, partitions, rate, per_message)) as feeder:
        if feeder.created:
            print(f"created topic {settings.topic}", file=sys.stderr)
        for batch in chain([first], batches):
            feeder.send(batch)
            for reject in batch.rejects[: max(_SKIPS_SHOWN - skipped, 0)]:
                place = f"{batch.source.name if batch.source else ''}, line {reject.position}"
                print(printable(f"skipped {place}: {reject.detail}"), file=sys.stderr)
            skipped += len(batch.rejects)
    summary = f"sent {feeder.sent:,} records to {settings.topic}"
    print(f"{summary}, and skipped {skipped:,}" if skipped else summary)
