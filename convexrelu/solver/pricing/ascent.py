"""Local search for the unit neuron w with the largest score Σ_i ρ_i relu(z_i·w).

The score is linear between the hyperplanes z_i·w = 0, with gradient g = Σ_{on} ρ_i z_i. Its peaks lie on
a few hyperplanes with ρ_i < 0, which the search *holds*. Each step moves along the part of g that is
tangent to the sphere and to the held hyperplanes, as far as the line search says. When no such part is
left, a held hyperplane whose multiplier is out of range is released; if there is none, w is a peak. Only
peaks that score close to λ are located exactly.

The search sees only a band of rows (see `band`). A step that leaves the band is taken back, and tried again
in a wider one.

With many features, peaks are as plentiful as the local optima of a cut problem. A tabu search then goes on
from the first, forcing one positive sample across at a time.

With several outputs, ρ is the dual vector along a direction v, and climbs alternate with moves of v.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import kernel, step
from ...kernels.lanes import (
    DOUBLES,
    bits,
    claim,
    load,
    lowest_bit,
    multiply_add,
    own_zeros,
    padded_zeros,
    signed,
    store,
    total,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.linear import (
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
from ...kernels.rows import Rows
from .band import Band, Terrain, choose_band, distance, narrowest, row_of
from .line_search import minimise_along

_BOLD_STEPS = 2
_TENURE = 8
_MOST_TURNS = 12
_PRECISION = 20.0  # a search ends when its distance from λ is this many times what it could still gain
_ROOM = 4.0  # a band is this many times as wide as the step that it is for


class Plan(NamedTuple):
    """How to search from each of a list of starts."""

    lam: float
    max_steps: int
    first_bold: int  # from this start on, the first line searches look far, and forced flips follow
    flips: int
    overhead: int  # a step's fixed cost, in samples


class Climber(NamedTuple):
    """The state of one search. Each thread needs its own. Samples are numbered within the band."""

    band: Band
    size: NDArray[np.int64]  # one entry: how many samples the band holds
    rho: Floats
    side: Floats  # +1 on, −1 off, 0 held
    barred: Floats  # the last flip at which each sample may not be flipped again
    kinks: Floats
    jumps: Floats
    order: NDArray[np.uint32]
    v: Floats
    w: Floats
    before: Floats
    gradient: Floats
    direction: Floats
    parts: Floats
    held: NDArray[np.uint32]
    Q: Floats
    R: Floats

    @classmethod
    def for_rows(cls, rows: Rows, outputs: int) -> Climber:
        n, p = rows.Z.shape
        rho, side, barred, kinks, jumps = padded_zeros(5, n)
        order, held = own_zeros(len(rho), dtype=np.uint32), own_zeros(p, dtype=np.uint32)
        w, before, gradient, direction, parts = padded_zeros(5, p)
        by_sample = rho, side, barred, kinks, jumps, order
        by_feature = own_zeros(outputs), w, before, gradient, direction, parts, held, *qr_storage(p, p)
        return cls._make((Band.for_rows(rows), own_zeros(1, dtype=np.int64), *by_sample, *by_feature))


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
    add_multiple(me.gradient, change * me.rho[i], rows.by_row[row_of(me.band, i)])
    me.side[i] = side


@step
def _hold(rows: Rows, me: Climber, i: int, k: int) -> int:
    if k < len(rows.by_column) - 1:
        set_multiple(me.Q[k], 1.0, rows.by_row[row_of(me.band, i)])
        if append_column(me.Q, me.R, k, me.parts) > 0:
            _move(rows, me, i, 0.0)
            me.held[k] = i
            return k + 1
    return k


@step
def _begin(terrain: Terrain, me: Climber, width: float) -> int:
    """Choose a band, find each sample's side and the gradient, and hold the hyperplanes that w lies on."""
    rows, starts, zero = terrain.rows, me.band.starts, zeros_for(me.rho)
    size = me.size[0] = choose_band(terrain, me.band, me.w, me.v[0], width, me.gradient)
    for i in range(0, size, DOUBLES):
        at, rho = zero, zero
        for output in range(len(me.v)):
            rho = multiply_add(me.v[output], load(terrain.dual, (output, starts[i >> 3])), rho)
        for j in range(len(rows.by_column)):
            at = multiply_add(me.w[j], load(rows.by_column, (j, starts[i >> 3])), at)
        store(me.rho, i, rho)
        store(me.kinks, i, at)
        store(me.side, i, where(at > 0.0, zero + 1.0, zero - 1.0))
        store(me.jumps, i, where(at > 0.0, rho, zero))
    for j in range(len(rows.by_column)):
        even = odd = zero
        for i in range(0, size, DOUBLES):
            even, odd = odd, multiply_add(load(me.jumps, i), load(rows.by_column, (j, starts[i >> 3])), even)
        me.gradient[j] += total(even + odd)
    k, noise = 0, _noise(rows, me.w)
    for start in range(0, size, DOUBLES):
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
    for i in range(0, me.size[0], DOUBLES):
        at = rate = zero
        first = me.band.starts[i >> 3]
        for j in range(len(columns)):
            column = load(columns, (j, first))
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
    kinks = me.kinks[: me.size[0]]
    t, low, passed, on_kink = minimise_along(kinks, me.jumps, height * length**2, trial, me.order)
    if low > 0:
        for start in range(0, len(kinks), DOUBLES):
            crossed = bits(load(kinks, start) < low)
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
def _climb(terrain: Terrain, me: Climber, k: int, plan: Plan, bold_steps: int) -> tuple[int, int]:
    """Climb from me.w, with k hyperplanes held, or afresh if k is negative.

    Returns the number held at the end, and how many samples were visited in all.
    """
    rows, least = terrain.rows, narrowest(terrain, me.w)
    steps, visits, at_top, width = 0, 0, False, math.inf if bold_steps else least
    whole = False  # whether `length` is about all the slope there is, with none hidden by held hyperplanes
    while steps < plan.max_steps or k < 0:
        if k < 0:
            k, at_top = _begin(terrain, me, width), False
            visits += plan.overhead + me.size[0] + terrain.centres.shape[1] // 4
        score = dot(me.gradient, me.w)
        height = max(score, 0.1 * plan.lam)
        set_multiple(me.direction, 1.0, me.gradient)
        add_multiple(me.direction, -score, me.w)
        clear(me.parts)
        project_out(me.direction, me.Q, k, me.parts)
        length = math.sqrt(dot(me.direction, me.direction)) / height
        if at_top or k == len(rows.by_column) - 1 or not length > 1e-7:
            if not _release(rows, me, k):
                break
            k, at_top, whole = k - 1, False, True
            continue
        if (whole or k == 0) and steps >= bold_steps and _PRECISION * length**2 < abs(score / plan.lam - 1):
            break
        project_out(me.direction, me.Q, k, me.parts)  # again, or w would drift off the held hyperplanes
        set_multiple(me.direction, 1 / height, me.direction)
        set_multiple(me.before, 1.0, me.w)
        k, at_top = _advance(rows, me, k, height, length, steps < bold_steps)
        steps, visits, whole = steps + 1, visits + plan.overhead + me.size[0], False
        if not len(terrain.grain) or steps < bold_steps:
            continue
        wanted = max(least, _ROOM * distance(rows, me.w, me.before))
        if distance(rows, me.w, me.band.anchor) > width:
            set_multiple(me.w, 1.0, me.before)
            k, width = -1, _ROOM * width + 1e-300
        elif _ROOM * wanted < width:
            k, width = -1, wanted
    return k, visits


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


@step
def _turn_outputs(terrain: Terrain, me: Climber) -> float:
    """Move v to the best direction for w, and return the score there."""
    inner_products(terrain.rows.by_column, me.w, me.kinks)
    for i in range(0, len(me.kinks), DOUBLES):
        store(me.kinks, i, np.maximum(load(me.kinks, i), 0.0))
    squares = 0.0
    for output in range(len(me.v)):
        me.v[output] = dot(terrain.dual[output], me.kinks)
        squares += me.v[output] ** 2
    for output in range(len(me.v)):
        me.v[output] = me.v[output] / math.sqrt(squares) if squares > 0 else 1.0 * (output == 0)
    return math.sqrt(squares)


@step
def _take_features(terrain: Terrain, features: NDArray[np.int64]) -> None:
    """Make `rows` those features of the source, and its last."""
    rows = terrain.rows
    for j in range(len(features)):
        set_multiple(rows.by_column[j], 1.0, terrain.source[features[j]])
        extent = 0.0
        for i in range(unsigned(len(rows.by_row))):
            rows.by_row[i, j], extent = rows.by_column[j, i], max(extent, abs(rows.by_column[j, i]))
        rows.extent[j] = extent


@kernel
def climb_all(
    terrain: Terrain,
    me: Climber,
    plan: Plan,
    neurons: Floats,
    subsets: NDArray[np.int64],
    scores: Floats,
    queue: NDArray[np.int64],
) -> int:
    """Replace `neurons` by peaks of their scores. A sparse one acts on the features in its row of `subsets`.

    Threads share `queue`, which holds the next start to take and where to stop. Returns the samples visited.
    """
    p, c, visits, taken_for = len(terrain.rows.by_column), len(me.v), 0, -1
    while True:
        j = claim(queue)
        if j >= queue[1]:
            return visits
        for feature in range(subsets.shape[1]):
            if taken_for < 0 or subsets[j, feature] != subsets[taken_for, feature]:
                _take_features(terrain, subsets[j])
                taken_for = j
        clear(me.w)
        for feature in range(p):
            me.w[feature] = neurons[j, feature]
        for output in range(c):
            me.v[output] = neurons[j, p + output]
        set_multiple(me.w, 1 / math.sqrt(dot(me.w, me.w)), me.w)
        k, best, bold = -1, -math.inf, j >= plan.first_bold
        flips = plan.flips if bold else 0
        if flips:
            clear(me.barred)
        for turn in range(flips + 1 if c == 1 else _MOST_TURNS):
            k, taken = _climb(terrain, me, k, plan, _BOLD_STEPS if bold and not turn else 0)
            visits += taken + (plan.overhead + me.size[0] if turn else 0)
            score = before = dot(me.gradient, me.w)
            if c > 1:
                k, score = -1, _turn_outputs(terrain, me)
            if best < score < math.inf:
                best = scores[j] = score
                for feature in range(p):
                    neurons[j, feature] = me.w[feature]
                for output in range(c):
                    neurons[j, p + output] = me.v[output]
            if c > 1:
                if not _PRECISION * (score - before) > abs(score - plan.lam):
                    break
            elif turn == flips or not _flip(terrain.rows, me, k, max(score, 0.1 * plan.lam), turn):
                break
