"""Channels in any unit, as the float32 rows that shapelets and convolutions slide over."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from streamclust.arrays import Floats, Indices, Singles
from streamclust.series.collection import Collection
from streamclust.series.glitches import centres_and_deviations
from streamclust.series.stored import Storable

# In standard deviations. A wilder value is just as strange, and its square would overflow.
_FARTHEST = 1e6


class Signals(NamedTuple):
    """Row `c` is channel `c`, and row `channels + c` is its change since the step before."""

    rows: Singles
    starts: Indices

    def require_row(self, row: int) -> None:
        if row >= len(self.rows):
            raise ValueError("this model reads a channel that it was not fitted on: fit it again")


@dataclass(frozen=True, eq=False)
class SignalScale(Storable):
    """Each row's mean and deviation over the training series."""

    centres: Floats
    deviations: Floats

    @classmethod
    def of(cls, series: Collection) -> Self:
        centres, deviations = centres_and_deviations(_with_changes(series), series.starts)
        return cls(centres, np.where(deviations > 0, deviations, 1.0))

    def apply(self, series: Collection) -> Signals:
        rows = _with_changes(series)
        rows -= self.centres[:, None]
        with np.errstate(over="ignore"):
            rows /= self.deviations[:, None]
        return Signals(rows.clip(-_FARTHEST, _FARTHEST, out=rows).astype(np.float32), series.starts)


def _with_changes(series: Collection) -> Floats:
    rows = np.concatenate([series.values, series.values])
    changes = rows[series.channels :]
    changes[:, 1:] -= series.values[:, :-1]
    # A case's first step has no step before it, and borrows the change of its second.
    firsts = series.starts[:-1]
    seconds = np.minimum(firsts + 1, series.starts[1:] - 1)
    changes[:, firsts] = series.values[:, seconds] - series.values[:, firsts]
    return rows
