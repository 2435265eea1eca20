"""Dense float64 algebra on padded rows, and a thin QR factorisation that gains and loses columns.

The factorisation of k columns is a pair (Q, R) from `qr_storage`: Q[:k] holds orthonormal *rows*, and
column j is Σ_i R[i, j] Q[i].

The smallest steps loop by `while`: they often run once, and `range` would first work out its length.
"""

import math

from ..core.validation import Floats
from .jit import step
from .lanes import DOUBLES, load, multiply_add, padded_zeros, store, total, zeros_for

_DEPENDENT = 1e-13  # a column whose new part is below this share of its length adds nothing


def qr_storage(columns: int, length: int) -> tuple[Floats, Floats]:
    return padded_zeros(columns, length), padded_zeros(columns, columns + DOUBLES)


@step
def dot(x: Floats, y: Floats) -> float:
    even, odd, i = zeros_for(x), zeros_for(x), 0
    while i < len(x):
        even, odd, i = odd, multiply_add(load(x, i), load(y, i), even), i + DOUBLES
    return total(even + odd)


@step
def add_multiple(out: Floats, factor: float, x: Floats) -> None:
    i = 0
    while i < len(out):
        store(out, i, multiply_add(factor, load(x, i), load(out, i)))
        i += DOUBLES


@step
def set_multiple(out: Floats, factor: float, x: Floats) -> None:
    i = 0
    while i < len(out):
        store(out, i, factor * load(x, i))
        i += DOUBLES


@step
def clear(out: Floats) -> None:
    i = 0
    while i < len(out):
        store(out, i, 0.0)
        i += DOUBLES


@step
def project_out(x: Floats, Q: Floats, k: int, parts: Floats) -> None:
    """Remove from x its parts along Q[:k], and add them to `parts`."""
    blocked = k - k % 4
    for j in range(0, blocked, 4):  # four sums at a time hide each other's latency, and share x's loads
        one = two = three = four = zeros_for(x)
        for i in range(0, len(x), DOUBLES):
            at = load(x, i)
            one, two = multiply_add(at, load(Q, (j, i)), one), multiply_add(at, load(Q, (j + 1, i)), two)
            three = multiply_add(at, load(Q, (j + 2, i)), three)
            four = multiply_add(at, load(Q, (j + 3, i)), four)
        a, b, c, d = total(one), total(two), total(three), total(four)
        for i in range(0, len(x), DOUBLES):
            left = multiply_add(-a, load(Q, (j, i)), multiply_add(-b, load(Q, (j + 1, i)), load(x, i)))
            store(x, i, multiply_add(-c, load(Q, (j + 2, i)), multiply_add(-d, load(Q, (j + 3, i)), left)))
        parts[j], parts[j + 1] = parts[j] + a, parts[j + 1] + b
        parts[j + 2], parts[j + 3] = parts[j + 2] + c, parts[j + 3] + d
    for j in range(blocked, k):
        part = dot(Q[j], x)
        add_multiple(x, -part, Q[j])
        parts[j] += part


@step
def append_column(Q: Floats, R: Floats, k: int, scratch: Floats) -> float:
    """Make the vector in Q[k] column k. Returns the length of its new part, 0 if it has none."""
    column = Q[k]
    clear(scratch)
    whole = new = dot(column, column)
    for _ in range(2):  # twice is enough, and once is when little cancels
        project_out(column, Q, k, scratch)
        new = dot(column, column)
        if new > 0.25 * whole:
            break
    length = math.sqrt(new) if new > _DEPENDENT**2 * whole else 0.0
    set_multiple(column, 1 / length if length > 0 else 0.0, column)
    for j in range(k):
        R[j, k] = scratch[j]
    clear(R[k])
    R[k, k] = length
    return length


@step
def _rotate(M: Floats, row: int, cos: float, sin: float, start: int, stop: int) -> None:
    for i in range(start, stop, DOUBLES):
        upper, lower = load(M, (row, i)), load(M, (row + 1, i))
        store(M, (row, i), multiply_add(cos, upper, sin * lower))
        store(M, (row + 1, i), multiply_add(cos, lower, -sin * upper))


@step
def remove_column(Q: Floats, R: Floats, k: int, out: int) -> None:
    """Remove column `out` of k; later columns move down by one."""
    for row in range(k):
        for j in range(max(out, row - 1), k - 1, DOUBLES):
            store(R, (row, j), load(R, (row, j + 1)))
    for row in range(out, k - 1):
        length = math.sqrt(R[row, row] ** 2 + R[row + 1, row] ** 2)
        if length > 0:
            cos, sin = R[row, row] / length, R[row + 1, row] / length
            _rotate(R, row, cos, sin, row - row % DOUBLES, k - 1)
            _rotate(Q, row, cos, sin, 0, Q.shape[1])


@step
def solve_upper(R: Floats, k: int, x: Floats) -> None:
    """x[:k] ← R⁻¹ x[:k]."""
    for row in range(k - 1, -1, -1):
        value, j = x[row], row + 1
        if k - j >= DOUBLES:
            sums = zeros_for(x)
            while k - j >= DOUBLES:
                sums = multiply_add(load(R, (row, j)), load(x, j), sums)
                j += DOUBLES
            value -= total(sums)
        for rest in range(j, k):
            value -= R[row, rest] * x[rest]
        x[row] = value * (1 / R[row, row])  # the division need not wait for the sum


@step
def inner_products(columns: Floats, w: Floats, out: Floats) -> None:
    """out[i] = z_i·w, for rows z_i that are stored as `columns`."""
    for i in range(0, len(out), DOUBLES):
        sums = zeros_for(out)
        for k in range(len(columns)):
            sums = multiply_add(w[k], load(columns, (k, i)), sums)
        store(out, i, sums)
