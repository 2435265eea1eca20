"""One leaf (see `checker.leaves`): an iteration proposes its multipliers t, and `_length_bound` decides.

Rounding: each entry of e is an `accurate_dot`, so ‖e‖ is off by at most ε‖e‖ + γ²_{n+16} Σ|t_i|‖z_i‖, and
forming the norm costs γ_{p+2} more.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...checker.tree import LEAF
from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.linear import dot, inner_products
from ...kernels.rows import Rows
from ...kernels.zonotope import Zonotope, shorten
from ..rounding import EPS, SAFE, accurate_dot
from ..tree import CLOSED, OPEN, VIOLATED, Ledger, log_entry, log_move


@step
def _length_bound(rows: Rows, space: Zonotope) -> float:
    n, p, t = len(rows.by_row), len(rows.by_column), space.multipliers
    squares = size = 0.0
    for i in range(n):
        if not space.low[i] <= t[i] <= space.high[i]:
            return math.inf
        size += abs(t[i]) * rows.lengths[i]
    for j in range(p):
        squares += accurate_dot(t, rows.by_column[j]) ** 2
    return math.sqrt(squares) * (1 + SAFE * (2 * p + 20) * EPS) + (SAFE * (n + 24) * EPS) ** 2 * size


@step
def close_leaf(
    rows: Rows, space: Zonotope, rho: Floats, sign: float, on: NDArray[np.uint8], threshold: float
) -> tuple[int, int]:
    """Try to close the leaf of sign · rho whose positive samples are `on`.

    On entry `space.shortest` is a direction near the leaf; if the verdict is VIOLATED, it is a neuron
    that scores above the threshold. Returns the verdict and the counted work.
    """
    n, p, products = len(rows.by_row), len(rows.by_column), space.products
    inner_products(rows.by_column, space.shortest, products)
    for i in range(n):
        weight = sign * rho[i]
        fixed = weight if on[i] else 0.0
        space.low[i], space.high[i] = (fixed, fixed) if weight > 0 else (weight, 0.0)
        space.multipliers[i] = space.low[i] if products[i] > 0 else space.high[i]
    work = shorten(rows, space, threshold * (1 - 1e-11))
    if _length_bound(rows, space) <= threshold:
        return CLOSED, work
    inner_products(rows.by_column, space.shortest, products)
    score = squares = 0.0
    for i in range(n):
        score += sign * rho[i] * max(products[i], 0.0)
    for j in range(p):
        squares += space.shortest[j] ** 2
    return VIOLATED if score > threshold * math.sqrt(squares) else OPEN, work


@step
def log_leaf(
    rows: Rows, space: Zonotope, rho: Floats, sign: float, source: NDArray[np.int64], ledger: Ledger
) -> None:
    """Write the closed leaf's direction, and each multiplier that it does not clearly imply."""
    w, t = space.shortest, space.multipliers
    for j in range(len(rows.by_column)):
        log_entry(ledger, 1 if sign < 0 else 0, w[j])
    inner_products(rows.by_column, w, space.products)
    doubt = 1e-13 * math.sqrt(dot(w, w)) + 1e-290
    for i in range(len(rho)):
        implied = sign * rho[i] if space.products[i] > 0 else 0.0
        if rho[i] != 0 and (t[i] != implied or not abs(space.products[i]) > doubt * rows.lengths[i]):
            log_entry(ledger, source[i], t[i])
    log_move(ledger, LEAF)
