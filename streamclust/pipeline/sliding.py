"""The kernel that slides each key's window along its records, and the one rule for their times.

- A record that is earlier than its key's latest is late, and is left out.
- A record with the same time is kept, since clocks are often coarser than readings.
- A longer pause than `max_gap` is a gap, and the window starts afresh. So does a clock that was
  set back: the third record in a row that is late by more than `max_gap`.
- A missing reading repeats the key's last one.
"""

import numpy as np

from streamclust.arrays import Floats, Indices
from streamclust.compiled import kernel, step

# The columns of a row. NUMBER counts the stream's records, and LABEL is a code.
NUMBER, TIME, LABEL, CLUSTER, NOVEL, READINGS = range(6)
UNLABELLED, UNUSABLE = -1, -2

# The columns of a key's state. RUN counts its rows since it started afresh, and SEEN is the
# number of its last record. WINDOW is its latest window: a place among the new ones, or a mark.
RUN, SEEN, LATEST, USUAL_STEP, FAR_BEHIND, WINDOW, CONFIDENCE, MODEL = range(8)
NO_WINDOW, EARLIER_WINDOW = -1, -2
FRESH_KEY = np.array([0, -1, np.nan, np.nan, 0, NO_WINDOW, 0, 0])

IRREGULARITIES = ("gap", "late", "repeated", "missing", "untimed", "long_key", "evicted")
GAP, LATE, REPEATED, MISSING, UNTIMED, LONG_KEY, EVICTED = range(7)
_REGULAR = -1

_GAP_STEPS = 10  # usual steps, if no `max_gap` is set
_STEP_MEMORY = 16
_LATE_UNTIL_RESET = 3


@kernel
def slide(
    rows: Floats,
    times: Floats,
    slots: Indices,
    rings: Floats,
    keys: Floats,
    hop: int,
    max_gap: float,
    first_window: int,
    counts: Indices,
) -> tuple[Floats, Indices, Indices, Indices]:
    """Add rows to the rings of their keys' slots. A negative slot is no key's.

    Returns the rows of the windows that were completed, each row once; where each window ends
    among them; the row that completed it; and each row's latest window, from `first_window`.
    """
    length, width = rings.shape[1:]
    order, touched = _by_slot(slots, len(keys))
    cut = np.empty((len(rows) + min(touched, len(rows)) * length, width))
    ends, completers = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    window_of = np.full(len(rows), NO_WINDOW)
    size = windows = uncut = 0
    previous = -1
    for row in order:
        slot = slots[row]
        ring, key = rings[slot], keys[slot]
        if slot != previous:
            previous, uncut = slot, length
        key[SEEN] = rows[row, NUMBER]
        irregularity = _follow_clock(key, times[row], max_gap)
        if irregularity != _REGULAR:
            counts[irregularity] += 1
        if irregularity == GAP:
            key[RUN], key[WINDOW] = 0, NO_WINDOW
        if irregularity != LATE:
            run = int(key[RUN]) + 1
            counts[MISSING] += _append(ring, run - 1, rows[row])
            key[RUN], uncut = run, min(uncut + 1, length)
            if run >= length and (run - length) % hop == 0:
                for place in range(run - uncut, run):
                    source = ring[place % length]
                    for column in range(width):
                        cut[size, column] = source[column]
                    size += 1
                ends[windows], completers[windows] = size, row
                key[WINDOW], windows, uncut = first_window + windows, windows + 1, 0
        window_of[row] = key[WINDOW]
    return cut[:size], ends[:windows], completers[:windows], window_of


@kernel
def _by_slot(slots: Indices, n_slots: int) -> tuple[Indices, int]:
    """The rows that have a slot, slot by slot and in order; and how many slots have any."""
    starts = np.zeros(n_slots + 1, np.int64)
    touched = 0
    for slot in slots:
        if slot >= 0:
            touched += starts[slot + 1] == 0
            starts[slot + 1] += 1
    for slot in range(n_slots):
        starts[slot + 1] += starts[slot]
    order = np.empty(starts[n_slots], np.int64)
    for row in range(len(slots)):
        if slots[row] >= 0:
            order[starts[slots[row]]] = row
            starts[slots[row]] += 1
    return order, touched


@step
def _follow_clock(key: Floats, time: float, max_gap: float) -> int:
    if np.isnan(time):
        return _REGULAR
    pause, usual = time - key[LATEST], key[USUAL_STEP]
    limit = _GAP_STEPS * usual if np.isnan(max_gap) else max_gap
    if pause < 0:
        key[FAR_BEHIND] = 0 if -pause <= limit else key[FAR_BEHIND] + 1
        if key[FAR_BEHIND] < _LATE_UNTIL_RESET:
            return LATE
    key[LATEST], key[FAR_BEHIND] = time, 0
    if pause > 0:
        # A gap counts for little, but a key that has slowed down for good is soon followed.
        change = (min(pause, _GAP_STEPS * usual) - usual) / _STEP_MEMORY
        key[USUAL_STEP] = pause if np.isnan(usual) else usual + change
    if pause < 0 or pause > limit:
        return GAP
    return REPEATED if pause == 0 else _REGULAR


@step
def _append(ring: Floats, run: int, row: Floats) -> int:
    """Returns how many readings were filled in."""
    place, before, filled = run % len(ring), (run - 1) % len(ring), 0
    for column in range(len(row)):
        value = row[column]
        if np.isnan(value) and column >= READINGS and run and not np.isnan(ring[before, column]):
            value = ring[before, column]
            filled += 1
        ring[place, column] = value
    return filled
