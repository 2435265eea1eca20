"""The check that closes a node, from `exact_C` and `exact_b` alone. `checker.cancellation` derives it.

Rounding: each allowance is at least twice the checker's, so that it accepts whatever closes here.
`eliminates` leaves an error whose norm is at most γ_{p+3} times the trace.
"""

import math

from ...kernels.jit import step
from ...kernels.lanes import DOUBLES, SINGLES, bits, lane, load, lowest_bit, store, zeros_for
from ...kernels.products import add_product, clear_rows
from ..rounding import EPS, SAFE, eliminates
from ..tree import Ledger, log_entry
from .state import Data, Work, place


@step
def _charge(data: Data, work: Work) -> float:
    """What the rows' excess, and the rounding of A, can add to twice a score."""
    u, rows, n, charge, size = work.sizes[1], work.sizes[2], len(data.rho), 0.0, 0.0
    for i in range(n):
        size += 2 * abs(data.rho[i]) * data.reach[i]
    for first in range(0, (rows + SINGLES - 1) & -SINGLES, DOUBLES):
        masses, allowed = zeros_for(work.exact_C), True
        for slot in range(1, data.slots):
            at = place(data, first, slot)
            masses += abs(load(work.exact_C, at))
            used = bits(abs(load(work.exact_C, at)) > 0.0)
            while used:  # none may feed a column that the checker does not have
                k = work.columns[at + lowest_bit(used)]
                used, allowed = used & used - 1, allowed and k < u and work.side[k] == 0
        for q in range(DOUBLES):
            r, at = first + q, place(data, first + q, 0)
            i, side, mass, head = work.sample[r], work.row_side[r], lane(masses, q), work.exact_C[at]
            capacity = abs(data.rho[i]) if r < rows else 0.0
            charge += max(mass + side * head if side else mass + abs(head) - capacity, 0.0) * data.reach[i]
            size += (mass + abs(head)) * data.reach[i]  # not finite if any entry is not
            size += 0.0 if allowed and work.columns[at] == u else math.inf
    return 1.02 * (charge + 4 * SAFE * EPS * (2 * n + data.slots + 4) * size) + 1e-240


@step
def closes(data: Data, work: Work, theta: float, threshold: float) -> bool:
    """`exact_A` must be `form_columns` of `exact_C`; this destroys it."""
    u, p, A, W, M = work.sizes[1], len(data.axes), work.exact_A, work.exact_W, work.exact_M
    n, sum_b, trace = len(data.rho), 0.0, 0.0
    for k in range(u + 1):
        if not work.exact_b[k] >= 1e-100:
            return False
        sum_b += work.exact_b[k]
        A[k, p - 1] *= theta
        for j in range(0, A.shape[1], DOUBLES):
            store(W, (k, j), load(A, (k, j)) * (-1 / work.exact_b[k]))
    clear_rows(M, p)
    add_product(M, W, 1, W.shape[1], A, p, u + 1)
    room = (2 * threshold - _charge(data, work)) / (1.0 if theta == 1 else data.longer)
    level = room * room / sum_b
    for j in range(p):
        trace -= M[j, j]
    level -= SAFE * EPS * (3 * (n + 24) * (trace + level) + 16 * (p + 4) * p * level) + 1e-149
    for j in range(p):
        M[j, j] += level
    return room > 0 and eliminates(M, p)


@step
def log_node(data: Data, work: Work, theta: float, ledger: Ledger) -> None:
    first, u, n = work.sizes[0], work.sizes[1], len(data.rho)
    log_entry(ledger, 0, theta)
    for i in data.ranked:
        if 0 <= i - first < u and work.side[i - first] == 0:
            log_entry(ledger, 0, work.exact_b[i - first])
    log_entry(ledger, 0, work.exact_b[u])
    for r in range(work.sizes[2]):
        for slot in range(data.slots):
            at = place(data, r, slot)
            if work.exact_C[at] != 0:
                k = data.source[first + work.columns[at]] if slot else n
                log_entry(ledger, data.source[work.sample[r]] * (n + 1) + k, work.exact_C[at])
