"""The leaf rule, which both searches end in.

Fix the set S of positive samples that are on. For any t_i ∈ [ρ_i, 0] on the negative samples,
ρ_i relu(z_i·w) ≤ t_i z_i·w. So every w whose positive samples are on exactly at S scores at most
e·w ≤ ‖e‖‖w‖, where e = Σ_S ρ_i z_i + Σ t_i z_i. An iteration proposes t; `_length_bound` alone decides.

Rounding: each entry of e is an `accurate_dot`, so ‖e‖ is off by at most ε‖e‖ + γ²_{n+16} Σ|t_i|‖z_i‖, and
forming the norm costs γ_{p+2} more.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.jit import step
from ..kernels.linear import inner_products
from ..kernels.rows import Rows
from ..kernels.zonotope import Zonotope, shorten
from .rounding import EPS, SAFE, accurate_dot

CLOSED, OPEN, VIOLATED = 1, 2, 3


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
    return math.sqrt(squares) * (1 + SAFE * (p + 6) * EPS) + (SAFE * (n + 24) * EPS) ** 2 * size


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
    work = (4 + shorten(rows, space, threshold * (1 - 1e-11))) * (60 + 12 * p + n * (p + 4) // 24)
    if _length_bound(rows, space) <= threshold:
        return CLOSED, work
    inner_products(rows.by_column, space.shortest, products)
    score = squares = 0.0
    for i in range(n):
        score += sign * rho[i] * max(products[i], 0.0)
    for j in range(p):
        squares += space.shortest[j] ** 2
    return VIOLATED if score > threshold * math.sqrt(squares) else OPEN, work
