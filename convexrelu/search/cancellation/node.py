"""Close one node, find a violator in it, or choose the sample to split it on. Only `closes` decides."""

import math

import numpy as np

from ...kernels.jit import step
from ...kernels.lanes import SINGLES, load, store, unsigned
from ...kernels.linear import dot
from ...kernels.products import add_product, clear_rows
from ..rounding import eliminates
from ..tree import CLOSED, DEPTH, OPEN, SIGN, VIOLATED, WORK, Ledger, log_violator
from .adversary import measure, move_adversary
from .bound import closes, log_node
from .peaks import find_peak, repair
from .relaxation import iterate
from .state import (
    COLUMN,
    FIXED,
    Data,
    Singles,
    Work,
    entry_count,
    face_limits,
    form_columns,
    load_node,
    row_dot,
    subtract_row,
    swap_adversary,
)

MIX = 0.005
REFINEMENTS = 10
LEAST_PATIENCE = 20
"""With time for fewer iterations a node, only the roots are tried."""

_FACE_ITERATIONS = 10
_NEAR = 1.01  # a value this close to the threshold may be a peak's
_PEAK = 0.999  # the iteration cannot close a node that scores this much of the threshold


@step
def _widen(data: Data, work: Work, node: Singles) -> None:
    for s in range(unsigned(entry_count(data, work.sizes[2]))):
        work.exact_C[s] = node[unsigned(data.entries_at) + s]


@step
def _try_bound(data: Data, work: Work, node: Singles, ledger: Ledger) -> tuple[bool, float]:
    """Refine Y alone, by undamped steps, until the check is likely to pass or cannot. This changes Y."""
    u, p, goal, value = work.sizes[1], len(data.axes), ledger.threshold / data.longer, 0.0
    for _ in range(min(REFINEMENTS, data.patience + 1)):
        value = measure(work, p)
        ledger.counts[WORK] += work.A.shape[1] * p * (2 * u + 3 * p) // 80 + 6 * u
        if not value < goal:
            break
        for j in range(p):
            for k in range(0, work.M.shape[1], SINGLES):
                store(work.spare, (j, k), -load(work.M, (j, k)))
            work.spare[j, j] += 2 * goal * goal / value * (1 - 1e-4)
        if eliminates(work.spare, p):
            _widen(data, work, node)
            form_columns(data, work, node[SIGN], work.exact_A, data.rows.by_row, work.exact_C)
            for k in range(u + 1):
                work.exact_b[k] = work.b[k]
            ledger.counts[WORK] += work.A.shape[1] * (p * u // 30 + work.sizes[2] * data.slots // 6)
            return closes(data, work, data.theta, ledger.threshold), value
        move_adversary(work, p, 1.0, 0.0, False)
    return False, value


@step
def _choose_column(data: Data, work: Work) -> int:
    """The sample that is long, little cancelled, and nearly orthogonal to a_0, all in the metric Y.

    Also sets every sample's side for the neuron Y·a_0.
    """
    first, u, p, Z, pull = work.sizes[0], work.sizes[1], len(data.axes), data.turned, work.steps
    clear_rows(pull, 1)
    add_product(pull, work.A[u:], 0, 1, work.Y, 1, p)
    clear_rows(work.W, u)
    add_product(work.W, Z[first:], Z.shape[1], 1, work.Y, u, p)
    length, best, most = math.sqrt(abs(row_dot(pull, 0, work.A, u))) + 1e-30, OPEN, -math.inf
    for i in range(len(data.rho)):
        work.space.products[i] = row_dot(pull, 0, Z, i) / length
    for k in range(u):
        along, size = work.space.products[first + k], math.sqrt(abs(row_dot(work.W, k, Z, first + k)))
        work.signs[k] = work.side[k] if work.side[k] else math.copysign(1.0, along)
        mass = abs(data.rho[first + k]) * size
        gain = (
            max(size - abs(along), 0.0)
            * math.sqrt(mass * abs(data.rho[first + k]))
            * (work.b[k] + 0.1 * mass) ** 0.75
        )
        if work.side[k] == 0 and not gain <= most:
            best, most = k, gain
    return best


@step
def _close_at_peak(data: Data, work: Work, node: Singles, score: float, ledger: Ledger) -> tuple[bool, int]:
    """Iterate on the face of the peak that `find_peak` left. Says whether that closed, or where to split."""
    peak, rows = work.peak, work.sizes[2]
    for j in range(len(data.axes)):
        peak[0, j] = dot(data.axes[j], work.space.shortest) / score
    subtract_row(peak, 0, np.float32(1 - 1 / math.sqrt(row_dot(peak, 0, peak, 0))), peak, 0)
    for r in range((rows + SINGLES - 1) & -SINGLES):
        tau, up, down = face_limits(data, work, node[SIGN], r) if r < rows else (0.0, 0.0, 0.0)
        work.face[0, r], work.face[1, r], work.face[2, r] = tau, min(up, 1e9), min(down, 1e9)
    for age in range(_FACE_ITERATIONS if node[DEPTH] < work.sizes[1] else 0):
        ledger.counts[WORK] += iterate(data, work, node, age, 0.01, True)[1]
    _widen(data, work, node)
    column = repair(data, work, node[SIGN], score)
    ledger.counts[WORK] += rows * data.slots * (8 + work.A.shape[1] // 4)
    return closes(data, work, 1.0, ledger.threshold), column


@step
def _relax(data: Data, work: Work, node: Singles, ledger: Ledger) -> tuple[bool, float]:
    """Iterate until the node closes, or that looks hopeless. Also returns the score of any peak found."""
    depth, goal, history = int(node[DEPTH]), ledger.threshold / data.longer, work.history
    least, next_try = (7, 0) if depth == 0 else (20, 1) if depth <= 5 else (8, 1)
    value = lag = score = 0.0  # the damped Y understates the bound by about `lag`
    for age in range(data.patience + 1):
        if value + lag < goal and age >= next_try:
            swap_adversary(data, work, node, True)
            closed, refined = _try_bound(data, work, node, ledger)
            if closed:
                return True, 0.0
            next_try, lag = age + 3, max(refined, goal) - value if age else 0.0
            swap_adversary(data, work, node, False)
        lag *= 0.85
        hopeless = age >= least and value + lag - goal > max(5 * (history[(age - 7) % 8] - value), 0)
        last = hopeless or age == data.patience or depth == work.sizes[1]
        is_near = (last or age == least) and value < _NEAR * ledger.threshold
        if is_near and not score and data.patience >= LEAST_PATIENCE:
            _choose_column(data, work)
            score, spent = find_peak(data, work, node[SIGN])
            ledger.counts[WORK] += spent
        if last or score > _PEAK * goal:
            break
        value, spent = iterate(data, work, node, age, min(MIX, 0.3 * abs(value / goal - 1)), False)
        history[age % 8] = value
        ledger.counts[WORK] += spent
    return False, score


@step
def judge(data: Data, work: Work, node: Singles, ledger: Ledger) -> int:
    load_node(data, work, node)
    ledger.counts[WORK] += work.A.shape[1] * (
        work.sizes[2] * data.slots // 6 + work.sizes[1] * len(data.axes) // 16
    )
    (closed, score), theta, column = _relax(data, work, node, ledger), data.theta, OPEN
    if score > ledger.threshold:
        log_violator(ledger, work.space.shortest, node[SIGN])
        return VIOLATED
    if not closed:
        swap_adversary(data, work, node, True)
        if score > _PEAK * ledger.threshold / data.longer or node[DEPTH] == work.sizes[1]:
            theta, (closed, column) = 1.0, _close_at_peak(data, work, node, score + 1e-100, ledger)
        else:
            column = _choose_column(data, work)
    if closed:
        if len(ledger.moves):
            log_node(data, work, theta, ledger)
        return CLOSED
    node[COLUMN] = column
    can_split = column >= 0 and FIXED + node[DEPTH] < data.y_at and data.patience >= LEAST_PATIENCE
    return data.source[work.sizes[0] + column] if can_split else OPEN
