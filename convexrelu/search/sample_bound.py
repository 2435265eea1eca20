"""The bound that closes one node of the search over samples.

A node has switched some positive samples on or off. Each of the other u has a sign σ_k = ±1, and σ_0 = 1.
Give sample j the multiplier c_j = C_j·σ. Then ρ_j relu(t) ≤ c_j t wherever the node allows t, provided

    undecided, with its own column k:  C_j0 = C_jk = ρ_j/2 and the rest 0;
    negative: c_j ∈ [ρ_j, 0];    switched on: c_j ≥ ρ_j;    switched off: c_j ≤ 0;    for every σ.

So the node's scores are at most max ‖Aσ‖ with A = ZᵀC, and that is at most √ΣD if Diag(D) − AᵀA is positive
semidefinite. `closes` checks all of this from C and D alone; `sample_descent` proposes them.

Rounding: a multiplier that may leave its interval by v is charged v‖z_j‖. A is off by at most
γ_n Σ_j ‖z_j‖‖C_j‖₁ on any σ. Forming AᵀA costs γ_p (u + 1) trace, and `eliminates` states its own error.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.validation import Floats
from ..kernels.jit import step
from ..kernels.lanes import DOUBLES, load, multiply_add, own_zeros, padded_zeros, store, total, zeros_for
from ..kernels.rows import Rows
from .rounding import EPS, SAFE, eliminates

UNDECIDED, NEGATIVE, ON, OFF = range(4)


class Node(NamedTuple):
    rho: Floats
    sign: float
    state: NDArray[np.int8]
    owner: NDArray[np.int64]  # the undecided sample of each column from 1 on
    C: Floats
    V: Floats
    width: int  # u + 1


class Relaxation(NamedTuple):
    """Scratch for one node. Columns from the node's `width` on are 0, up to a whole vector."""

    A: Floats
    H: Floats
    D: Floats
    A_before: Floats
    C_before: Floats
    G: Floats
    AV: Floats
    V_weighted: Floats
    eta: Floats
    row: Floats
    values: Floats

    @classmethod
    def for_size(cls, n: int, p: int, width: int) -> "Relaxation":
        A, A_before, G = padded_zeros(3, p, width)
        D, eta, row = padded_zeros(3, width)
        return cls(
            A,
            padded_zeros(width, width),
            D,
            A_before,
            padded_zeros(n, width),
            G,
            padded_zeros(p, DOUBLES),
            padded_zeros(DOUBLES, width),
            eta,
            row,
            own_zeros(8),
        )


@step
def mix_rows(out: Floats, factors: Floats, rows: Floats, count: int, width: int) -> None:
    """out[:width] = Σ_{k < count} factors[k] · rows[k, :width]."""
    for i in range(0, width, DOUBLES):
        one = two = three = four = zeros_for(out)
        for k in range(0, count - 3, 4):
            one = multiply_add(factors[k], load(rows, (k, i)), one)
            two = multiply_add(factors[k + 1], load(rows, (k + 1, i)), two)
            three = multiply_add(factors[k + 2], load(rows, (k + 2, i)), three)
            four = multiply_add(factors[k + 3], load(rows, (k + 3, i)), four)
        for k in range(count & -4, count):
            one = multiply_add(factors[k], load(rows, (k, i)), one)
        store(out, i, (one + two) + (three + four))


@step
def _charge(rows: Rows, node: Node) -> float:
    """What the multipliers' infeasibility and the rounding of A can add to a score."""
    rho, sign, state, owner, C, width = node.rho, node.sign, node.state, node.owner, node.C, node.width
    n, charge = len(rows.by_row), 0.0
    for k in range(1, width):
        if not C[owner[k], 0] == C[owner[k], k] == sign * rho[owner[k]] / 2:
            return math.inf
    for j in range(n):
        sums = zeros_for(C)
        for k in range(0, width, DOUBLES):
            sums += abs(load(C, (j, k)))
        size, weight = total(sums), sign * rho[j]
        swing = size - abs(C[j, 0])
        under = weight - (C[j, 0] - swing) if state[j] == NEGATIVE or state[j] == ON else 0.0
        over = C[j, 0] + swing if state[j] == NEGATIVE or state[j] == OFF else 0.0
        stray = swing - weight / 2 if state[j] == UNDECIDED else 0.0
        rounding = SAFE * (n + width + 8) * EPS * (size + abs(weight))  # not finite if any entry is not
        charge += (max(under, over, stray, 0.0) + rounding) * rows.lengths[j]
    return SAFE * charge


@step
def closes(rows: Rows, node: Node, work: Relaxation, threshold: float) -> bool:
    """The check, for the first `width` columns of C and entries of work.D. Leaves A = ZᵀC."""
    n, p, A, H = len(rows.by_row), len(rows.by_column), work.A, work.H
    C, width = node.C, node.width
    for j in range(p):
        mix_rows(A[j], rows.by_column[j], C, n, width)
    value = trace = 0.0
    for k in range(width):
        for i in range(k & -DOUBLES, width, DOUBLES):
            sums = zeros_for(A)
            for j in range(p):
                sums = multiply_add(-A[j, k], load(A, (j, i)), sums)
            store(H, (k, i), sums)
        trace -= H[k, k]
        H[k, k] += work.D[k]
        value += work.D[k]
    rounding = SAFE * EPS * width * (p * trace + (width + 6) * value)
    bound = math.sqrt(value + rounding) * (1 + 4 * EPS) + _charge(rows, node)
    return bound <= threshold and eliminates(H, width, DOUBLES)
