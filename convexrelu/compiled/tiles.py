"""Products and transposes of float32 matrices whose rows are one vector of 16 lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import step
from .lanes import SINGLES, address, call_llvm, intrinsic, repeat, shuffle


def _row(context: Any, builder: Any, kind: Any, array: Any, first: Any, offset: int = 0) -> Any:
    return address(context, builder, kind, array, [builder.add(first, first.type(offset))])


@intrinsic
def _combine(typing: Any, out: Any, weights: Any, rows: Any, first: Any, count: Any, height: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, factors, source, start, length, wanted = values
        zero = ir.Constant(ir.VectorType(ir.FloatType(), SINGLES), None)
        blocks = builder.ashr(builder.add(wanted, wanted.type(3)), wanted.type(2))
        for size in (4, 8, 12, 16):  # a loop for each size, so that the sums stay in registers
            with builder.if_then(builder.icmp_signed("==", blocks, blocks.type(size // 4))):
                sums = [cgutils.alloca_once_value(builder, zero) for _ in range(size)]
                with cgutils.for_range(builder, length) as loop:
                    row = builder.load(
                        _row(context, builder, rows, source, builder.add(start, loop.index)), align=4
                    )
                    line = _row(context, builder, weights, factors, loop.index)
                    scalars = builder.bitcast(line, ir.FloatType().as_pointer())
                    for j, slot in enumerate(sums):
                        factor = repeat(builder, builder.load(builder.gep(scalars, [start.type(j)])), SINGLES)
                        builder.store(call_llvm(builder, "fmuladd", factor, row, builder.load(slot)), slot)
                for j, slot in enumerate(sums):
                    builder.store(
                        builder.load(slot), _row(context, builder, out, target, start.type(j)), align=4
                    )

    return types.void(out, weights, rows, types.intp, types.intp, types.intp), emit


@step
def combine(out: Any, weights: Any, rows: Any, first: int, count: int, height: int) -> None:
    """out[j] = Σ_{i < count} weights[i, j] · rows[first + i], for j below `height` rounded up to 4."""
    _combine(out, weights, rows, first, count, height)


@intrinsic
def transpose(typing: Any, out: Any, rows: Any, first: Any) -> Any:
    """Transpose the 16 rows from `first` on into the same rows of `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        half = SINGLES // 2
        tile = [
            builder.load(_row(context, builder, rows, values[1], values[2], k), align=4)
            for k in range(SINGLES)
        ]
        zips = [[start + k // 2 + k % 2 * SINGLES for k in range(SINGLES)] for start in (0, half)]
        for _ in range(4):
            tile = [shuffle(builder, tile[k], tile[k + half], picks) for k in range(half) for picks in zips]
        for k, vector in enumerate(tile):
            builder.store(vector, _row(context, builder, out, values[0], values[2], k), align=4)

    return types.void(out, rows, types.intp), emit
