"""Shapelets and their matches, as a person would want to see them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Floats, Indices
from streamclust.series.shapelets.matching import Bank
from streamclust.series.signals import SignalScale


@dataclass(frozen=True, eq=False)
class Shapelet:
    """A shape cut from training case `case` at step `start`, with `dilation` steps between values.

    `values` are z-normalised if `is_normalised`, and otherwise in the channel's own unit. With
    `is_of_changes` they are differences from one step to the next. A series whose distance is at
    most `threshold` holds the shapelet. Distances are root mean squares, in standard deviations.
    """

    values: Floats = field(repr=False)
    channel: int
    label: Any
    case: int
    start: int
    dilation: int
    is_normalised: bool
    is_of_changes: bool
    threshold: float
    quality: float


@dataclass(frozen=True)
class Match:
    """The window of a series that comes nearest to a shapelet."""

    shapelet: Shapelet
    start: int
    distance: float

    @property
    def steps(self) -> Indices:
        return self.start + np.arange(len(self.shapelet.values)) * self.shapelet.dilation

    @property
    def is_within_threshold(self) -> bool:
        return self.distance <= self.shapelet.threshold


def describe(
    bank: Bank, origins: dict[str, NDArray[Any]], scale: SignalScale, classes: NDArray[Any]
) -> list[Shapelet]:
    channels, labels, shapelets = len(scale.centres) // 2, classes.tolist(), []
    for index in range(len(bank.slots)):
        form, values = bank.shapelet(index)
        in_own_unit = values * scale.deviations[form.row] + scale.centres[form.row]
        shapelets.append(
            Shapelet(
                values=np.array(values if form.is_normalised else in_own_unit, np.float64),
                channel=form.row % channels,
                label=labels[origins["codes"][index]],
                case=int(origins["cases"][index]),
                start=int(origins["starts"][index]),
                dilation=form.dilation,
                is_normalised=form.is_normalised,
                is_of_changes=form.row >= channels,
                threshold=float(origins["thresholds"][index]),
                quality=float(origins["qualities"][index]),
            )
        )
    return shapelets
