"""`dtw_matrix`: checks its input, and shares the pairs among lanes, threads or a GPU."""

from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from streamclust.arrays import Floats
from streamclust.compiled import entry_point
from streamclust.series.collection import Collection
from streamclust.series.dtw.blocks import Steps, fill_blocks
from streamclust.series.dtw.exact import fill_pair, redo_doubtful
from streamclust.series.dtw.sweep import Window
from streamclust.series.dtw.whitening import covariance_of, whitener
from streamclust.series.lanes import WIDTH
from streamclust.series.work import require_memory, run_tasks, spans

_CELLS_A_TASK = 10**8
# Over a longer path, a float32 sum could lose more than a few thousandths.
_LONGEST_IN_FLOAT32 = 2**15
# Beside the largest step, float32 cannot square the differences between steps smaller than this.
_SMALLEST_SIZE = 2.0**-40
# Looking these up in NumPy would be a tenth of a short pair's time.
_ARRAY, _FLOAT64, _empty = np.ndarray, np.dtype(np.float64), np.empty


def dtw_matrix(
    X: Any,
    Y: Any = None,
    window: float | None = None,
    n_jobs: int | None = -1,
    device: Literal["cpu", "cuda"] = "cpu",
    *,
    cost: Literal["euclidean", "squared"] = "euclidean",
    mahalanobis: Any = False,
) -> Floats:
    """The DTW distance from each case of X (rows) to each of Y, or of X again (columns).

    A distance is the least sum of step costs over the warping paths, which all channels share.

    X, Y: `(cases, channels, time)`, `(cases, time)`, or a list of `(channels, time)` arrays.
    window: how far a path may stray from the diagonal, beyond the difference in length: an int
        in steps, or a float as a share of the shorter series. None sets no limit.
    n_jobs: threads; -1 is every core.
    device: "cuda" needs the `cuda` extra.
    cost: the Euclidean distance between two steps, or its square. No root is taken of the sum.
    mahalanobis: a covariance matrix of the channels to measure steps by, or True for that of
        the steps of Y (of X, if there is no Y).

    >>> dtw_matrix([[0, 1, 2], [0, 0, 1, 3]])
    array([[0., 1.],
           [1., 0.]])
    """
    band, squared = parse_window(window), cost == "squared"
    if not squared and cost != "euclidean":
        raise ValueError(f"cost must be 'euclidean' or 'squared', not {cost!r}")
    if device == "cpu":
        if mahalanobis is False and (distances := _of_one_pair(X, Y, band, squared)) is not None:
            return distances
    elif device != "cuda":
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    x = Collection.of(X)
    y = x if Y is None else Collection.of(Y)
    if x.channels != y.channels:
        raise ValueError(f"X has {x.channels} channels, but Y has {y.channels}")
    require_memory(
        8 * len(x) * len(y),
        f"a DTW matrix of {len(x):,} by {len(y):,} series",
        "pass a part of X at a time, with the whole as Y",
    )
    if mahalanobis is not False and mahalanobis is not None:
        x, y = _whitened(x, y, mahalanobis)
    if len(x) > len(y):  # y fills the lanes.
        return _distances(y, x, band, squared, n_jobs, device).T
    return _distances(x, y, band, squared, n_jobs, device)


def parse_window(window: Any) -> Window:
    if window is None:
        return 1.0, 0
    if isinstance(window, int | Integral):
        if int(window) >= 0 and not isinstance(window, bool):
            return 0.0, min(int(window), 2**40)
    elif isinstance(window, float | Real) and 0 <= float(window) <= 1:
        return float(window), 0
    raise ValueError(
        f"window must be None, an int of 0 or more steps, or a float from 0 to 1, not {window!r}"
    )


def _of_one_pair(X: Any, Y: Any, window: Window, squared: bool) -> Floats | None:
    """A short cut for two plain series, which take less time to align than to pack."""
    if type(X) is list is type(Y) and len(X) == 1 == len(Y):
        X, Y, allowed = X[0], Y[0], (1, 2)
    else:
        allowed = (2, 3)
    if not (type(X) is _ARRAY is type(Y) and X.dtype is _FLOAT64 is Y.dtype):
        return None
    if (axes := X.ndim) != Y.ndim or axes not in allowed:
        return None
    if 3 in allowed and not len(X) == 1 == len(Y):
        return None
    distances, (share, steps) = _empty((1, 1)), window
    return distances if _fill_pair(axes)(distances, X, Y, share, steps, squared) else None


@cache
def _fill_pair(axes: int) -> Callable[..., bool]:
    any_strides = np.empty((4,) * axes)[..., ::2]
    return entry_point(fill_pair, np.empty((1, 1)), any_strides, any_strides, 1.0, 1, True)


def _whitened(x: Collection, y: Collection, given: Any) -> tuple[Collection, Collection]:
    is_estimated = given is True or given is np.True_
    covariance = covariance_of(y.values) if is_estimated else np.asarray(given, np.float64)
    if covariance.shape != (x.channels, x.channels) or not np.isfinite(covariance).all():
        raise ValueError(
            f"mahalanobis must be True, False or a finite {x.channels} by {x.channels} "
            f"covariance matrix, not {given!r}"
        )
    transform, origin = whitener(covariance), _centre(y)[:, None]
    white = x.with_values(transform @ (x.values - origin))
    return white, white if y is x else y.with_values(transform @ (y.values - origin))


def _distances(
    x: Collection, y: Collection, window: Window, squared: bool, n_jobs: int | None, device: str
) -> Floats:
    # float32 sees the values about their centre, in a unit that keeps their squares in range.
    centre = _centre(y)
    x_steps = x.values.T - centre
    y_steps = x_steps if y is x else y.values.T - centre
    x_sizes = _sizes(x_steps, x)
    y_sizes = x_sizes if y is x else _sizes(y_steps, y)
    unit = 2.0 ** int(np.frexp(max(x_sizes.max(), y_sizes.max(), 1e-300))[1])
    first = (np.ascontiguousarray(x_steps / unit, np.float32), x.starts)
    second = first if y is x else (np.ascontiguousarray(y_steps / unit, np.float32), y.starts)
    scale = unit**2 if squared else unit
    # A distance that is left at 0 is doubtful, and so gets worked out in float64.
    distances = np.zeros((len(x), len(y)))
    is_rough = max(x.lengths.max(), y.lengths.max()) <= _LONGEST_IN_FLOAT32
    if device == "cuda":
        from streamclust.series.dtw.cuda import fill_on_gpu

        if is_rough:
            fill_on_gpu(distances, first, second, window, squared, scale)
    elif is_rough:
        _fill_on_cpu(distances, first, second, window, squared, scale, n_jobs)
    exact_x = (x.values, x.starts, x_sizes + unit * _SMALLEST_SIZE)
    exact_y = (y.values, y.starts, y_sizes + unit * _SMALLEST_SIZE)

    def redo(rows: slice) -> None:
        redo_doubtful(distances, (rows.start, rows.stop), exact_x, exact_y, window, squared, y is x)

    cells_a_row = len(x_steps) // len(x) * y.values.size
    run_tasks(redo, spans(len(x), 4 * _CELLS_A_TASK // cells_a_row), n_jobs, "DTW in float64")
    return distances


def _fill_on_cpu(
    distances: Floats,
    x: Steps,
    y: Steps,
    window: Window,
    squared: bool,
    unit: float,
    n_jobs: int | None,
) -> None:
    # Lanes all run as long as the longest of them, so like lengths go together.
    x_order, y_order = (np.argsort(np.diff(starts), kind="stable") for _, starts in (x, y))
    cells_a_pair = (x[0].size // len(x_order)) * (len(y[0]) // len(y_order))
    sweeps = max(_CELLS_A_TASK // (cells_a_pair * WIDTH), 1)
    width = WIDTH * max(sweeps // len(x_order), 1)
    # Cut from the end, so that the block with empty lanes is the one that meets the fewest rows.
    tasks = [
        (rows, slice(max(stop - width, 0), stop))
        for stop in range(len(y_order), 0, -width)
        for rows in spans(stop if y is x else len(x_order), sweeps)
    ]

    def fill(task: tuple[slice, slice]) -> None:
        rows, columns = task
        cases, lead = (x_order[rows], y_order[columns]), columns.start - rows.start
        fill_blocks(distances, x, y, *cases, window, squared, unit, lead, y is x)

    run_tasks(fill, tasks, n_jobs, "DTW")


def _centre(series: Collection) -> Floats:
    """Each channel's median over the cases' first steps, which a wild case cannot move."""
    return np.sort(series.values[:, series.starts[:-1]], axis=1)[:, len(series) // 2]


def _sizes(steps: Floats, series: Collection) -> Floats:
    """A bound on the Euclidean length of each case's steps."""
    return np.asarray(np.maximum.reduceat(np.abs(steps), series.starts[:-1]).sum(axis=1))
