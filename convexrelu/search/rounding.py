"""Two computations for kernels that are exact enough to prove with. `checker.rounding` has the model."""

import math

from ..checker import rounding
from ..core.validation import Floats
from ..kernels.jit import step
from ..kernels.lanes import (
    DOUBLES,
    fused_multiply_add,
    lane,
    lane_count,
    load,
    multiply_add,
    store,
    zeros_for,
)

EPS = rounding.EPS
EPS32 = 2.0**-24
SAFE = 1.25
"""γ_n ≤ SAFE · nε while nε ≤ 1/8, with room for the roundings made in computing an allowance."""

two_sum = step(rounding.two_sum)


@step
def accurate_dot(x: Floats, y: Floats) -> float:
    """x·y to within ε|x·y| + γ²_{n+16} Σ|x_i y_i| (Dot2 of Ogita, Rump and Oishi, 2005)."""
    high = low = zeros_for(x)
    for i in range(0, len(x), DOUBLES):
        product = load(x, i) * load(y, i)
        high, lost = two_sum(high, product)
        low += lost + fused_multiply_add(load(x, i), load(y, i), -product)
    value = rest = 0.0
    for k in range(DOUBLES):
        value, dropped = two_sum(value, lane(high, k))
        rest += dropped + lane(low, k)
    return value + rest


@step
def eliminates(A: Floats, order: int) -> bool:
    """Whether symmetric elimination of A's upper triangle meets only positive pivots. Destroys A.

    If so, A + ΔA is positive semidefinite for some |ΔA_jk| ≤ γ_{order+3} √(A_jj A_kk), as for Cholesky's
    method (Higham, chapter 10). So ξᵀAξ ≥ −γ_{order+3} · order · trace(A) whenever all |ξ_j| ≤ 1.
    """
    for k in range(order):
        pivot = A[k, k]
        if not 0 < pivot < math.inf:
            return False
        for j in range(k + 1, order):
            factor = -A[k, j] / pivot
            for i in range(j & -lane_count(A), order, lane_count(A)):
                store(A, (j, i), multiply_add(factor, load(A, (k, i)), load(A, (j, i))))
    return True
