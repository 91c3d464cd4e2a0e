"""Sliding shapelets along series, sixteen at a time.

A distance is the root mean square difference between a shapelet and a window.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamclust.arrays import Indices, Singles
from streamclust.compiled import step, threaded_kernel
from streamclust.series.lanes import WIDTH, Lanes, load, multiply_add, splat, store, where
from streamclust.series.shapelets.windows import Form, cut_windows, room_for, stride_for
from streamclust.series.signals import Signals
from streamclust.series.stored import MOST_STEPS, Storable, is_array, is_within

DISTANCE, POSITION, MATCHES = range(3)

_FAR = np.float32(1e30)


@dataclass(frozen=True, eq=False)
class Bank(Storable):
    """Shapelets in blocks of one form. A block's unused lanes hold zeros."""

    forms: Indices  # (blocks, 4), as in Form; equal forms are neighbours
    values: Singles  # (all the blocks' lengths, WIDTH)
    radii: Singles  # (blocks * WIDTH,); a nearer window counts as a match
    slots: Indices  # (shapelets,): block * WIDTH + lane

    @classmethod
    def of(cls, groups: list[tuple[Form, Singles, Singles]]) -> Self:
        """From each form's `(shapelets, length)` values and radii."""
        forms: list[Form] = []
        values, radii, slots = [], [], []
        for form, shapelets, own_radii in groups:
            count, blocks = len(shapelets), -(-len(shapelets) // WIDTH)
            lanes = np.zeros((blocks * WIDTH, form.length + 1), np.float32)
            lanes[:count, :-1], lanes[:count, -1] = shapelets, own_radii
            values.append(lanes[:, :-1].reshape(blocks, WIDTH, -1).transpose(0, 2, 1).ravel())
            radii.append(lanes[:, -1])
            slots.append(len(forms) * WIDTH + np.arange(count))
            forms += [form] * blocks
        return cls(
            np.array(forms, np.int64),
            np.concatenate(values).reshape(-1, WIDTH),
            np.concatenate(radii),
            np.concatenate(slots),
        )

    def shapelet(self, index: int) -> tuple[Form, Singles]:
        block, lane = divmod(int(self.slots[index]), WIDTH)
        row, length, dilation, is_normalised = self.forms[block].tolist()
        first = self.forms[:block, 1].sum()
        return Form(row, length, dilation, bool(is_normalised)), self.values[first:, lane][:length]

    def match(self, signals: Signals) -> Singles:
        """`(cases, 3, shapelets)`: least distance, where it starts, and share of matches."""
        signals.require_row(self.forms[:, 0].max())
        return _match(*signals, self.forms, self.values, self.radii, self.slots)

    def _is_sound(self) -> bool:
        lanes = len(self.forms) * WIDTH
        return (
            is_array(self.forms, np.int64, None, 4)
            and is_within(self.forms, 0, MOST_STEPS)
            and is_within(self.forms[:, 1:3], 1, MOST_STEPS)
            and self.forms[:, 1].max() * self.forms[:, 2].max() <= 2 * MOST_STEPS
            and is_array(self.values, np.float32, self.forms[:, 1].sum(), WIDTH)
            and is_array(self.radii, np.float32, lanes)
            and is_array(self.slots, np.int64, None)
            and is_within(self.slots, 0, lanes - 1)
        )


@step
def _add_square(total: Lanes, difference: Lanes) -> Lanes:
    return multiply_add(difference, difference, total)


@step
def _note(found: tuple[Lanes, ...], squares: Lanes, start: int, limit: Lanes) -> tuple[Lanes, ...]:
    least, position, matches = found
    return min(least, squares), where(squares < least, start, position), matches + (squares < limit)


@step
def _slide(
    values: Singles, first: int, length: int, cut: Singles, windows: int, limit: Lanes
) -> tuple[Lanes, ...]:
    """Four windows at once, so that their sums do not wait on each other."""
    found: tuple[Lanes, ...] = splat(_FAR), splat(0), splat(0)
    stride = np.uint64(stride_for(windows))
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for start in range(0, windows, 4):
        a = b = c = d = splat(0)
        place = np.uint64(start)  # Unsigned, or each read would check for a negative index.
        for j in range(first, first + length):
            shapelets = load(values, j * WIDTH)
            a = _add_square(a, shapelets - cut[place])
            b = _add_square(b, shapelets - cut[place + one])
            c = _add_square(c, shapelets - cut[place + two])
            d = _add_square(d, shapelets - cut[place + three])
            place += stride
        found = _note(found, a, start, limit)
        if start + 1 < windows:
            found = _note(found, b, start + 1, limit)
        if start + 2 < windows:
            found = _note(found, c, start + 2, limit)
        if start + 3 < windows:
            found = _note(found, d, start + 3, limit)
    return found


@threaded_kernel
def _match(
    rows: Singles, starts: Indices, forms: Indices, values: Singles, radii: Singles, slots: Indices
) -> Singles:
    cases, lanes = len(starts) - 1, len(forms) * WIDTH
    longest = length_bound = dilation_bound = 0
    for case in range(cases):
        longest = max(longest, starts[case + 1] - starts[case])
    for form in forms:
        length_bound, dilation_bound = max(length_bound, form[1]), max(dilation_bound, form[2])
    padded, cut = room_for(longest, length_bound, dilation_bound)
    by_lane = np.empty((3, lanes), np.float32)
    results = np.empty((cases, 3, len(slots)), np.float32)
    for case in range(cases):
        first = windows = 0
        previous = (-1, -1, -1, -1)
        for block in range(len(forms)):
            current = forms[block, 0], forms[block, 1], forms[block, 2], forms[block, 3]
            row, length, dilation, is_normalised = current
            if current != previous:
                signal = rows[row, starts[case] : starts[case + 1]]
                windows = cut_windows(signal, length, dilation, is_normalised != 0, padded, cut)
                previous = current
            lane = block * WIDTH
            limit = load(radii, lane) * load(radii, lane) * length
            least, position, matches = _slide(values, first, length, cut, windows, limit)
            store(by_lane, DISTANCE * lanes + lane, math.sqrt(least / length))
            store(by_lane, POSITION * lanes + lane, position)
            store(by_lane, MATCHES * lanes + lane, matches / windows)
            first += length
        for feature in range(3):
            for shapelet in range(len(slots)):
                results[case, feature, shapelet] = by_lane[feature, np.uint64(slots[shapelet])]
    return results
