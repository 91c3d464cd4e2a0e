"""Fast Shapelets' first pass: a cheap guess at which windows belong to one class.

Each window becomes a SAX word. In each round a quarter of the symbols is masked, and a word
earns the share of its own class's series that hold it, less the share of the other classes'.
Shares in place of counts are ours: counts would favour the largest class.
"""

import numpy as np
from numpy.typing import NDArray

from streamclust.arrays import Floats, Indices, Singles
from streamclust.compiled import threaded_kernel

_MOST_SYMBOLS = 16
# These cut a standard normal into four equally likely letters.
_QUARTILE = 0.6744897501960817


def words_of(windows: Singles) -> NDArray[np.uint32]:
    """Two bits for each symbol of each row of `(windows, length)`."""
    return _words(windows, min(windows.shape[1], _MOST_SYMBOLS))


def draw_masks(length: int, rounds: int, random: np.random.Generator) -> NDArray[np.uint32]:
    symbols = min(length, _MOST_SYMBOLS)
    kept = np.argsort(random.random((rounds, symbols)), axis=1)[:, symbols // 4 :]
    return np.asarray((3 << 2 * kept).sum(axis=1), np.uint32)


@threaded_kernel
def _words(windows: Singles, symbols: int) -> NDArray[np.uint32]:
    length = windows.shape[1]
    words = np.zeros(len(windows), np.uint32)
    for symbol in range(symbols):
        first, end = symbol * length // symbols, (symbol + 1) * length // symbols
        edge = _QUARTILE * (end - first)
        for index in range(len(windows)):
            total = 0.0
            for j in range(first, end):
                total += windows[index, j]
            words[index] |= ((total > -edge) + (total > 0) + (total > edge)) << 2 * symbol
    return words


@threaded_kernel
def score_words(
    words: NDArray[np.uint32], cases: Indices, codes: Indices, masks: NDArray[np.uint32]
) -> Floats:
    """From -1 to 1 for each word. `cases` says whose each is, and ascends."""
    classes = codes.max() + 1
    shares = np.zeros(classes)
    for code in codes:
        shares[code] += 1
    shares = 1 / np.maximum(shares, 1)
    bits = 4
    while 1 << bits < 2 * len(words):
        bits += 1
    table = np.empty(1 << bits, np.int32)
    keys, last_case = np.empty(len(words), np.uint32), np.empty(len(words), np.int64)
    entries, held = np.empty(len(words), np.int32), np.empty((len(words), classes), np.float32)
    totals, scores = np.empty(len(words)), np.zeros(len(words))
    for mask in masks:
        table[:] = -1
        distinct = 0
        for index in range(len(words)):
            key, case = words[index] & mask, cases[index]
            place = (key * 2654435761 & 0xFFFFFFFF) >> (32 - bits)
            while table[place] >= 0 and keys[table[place]] != key:
                place = (place + 1) & (len(table) - 1)
            if table[place] < 0:
                table[place], keys[distinct], last_case[distinct] = distinct, key, -1
                totals[distinct] = 0
                for code in range(classes):
                    held[distinct, code] = 0
                distinct += 1
            entry = entries[index] = table[place]
            if last_case[entry] != case:
                last_case[entry] = case
                held[entry, codes[case]] += shares[codes[case]]
                totals[entry] += shares[codes[case]]
        for index in range(len(words)):
            own = held[entries[index], codes[cases[index]]]
            scores[index] += own - (totals[entries[index]] - own) / max(classes - 1, 1)
    return scores / len(masks)
