"""`streamclust run`: the service."""

import gc
import logging
from contextlib import nullcontext
from typing import Annotated

from typer import Option

from streamclust.cli import daemon, kafka_options, options
from streamclust.cli.companion import trainer_alongside

log = logging.getLogger(__name__)


def run(
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    group: kafka_options.Group = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    http: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", help="Metrics, health and the page.  [default: 127.0.0.1:9464]"
        ),
    ] = None,
    page: Annotated[
        bool | None, Option("--page/--no-page", help="Serve the status page.  [default: page]")
    ] = None,
    page_port: Annotated[
        int | None,
        Option(
            metavar="PORT",
            help="Serve the page apart, on loopback. It is also apart, at 9466, if --http is "
            "public and STREAMCLUST_PAGE_TOKEN is not set.",
        ),
    ] = None,
    config: options.Config = None,
    label: options.Label = None,
    key: options.Key = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    feature: options.Feature = None,
    category: options.Category = None,
    where: options.Where = None,
    dates: options.Dates = None,
    max_clusters: options.MaxClusters = None,
    novel_rate: options.NovelRate = None,
    model_per_key: options.ModelPerKey = None,
    max_keys: options.MaxKeys = None,
    window: options.Window = None,
    hop: options.Hop = None,
    retrain: Annotated[
        bool | None,
        Option("--retrain/--no-retrain", help="Also start `streamclust retrain`. Needs --window."),
    ] = None,
    stages: options.Stages = None,
    retrain_every: kafka_options.RetrainEvery = None,
    label_delay: kafka_options.LabelDelay = None,
    log_format: daemon.LogFormat = None,
    log_level: daemon.LogLevel = None,
) -> None:
    """Cluster a Kafka topic, exactly once.

    Each record of topic T gets one result in T.clusters, or one reject in T.rejected. The model
    is kept in T.state, so a restart carries on. To scale out, start more workers.

    \b
    Examples:
      streamclust run --topic flows
      streamclust run --topic sensors --key device --model-per-key --client librdkafka
      streamclust run --topic sensors --window 32 --retrain
    """
    given = dict(locals())
    stop = daemon.stop_on_signals()
    settings = daemon.load_and_log(given, "worker")

    from streamclust.pipeline import SettingsError

    if settings.retrain and not settings.window:
        raise SettingsError("--retrain needs --window, as classifiers learn from windows")

    from streamclust.online import compile_kernels, is_compiled
    from streamclust.service.worker import Worker

    worker = Worker(settings)
    if not is_compiled():
        log.info("compiling the clusterer; later starts will be quicker")
    compile_kernels()
    # Batches make many short-lived objects, so collect less often. But not much less:
    # kafka-python leaves whole messages in reference cycles.
    gc.freeze()
    gc.set_threshold(5000, 5, 5)
    with trainer_alongside(settings) if settings.retrain else nullcontext():
        worker.run(stop)
