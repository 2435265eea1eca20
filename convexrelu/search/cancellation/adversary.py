"""The moment matrix Y of the worst neurons, which gives b and the metric of the iteration.

For a fixed C the best b is b_k = √(a_kᵀYa_k), for the Y ⪰ 0 of trace 1 that maximises Σb. That Y is a fixed
point of Y ← MYM/trace. Nothing here is trusted.
"""

import math

import numpy as np

from ...kernels.jit import step
from ...kernels.lanes import SINGLES, load, multiply_add, store
from ...kernels.products import add_product, clear_rows
from .state import Singles, Work, row_dot, subtract_row

_ACROSS = 0.05  # on a peak's face, the share of the trace that lies across the peak


@step
def measure(work: Work, p: int) -> float:
    """Set b and M for the current A and Y, and W to A/b. Returns half of Σb, which is below the bound."""
    A, W, u, value = work.A, work.W, work.sizes[1], 0.0
    clear_rows(W, u + 1)
    add_product(W, A, A.shape[1], 1, work.Y, u + 1, p)
    for k in range(u + 1):
        work.b[k] = row_dot(A, k, W, k)
    for k in range(0, u + 1, SINGLES):
        store(work.b, k, math.sqrt(abs(load(work.b, k))) + 1e-18)
    for k in range(u + 1):
        value += work.b[k]
        for j in range(0, A.shape[1], SINGLES):
            store(W, (k, j), load(A, (k, j)) * (np.float32(1) / work.b[k]))
    clear_rows(work.M, p)
    add_product(work.M, W, 1, W.shape[1], A, p, u + 1)
    return value / 2


@step
def _project_across(work: Work, B: Singles, p: int) -> float:
    """Project the symmetric B on the directions across the peak. Returns its trace."""
    peak, trace = work.peak, 1e-36
    for i in range(p):
        peak[1, i] = row_dot(B, i, peak, 0)
    subtract_row(peak, 1, np.float32(row_dot(peak, 0, peak, 1) / 2), peak, 0)
    for i in range(p):
        subtract_row(B, i, peak[0, i], peak, 1)
        subtract_row(B, i, peak[1, i], peak, 0)
        trace += B[i, i]
    return trace


@step
def move_adversary(work: Work, p: int, damping: float, mix: float, on_face: bool) -> None:
    """Y ← (1 − damping) Y + damping MYM/trace, and a share `mix` of I/p, so that no direction dies out.

    On a peak's face only the part across the peak moves.
    """
    Y, M, new, old_trace, trace = work.Y, work.M, work.product, 1 + mix, 1e-36
    for i in range(p):
        Y[i, i] += mix / p
    if on_face:
        old_trace = _project_across(work, Y, p)
        _project_across(work, M, p)
    clear_rows(work.spare, p)
    add_product(work.spare, Y, 1, Y.shape[1], M, p, p)
    clear_rows(new, p)
    add_product(new, work.spare, 1, Y.shape[1], M, p, p)
    for i in range(p):
        trace += new[i, i]
    share = _ACROSS if on_face else 1.0
    kept, added = share * (1 - damping) / old_trace, share * damping / trace
    for i in range(p):
        for j in range(0, Y.shape[1], SINGLES):
            store(Y, (i, j), multiply_add(kept, load(Y, (i, j)), added * load(new, (i, j))))
        if on_face:
            subtract_row(Y, i, np.float32((share - 1) * work.peak[0, i]), work.peak, 0)
    for i in range(p):  # rounding would otherwise grow an antisymmetric part
        for j in range(i):
            Y[i, j] = Y[j, i]
