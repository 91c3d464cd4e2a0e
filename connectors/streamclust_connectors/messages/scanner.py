"""Kernels that match messages against a tree of templates, and lay their values out as columns.

Each message in `text` is followed by a zero byte, at which every token ends, and the last by
PADDING. So no index needs a check.
"""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamclust_connectors.batch import ALONE, MAX_MESSAGE_RECORDS
from streamclust_connectors.messages import holes

Function = TypeVar("Function", bound=Callable[..., Any])
Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

PADDING = bytes(8)

# A literal and the hole after it. `next` is the first edge that may follow, and `other` the one to
# try instead. A template's last edge has no hole: it accepts the places where the record may
# stand, and its `next` is where the columns of its holes are listed.
EDGE = np.dtype(
    [("least", "f8"), *((name, "i8") for name in ("literal", "length", "accepts", "next", "other"))]
)
# While its record is being matched, a cell's `column` is the edge that led to it.
CELL = np.dtype([("value", "f8"), ("start", "i4"), ("end", "i4"), ("column", "u2"), ("kind", "u2")])

_QUOTE, _BACKSLASH, _COMMA, _MINUS, _PLUS, _POINT, _ZERO, _SPACE, _EQUALS = b'"\\,-+.0 ='
_OPEN, _CLOSE, _LF, _CR, _TAB = b"[]\n\r\t"
_D, _E, _F, _T, _U = b"deftu"
_LOWER = 32  # the bit that makes a letter small
_NULL, _NAN, _RUE, _ALSE = (
    int.from_bytes(word, "little") for word in (b"null", b"NaN", b"rue", b"alse")
)
_ENDS_BARE, _ODD_ESCAPES, _HEX = (
    np.isin(np.arange(256), list(members))
    for members in (bytes(range(33)) + b',="\\#[{', b"/bfnrt", b"0123456789abcdefABCDEF")
)

_FULL_MANTISSA = 2**63 // 10
_MAX_EXPONENT = 200
_TENS = [Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
_POWERS = np.array([(float(ten), float(ten - Fraction(float(ten)))) for ten in _TENS])


def _kernel(function: Function) -> Function:
    dispatcher = numba.njit(_nrt=False, nogil=True, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def _step(function: Function) -> Function:
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(_nrt=False, **options)(function))


@intrinsic  # type: ignore[untyped-decorator]
def _word(typing: Any, array: Any, index: Any) -> Any:
    """The eight bytes from an index on, the first being the lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = context.get_value_type(numba.int64).as_pointer()
        return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), pointer), align=1)

    return numba.int64(array, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _fused_multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return numba.float64(a, b, c), generate


@_step
def _byte(text: Bytes, at: int) -> int:
    """Plain indexing would test for a negative index each time."""
    return int(_word(text, at) & 255)


@_step
def _same(text: Bytes, at: int, other: Bytes, start: int, length: int) -> bool:
    while length >= 8:
        if _word(text, at) != _word(other, start):
            return False
        at, start, length = at + 8, start + 8, length - 8
    return not (_word(text, at) ^ _word(other, start)) & ((1 << 8 * length) - 1)


@_step
def _digits(text: Bytes, at: int, number: int) -> tuple[int, int]:
    """Where the digits end, and `number` with them appended. It stops short of an overflow."""
    while _ZERO <= _byte(text, at) <= _ZERO + 9 and number < _FULL_MANTISSA:
        at, number = at + 1, 10 * number + _byte(text, at) - _ZERO
    return at, number


@_step
def _nearest_float(mantissa: int, exponent: int) -> float:
    """The product is taken in pairs of floats. NaN if that still leaves its rounding in doubt."""
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    power, rest = _POWERS[exponent + _MAX_EXPONENT, 0], _POWERS[exponent + _MAX_EXPONENT, 1]
    low = mantissa & 2047 if mantissa >> 53 else 0
    high = float(mantissa - low)
    product = high * power
    error = _fused_multiply_add(high, power, -product) + high * rest + low * power
    doubt = product * 2.0**-88
    above: float = product + (error + doubt)
    return above if above == product + (error - doubt) else np.nan


@_step
def _number(text: Bytes, start: int) -> tuple[int, int, float]:
    """A token's kind, end and value. The kind is 0 if there is none that can be read here."""
    is_negative = text[start] == _MINUS
    first = start + is_negative
    at, mantissa = _digits(text, first, 0)
    if at == first or (text[first] == _ZERO and at > first + 1):
        return 0, at, 0.0
    if text[at] != _POINT and text[at] | _LOWER != _E:
        value = float(-mantissa if is_negative else mantissa)
        return holes.INTEGER if mantissa or not is_negative else 0, at, value
    exponent = 0
    if text[at] == _POINT:
        first = at + 1
        at, mantissa = _digits(text, first, mantissa)
        exponent = first - at
    if at > first and text[at] | _LOWER == _E:
        sign = text[at + 1]
        first = at + 1 + (sign in (_MINUS, _PLUS))
        at, written = _digits(text, first, 0)
        exponent += -min(written, 1 << 30) if sign == _MINUS else min(written, 1 << 30)
    value = _nearest_float(mantissa, exponent)
    return holes.FRACTION if at > first and value >= 0 else 0, at, -value if is_negative else value


@_step
def _string(text: Bytes, start: int) -> tuple[int, int]:
    at = start + 1
    kind = holes.ODD_STRING if text[at] == _QUOTE else holes.STRING
    while _byte(text, at) != _QUOTE:
        if _byte(text, at) < _SPACE:
            return 0, at
        if _byte(text, at) == _BACKSLASH:
            at += 1
            if text[at] == _U and text[at + 1] | _LOWER != _D:  # a surrogate may lack its pair
                for digit in range(at + 1, at + 5):
                    if not _HEX[text[digit]]:
                        return 0, at
                kind = holes.ODD_STRING
            elif _ODD_ESCAPES[text[at]]:
                kind = holes.ODD_STRING
            elif text[at] != _QUOTE and text[at] != _BACKSLASH:
                return 0, at
        at += 1
    return kind, at + 1


@_step
def _bare(text: Bytes, start: int) -> tuple[int, int]:
    at = start
    while True:
        after = text[at + 1]
        if text[at] == _BACKSLASH and after in (_COMMA, _SPACE, _EQUALS):
            at += 1
        elif _ENDS_BARE[text[at]]:
            return holes.BARE if at > start else 0, at
        at += 1


@_step
def _token(text: Bytes, at: int, accepts: int) -> tuple[int, int, float]:
    word = _word(text, at)
    first = word & 255
    if accepts == holes.BARE:
        kind, end = _bare(text, at)
        return kind, end, np.nan
    if first == _QUOTE:
        kind, end = _string(text, at)
        return kind, end, np.nan
    if first <= _ZERO + 9:
        return _number(text, at)
    is_true, is_false = (word >> 8) & 0xFFFFFF == _RUE, (word >> 8) & 0xFFFFFFFF == _ALSE
    if accepts == holes.FLAG and first | _LOWER == _T:
        return holes.FLAG, at + 1 + 3 * is_true, 1.0
    if accepts == holes.FLAG and first | _LOWER == _F:
        return holes.FLAG, at + 1 + 4 * is_false, 0.0
    if (first == _T and is_true) or (first == _F and is_false):
        return holes.BOOLEAN, at + 4 + is_false, np.nan
    if word & 0xFFFFFF == _NAN:
        return holes.NULL, at + 3, np.nan
    return holes.NULL if word & 0xFFFFFFFF == _NULL else 0, at + 4, np.nan


@_step
def _match(
    text: Bytes, at: int, end: int, place: int, tree: Any, cells: Any, first: int
) -> tuple[int, int]:
    """Where a record ends, or -1, and the next free cell. Its own cells begin at `first`."""
    edges, literals, columns = tree
    index, free = 0, first
    while index >= 0 or free > first:
        if index < 0:
            free -= 1
            edge = edges[cells[free].column]
            index, at = edge.other, cells[free].start - edge.length
            continue
        edge = edges[np.uint64(index)]
        start = at + edge.length
        if start <= end and _same(text, at, literals, edge.literal, edge.length):
            kind, stop, value = 0, start, np.nan
            if edge.accepts < holes.REPEAT:
                kind, stop, value = _token(text, start, edge.accepts)
            elif edge.accepts == holes.REPEAT:
                earlier = cells[first + int(edge.least)]
                stop += earlier.end - earlier.start
                if stop <= end and _same(text, start, text, earlier.start, stop - start):
                    kind = holes.REPEAT
            elif edge.accepts & place and (place == holes.IN_ARRAY or text[start] < _SPACE):
                for hole in range(free - first):
                    cells[np.uint64(first + hole)].column = columns[np.uint64(edge.next + hole)]
                return start, free
            if kind & edge.accepts and not value < edge.least:
                cell = cells[np.uint64(free)]
                cell.value, cell.start, cell.end = value, start, stop
                cell.column, cell.kind = index, kind
                index, at, free = edge.next, stop, free + 1
                continue
        index = edge.other
    return -1, first


@_step
def _past_space(text: Bytes, at: int) -> int:
    while text[at] == _SPACE or text[at] == _LF or text[at] == _CR or text[at] == _TAB:
        at += 1
    return at


@_kernel
def scan(
    text: Bytes,
    sizes: Integers,
    first_place: int,
    tree: Any,
    cells: Any,
    ends: Integers,
    parts: Integers,
    counts: Integers,
) -> int:
    """Returns the number of records, having filled `cells`, `ends` and `parts` for them.

    `ends` has where each record's cells end. `counts` gets the records in each message: none
    unless all of them match.
    """
    start = records = used = 0
    for message in range(len(sizes)):
        end = start + sizes[message]
        at, count, free, place = start, 0, used, first_place
        while at < end:
            at, free = _match(text, at, end, place, tree, cells, free)
            if at < 0 and place == holes.WHOLE_MESSAGE and text[start] == _OPEN:
                at, place = min(_past_space(text, start + 1), end - 1), holes.IN_ARRAY
                continue
            if at < 0 or count == MAX_MESSAGE_RECORDS:
                at = -1
                break
            is_alone = place == holes.WHOLE_MESSAGE and text[start] != _OPEN
            ends[records + count], parts[records + count] = free, ALONE if is_alone else count
            count += 1
            if place == holes.IN_ARRAY:
                mark = _past_space(text, at)
                at = _past_space(text, mark + 1) if mark < end else end
                if text[mark] != (_COMMA if at < end else _CLOSE):
                    at = -1
                    break
                continue
            at += text[at] == _CR
            if at < end and text[at] != _LF:
                break
            at = min(at + 1, end)
            if at < end and place == holes.WHOLE_MESSAGE:
                at, count, free, place = start, 0, used, holes.IN_LINES
        counts[message] = 0
        if at == end:
            counts[message], records, used = count, records + count, free
        start = end + 1
    return records


@_kernel
def survey(cells: Any, kinds: Integers) -> None:
    """Notes the kinds of token in each column."""
    for cell in cells:
        kinds[cell.column] |= cell.kind


@_kernel
def lay_out(
    cells: Any, ends: Integers, slots: Integers, numbers: NDArray[np.float64], texts: Integers
) -> None:
    """A column's slot is its row of `numbers`, or if negative, from the end, of `texts`."""
    start = 0
    for record in range(len(ends)):
        for index in range(start, ends[record]):
            cell = cells[np.uint64(index)]
            slot = slots[cell.column]
            if slot >= 0:
                numbers[slot, record] = cell.value
            else:
                texts[slot, record] = index
        start = ends[record]


@_kernel
def spell(text: Bytes, cells: Any, chosen: Integers, out: Bytes) -> int:
    """Writes the chosen cells as a JSON array, with null for -1, and returns its length."""
    at = 0
    for index in chosen:
        out[at] = _COMMA
        at += 1
        cell = cells[max(index, 0)]
        if index < 0 or cell.kind == holes.NULL:
            for letter in range(4):
                out[at + letter] = _NULL >> 8 * letter
            at += 4
        elif cell.kind == holes.FLAG:
            out[at] = _ZERO + (cell.value > 0)
            at += 1
        else:
            is_bare = cell.kind == holes.BARE
            out[at] = _QUOTE
            at += is_bare
            for source in range(cell.start, cell.end):
                out[np.uint64(at)] = _byte(text, source)
                at += not is_bare or _byte(text, source) != _BACKSLASH
            out[at] = _QUOTE
            at += is_bare
    out[0], out[at] = _OPEN, _CLOSE
    return at + 1
