"""Sixteen float32 numbers that a kernel handles as one value.

LLVM turns each operation into the CPU's vector instructions, whatever their width, and keeps
lanes in registers. Its own vectoriser does neither for recurrences and running minima.
`+`, `-`, `*`, `/`, `abs`, `min`, `max` and `math.sqrt` work on lanes as on numbers, so one
function can serve both. A comparison gives 1 where it holds and 0 elsewhere.
Nothing here may be given NaN.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16

Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_Emit: TypeAlias = Callable[..., Any]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _to_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(emit: _Emit, *kinds: Any) -> tuple[Any, _Emit]:
    """An intrinsic whose arguments are lanes, or numbers that stand in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_to_vector(context, builder, *pair) for pair in pairs))

    return _LANES(*kinds), generate


def _llvm(name: str) -> _Emit:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, vectors)

    return emit


def _comparison(symbol: str) -> _Emit:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(symbol, left, right), _VECTOR(1.0), _VECTOR(0.0))

    return emit


def _extreme(symbol: str) -> _Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _define_unary(function: Callable[..., Any], emit: _Emit) -> None:
    compiled = intrinsic(lambda _, value: _lanewise(emit, value))
    overload(function)(lambda value: (lambda value: compiled(value)) if value == _LANES else None)


def _define_binary(emit: _Emit, *functions: Callable[..., Any]) -> None:
    compiled = intrinsic(lambda _, a, b: _lanewise(emit, a, b))
    for function in functions:
        overload(function)(lambda a, b: (lambda a, b: compiled(a, b)) if _LANES in (a, b) else None)


_define_unary(abs, _llvm("fabs"))
_define_unary(math.sqrt, _llvm("sqrt"))
_define_unary(operator.neg, ir.IRBuilder.fneg)
_define_binary(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define_binary(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define_binary(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define_binary(ir.IRBuilder.fdiv, operator.truediv)
_define_binary(_extreme("<"), min)
_define_binary(_extreme(">"), max)
_define_binary(_comparison("<"), operator.lt)
_define_binary(_comparison("<="), operator.le)
_define_binary(_comparison(">"), operator.gt)
_define_binary(_comparison(">="), operator.ge)
_define_binary(_comparison("=="), operator.eq)


def _choose(builder: Any, condition: Any, chosen: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("!=", condition, _VECTOR(0.0)), chosen, other)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _is_packed(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES(array, index), generate) if _is_packed(array) else None


def _store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.none(array, index, _LANES), generate) if _is_packed(array) else None


# load(array, index) and store(array, index, lanes) count in a C-ordered float32 array as if it
# were flat, and check no bounds.
load = intrinsic(_load)
store = intrinsic(_store)
# splat(number) puts it in every lane; where(condition, a, b) and multiply_add(a, b, c) = a·b + c.
splat = intrinsic(lambda _, number: _lanewise(lambda builder, vector: vector, number))
where = intrinsic(lambda _, condition, a, b: _lanewise(_choose, condition, a, b))
multiply_add = intrinsic(lambda _, a, b, c: _lanewise(_llvm("fmuladd"), a, b, c))
