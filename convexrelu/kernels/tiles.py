"""Products and transposes of float32 matrices whose rows are one vector of 16 lanes.

Rows of few features are zero beyond their `order`, and only their first lanes are read.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import step
from .lanes import SINGLES, address, call_llvm, intrinsic, repeat, shuffle

_HEIGHTS = (4, 6, 8, 12, 16)  # each has a loop of its own, so that its sums stay in registers


def _vector(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


class _Rows:
    """Emits loads and stores for one array."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.builder, self._start = builder, lambda row: address(context, builder, kind, array, [row])

    def _at(self, row: Any, column: Any, kind: Any) -> Any:
        entries = self.builder.bitcast(self._start(row), ir.FloatType().as_pointer())
        entry = self.builder.gep(entries, [row.type(column) if isinstance(column, int) else column])
        return self.builder.bitcast(entry, kind.as_pointer())

    def load(self, row: Any, column: Any, count: int) -> Any:
        return self.builder.load(self._at(row, column, _vector(count)), align=4)

    def store(self, row: Any, column: Any, vector: Any) -> None:
        self.builder.store(vector, self._at(row, column, vector.type), align=4)

    def repeated(self, row: Any, column: int, count: int) -> Any:
        """One entry in every lane."""
        return repeat(self.builder, self.builder.load(self._at(row, column, ir.FloatType())), count)


def _arrays(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(signature.args, values, strict=True)
    return [_Rows(context, builder, *pair) if isinstance(pair[0], types.Array) else pair[1] for pair in pairs]


def _sum_products(
    context: Any, builder: Any, out: _Rows, count: Any, order: Any, square: bool, terms: Callable[..., Any]
) -> None:
    """out[j] = Σ_{i < count} x·y, where (x, y) = terms(i, height, column, lanes)[j].

    The height is `order` rounded up. If `square`, lanes beyond it are known to be zero.
    """
    register = SINGLES if "+avx512f" in context.codegen()._tm_features else SINGLES // 2
    for below, height in zip((0, *_HEIGHTS), _HEIGHTS, strict=False):
        width = 1 << (height - 1).bit_length() if square else SINGLES
        lanes = min(width, register)
        zero, rank = ir.Constant(_vector(lanes), None), builder.sub(order, order.type(below + 1))
        with (
            builder.if_then(builder.icmp_unsigned("<", rank, order.type(height - below))),
            cgutils.for_range(builder, count.type(width // lanes)) as piece,
        ):
            column = builder.mul(piece.index, count.type(lanes))
            sums = [cgutils.alloca_once_value(builder, zero) for _ in range(SINGLES + 1)]
            with cgutils.for_range(builder, count) as loop:
                factors = terms(loop.index, height, column, lanes)
                for j, pair in factors.items():
                    builder.store(call_llvm(builder, "fmuladd", *pair, builder.load(sums[j])), sums[j])
            with_zeros = [min(k, lanes) for k in range(SINGLES * lanes // width)]
            for j in factors:
                out.store(count.type(j), column, shuffle(builder, builder.load(sums[j]), zero, with_zeros))


@intrinsic
def _combine(typing: Any, out: Any, weights: Any, rows: Any, first: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, factors, source, start, length = _arrays(context, builder, signature, values)

        def terms(i: Any, height: int, column: Any, lanes: int) -> dict[int, Any]:
            row = source.load(builder.add(start, i), column, lanes)
            return {j: (factors.repeated(i, j, lanes), row) for j in range(height)}

        _sum_products(context, builder, target, length, length, False, terms)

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
        target, source, first, second, length, size = _arrays(context, builder, signature, values)

        def terms(i: Any, height: int, column: Any, lanes: int) -> dict[int, Any]:
            row = source.load(i, column, lanes)
            weighted = builder.fmul(second.repeated(i, 0, lanes), row)
            return {SINGLES: (first.repeated(i, 0, lanes), row)} | {
                j: (source.repeated(i, j, lanes), weighted) for j in range(height)
            }

        _sum_products(context, builder, target, length, size, True, terms)

    return types.void(out, rows, first_weights, second_weights, types.intp, types.intp), emit


@intrinsic
def transpose(typing: Any, out: Any, rows: Any, first: Any, order: Any) -> Any:
    """Write the first `order` columns of the 16 rows from `first` on to the rows of `out` from there."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source, start, size = _arrays(context, builder, signature, values)

        def joined(parts: list[Any]) -> Any:
            pairs = zip(parts[::2], parts[1::2], strict=False)
            wider = [shuffle(builder, *pair, range(2 * pair[0].type.count)) for pair in pairs]
            return joined(wider) if wider else parts[0]

        # Four columns at a time, shuffled only within groups of four lanes, which every processor does well.
        zips = [
            [k // 4 * 4 + offset + k % 4 // 2 + k % 2 * SINGLES for k in range(SINGLES)] for offset in (0, 2)
        ]
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(4)) as (column, _):
            pieces = [source.load(builder.add(start, start.type(k)), column, 4) for k in range(SINGLES)]
            tile = [joined(pieces[k::4]) for k in range(4)]
            for _ in range(2):
                tile = [shuffle(builder, tile[k], tile[k + 2], picks) for k in range(2) for picks in zips]
            for k, vector in enumerate(tile):
                target.store(builder.add(builder.add(start, column), start.type(k)), 0, vector)

    return types.void(out, rows, types.intp, types.intp), emit
