"""Users' text, numbers, times, ranges and reasons, worded alike for the terminal and the page."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamclust.online.reports import Reason

MAX_TEXT = 32
NO_REASON = "it belongs to a pattern that has only just appeared"

_DATES = 3e8, 4.1e9  # the years 1979 to 2099


def printable(text: str) -> str:
    """`text` on one line, with control characters spelt out so that they cannot act."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def text(value: object, limit: int = MAX_TEXT) -> str:
    shown = printable(str(value)[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def number(value: float, digits: int = 7) -> str:
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits if abs(value) < 1e12 else 3}g}"


def moment(seconds: float, written: float | None = None) -> str:
    """A date; or, if it is no likely count since 1970, the number as it was `written`."""
    if not _DATES[0] < seconds < _DATES[1]:
        return number(seconds if written is None else written, digits=10)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def usual(values: Sequence[float | str]) -> str:
    """A numeric field's range, or a text field's commonest values."""
    numbers = [value for value in values if not isinstance(value, str)]
    if not numbers:
        return " or ".join(map(text, values[:2]))
    low, high = numbers
    if not 0 < high - low < math.inf:
        return number(low) if low == high else f"{number(low)} to {number(high)}"
    # Two digits of the range's width are all that tell the reader anything.
    places = 1 - math.floor(math.log10(high - low))
    ends = (number(round(end, max(places, 0)), digits=9) for end in (low, high))
    return " to ".join(dict.fromkeys(ends))


def reason(why: "Reason") -> str:
    value = why["value"]
    shown = text(value) if isinstance(value, str) else number(value)
    usually = f"usually {usual(why['usual'])}" if why["usual"] else "usually absent"
    return f"{text(why['field'])} is {shown}, {usually}"
