"""Vector registers as a numba type.

Our loops are a few dozen entries long, where an auto-vectoriser spends its time on prologues. A `Lanes`
value is 64 bytes (8 float64 or 16 float32) with elementwise arithmetic and comparisons; a scalar operand
is rounded to the lanes' type and repeated. LLVM maps it to whatever registers the processor has.

Arrays that `load` and `store` touch must be C-ordered and padded to whole vectors: see `padded_zeros`.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

intrinsic: Any = numba.extending.intrinsic

signed: Any = np.int64  # casts for kernels, where the results are plain integers
unsigned: Any = np.uint64  # an unsigned index needs no check for wrapping around

DOUBLES = 8
SINGLES = 16
_LINE = 128  # bytes; where a cache line has 64, they are fetched in pairs
_INT = ir.IntType(32)


def whole_vectors(length: int, lanes: int = DOUBLES) -> int:
    return -(-length // lanes) * lanes


def own_zeros(*shape: int, dtype: Any = np.float64, fill: bool = True) -> Any:
    """Zeros on cache lines of their own, since threads that write to one line wait for each other."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw: Any = (np.zeros if fill else np.empty)(size + 2 * _LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw)) % _LINE)


def padded_zeros(*shape: int, dtype: Any = np.float64, fill: bool = True) -> Any:
    """`own_zeros`, with the last axis rounded up to whole vectors."""
    last = whole_vectors(shape[-1], 64 // np.dtype(dtype).itemsize)
    return own_zeros(*shape[:-1], last, dtype=dtype, fill=fill)


def padded(values: Any, dtype: Any = np.float64) -> Any:
    array = padded_zeros(*values.shape, dtype=dtype)
    array[..., : values.shape[-1]] = values
    return array


class Lanes(types.Type):
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.element].get_value_type(), lanes.count))


def _lanes_of(array: Any) -> Lanes:
    return Lanes(array.dtype, 512 // array.dtype.bitwidth)


def _first_lanes(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picks)), list(picks)))


def repeat(builder: Any, scalar: Any, count: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, count), None), scalar, _INT(0))
    return shuffle(builder, one, one, [0] * count)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    lanes = _first_lanes(kinds)
    return [
        value
        if kind == lanes
        else repeat(builder, context.cast(builder, value, kind, lanes.element), lanes.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def call_llvm(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), values)


def _elementwise(function: Any, arity: int, emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach numba `function` for operands of which at least one is `Lanes`."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, keywords: Any) -> Any:
            lanes = _first_lanes(kinds)
            if lanes is None or len(kinds) != arity:
                return None
            return (Lanes(types.boolean, lanes.count) if compares else lanes)(*kinds)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    mixed = [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]
    for kinds in [(Lanes,)] if arity == 1 else mixed:
        lower_builtin(function, *kinds)(lower)


for _name, _emit in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    for _prefix in ("", "i"):
        _elementwise(getattr(operator, _prefix + _name), 2, getattr(ir.IRBuilder, _emit))
for _name, _symbol in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
    _elementwise(getattr(operator, _name), 2, lambda b, x, y, s=_symbol: b.fcmp_ordered(s, x, y), True)
_elementwise(operator.and_, 2, ir.IRBuilder.and_)
_elementwise(operator.neg, 1, ir.IRBuilder.fneg)
_elementwise(abs, 1, lambda b, x: call_llvm(b, "fabs", x))
_elementwise(math.sqrt, 1, lambda b, x: call_llvm(b, "sqrt", x))
# Both give their second operand when either is NaN.
_elementwise(np.maximum, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_elementwise(np.minimum, 2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    """A vector pointer to array[index], where missing trailing indices are 0."""
    index = index + [context.get_constant(types.intp, 0)] * (kind.ndim - len(index))
    pointer = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), index
    )
    return builder.bitcast(pointer, context.get_value_type(_lanes_of(kind)).as_pointer())


def _indexed(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    several = isinstance(kinds[1], types.BaseTuple)
    pairs = (
        zip(kinds[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
        if several
        else [(kinds[1], values[1])]
    )
    index = [context.cast(builder, value, kind, types.intp) for kind, value in pairs]
    return address(context, builder, kinds[0], values[0], index)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at array[index]."""
    return _lanes_of(array)(array, index), lambda c, b, s, v: b.load(_indexed(c, b, s.args, v), align=4)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or a repeated scalar, starting at array[index]."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _operands(context, builder, (_lanes_of(array), value), (None, values[2]))[1]
        builder.store(vector, _indexed(context, builder, signature.args, values), align=4)

    return types.void(array, index, value), emit


@intrinsic
def zeros_for(typing: Any, array: Any) -> Any:
    """A zero vector of the array's element type."""
    return _lanes_of(array)(array), lambda c, b, s, v: ir.Constant(c.get_value_type(s.return_type), None)


@intrinsic
def lane_count(typing: Any, array: Any) -> Any:
    """How many of the array's elements a vector holds. Unlike its `itemsize`, this is a constant."""
    return types.intp(array), lambda c, b, s, v: c.get_constant(types.intp, _lanes_of(array).count)


def _ternary(name: str) -> Any:
    def define(typing: Any, x: Any, y: Any, z: Any) -> Any:
        return _first_lanes((x, y, z))(x, y, z), lambda c, b, s, v: call_llvm(
            b, name, *_operands(c, b, s.args, v)
        )

    return intrinsic(define)


multiply_add = _ternary("fmuladd")  # x·y + z, rounded once or twice
fused_multiply_add = _ternary("fma")  # x·y + z, rounded exactly once


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (yes, no), values[1:]))

    return _first_lanes((yes, no))(mask, yes, no), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, pairwise, widened to float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, count = values[0], lanes.count
        while count > 1:
            count //= 2
            halves = (shuffle(builder, vector, vector, range(k, k + count)) for k in (0, count))
            vector = builder.fadd(*halves)
        return context.cast(builder, builder.extract_element(vector, _INT(0)), lanes.element, types.float64)

    return types.float64(lanes), emit


@intrinsic
def narrow(typing: Any, low: Any, high: Any) -> Any:
    """Two float64 vectors rounded into one of float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fptrunc(
            shuffle(builder, values[0], values[1], range(SINGLES)), ir.VectorType(ir.FloatType(), SINGLES)
        )

    return Lanes(types.float32, SINGLES)(low, high), emit


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    return lanes.element(lanes, types.intp), lambda c, b, s, v: b.extract_element(*v)


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer, lane k in bit k."""
    return types.int64(mask), lambda c, b, s, v: b.zext(
        b.bitcast(v[0], ir.IntType(mask.count)), ir.IntType(64)
    )


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, v: b.cttz(v[0], ir.IntType(1)(0))


@intrinsic
def claim(typing: Any, counter: Any) -> Any:
    """Return counter[0] and raise it by one, in a single step that no other thread can split."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", first, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), emit
