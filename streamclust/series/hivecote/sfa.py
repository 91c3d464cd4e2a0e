"""Symbolic Fourier approximation: windows as words, series as bags of them, and BOSS's distance."""

import math
from typing import NamedTuple

import numpy as np

from streamclust.arrays import Codes, Floats, Indices
from streamclust.compiled import checked_kernel, threaded_kernel

LONGEST_WORD = 16
_LETTERS = 4
# A word of 32 bits is kept above its case's number and below its channel's, in one integer.
_CASE_BITS = 20
MOST_CASES, MOST_CHANNELS = 1 << _CASE_BITS, 1 << 11


class Bags(NamedTuple):
    """How often each case holds each word, in order of word."""

    words: Indices
    cases: Codes
    counts: Codes
    size: int  # how many cases there are


def breakpoints_of(cases: Floats, window: int, drops_mean: bool) -> Floats:
    """`(channels, 16, 3)`: the quartiles of each coefficient, over windows that do not overlap."""
    starts = np.arange(0, cases.shape[2] - window + 1, window)
    edges = []
    for channel in cases.swapaxes(0, 1):
        windows = channel[:, starts[:, None] + np.arange(window)].reshape(-1, window)
        ascending = np.sort(coefficients_of(windows, window, drops_mean)[:, 0], axis=0)
        edges.append(ascending[(len(ascending) * np.arange(1, _LETTERS) - 1) // _LETTERS].T)
    return np.array(edges)


def coefficients_of(rows: Floats, window: int, drops_mean: bool) -> Floats:
    """`(rows, windows, 16)`: real and imaginary parts in turn, over the window's deviation."""
    return _coefficients(np.ascontiguousarray(rows), window, int(drops_mean))


def words_of(cases: Floats, window: int, drops_mean: bool, breakpoints: Floats) -> Indices:
    """`(cases, channels, windows)` of 16 letters, the first in the highest bits."""
    return _words(cases, window, int(drops_mean), breakpoints)


def bags_of(words: Indices, letters: int) -> Bags:
    """Words are cut to `letters`, and a run of one word counts once. Channels share no words."""
    keys = _keys(words, 2 * (LONGEST_WORD - letters))
    keys.sort()
    return Bags(*_count(keys), len(words))


def boss_distances(queries: Bags, known: Bags) -> Indices:
    """`(queries, known)`: squared differences of counts, summed over the query's words only."""
    return _distances(*queries, *known)


@threaded_kernel
def _slide(row: Floats, window: int, first: int, found: Floats) -> None:
    """Fills `(windows, 16)`. Each window's transform follows from the last one's."""
    pairs = LONGEST_WORD // 2
    cosines, sines = np.empty(pairs), np.empty(pairs)
    for pair in range(pairs):
        angle = 2 * math.pi * (first + pair) / window
        cosines[pair], sines[pair] = math.cos(angle), math.sin(angle)
    real, imaginary = np.zeros(pairs), np.zeros(pairs)
    # Measured from the first value, a level far from zero costs the sums no digits.
    level, total, squares, all_squares = row[0], 0.0, 0.0, 0.0
    for end in range(len(row)):
        new, old = row[end] - level, row[end - window] - level if end >= window else 0.0
        total, squares = total + new - old, squares + new * new - old * old
        all_squares += new * new
        for pair in range(pairs):
            moved = real[pair] + new - old
            real[pair] = moved * cosines[pair] - imaginary[pair] * sines[pair]
            imaginary[pair] = moved * sines[pair] + imaginary[pair] * cosines[pair]
        if end < window - 1:
            continue
        scatter, start = squares - total * total / window, end - window + 1
        is_flat = scatter <= 1e-12 * all_squares
        scale = 0.0 if is_flat else 1 / math.sqrt(scatter)
        for pair in range(pairs):
            found[start, 2 * pair] = real[pair] * scale
            found[start, 2 * pair + 1] = imaginary[pair] * scale
        if not first:
            found[start, 0] = (total + level * window) * (window**-0.5 if is_flat else scale)
        # A coefficient that is zero but for rounding must always get the same letter.
        for place in range(LONGEST_WORD):
            found[start, place] = np.rint(found[start, place] * 2**20) / 2**20


@threaded_kernel
def _coefficients(rows: Floats, window: int, first: int) -> Floats:
    found = np.empty((len(rows), rows.shape[1] - window + 1, LONGEST_WORD))
    for row in range(len(rows)):
        _slide(rows[row], window, first, found[row])
    return found


@checked_kernel
def _words(cases: Floats, window: int, first: int, breakpoints: Floats) -> Indices:
    count, channels, steps = cases.shape
    if not 0 < window <= steps:
        raise ValueError("a window must fit in the series")
    words = np.empty((count, channels, steps - window + 1), np.int64)
    found = np.empty((steps - window + 1, LONGEST_WORD))
    for case in range(count):
        for channel in range(channels):
            _slide(cases[case, channel], window, first, found)
            edges = breakpoints[channel]
            for start in range(len(found)):
                word = 0
                for place in range(LONGEST_WORD):
                    value = found[start, place]
                    letter = (value > edges[place, 0]) + (value > edges[place, 1])
                    word = word << 2 | letter + (value > edges[place, 2])
                words[case, channel, start] = word
    return words


@threaded_kernel
def _keys(words: Indices, dropped_bits: int) -> Indices:
    keys, size = np.empty(words.size, np.int64), 0
    for case in range(words.shape[0]):
        for channel in range(words.shape[1]):
            last = -1
            for word in words[case, channel]:
                keys[size] = (channel << 32 | word >> dropped_bits) << _CASE_BITS | case
                size += word >> dropped_bits != last
                last = word >> dropped_bits
    return keys[:size]


@threaded_kernel
def _count(keys: Indices) -> tuple[Indices, Codes, Codes]:
    words, cases = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32)
    counts, last = np.zeros(len(keys), np.int32), -1
    for index in range(len(keys)):
        last += index == 0 or keys[index] != keys[index - 1]
        words[last], cases[last] = keys[index] >> _CASE_BITS, keys[index] & (MOST_CASES - 1)
        counts[last] += 1
    return words[: last + 1], cases[: last + 1], counts[: last + 1]


@threaded_kernel
def _distances(
    words: Indices,
    cases: Codes,
    counts: Codes,
    size: int,
    known_words: Indices,
    known_cases: Codes,
    known_counts: Codes,
    known_size: int,
) -> Indices:
    """(q - k)² is q² + k(k - 2q), so only the pairs that share a word need a visit."""
    distances, own_squares = np.zeros((size, known_size), np.int64), np.zeros(size, np.int64)
    first = end = 0
    for index in range(len(words)):
        if index == 0 or words[index] != words[index - 1]:
            # Strides double, which suits both one query and thousands.
            first, stride = end, 1
            while first < len(known_words) and known_words[first] < words[index]:
                if first + stride < len(known_words) and known_words[first + stride] < words[index]:
                    first, stride = first + stride, 2 * stride
                else:
                    first, stride = first + 1, 1
            end = first
            while end < len(known_words) and known_words[end] == words[index]:
                end += 1
        row, count = distances[cases[index]], np.int64(counts[index])
        own_squares[cases[index]] += count * count
        for other in range(np.uint64(first), np.uint64(end)):
            row[np.uint32(known_cases[other])] += known_counts[other] * (
                known_counts[other] - 2 * count
            )
    for case in range(size):
        for other in range(known_size):
            distances[case, other] += own_squares[case]
    return distances
