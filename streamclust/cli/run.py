"""`streamclust run`: the service."""

import gc
import logging
import signal
import threading
from typing import Annotated

from typer import Option

from streamclust.cli import kafka_options, options


def run(
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    group: kafka_options.Group = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Metrics and health.  [default: 127.0.0.1:9464]"),
    ] = None,
    config: options.Config = None,
    label: options.Label = None,
    key: options.Key = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    feature: options.Feature = None,
    max_clusters: options.MaxClusters = None,
    novel_rate: options.NovelRate = None,
    model_per_key: options.ModelPerKey = None,
    max_keys: options.MaxKeys = None,
) -> None:
    """Cluster a Kafka topic, exactly once.

    Each record of topic T gets one result in T.clusters, or one reject in T.rejected. The model
    is kept in T.state, so a restart carries on. To scale out, start more workers.

    \b
    Examples:
      streamclust run --topic flows
      streamclust run --topic sensors --key device --model-per-key --client librdkafka
    """
    given = dict(locals())
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from streamclust.service.settings import ServiceSettings

    settings = ServiceSettings.from_options(given)

    from streamclust.online import compile_kernels, is_compiled
    from streamclust.service.worker import Worker

    log = _log_to_stderr()
    worker = Worker(settings)
    if not is_compiled():
        log.info("compiling the clusterer; later starts will be quicker")
    compile_kernels()
    # Batches make many short-lived objects, so collect less often. But not much less:
    # kafka-python leaves whole messages in reference cycles.
    gc.freeze()
    gc.set_threshold(5000, 5, 5)
    worker.run(stop)


def _log_to_stderr() -> logging.Logger:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log = logging.getLogger("streamclust")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    return log
