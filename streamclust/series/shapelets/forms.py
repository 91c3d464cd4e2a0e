"""Which forms of shapelet are searched, and how many candidates each gets."""

import numpy as np

from streamclust.series.lanes import WIDTH
from streamclust.series.shapelets.windows import Form

# Longer series than 625 steps get evenly spaced lengths, or the search would grow as their cube.
_MOST_LENGTHS = 256

_LENGTHS = (7, 11)
_NORMALISED_SHARE = 0.55
_CHANGES_SHARE = 0.25


def plain_forms(channels: int, steps: int) -> list[Form]:
    """The published search: every length from an eleventh of the series to a half."""
    shortest = max(steps // 11, min(steps, 3))
    lengths = np.linspace(shortest, max(steps // 2, shortest), _MOST_LENGTHS).round().astype(int)
    distinct = np.unique(lengths).tolist()
    return [Form(channel, length, 1, True) for channel in range(channels) for length in distinct]


def dilated_forms(
    channels: int, steps: int, candidates: int, random: np.random.Generator
) -> dict[Form, int]:
    """Short shapelets at every scale, on values and on changes, dealt in whole blocks."""
    blocks = -(-candidates // WIDTH)
    lengths = np.minimum(random.choice(_LENGTHS, blocks), steps)
    widest = np.maximum((steps - 1) // np.maximum(lengths - 1, 1), 1)
    # Half-octave steps, so that many blocks share a form and its windows are cut once.
    octaves = np.floor(2 * random.random(blocks) * np.log2(widest + 1)) / 2
    dilations = np.minimum(np.round(2**octaves), widest).astype(int)
    channel = (np.arange(blocks) + random.integers(channels)) % channels
    rows = channel + channels * (random.random(blocks) < _CHANGES_SHARE)
    is_normalised = random.random(blocks) < _NORMALISED_SHARE
    drawn = np.column_stack([rows, lengths, dilations, is_normalised])
    forms, counts = np.unique(drawn, axis=0, return_counts=True)
    return {
        Form(row, length, dilation, bool(normalised)): count * WIDTH
        for (row, length, dilation, normalised), count in zip(
            forms.tolist(), counts.tolist(), strict=True
        )
    }
