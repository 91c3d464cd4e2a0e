"""`streamclust retrain`: the trainer."""

from typing import Annotated

import typer
from typer import Option

from streamclust.cli import daemon, kafka_options, options
from streamclust.observe.phrases import printable
from streamclust_connectors.errors import ExpectedError


def retrain(
    topic: kafka_options.Topic = None,
    bootstrap_servers: kafka_options.BootstrapServers = None,
    prefix: kafka_options.Prefix = None,
    client: kafka_options.Client = None,
    once: Annotated[bool, Option("--once", help="Hold one round now, and exit.")] = False,
    force: Annotated[
        bool, Option("--force", help="With --once: the model in service need not be beaten.")
    ] = False,
    retrain_http: Annotated[
        str | None,
        Option(
            "--http", metavar="HOST:PORT", help="Metrics and health.  [default: 127.0.0.1:9465]"
        ),
    ] = None,
    stages: options.Stages = None,
    retrain_every: kafka_options.RetrainEvery = None,
    label_delay: kafka_options.LabelDelay = None,
    config: options.Config = None,
    log_format: daemon.LogFormat = None,
    log_level: daemon.LogLevel = None,
) -> None:
    """Train classifiers on a service's windows, and publish the better ones.

    It reads what `run --window N` writes to T.windows, and the labels in T.labels. Workers pick
    up each new model from T.models without a restart.

    \b
    Examples:
      streamclust retrain --topic sensors
      streamclust retrain --topic sensors --once --stages shapelets,dtw-ap
    """
    given = dict(locals())
    if force and not once:
        raise typer.BadParameter("it needs --once", param_hint="--force")
    stop, settings = daemon.stop_on_signals(), daemon.load_and_log(given, "trainer")

    from streamclust.retrain.reports import Outcome
    from streamclust.service.trainer import Trainer

    trainer = Trainer(settings, stop)
    if not once:
        trainer.run()
        return
    ended = trainer.run_once(force)
    if ended.outcome == Outcome.FAILED:
        raise ExpectedError(f"retraining {ended}")
    print(printable(str(ended)))
