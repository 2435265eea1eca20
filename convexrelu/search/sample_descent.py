"""Proposes the multipliers C and the diagonal D that `sample_bound` checks. Nothing here is trusted.

V, with unit rows of 8 entries, approximates the worst σ in the semidefinite relaxation of max ‖Aσ‖², and
D is its dual estimate. Each iteration improves V for the current A, then takes an accelerated sweep of
projected coordinate descent on C against the current V.
"""

import math

import numpy as np

from ..core.validation import Floats
from ..kernels.jit import step
from ..kernels.lanes import DOUBLES, load, multiply_add, store, total, where, zeros_for
from ..kernels.rows import Rows
from .sample_bound import NEGATIVE, ON, UNDECIDED, Node, Relaxation, closes, mix_rows

_ITERATIONS = 100


@step
def _improve_signs(work: Relaxation, V: Floats, width: int, threshold: float) -> float:
    """One step on V. Sets D, and returns its sum."""
    A, value = work.A, 0.0
    for j in range(len(A)):
        mix_rows(work.AV[j], A[j], V, width, DOUBLES)
    for k in range(width):
        pull, own = zeros_for(V), 0.0
        for j in range(len(A)):
            pull = multiply_add(A[j, k], load(work.AV, j), pull)
            own += A[j, k] ** 2
        pull -= own * load(V, k)
        length = math.sqrt(total(pull * pull))
        moved = pull + (length + 0.1 * threshold * math.sqrt(own) + 1e-9 * threshold**2) * load(V, k)
        store(V, k, moved * (1 / math.sqrt(total(moved * moved))))
        work.D[k] = own + length
        value += own + length
    return value


@step
def _extrapolate(now: Floats, before: Floats, momentum: float, width: int) -> None:
    for j in range(len(now)):
        for k in range(0, width, DOUBLES):
            current = load(now, (j, k))
            if momentum > 0:
                store(now, (j, k), multiply_add(momentum, current - load(before, (j, k)), current))
            store(before, (j, k), current)


@step
def _project(row: Floats, eta: Floats, width: int, centre: float, radius: float) -> None:
    """Move `row` to the nearest point, in the metric 1/eta, of the ℓ1 ball about centre · e_0."""
    row[0] -= centre
    theta, zero = 0.0, zeros_for(row)
    for _ in range(30):
        size = rate = zero
        for k in range(0, width, DOUBLES):
            left = abs(load(row, k)) - theta * load(eta, k)
            size += np.maximum(left, zero)
            rate += where(left > 0.0, load(eta, k), zero)
        over = total(size) - radius
        if not over > 1e-14 * radius:
            break
        theta += over / total(rate)
    for k in range(0, width, DOUBLES):
        value, cut = load(row, k), theta * load(eta, k)
        store(row, k, value - np.minimum(np.maximum(value, -cut), cut))
    row[0] += centre


@step
def _sweep(rows: Rows, node: Node, work: Relaxation, value: float, far: float) -> None:
    rho, sign, state, C, V, width = node.rho, node.sign, node.state, node.C, node.V, node.width
    p, G, row = len(rows.by_column), work.G, work.row
    for k in range((width + DOUBLES - 1) & -DOUBLES):
        work.eta[k] = work.D[k] / value + 1e-9 if k < width else 0.0
        for r in range(DOUBLES):
            work.V_weighted[r, k] = V[k, r] * work.eta[k] if k < width else 0.0
    for j in range(p):
        mix_rows(work.AV[j], work.A[j], V, width, DOUBLES)
        mix_rows(G[j], work.AV[j], work.V_weighted, DOUBLES, width)
    for i in range(len(rows.by_row)):
        if state[i] == UNDECIDED:
            continue
        z, weight = rows.by_row[i], sign * rho[i]
        mix_rows(row, z, G, p, width)
        for k in range(0, width, DOUBLES):
            store(row, k, multiply_add(-1 / rows.lengths[i] ** 2, load(row, k), load(C, (i, k))))
        if state[i] == NEGATIVE:
            _project(row, work.eta, width, weight / 2, -weight / 2)
        else:  # a half line, cut off far away
            _project(row, work.eta, width, weight + far if state[i] == ON else -far, far)
        for k in range(0, width, DOUBLES):
            change = load(row, k) - load(C, (i, k))
            store(C, (i, k), load(row, k))
            for j in range(p):
                store(G, (j, k), multiply_add(z[j], change, load(G, (j, k))))


@step
def close_node(rows: Rows, node: Node, work: Relaxation, threshold: float, patience: int) -> tuple[bool, int]:
    """Try for `patience` iterations at least. Returns whether the node closed, and after how many."""
    rho, C, V, width = node.rho, node.C, node.V, node.width
    n, goal, far, run = len(rows.by_row), threshold**2 * (1 - 1e-9), 0.0, 0
    for i in range(n):
        far = max(far, 16 * abs(rho[i]))
    for iteration in range(_ITERATIONS):
        for j in range(len(work.A)):
            mix_rows(work.A[j], rows.by_column[j], C, n, width)
        value = _improve_signs(work, V, width, threshold)
        if value < goal:
            for k in range(width):
                work.D[k] += (goal - value) * (0.9 * work.D[k] / (value + 1e-300) + 0.05 / width)
            if closes(rows, node, work, threshold):
                return True, iteration + 1
        run = run + 1 if iteration > 0 and value <= work.values[(iteration - 1) % 8] else 0
        work.values[iteration % 8] = value
        if iteration >= patience and not 10 * (work.values[(iteration - 5) % 8] - value) >= value - goal:
            return False, iteration + 1
        momentum = min(0.7, run / (run + 3))
        _extrapolate(C, work.C_before, momentum, width)
        _extrapolate(work.A, work.A_before, momentum, width)
        _sweep(rows, node, work, value + 1e-300, far)
    return False, _ITERATIONS
