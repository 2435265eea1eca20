"""Dense and gathered products on padded rows, of float32 or float64."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import step
from .lanes import (
    SINGLES,
    Lanes,
    address,
    call_llvm,
    intrinsic,
    lane_count,
    load,
    multiply_add,
    shuffle,
    store,
    unsigned,
)

TILE = 8
"""`add_product` works on this many rows at a time, so the arrays must have room for whole tiles of them."""

_BLOCK = 128  # rows of the right factor that stay in the cache together


@step
def add_product(out: Any, left: Any, across: int, down: int, right: Any, rows: int, inner: int) -> None:
    """out[i] += Σ_k L(i, k) · right[k], where L(i, k) is entry i·across + k·down of `left`, read flat."""
    lanes, a = lane_count(out), unsigned(across)
    for first in range(0, inner, _BLOCK):
        for i in range(0, rows, TILE):
            for j in range(0, out.shape[1], lanes):
                s0, s1, s2, s3 = (
                    load(out, (i, j)),
                    load(out, (i + 1, j)),
                    load(out, (i + 2, j)),
                    load(out, (i + 3, j)),
                )
                s4, s5 = load(out, (i + 4, j)), load(out, (i + 5, j))
                s6, s7 = load(out, (i + 6, j)), load(out, (i + 7, j))
                for k in range(first, min(first + _BLOCK, inner)):
                    row, at = load(right, (k, j)), unsigned(i * across + k * down)
                    far = at + a + a + a + a
                    s0, s1 = multiply_add(left[0, at], row, s0), multiply_add(left[0, at + a], row, s1)
                    s2, s3 = (
                        multiply_add(left[0, at + a + a], row, s2),
                        multiply_add(left[0, far - a], row, s3),
                    )
                    s4, s5 = multiply_add(left[0, far], row, s4), multiply_add(left[0, far + a], row, s5)
                    s6 = multiply_add(left[0, far + a + a], row, s6)
                    s7 = multiply_add(left[0, far + a + a + a], row, s7)
                store(out, (i, j), s0)
                store(out, (i + 1, j), s1)
                store(out, (i + 2, j), s2)
                store(out, (i + 3, j), s3)
                store(out, (i + 4, j), s4)
                store(out, (i + 5, j), s5)
                store(out, (i + 6, j), s6)
                store(out, (i + 7, j), s7)


@step
def clear_rows(out: Any, rows: int) -> None:
    """Zero the first `rows`, and the rest of their last tile."""
    for i in range((rows + TILE - 1) & -TILE):
        for j in range(0, out.shape[1], lane_count(out)):
            store(out, (i, j), 0.0)


def _places(context: Any, builder: Any, kind: Any, numbers: Any, first: Any) -> list[Any]:
    """The 16 uint32 from numbers[first] on."""
    data = builder.gep(context.make_array(kind)(context, builder, numbers).data, [first])
    return [
        builder.zext(builder.load(builder.gep(data, [first.type(s)])), first.type) for s in range(SINGLES)
    ]


@intrinsic
def gather(typing: Any, values: Any, numbers: Any, first: Any) -> Any:
    """values[numbers[first + s]] in lane s."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        vector = ir.Constant(ir.VectorType(ir.FloatType(), SINGLES), None)
        for s, place in enumerate(_places(context, builder, numbers, *arguments[1:])):
            vector = builder.insert_element(
                vector, builder.load(builder.gep(data, [place])), ir.IntType(32)(s)
            )
        return vector

    return Lanes(types.float32, SINGLES)(values, numbers, types.intp), emit


@intrinsic
def gathered_dots(typing: Any, rows: Any, y: Any, numbers: Any, first: Any) -> Any:
    """rows[numbers[first + s]] · y[s] in lane s."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = _places(context, builder, numbers, *arguments[2:])
        length = builder.extract_value(context.make_array(y)(context, builder, arguments[1]).shape, 1)
        zero = ir.Constant(ir.VectorType(ir.FloatType(), SINGLES), None)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in places]
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(SINGLES)) as (j, _):
            for s, (place, partial) in enumerate(zip(places, sums, strict=True)):
                factor = builder.load(address(context, builder, y, arguments[1], [j.type(s), j]), align=4)
                row = builder.load(address(context, builder, rows, arguments[0], [place, j]), align=4)
                builder.store(call_llvm(builder, "fmuladd", row, factor, builder.load(partial)), partial)
        # Each round halves the number of vectors, and the lanes that each row's sum is spread over.
        vectors, span = [builder.load(partial) for partial in sums], SINGLES
        while span > 1:
            span //= 2
            low = [k + SINGLES - span if k & span else k for k in range(SINGLES)]
            halves = [low, [k + span for k in low]]
            pairs = zip(vectors[:span], vectors[span:], strict=True)
            vectors = [builder.fadd(*(shuffle(builder, *pair, picks) for picks in halves)) for pair in pairs]
        return vectors[0]

    return Lanes(types.float32, SINGLES)(rows, y, numbers, types.intp), emit
