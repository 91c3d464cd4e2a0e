"""The places in a message where its values stand, and what may stand in each."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Kinds of token, as bits. All but the last three are spelt as in JSON.
INTEGER, FRACTION, NULL, BOOLEAN = 1, 2, 4, 8
STRING = 16  # not empty, and with no escape other than of a quote or a backslash
ODD_STRING = 32
BARE = 64  # unquoted text, in which a backslash escapes a comma, a space or an equals sign
FLAG = 128  # t, f, true or false, which stand for 1 and 0
REPEAT = 256  # the bytes of an earlier hole

NUMBER = INTEGER | FRACTION
TEXT = BOOLEAN | STRING | ODD_STRING | BARE

# Where a record may stand, as further bits.
WHOLE_MESSAGE, IN_LINES, IN_ARRAY = 512, 1024, 2048

QUOTED = rb'"(?:[^"\\]|\\.)*+"'


class Hole(NamedTuple):
    """A template leaves this open. Any token that it accepts must decode as itself."""

    start: int
    end: int
    accepts: int
    least: float = -math.inf  # the smallest number; for REPEAT, the place of the earlier hole


class Scanned(NamedTuple):
    """What the templates made of some messages."""

    counts: NDArray[np.int64]  # the records in each message; 0 leaves it to its format's decoder
    parts: NDArray[np.int64]  # of each record, as in `Batch`
    table: pl.DataFrame | None
