"""Where the steps of a round run: in this process, or in a child with a deadline and a cap."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Protocol, TypeVar

import psutil

from streamclust.observe import logs
from streamclust.retrain.reports import StageOutcome, StepFailed

T = TypeVar("T")

_WATCH_INTERVAL = 0.02  # seconds


class Runner(Protocol):
    def __call__(self, step: Callable[..., T], *arguments: Any) -> T:
        """Raises StepFailed."""


def run_here(step: Callable[..., T], *arguments: Any) -> T:
    try:
        return step(*arguments)
    except MemoryError as error:
        raise StepFailed(StageOutcome.OUT_OF_MEMORY, str(error) or "it ran out of memory") from None
    except Exception as error:
        raise StepFailed(StageOutcome.CRASHED, f"{type(error).__name__}: {error}") from None


class Child:
    """Runs each step in a spawned process, and starts another if it had to kill the last.

    `meanwhile` is called again and again during a step, and may raise to abandon it.
    """

    def __init__(self, seconds: float, megabytes: int, meanwhile: Callable[[], object]) -> None:
        self._seconds = seconds
        self._megabytes = megabytes
        self._meanwhile = meanwhile
        self._running: tuple[BaseProcess, Connection] | None = None

    def __call__(self, step: Callable[..., T], *arguments: Any) -> T:
        process, pipe = self._running = self._running or _spawn()
        # The watch has its own thread, so that the limits hold whatever `meanwhile` waits for.
        with ThreadPoolExecutor(2) as threads:
            answered = threading.Event()
            watch = threads.submit(self._watch, process, answered)
            exchange = threads.submit(_exchange, pipe, step, arguments)
            try:
                while wait([exchange], _WATCH_INTERVAL).not_done:
                    self._meanwhile()
            except BaseException:
                process.kill()
                raise
            finally:
                answered.set()
        if (overstep := watch.result()) or (answer := exchange.result()) is None:
            self.close()
            ending = f"its process ended with code {process.exitcode}"
            raise overstep or StepFailed(StageOutcome.CRASHED, ending)
        result: T
        result, failure = answer
        if failure:
            raise StepFailed(*failure)
        return result

    def close(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            pipe.close()

    def _watch(self, process: BaseProcess, answered: threading.Event) -> StepFailed | None:
        deadline = time.monotonic() + self._seconds
        with suppress(psutil.Error):
            watched = psutil.Process(process.pid)
            while not answered.wait(_WATCH_INTERVAL):
                if time.monotonic() > deadline:
                    process.kill()
                    detail = f"it took more than fit_seconds, {self._seconds:g}"
                    return StepFailed(StageOutcome.TIMED_OUT, detail)
                if watched.memory_info().rss > self._megabytes << 20:
                    process.kill()
                    detail = f"it took more than fit_megabytes, {self._megabytes:,}"
                    return StepFailed(StageOutcome.OUT_OF_MEMORY, detail)
        return None


def when_orphaned(action: Callable[[], None]) -> None:
    """In a spawned process: act once the parent has gone, even if it was killed."""
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        action()

    threading.Thread(target=watch, daemon=True).start()


def _spawn() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with theirs:
        process = context.Process(
            target=logs.carried_into("fit", _serve), args=[theirs], daemon=True
        )
        process.start()
    return process, ours


def _exchange(pipe: Connection, step: Callable[..., Any], arguments: Any) -> Any:
    """None if the child has died."""
    with suppress(EOFError, OSError):
        pipe.send((step, arguments))
        return pipe.recv()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    when_orphaned(lambda: os._exit(1))
    os.environ["TQDM_DISABLE"] = "1"  # a bar is no line of a log; tqdm reads this on import
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leave behind
    os.nice(5)  # the workers come first
    with suppress(EOFError, OSError):
        while True:
            step, arguments = pipe.recv()
            try:
                pipe.send((run_here(step, *arguments), None))
            except StepFailed as failure:
                pipe.send((None, (failure.outcome, str(failure))))
