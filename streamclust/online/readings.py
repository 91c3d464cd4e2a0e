"""What one raw value means: a number, a text value, or nothing."""

import datetime
import math
from decimal import Decimal
from numbers import Real

import numpy as np

from streamclust.online.reports import FieldName

_TRUTH = {"true": 1.0, "false": 0.0}

# Longer text is told apart by this much of its start, so that a vocabulary's size is bounded.
LONGEST_TEXT = 200


def read(field: FieldName, value: object) -> float | str | None:
    """A finite number, a text value, or None for a value that is missing.

    Dates and times count as missing: they say when a record was made, not what it is like.
    """
    if isinstance(value, float):
        return _finite(float(value))
    if isinstance(value, str):
        return _read_text(value.strip())
    if isinstance(
        value, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64
    ):
        return None
    if isinstance(value, Real | Decimal | np.bool_):
        # By way of Decimal, an integer too large for a float is infinite and not an error.
        return _finite(float(Decimal(value) if isinstance(value, int) else value))
    if value is None or type(value).__name__ == "NAType":
        return None
    raise TypeError(
        f"field {field!r} holds a {type(value).__name__}, but a value must be a number, a "
        "boolean, text or missing: flatten the field or leave it out"
    )


def _read_text(text: str) -> float | str | None:
    if text.isascii() and "_" not in text:
        try:
            return _finite(float(text))
        except ValueError:
            pass
    return _TRUTH.get(text.lower(), text[:LONGEST_TEXT]) if text else None


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
