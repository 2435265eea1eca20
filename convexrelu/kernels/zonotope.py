"""The shortest vector e = Σ t_i z_i with each t_i in an interval: bounded least squares by an active set.

Each step frees the multiplier that shortens e fastest, then re-solves for the free ones. ‖e‖ falls at
every step, so degenerate rows cannot make it cycle. Callers check the result; nothing here is trusted.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from ..core.validation import Floats
from .jit import step
from .lanes import DOUBLES, bits, load, lowest_bit, own_zeros, padded_zeros, store, where, zeros_for
from .linear import (
    add_multiple,
    append_column,
    dot,
    inner_products,
    project_out,
    qr_storage,
    remove_column,
    set_multiple,
    solve_upper,
)
from .rows import Rows


class Zonotope(NamedTuple):
    """The caller sets `low`, `high`, and each multiplier to one of its ends."""

    low: Floats
    high: Floats
    multipliers: Floats
    shortest: Floats  # e
    movable: Floats  # +1 at the upper end, −1 at the lower, 0 when fixed or free
    products: Floats
    free: NDArray[np.int64]
    Q: Floats
    R: Floats
    change: Floats

    @classmethod
    def for_rows(cls, rows: Rows) -> Zonotope:
        n, p = rows.Z.shape
        low, high, multipliers, movable, products = padded_zeros(5, n)
        shortest, change = padded_zeros(p), padded_zeros(p + 1)
        free = own_zeros(p + 1, dtype=np.int64)
        return cls(low, high, multipliers, shortest, movable, products, free, *qr_storage(p + 1, p), change)


@register_jitable
def pass_work(n: int, p: int) -> int:
    return 60 + 12 * p + n * (p + 4) // 24


@step
def _steepest(rows: Rows, space: Zonotope, least: float) -> int:
    """The multiplier whose release shortens e fastest, or −1."""
    products, best = space.products, -1
    inner_products(rows.by_column, space.shortest, products)
    for start in range(0, len(products), DOUBLES):
        gains = load(products, start) * load(space.movable, start)
        better = bits(gains > least * load(rows.lengths, start))
        while better:
            i = start + lowest_bit(better)
            better &= better - 1
            gain = products[i] * space.movable[i] / rows.lengths[i]
            if gain > least:
                least, best = gain, i
    return best


@step
def _settle(rows: Rows, space: Zonotope, k: int) -> int:
    """Minimise over the k free multipliers, fixing those that reach an end. Returns how many stay free."""
    t, change = space.multipliers, space.change
    while k > 0:
        for s in range(k):
            change[s] = -dot(space.Q[s], space.shortest)
        solve_upper(space.R, k, change)
        share, blocked, stop = 1.0, -1, 0.0
        for s in range(k):
            i = space.free[s]
            end = space.high[i] if change[s] > 0 else space.low[i]
            if abs(end - t[i]) < share * abs(change[s]):
                share, blocked, stop = abs((end - t[i]) / change[s]), s, end
        for s in range(k):
            i = space.free[s]
            moved = stop if s == blocked else min(max(t[i] + share * change[s], space.low[i]), space.high[i])
            add_multiple(space.shortest, moved - t[i], rows.by_row[i])
            t[i] = moved
        if blocked < 0:
            break
        space.movable[space.free[blocked]] = 1.0 if change[blocked] > 0 else -1.0
        remove_column(space.Q, space.R, k, blocked)
        k -= 1
        for s in range(blocked, k):
            space.free[s] = space.free[s + 1]
    return k


@step
def shorten(rows: Rows, space: Zonotope, enough: float) -> int:
    """Shorten e until it is least or no longer than `enough`. Returns the counted work, with the set-up's."""
    n, p = len(rows.by_row), len(rows.by_column)
    t, e = space.multipliers, space.shortest
    for i in range(0, len(t), DOUBLES):
        at, low, high = load(t, i), load(space.low, i), load(space.high, i)
        store(space.movable, i, where(at > low, 1.0, where(at < high, -1.0, zeros_for(t))))
    for j in range(p):
        e[j] = dot(t, rows.by_column[j])
    k, passes = 0, 2
    while passes < 100 + 10 * min(n, p) + min(n, 400):
        length = np.sqrt(dot(e, e))
        i = _steepest(rows, space, 1e-13 * length) if length > enough and k < p else -1
        if i < 0:
            break
        passes += 1
        space.movable[i], space.free[k] = 0.0, i
        set_multiple(space.Q[k], 1.0, rows.by_row[i])
        if append_column(space.Q, space.R, k, space.change) > 0:
            k = _settle(rows, space, k + 1)
    project_out(e, space.Q, k, space.change)  # e cancels badly; as a direction it must lie on its hyperplanes
    return pass_work(n, p) * (passes + 4)
