"""Sharing work among threads, showing its progress, and refusing what would not fit in memory."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
import psutil
from joblib.parallel import ThreadingBackend
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Task = TypeVar("Task")
Result = TypeVar("Result")

# Quicker work shows no bar. A log, which cannot redraw a line, hears less often than a person.
_SECONDS_BEFORE_A_BAR = 3
_SECONDS_BETWEEN_LOG_LINES = 30
# Asking the system takes longer than allocating this much.
_BYTES_ALWAYS_GRANTED = 2**26
_CASES_PER_PIECE = 32


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None, title: str
) -> list[Result]:
    """`function` of each task, in order. Only kernels that release the GIL gain from threads.

    `n_jobs` is scikit-learn's: -1 is every core that the process may use.
    """
    if len(tasks) < 2:
        return [function(task) for task in tasks]
    # joblib's usual count is of processes: within a daemon process it warns, and gives 1.
    threads = min(ThreadingBackend().effective_n_jobs(n_jobs), len(tasks))
    if threads == 1:
        return list(with_progress(map(function, tasks), title, len(tasks)))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(with_progress(pool.map(function, tasks), title, len(tasks)))
    finally:
        pool.shutdown(cancel_futures=True)


def with_progress(steps: Iterable[Result], title: str, total: int) -> Iterator[Result]:
    """The same steps, with a bar on standard error once they have taken a while."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    delay = _SECONDS_BEFORE_A_BAR if is_watched else _SECONDS_BETWEEN_LOG_LINES
    interval = 0.2 if is_watched else _SECONDS_BETWEEN_LOG_LINES
    yield from tqdm(steps, title, total, leave=False, delay=delay, mininterval=interval)


def spans(count: int, size: int) -> list[slice]:
    """`range(count)` cut into pieces of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def by_pieces(
    function: Callable[[slice], NDArray[Any]], count: int, n_jobs: int | None, title: str
) -> NDArray[Any]:
    """One array with a row for each of `count` cases, from `function` of a few cases at a time."""
    if count <= _CASES_PER_PIECE:
        return function(slice(0, count))
    first = function(slice(0, 1))
    require_memory(count * first.nbytes, title, "give fewer cases at a time")
    rows = np.empty((count, *first.shape[1:]), first.dtype)

    def fill(cases: slice) -> None:
        rows[cases] = function(cases)

    run_tasks(fill, spans(count, _CASES_PER_PIECE), n_jobs, title)
    return rows


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS would ignore `n_jobs`, and its results would depend on the number of cores."""
    return cast(AbstractContextManager[Any], _thread_pools().limit(limits=1, user_api="blas"))


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def require_memory(size: int, purpose: str, remedy: str) -> None:
    """Raise MemoryError, before any work is done, if `size` bytes are not free."""
    if size > _BYTES_ALWAYS_GRANTED and size > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{purpose} needs {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free: "
            f"{remedy}"
        )
