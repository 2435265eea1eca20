"""Closing a node that holds a peak, whose score may be within a millionth of the threshold.

The iteration never gets that close, but it need not. At a peak w, let σ_k be each column's side, and τ_j
each row's multiplier. If every row has Σ_k σ_k C_jk = τ_j, and b_k = σ_k a_k·w > 0, then w is an eigenvector
of M, and the bound is exactly the peak's score, provided that no other eigenvalue is larger. So the iterate
is only repaired onto that face. Where that fails, the node is split, which lowers the other eigenvalues.

Nothing here is trusted.
"""

import math

from ...kernels.jit import step
from ...kernels.lanes import DOUBLES, SINGLES, load, multiply_add, total, zeros_for
from ...kernels.linear import dot, inner_products
from ...kernels.zonotope import shorten
from ..tree import OPEN
from .state import Data, Work, face_limits, form_columns, place


@step
def find_peak(data: Data, work: Work, sign: float) -> tuple[float, int]:
    """Climb within the node, from the sides in `work.signs`, and from `space.products` for negative samples.

    Leaves the peak in `work.space`. Returns its score, or 0 if it was not reached, and the counted work.
    """
    first, u, space, n = work.sizes[0], work.sizes[1], work.space, len(data.rho)
    spent, settled = 0, False
    for _ in range(8):
        for i in range(n):
            k, weight = i - first, sign * data.rho[i]
            if not 0 <= k < u:
                space.low[i], space.high[i] = weight, 0.0
                space.multipliers[i] = weight if space.products[i] > 0 else 0.0
                continue
            space.multipliers[i] = weight if work.signs[k] > 0 else 0.0
            space.low[i] = -math.inf if work.side[k] < 0 else space.multipliers[i]
            space.high[i] = math.inf if work.side[k] > 0 else space.multipliers[i]
        spent += shorten(data.rows, space, 0.0)
        inner_products(data.rows.by_column, space.shortest, space.products)
        settled = True
        for k in range(u):
            if work.side[k] == 0 and work.signs[k] * space.products[first + k] < 0:
                work.signs[k], settled = -work.signs[k], False
        if settled:
            break
    score = math.sqrt(dot(space.shortest, space.shortest)) if settled else 0.0
    return score, spent


@step
def _repair_rows(data: Data, work: Work, sign: float) -> None:
    """Scale each column by its `exact_b`, and each row's two parts down to what its multiplier allows."""
    C = work.exact_C
    for r in range(work.sizes[2]):
        (tau, most_up, most_down), up, down = face_limits(data, work, sign, r), 0.0, 0.0
        others = range(place(data, r, 1), place(data, r, data.slots), SINGLES)
        for at in others:
            C[at] *= work.exact_b[work.columns[at]]
            part = work.signs[work.columns[at]] * C[at]
            up, down = up + max(part, 0.0), down + max(-part, 0.0)
        up_share, down_share = (
            most_up / up if up > most_up else 1.0,
            most_down / down if down > most_down else 1.0,
        )
        for at in others:
            C[at] *= up_share if work.signs[work.columns[at]] * C[at] > 0 else down_share
        C[place(data, r, 0)] = tau - up_share * up + down_share * down


@step
def _kept_share(data: Data, work: Work, k: int, i: int, score: float) -> float:
    """How much of column k's cancellation to keep, so that ‖a across w‖²/(σ a·w) is least."""
    w, weight, A, Z = work.space.shortest, abs(data.rho[i]), work.exact_A, data.rows.by_row
    aa = ad = dd = zeros_for(w)
    for j in range(0, len(w), DOUBLES):
        a = load(A, (k, j))
        change = weight * load(Z, (i, j)) - a
        aa, ad, dd = multiply_add(a, a, aa), multiply_add(a, change, ad), multiply_add(change, change, dd)
    x = work.signs[k] * dot(A[k], w) / score
    y = abs(weight * work.space.products[i]) / score - x
    if not y > 0:
        return 1.0
    # With s = x + ty, the ratio is ‖a + t·change‖²/s − s, and a + t·change = e + s·change/y.
    ee = total(aa) - 2 * x / y * total(ad) + (x / y) ** 2 * total(dd)
    best = math.sqrt(max(ee, 0.0) / max(total(dd) / (y * y) - 1, 1e-30))
    return 1 - min(max((best - x) / y, 0.0), 1.0)


@step
def repair(data: Data, work: Work, sign: float, score: float) -> int:
    """Move `exact_C` onto the face of the peak that `find_peak` left, and set `exact_A` and `exact_b`.

    Returns the column that adds most to M across the peak.
    """
    first, u = work.sizes[0], work.sizes[1]
    for k in range(u + 2):
        work.exact_b[k] = 1.0
    for turn in range(2):
        _repair_rows(data, work, sign)
        form_columns(data, work, sign, work.exact_A, data.rows.by_row, work.exact_C)
        for k in range(u + 1):
            if turn:
                work.exact_b[k] = abs(dot(work.exact_A[k], work.space.shortest)) / score + 1e-14 * score
            elif k < u:
                work.exact_b[k] = _kept_share(data, work, k, first + k, score)
    worst, most = OPEN, -math.inf
    for k in range(u):
        across = dot(work.exact_A[k], work.exact_A[k]) / work.exact_b[k] - work.exact_b[k]
        if work.side[k] == 0 and not across <= most:
            worst, most = k, across
    return worst
