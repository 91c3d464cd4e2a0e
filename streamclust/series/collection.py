"""Series of any lengths in one array, and the checks that input passes to get there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.stored import Storable, is_array

_SHAPES = "(cases, channels, time), (cases, time), or a list of (channels, time) arrays"
# Squares of larger values, summed, would overflow.
LARGEST_VALUE = 1e150


@dataclass(frozen=True, eq=False)
class Collection(Storable):
    """Case `i` is `values[:, starts[i] : starts[i + 1]]`. Every value is finite."""

    values: Floats  # (channels, all steps), C-ordered
    starts: Indices  # (cases + 1,)

    @classmethod
    def of(cls, X: Any) -> "Collection":
        """Check what a user gave, and pack it."""
        if isinstance(X, Collection):
            return X
        if _is_list(X) and np.ndim(next(iter(X))):
            names = channel_names(X)
            series = cls.joined([_one_case(case, index, names) for index, case in enumerate(X)])
        else:
            series = cls.stacked(_whole_array(X))
        series._refuse_unusable_values()
        return series

    @classmethod
    def stacked(cls, cases: Floats) -> Self:
        """From `(cases, channels, time)`, unchecked."""
        count, channels, length = cases.shape
        values = np.array(cases.transpose(1, 0, 2), np.float64, order="C")
        return cls(values.reshape(channels, -1), np.arange(count + 1) * length)

    @classmethod
    def joined(cls, cases: Sequence[Floats]) -> Self:
        """From `(channels, time)` arrays, whose values are not checked."""
        for index, case in enumerate(cases):
            if len(case) != len(cases[0]):
                raise ValueError(
                    f"case {index} has {len(case)} channels, but case 0 has {len(cases[0])}; "
                    "each case must be (channels, time)"
                )
        starts = np.cumsum([0, *(case.shape[1] for case in cases)])
        return cls(np.ascontiguousarray(np.concatenate(cases, axis=1), np.float64), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, case: int) -> Floats:
        return self.values[:, self.starts[case] : self.starts[case + 1]]

    def __iter__(self) -> Iterator[Floats]:
        return (self[case] for case in range(len(self)))

    @property
    def channels(self) -> int:
        return len(self.values)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    @property
    def typical_length(self) -> int:
        return int(np.median(self.lengths))

    def take(self, cases: Indices) -> Self:
        lengths = self.lengths[cases]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        steps = np.arange(starts[-1]) + np.repeat(self.starts[cases] - starts[:-1], lengths)
        return type(self)(self.values.take(steps, axis=1), starts)

    def part(self, cases: slice) -> Self:
        starts = self.starts[cases.start : cases.stop + 1]
        values = np.ascontiguousarray(self.values[:, starts[0] : starts[-1]])
        return type(self)(values, starts - starts[0])

    def with_values(self, values: Floats | Singles) -> Self:
        """The same cases with other channels, such as a choice of them or a scaled form."""
        return type(self)(np.ascontiguousarray(values, np.float64), self.starts)

    def resampled(self, length: int) -> Floats:
        """`(cases, channels, length)`, with each case stretched or shrunk linearly."""
        first, last = self.starts[:-1, None], self.starts[1:, None] - 1
        places = (last - first) * np.arange(length) / max(length - 1, 1)
        before = first + places.astype(np.int64)
        lower, upper = self.values[:, before], self.values[:, np.minimum(before + 1, last)]
        return np.ascontiguousarray((lower + (upper - lower) * (places % 1)).transpose(1, 0, 2))

    def _is_sound(self) -> bool:
        return (
            is_array(self.starts, np.int64, None)
            and is_array(self.values, np.float64, None, self.starts[-1])
            and self.starts[0] == 0
            and bool(np.all(self.starts[:-1] < self.starts[1:]))
        )

    def _refuse_unusable_values(self) -> None:
        if self.values.min() > -LARGEST_VALUE and self.values.max() < LARGEST_VALUE:
            return
        step, channel = np.argwhere(~(np.abs(self.values.T) < LARGEST_VALUE))[0]
        case = np.searchsorted(self.starts, step, side="right") - 1
        value = self.values[channel, step]
        remedy = (
            "NaN: fill it in or, if it pads a short series, give a list of unpadded series"
            if np.isnan(value)
            else f"{value}: values must lie within ±{LARGEST_VALUE:g}"
        )
        raise ValueError(
            f"case {case}, channel {channel}, step {step - self.starts[case]} is {remedy}"
        )


def channel_names(X: Any) -> list[str] | None:
    """The columns of X's first case, if that is a frame."""
    return _columns(next(iter(X))) if _is_list(X) else None


def _columns(case: Any) -> list[str] | None:
    return list(map(str, case.columns)) if hasattr(case, "columns") else None


def _is_list(X: Any) -> bool:
    """Whether X is a row of objects, not empty, which may be cases."""
    shape = (len(X),) if isinstance(X, list | tuple) else getattr(X, "shape", ())
    return len(shape) == 1 and 0 not in shape


def _unmasked(X: Any) -> Any:
    """NumPy would drop a mask, and pass off what lies under it as readings."""
    return np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _whole_array(X: Any) -> Floats:
    if _is_list(X):
        raise ValueError(
            f"X has shape {np.shape(X)}, but must be {_SHAPES}. Reshape your data: "
            "one series x is [x]"
        )
    X = _unmasked(X)
    # check_array takes longer than a small prediction does.
    is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim > 1 and X.size
    try:
        cases: Floats = X if is_plain else check_array(X, ensure_all_finite=False, allow_nd=True)
    except ValueError as error:
        raise ValueError(f"X must be {_SHAPES}, and hold only readings: {error}") from error
    if cases.ndim > 3 or not cases.size:
        raise ValueError(f"X must be {_SHAPES}, not of shape {cases.shape}")
    if cases.shape[1:] == (1,) and len(cases) > 1:
        raise ValueError(
            f"X is one column (n_features=1), which would be {len(cases)} series of one step "
            "each. If it is one series, give X.T"
        )
    return cases[:, None] if cases.ndim == 2 else cases


def _one_case(case: Any, index: int, names: list[str] | None) -> Floats:
    """A frame has a row for each step, as in pandas and aeon, and so is turned."""
    case, columns = _unmasked(case), _columns(case)
    if columns != names:
        raise ValueError(f"case {index} has the columns {columns}, but case 0 has {names}")
    try:
        if columns is not None:
            case = check_array(case, dtype=np.float64, ensure_all_finite=False).T
        values = np.atleast_2d(np.asarray(case).astype(np.float64, casting="same_kind", copy=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"case {index} is not an array of real numbers: {error}") from error
    if values.ndim > 2 or not values.size:
        raise ValueError(f"case {index} must be (channels, time), not of shape {values.shape}")
    return values
