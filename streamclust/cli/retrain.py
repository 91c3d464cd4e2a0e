"""`streamclust retrain`: the trainer, by itself or as the companion of a worker."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from streamclust.cli import daemon, kafka_options, options
from streamclust.observe import logs
from streamclust.observe.phrases import printable
from streamclust_connectors.errors import ExpectedError

if TYPE_CHECKING:
    from streamclust.service.settings import ServiceSettings

_RESTART_DELAY = 5.0  # seconds
_STOP_PATIENCE = 5.0

log = logging.getLogger(__name__)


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


@contextmanager
def trainer_alongside(settings: "ServiceSettings") -> Iterator[None]:
    """Keep a trainer running in a process of its own, and start another if it ends."""
    done = threading.Event()
    keeper = threading.Thread(target=_keep_trainer, args=[settings, done], name="trainer")
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()


def _keep_trainer(settings: "ServiceSettings", done: threading.Event) -> None:
    import multiprocessing

    train = logs.carried_into("trainer", _train)
    while not done.is_set():
        process = multiprocessing.get_context("spawn").Process(target=train, args=[settings])
        process.start()
        while process.is_alive() and not done.wait(0.5):
            pass
        process.terminate()
        process.join(_STOP_PATIENCE)
        process.kill()
        process.join()
        if not done.wait(_RESTART_DELAY):
            log.warning("the trainer ended with code %s; starting another", process.exitcode)


def _train(settings: "ServiceSettings") -> None:
    stop = daemon.stop_on_signals()

    from streamclust.retrain.steps import when_orphaned
    from streamclust.service.trainer import Trainer

    when_orphaned(stop.set)
    try:
        Trainer(settings, stop).run()
    except ExpectedError as error:
        log.error("%s", error)
        raise SystemExit(error.exit_code) from None
