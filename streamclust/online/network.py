"""The arrays that hold a default model: fine categories, the scale of each column, counters.

A column is a numeric field, or one value of a text field. Arrays are few, with named rows,
because every array adds to the cost of calling a kernel for a single record.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Codes, Flags, Floats
from streamclust.online.search import BLOCK, aligned_codes, new_probe

# Codes are fixed-point positions along a column. UNIT is one step of the column's scale.
UNIT = 1 << 10
REACH = 64 * UNIT
CENTER = REACH + 1
MISSING = 0

# Rows of `moments[category]`, in the user's units.
MEAN, VARIANCE, COUNT = range(3)

# The count in a column that a category has never had, but whose mean it took from its parent.
BORROWED = -1.0

# Rows of `columns`. Up to LIMIT they turn a value into a code; the next two weigh novelty.
ANCHOR, STEEPNESS, GAIN, LIMIT, CODE_WEIGHT, VALUE_WEIGHT = range(6)
LOWEST, HIGHEST, LATEST, ROUGHNESS, USES, VALUE = range(6, 12)

# Rows of `lanes`, which run across categories for the search. A bar is 0, or BARRED for a
# category that a search must pass over.
INDEX, OVERLAP, SIZE, RANK, ESTABLISHED_BAR, PROBATION_BAR, LABELLED_BAR = range(7)
BARRED = 2**31 - 1

N_SCORE_BINS = 1024
NO_CLUSTER = -1

CATEGORY = np.dtype(
    [
        ("hits", "i8"),
        ("weight", "f8"),  # hits, fading slowly
        ("recent", "f8"),  # hits, fading quickly, as they stood at `last_hit`
        ("first_hit", "i8"),
        ("last_hit", "i8"),
        ("publish_at", "i8"),  # the number of hits at which its code next follows its mean
        ("release_at", "f8"),  # when its probation ends, by the probation clock; 0 if established
        ("remoteness", "f8"),
        ("cluster", "i8"),
        ("in_new_cluster", "?"),  # its cluster is mostly on probation
        ("surging", "?"),  # it, or its parent, took novel records far faster than they should come
        ("in_blob", "?"),  # its cluster is one isolated blob of noise
        ("kept", "?"),  # it stays in its cluster, which has a name or a pin
    ],
    align=True,
)

PROGRESS = np.dtype(
    [
        ("n_records", "i8"),
        ("n_categories", "i8"),
        ("review_at", "i8"),  # the record count of the next scheduled review
        ("reviewed_at", "i8"),
        ("review_credit_at", "i8"),  # early reviews are refused before this record count
        ("review_asked", "?"),
        ("n_unplaced", "i8"),  # novel records since the last review with no cluster of their own
        ("patience", "i8"),  # how many of those ask for a review
        ("radius", "f8"),  # the vigilance, as a distance between codes
        ("typical_codes", "f8"),  # how far an ordinary record lies from its category
        ("typical_values", "f8"),
        ("probation", "f8"),
        ("probation_clock", "f8"),
        ("novel_rate", "f8"),
        ("threshold", "f8"),
        ("alarm_credit", "f8"),
        ("scores", "f4", N_SCORE_BINS),
    ],
    align=True,
)


class Network(NamedTuple):
    weights: Codes  # (columns, room): the codes, laid out for the search
    codes: Codes  # (room, columns)
    moments: Floats  # (room, 3, columns)
    categories: NDArray[Any]  # (room,) of CATEGORY
    lanes: Codes  # (7, room)
    columns: Floats  # (12, columns)
    probe: Codes
    progress: NDArray[Any]  # (1,) of PROGRESS


class Categories(NamedTuple):
    """The categories in use, as arrays of one length."""

    codes: Codes
    moments: Floats
    facts: NDArray[Any]

    def take(self, chosen: Flags) -> "Categories":
        """The chosen ones: views if that is all of them, otherwise copies."""
        return self if chosen.all() else Categories(*(a.compress(chosen, axis=0) for a in self))

    @property
    def established(self) -> Flags:
        established: Flags = self.facts["release_at"] == 0
        return established


def maturity(n_records: int) -> float:
    """From 0 to 1. A young model is free to change its mind; a mature one protects its ids."""
    return min(n_records / 10_000, 1.0)


def no_categories(n_columns: int) -> Categories:
    return Categories(
        np.zeros((0, n_columns), np.int32), np.zeros((0, 3, n_columns)), np.zeros(0, CATEGORY)
    )


def new_columns(n_columns: int) -> Floats:
    """Columns that are learnt, but count for nothing until a review gives them a scale."""
    columns = np.zeros((VALUE + 1, n_columns))
    columns[LOWEST], columns[HIGHEST], columns[LATEST] = np.inf, -np.inf, np.nan
    return columns


def in_use(network: Network) -> Categories:
    """Views of the categories in use."""
    count = network.progress["n_categories"][0]
    return Categories(network.codes[:count], network.moments[:count], network.categories[:count])


def assemble(categories: Categories, columns: Floats, progress: NDArray[Any], most: int) -> Network:
    """A network of these categories, with room to spare for more, up to `most` in all."""
    count, n_columns = categories.codes.shape
    room = max(min(most, (2 * count // BLOCK + 1) * BLOCK), -(-count // BLOCK) * BLOCK)
    codes, moments, facts = (_padded(array, room) for array in categories)

    weights, lanes = aligned_codes(n_columns, room), aligned_codes(LABELLED_BAR + 1, room)
    weights[:] = codes.T
    lanes[INDEX], lanes[SIZE] = np.arange(room), codes.sum(axis=1, dtype=np.int32)
    progress["n_categories"] = count
    columns = np.ascontiguousarray(columns)
    network = Network(
        weights, codes, moments, facts, lanes, columns, new_probe(n_columns), progress
    )
    set_bars(network)
    return network


def set_bars(network: Network) -> None:
    categories = in_use(network)
    established = categories.established
    admitted = np.array([established, ~established, categories.facts["cluster"] != NO_CLUSTER])
    network.lanes[ESTABLISHED_BAR:] = BARRED
    network.lanes[ESTABLISHED_BAR:, : len(established)][admitted] = 0


def _padded(array: NDArray[Any], room: int) -> NDArray[Any]:
    padded = np.zeros((room, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
