"""Local search for the unit neuron w with the largest score Σ_i ρ_i relu(z_i·w).

The score is linear between the hyperplanes z_i·w = 0, with gradient g = Σ_{on} ρ_i z_i. Its peaks lie on
a few hyperplanes with ρ_i < 0, which the search *holds*. Each step moves along the part of g that is
tangent to the sphere and to the held hyperplanes, as far as the line search says. When no such part is
left, a held hyperplane whose multiplier is out of range is released; if there is none, w is a peak.

With many features, peaks are as plentiful as the local optima of a cut problem. A tabu search then goes on
from the first, forcing one positive sample across at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..compiled.jit import kernel, step
from ..compiled.lanes import (
    DOUBLES,
    bits,
    load,
    lowest_bit,
    multiply_add,
    padded_zeros,
    signed,
    store,
    total,
    where,
    zeros_for,
)
from ..compiled.linear import (
    add_multiple,
    append_column,
    clear,
    dot,
    inner_products,
    project_out,
    qr_storage,
    remove_column,
    set_multiple,
    solve_upper,
)
from ..compiled.rows import Rows
from .line_search import minimise_along

_TENURE = 8


class Climber(NamedTuple):
    """The state of one search. Each thread needs its own."""

    rho: Floats
    side: Floats  # +1 on, −1 off, 0 held
    barred: Floats  # the last flip at which each sample may not be flipped again
    kinks: Floats
    jumps: Floats
    order: NDArray[np.uint32]
    w: Floats
    gradient: Floats
    direction: Floats
    parts: Floats
    held: NDArray[np.uint32]
    Q: Floats
    R: Floats

    @classmethod
    def for_rows(cls, rows: Rows) -> "Climber":
        n, p = rows.Z.shape
        rho, side, barred, kinks, jumps = padded_zeros(5, n)
        w, gradient, direction, parts = padded_zeros(4, p)
        order, held = np.zeros(len(rho), np.uint32), np.zeros(p, np.uint32)
        return cls(
            rho, side, barred, kinks, jumps, order, w, gradient, direction, parts, held, *qr_storage(p, p)
        )


@step
def _noise(rows: Rows, w: Floats) -> float:
    """The size below which z_i·w is taken for 0."""
    reach = 0.0
    for j in range(len(rows.extent)):
        reach += abs(w[j]) * rows.extent[j]
    return 3e-14 * reach


@step
def _move(rows: Rows, me: Climber, i: int, side: float) -> None:
    """Put sample i on the given side, keeping the gradient in step."""
    change = (1.0 if side > 0 else 0.0) - (1.0 if me.side[i] > 0 else 0.0)
    add_multiple(me.gradient, change * me.rho[i], rows.by_row[i])
    me.side[i] = side


@step
def _hold(rows: Rows, me: Climber, i: int, k: int) -> int:
    if k < len(rows.by_column) - 1:
        set_multiple(me.Q[k], 1.0, rows.by_row[i])
        if append_column(me.Q, me.R, k, me.parts) > 0:
            _move(rows, me, i, 0.0)
            me.held[k] = i
            return k + 1
    return k


@step
def _begin(rows: Rows, me: Climber) -> int:
    """Find each sample's side and the gradient, and hold the hyperplanes that w already lies on."""
    inner_products(rows.by_column, me.w, me.kinks)
    zero = zeros_for(me.rho)
    for i in range(0, len(me.rho), DOUBLES):
        on = load(me.kinks, i) > 0.0
        store(me.side, i, where(on, zero + 1.0, zero - 1.0))
        store(me.jumps, i, where(on, load(me.rho, i), zero))
    for j in range(len(rows.by_column)):
        me.gradient[j] = dot(me.jumps, rows.by_column[j])
    k, noise = 0, _noise(rows, me.w)
    for start in range(0, len(me.rho), DOUBLES):
        near = bits((abs(load(me.kinks, start)) < noise) & (load(me.rho, start) < 0.0))
        while near:
            k = _hold(rows, me, start + lowest_bit(near), k)
            near &= near - 1
    return k


@step
def _release(rows: Rows, me: Climber, k: int) -> bool:
    """Release the held hyperplane whose multiplier is furthest outside [0, 1], if any is."""
    solve_upper(me.R, k, me.parts)
    worst, out, side = 1e-9, -1, 0.0
    for s in range(k):
        share = -me.parts[s] / me.rho[me.held[s]]
        if abs(share - 0.5) - 0.5 > worst:
            worst, out, side = abs(share - 0.5) - 0.5, s, 1.0 if share > 0.5 else -1.0
    if out < 0:
        return False
    _move(rows, me, signed(me.held[out]), side)
    remove_column(me.Q, me.R, k, out)
    for s in range(out, k - 1):
        me.held[s] = me.held[s + 1]
    return True


@step
def _find_kinks(rows: Rows, me: Climber, length: float) -> float:
    """Where w + t·direction crosses each hyperplane. Returns a step that passes only a few of them."""
    columns, zero = rows.by_column, zeros_for(me.rho)
    nearest, noise = zero + 1.0, _noise(rows, me.direction)
    for i in range(0, len(me.rho), DOUBLES):
        at = rate = zero
        for j in range(len(columns)):
            column = load(columns, (j, i))
            at = multiply_add(me.w[j], column, at)
            rate = multiply_add(me.direction[j], column, rate)
        approaching = rate * load(me.side, i) < -noise
        kink = where(approaching, np.maximum(-at / rate, zero), 2.0)
        store(me.kinks, i, kink)
        store(me.jumps, i, load(me.rho, i) * abs(rate))
        nearest = where(kink * length > 1e-13, np.minimum(kink, nearest), nearest)
    return total(nearest) / DOUBLES


@step
def _advance(rows: Rows, me: Climber, k: int, height: float, length: float, bold: bool) -> tuple[int, bool]:
    """Take one step. Returns the number held, and whether the step ended at the top of its face."""
    near = _find_kinks(rows, me, length)
    trial = 1.0 if bold else near
    t, low, passed, on_kink = minimise_along(me.kinks, me.jumps, height * length**2, trial, me.order)
    if low > 0:
        for start in range(0, len(me.rho), DOUBLES):
            crossed = bits(load(me.kinks, start) < low)
            while crossed:
                i = start + lowest_bit(crossed)
                crossed &= crossed - 1
                _move(rows, me, i, -me.side[i])
    for q in range(passed):
        _move(rows, me, signed(me.order[q]), -me.side[me.order[q]])
    add_multiple(me.w, t, me.direction)
    set_multiple(me.w, 1 / math.sqrt(dot(me.w, me.w)), me.w)
    if on_kink:
        now_held = _hold(rows, me, signed(me.order[passed]), k)
        return now_held, now_held == k
    return k, t == 0


@step
def _climb(rows: Rows, me: Climber, k: int, scale: float, max_steps: int, bold_steps: int) -> tuple[int, int]:
    """Climb from me.w, with k hyperplanes held. Returns the number held at the end, and the steps taken."""
    steps, at_top = 0, False
    while steps < max_steps:
        score = dot(me.gradient, me.w)
        height = max(score, 0.1 * scale)
        set_multiple(me.direction, 1.0, me.gradient)
        add_multiple(me.direction, -score, me.w)
        clear(me.parts)
        project_out(me.direction, me.Q, k, me.parts)
        length = math.sqrt(dot(me.direction, me.direction)) / height
        if at_top or k == len(rows.by_column) - 1 or not length > 1e-7:
            if not _release(rows, me, k):
                break
            k, at_top = k - 1, False
            continue
        project_out(me.direction, me.Q, k, me.parts)  # again, or w would drift off the held hyperplanes
        set_multiple(me.direction, 1 / height, me.direction)
        k, at_top = _advance(rows, me, k, height, length, steps < bold_steps)
        steps += 1
    return k, steps


@step
def _flip(rows: Rows, me: Climber, k: int, height: float, turn: int) -> bool:
    """Force across the positive sample that should gain the most, or lose the least, by changing sides."""
    inner_products(rows.by_column, me.w, me.kinks)
    room, best, most = 1 - k / len(rows.by_column), -1, -math.inf
    for i in range(len(rows.by_row)):
        gain = me.rho[i] * (room * me.rho[i] * rows.lengths[i] ** 2 / (2 * height) - me.side[i] * me.kinks[i])
        if me.rho[i] > 0 and me.barred[i] <= turn and gain > most:
            best, most = i, gain
    if best >= 0:
        _move(rows, me, best, -me.side[best])
        me.barred[best] = turn + _TENURE
    return best >= 0


@kernel
def climb_all(
    rows: Rows,
    me: Climber,
    dual: Floats,
    neurons: Floats,
    scores: Floats,
    scale: float,
    max_steps: int,
    bold_steps: int,
    flips: int,
) -> int:
    """Replace each of `neurons` (a direction, then a sign) by a peak of its score against sign · dual.

    `scale` is a typical peak's height. The first `bold_steps` line searches look far, to leave poor
    peaks behind. Each search then goes on for `flips` forced flips. Returns the steps taken in all.
    """
    p, steps, sign = len(rows.by_column), 0, 0.0
    for j in range(len(neurons)):
        if neurons[j, p] != sign:
            sign = neurons[j, p]
            set_multiple(me.rho, sign, dual)
        clear(me.w)
        for c in range(p):
            me.w[c] = neurons[j, c]
        set_multiple(me.w, 1 / math.sqrt(dot(me.w, me.w)), me.w)
        k, best = _begin(rows, me), -math.inf
        clear(me.barred)
        for turn in range(flips + 1):
            k, taken = _climb(rows, me, k, scale, max_steps, 0 if turn else bold_steps)
            steps += 1 + taken
            score = dot(me.gradient, me.w)
            if best < score < math.inf:
                best = scores[j] = score
                for c in range(p):
                    neurons[j, c] = me.w[c]
            if turn == flips or not _flip(rows, me, k, max(score, 0.1 * scale), turn):
                break
    return steps
