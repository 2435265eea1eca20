"""Proposes the C that `bound` checks. Nothing here is trusted, and it runs in float32.

C and Y (see `adversary`) play against each other, and the bound is only good if neither overshoots. Each
iteration extrapolates C, moves Y a little, and sweeps the rows of C once, a block at a time. A row takes a
gradient step in the metric Y, and is projected back in the metric 1/b. Now and then the columns outside a
row compete for its slots.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ...kernels.jit import step
from ...kernels.lanes import (
    SINGLES,
    bits,
    lane,
    load,
    lowest_bit,
    multiply_add,
    store,
    unsigned,
    where,
    zeros_for,
)
from ...kernels.products import add_product, clear_rows, gather, gathered_dots
from ..tree import DEPTH
from .adversary import measure, move_adversary
from .state import CAUTION, Data, Singles, Work, entry_count, place, row_dot, subtract_block, subtract_row

VALUE, WEIGHT, PART = range(3)
TAU, UP, DOWN = range(3)

_MOMENTUM = 0.87
_DAMPING = 0.15  # of Y's step; at 0.5 the game oscillates
_FLOOR = 0.15  # of the mean b: a column that is cancelled exactly must still be able to move
_HEAD_SHARE = 0.3  # every row of a block moves a_0 at once, so each must move it less
_ADMITTED = 4  # the most columns that enter a row at once


@step
def _extrapolate(now: Singles, before: Singles, count: int, momentum: float) -> None:
    for s in range(0, count, SINGLES):
        current = load(now, s)
        store(now, s, multiply_add(momentum, current - load(before, s), current))
        store(before, s, current)


@step
def _shrink(block: Singles, theta: Any, room: Any, growth: Any) -> tuple[Any, Any]:
    """Take θ·weight from each part, so that a row's total is at most room + θ·growth.

    Each row's θ is found by Newton's method, from its last value. Returns it, and the totals.
    """
    zero = mass = zeros_for(block)
    for _ in range(8):
        mass, rate = zero, growth
        for s in range(block.shape[1]):
            weight = abs(load(block, (WEIGHT, s)))
            over = multiply_add(-theta, weight, load(block, (PART, s)))
            mass += np.maximum(over, zero)
            rate += where(over > 0.0, weight, zero)
        allowed = multiply_add(theta, growth, room)
        off = bits(where(theta > 0.0, abs(mass - allowed), mass - allowed) > 0.1 * allowed)
        theta = where(rate > 0.0, np.maximum(theta + (mass - allowed) / rate, zero), 0.5 * theta)
        if not off:
            break
    mass = zero
    for s in range(block.shape[1]):
        left = np.maximum(multiply_add(-theta, abs(load(block, (WEIGHT, s))), load(block, (PART, s))), zero)
        store(block, (PART, s), left)
        mass += left
    scale = where((mass > room) & (growth <= 0.0), room / mass, 1.0)
    for s in range(block.shape[1]):
        store(block, (PART, s), scale * load(block, (PART, s)))
    return theta, scale * mass


@step
def _project(work: Work, r: int, theta: Any) -> Any:
    """Make the block feasible. A fixed sample has no capacity: its entry in a_0 pays for the others."""
    block, side, head = work.block, load(work.row_side, r), load(work.block, (VALUE, 0))
    fixed = abs(side) > 0.0
    room, growth = load(work.capacity, r) - side * head, where(fixed, load(block, (WEIGHT, 0)), 0.0)
    store(block, (VALUE, 0), where(fixed, 0.0, head))
    for s in range(block.shape[1]):
        store(block, (PART, s), abs(load(block, (VALUE, s))))
    theta, mass = _shrink(block, theta, room, growth)
    for s in range(block.shape[1]):
        size = load(block, (PART, s))
        store(block, (VALUE, s), where(load(block, (VALUE, s)) < 0.0, -size, size))
    head = -side * np.maximum(multiply_add(theta, growth, room), mass)
    store(block, (VALUE, 0), where(fixed, head, load(block, (VALUE, 0))))
    return theta


@step
def _project_on_face(work: Work, r: int, theta: Any) -> Any:
    """The same on a peak's face, where the entry in a_0 is whatever makes Σ σ_k C_k = τ."""
    block, zero = work.block, zeros_for(work.block)
    head, up, down = load(work.face, (TAU, r)), load(work.face, (UP, r)), load(work.face, (DOWN, r))
    store(block, (VALUE, 0), 0.0)
    way = where(up >= down, zero + 1.0, -1.0)
    for turn in range(2):  # most rows have room for one sign only, which keeps its θ
        for s in range(block.shape[1]):
            value = way * load(block, (VALUE, s))
            store(block, (PART, s), np.maximum(where(load(block, (WEIGHT, s)) < 0.0, -value, value), zero))
        room = where(way > 0.0, up, down)
        found, mass = _shrink(block, where(room > 0.0, zero if turn else theta, 0.0), room, zero)
        theta, head = theta if turn else found, head - way * mass
        for s in range(block.shape[1]):
            value, sides = load(block, (VALUE, s)), where(load(block, (WEIGHT, s)) < 0.0, -way, way)
            store(block, (VALUE, s), where(value * sides > 0.0, sides * load(block, (PART, s)), value))
        way = -way
    store(block, (VALUE, 0), head)
    return theta


@step
def _step_block(data: Data, work: Work, node: Singles, r: int, on_face: bool) -> None:
    block, entries, first, pull = work.block, node[data.entries_at :], place(data, r, 0), zeros_for(node)
    for s in range(data.slots):
        at = first + s * SINGLES
        change, weight = (
            gathered_dots(work.A, work.steps, work.columns, at),
            gather(work.weights, work.columns, at),
        )
        if s == 0:
            pull = change / weight if on_face else pull  # there, a change of any entry is taken from a_0's
            change, weight = _HEAD_SHARE * change, _HEAD_SHARE * weight
        store(block, (VALUE, s), multiply_add(-pull, weight, load(entries, at) + change))
        store(block, (WEIGHT, s), weight)
    theta = load(node, data.theta_at + r)
    store(node, data.theta_at + r, _project_on_face(work, r, theta) if on_face else _project(work, r, theta))
    for s in range(data.slots):
        at = first + s * SINGLES
        store(work.changes, s * SINGLES, load(block, (VALUE, s)) - load(entries, at))
        store(entries, at, load(block, (VALUE, s)))
    subtract_block(work, work.A, work.changes, len(work.changes), first, data.turned, r)


@step
def _admit(data: Data, work: Work, node: Singles, r: int, start: int, on_face: bool) -> None:
    """Give the best column of each part of the window the slot that matters least, in each row."""
    scores, entries, keys, zero = work.scores, node[data.entries_at :], work.block[VALUE], zeros_for(node)
    p, u, first, theta = len(data.axes), work.sizes[1], place(data, r, 0), load(node, data.theta_at + r)
    for j in range(p):
        for q in range(SINGLES):
            work.steps_across[j, q] = work.steps[q, j]
    count = min(data.window, u - start)
    clear_rows(scores, count)
    add_product(scores, work.candidates, work.A.shape[1], 1, work.steps_across, count, p)
    for s in range(1, data.slots):
        at = first + s * SINGLES
        size = abs(load(entries, at)) + abs(load(work.before, at))
        store(keys, s, size / (abs(gather(work.weights, work.columns, at)) + 1e-30))
        for q in range(SINGLES):  # a column that is there already does not compete
            k = unsigned(work.columns[unsigned(at + q)] - start)
            scores[min(k, unsigned(count)), unsigned(q)] = 0.0
    up, down = zero + 1.0, zero - 1.0
    if on_face:
        up, down = (
            where(load(work.face, (UP, r)) > 0.0, up, 0.0),
            where(load(work.face, (DOWN, r)) > 0.0, down, 0.0),
        )
    for part in range(_ADMITTED):
        best, column, here = theta, zero, zero + (start + part)
        for k in range(part, count, _ADMITTED):
            score = np.maximum(up * load(scores, k), down * load(scores, k))
            best, column, here = np.maximum(score, best), where(score > best, here, column), here + _ADMITTED
        least, slot = best - theta, zero
        for s in range(1, data.slots):
            least, slot = np.minimum(load(keys, s), least), where(load(keys, s) < least, zero + s, slot)
        admitted = bits(slot > 0.0)
        while admitted:
            q = lowest_bit(admitted)
            admitted &= admitted - 1
            s = int(lane(slot, q))
            at = first + s * SINGLES + q
            if keys[s, q] > 0:
                subtract_row(work.A, work.columns[at], -entries[at], work.N, r + q)
                subtract_row(work.A_before, work.columns[at], -work.before[at], work.N, r + q)
            node[data.columns_at + at], work.columns[at] = lane(column, q), int(lane(column, q))
            entries[at], work.before[at], keys[s, q] = 0.0, 0.0, lane(best, q)


@step
def _sweep(data: Data, work: Work, node: Singles, floor: float, start: int, on_face: bool) -> None:
    """Unless `start` is negative, the window of columns from there competes for slots."""
    u, rows, p, width = work.sizes[1], work.sizes[2], len(data.axes), work.A.shape[1]
    for k in range(u):
        work.weights[k] = 0.0 if work.side[k] else max(work.b[k], floor) * (work.signs[k] if on_face else 1.0)
    work.weights[u], work.weights[u + 1] = max(work.b[u], floor), 0.0
    for k in range(start, min(start + data.window, u) if start >= 0 else start):
        share, shift = (0.0, 0.0) if work.side[k] else (1 / work.weights[k], 1.0 if on_face else 0.0)
        for j in range(0, width, SINGLES):
            store(
                work.candidates, (k - start, j), share * load(work.A, (k, j)) - shift * load(work.W, (u, j))
            )
    for r in range(0, rows, SINGLES):
        clear_rows(work.steps, SINGLES)
        add_product(work.steps, work.N[r:], width, 1, work.Y, SINGLES, p)
        for q in range(SINGLES):
            length = np.float32(1 / (node[CAUTION] * abs(row_dot(work.N, r + q, work.steps, q)) + 1e-30))
            for j in range(0, width, SINGLES):
                store(work.steps, (q, j), length * load(work.steps, (q, j)))
        if start >= 0:
            _admit(data, work, node, r, start, on_face)
        _step_block(data, work, node, r, on_face)


@register_jitable
def iteration_work(rows: int, columns: int, p: int, slots: int, window: int) -> int:
    width = (p + SINGLES - 1) & -SINGLES
    products = width * p * (2 * columns + 2 * p + rows) + (p + 16) * window * rows
    return products // 64 + rows * (15 + slots * (48 + width) // 28 + min(window, 100))


@step
def iterate(data: Data, work: Work, node: Singles, age: int, mix: float, on_face: bool) -> tuple[float, int]:
    """One iteration, the node's `age`-th. Returns the value before its sweep, and the counted work."""
    u, rows, p, width = work.sizes[1], work.sizes[2], len(data.axes), work.A.shape[1]
    momentum = min(_MOMENTUM, age / (age + 3))
    _extrapolate(node[data.entries_at :], work.before, entry_count(data, rows), momentum)
    for k in range(u + 2):
        _extrapolate(work.A[k], work.A_before[k], width, momentum)
    value = measure(work, p)
    move_adversary(work, p, _DAMPING, mix, on_face)
    every = 8 if node[DEPTH] else 1 if age < 100 else 3  # a root starts with no columns
    competes = u >= data.slots and age % every == 0
    windows = (u + data.window - 1) // data.window
    start = (age // every + int(node[DEPTH])) % windows * data.window if competes else -1
    _sweep(data, work, node, _FLOOR * 2 * value / (u + 1), start, on_face)
    return value, iteration_work(rows, u, p, data.slots, data.window if competes else 0)
