"""Products and transposes of float32 matrices whose rows are one vector of 16 lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import step
from .lanes import SINGLES, address, call_llvm, intrinsic, repeat, shuffle


class _Rows:
    """Emits loads and stores for one array."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.builder, self.at = builder, lambda row: address(context, builder, kind, array, [row])

    def load(self, row: Any) -> Any:
        return self.builder.load(self.at(row), align=4)

    def store(self, row: Any, vector: Any) -> None:
        self.builder.store(vector, self.at(row), align=4)

    def repeated(self, row: Any, column: int = 0) -> Any:
        """One entry in every lane."""
        entries = self.builder.bitcast(self.at(row), ir.FloatType().as_pointer())
        return repeat(self.builder, self.builder.load(self.builder.gep(entries, [row.type(column)])), SINGLES)


def _arrays(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(signature.args, values, strict=True)
    return [_Rows(context, builder, *pair) if isinstance(pair[0], types.Array) else pair[1] for pair in pairs]


def _sum_products(
    builder: Any, out: _Rows, count: Any, height: Any, terms: Callable[..., dict[int, Any]]
) -> None:
    """out[j] = Σ_{i < count} x·y, where (x, y) = terms(i, size)[j] and size is `height` rounded up to 4."""
    zero = ir.Constant(ir.VectorType(ir.FloatType(), SINGLES), None)
    blocks = builder.ashr(builder.add(height, height.type(3)), height.type(2))
    for size in (4, 8, 12, 16):  # a loop for each size, so that the sums stay in registers
        with builder.if_then(builder.icmp_signed("==", blocks, blocks.type(size // 4))):
            sums = [cgutils.alloca_once_value(builder, zero) for _ in range(SINGLES + 1)]
            with cgutils.for_range(builder, count) as loop:
                factors = terms(loop.index, size)
                for j, pair in factors.items():
                    builder.store(call_llvm(builder, "fmuladd", *pair, builder.load(sums[j])), sums[j])
            for j in factors:
                out.store(count.type(j), builder.load(sums[j]))


@intrinsic
def _combine(typing: Any, out: Any, weights: Any, rows: Any, first: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, factors, source, start, length = _arrays(context, builder, signature, values)

        def terms(i: Any, size: int) -> dict[int, Any]:
            row = source.load(builder.add(start, i))
            return {j: (factors.repeated(i, j), row) for j in range(size)}

        _sum_products(builder, target, length, length, terms)

    return types.void(out, weights, rows, types.intp, types.intp), emit


@step
def combine(out: Any, weights: Any, rows: Any, first: int, order: int) -> None:
    """out[j] = Σ_i weights[i, j] · rows[first + i], for i and j below `order`."""
    _combine(out, weights, rows, first, order)


@intrinsic
def moments(
    typing: Any, out: Any, rows: Any, first_weights: Any, second_weights: Any, count: Any, order: Any
) -> Any:
    """Over `count` rows x: out[:order] = Σ second_weight · x xᵀ, and out[16] = Σ first_weight · x."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source, first, second, length, height = _arrays(context, builder, signature, values)

        def terms(i: Any, size: int) -> dict[int, Any]:
            row = source.load(i)
            weighted = builder.fmul(second.repeated(i), row)
            return {SINGLES: (first.repeated(i), row)} | {
                j: (source.repeated(i, j), weighted) for j in range(size)
            }

        _sum_products(builder, target, length, height, terms)

    return types.void(out, rows, first_weights, second_weights, types.intp, types.intp), emit


@intrinsic
def transpose(typing: Any, out: Any, rows: Any, first: Any) -> Any:
    """Transpose the 16 rows from `first` on into the same rows of `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source, start = _arrays(context, builder, signature, values)
        places, half = [builder.add(start, start.type(k)) for k in range(SINGLES)], SINGLES // 2
        tile = [source.load(place) for place in places]
        zips = [[offset + k // 2 + k % 2 * SINGLES for k in range(SINGLES)] for offset in (0, half)]
        for _ in range(4):
            tile = [shuffle(builder, tile[k], tile[k + half], picks) for k in range(half) for picks in zips]
        for place, vector in zip(places, tile, strict=True):
            target.store(place, vector)

    return types.void(out, rows, types.intp), emit
