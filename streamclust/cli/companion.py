"""`run --retrain`: a trainer beside the worker, which is started again if it ends."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from streamclust.cli import daemon
from streamclust.observe import logs
from streamclust_connectors.errors import ExpectedError

if TYPE_CHECKING:
    from streamclust.service.settings import ServiceSettings

_RESTART_DELAY = 5.0  # seconds
_STOP_PATIENCE = 5.0

log = logging.getLogger(__name__)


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
