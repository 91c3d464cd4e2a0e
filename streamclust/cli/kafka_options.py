"""Options of the commands that use Kafka. Secrets have none: a command line is public."""

from typing import Annotated

from typer import Option

Topic = Annotated[str | None, Option(metavar="T", help="The topic of records.  [required]")]
BootstrapServers = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Brokers, with commas between.  [default: 127.0.0.1:9092]"),
]
Group = Annotated[
    str | None,
    Option(metavar="G", help="Workers of one group share the work.  [default: streamclust.PREFIX]"),
]
Prefix = Annotated[
    str | None,
    Option(metavar="P", help="Names the service's topics: P.clusters and so on.  [default: T]"),
]
Client = Annotated[
    str | None,
    Option(metavar="NAME", help="kafka-python, or the faster librdkafka.  [default: kafka-python]"),
]
RetrainEvery = Annotated[
    float | None, Option(metavar="SECONDS", help="The schedule of retraining.  [default: 600]")
]
LabelDelay = Annotated[
    float | None,
    Option(
        metavar="SECONDS", help="When an unlabelled window is taken as healthy.  [default: 300]"
    ),
]
