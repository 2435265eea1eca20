"""A line search through the kinks of a piecewise quadratic, without sorting them all.

    φ(t) = c (t²/2 − t) − Σ_i jump_i · max(t − kink_i, 0),    0 ≤ t ≤ 1.

Vector passes narrow a bracket that holds a local minimum; only the few kinks inside it are sorted.
"""

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.jit import step
from ...kernels.lanes import DOUBLES, bits, load, lowest_bit, multiply_add, total, where, zeros_for

_FEW = 12


@step
def _probe(kinks: Floats, jumps: Floats, c: float, t: float) -> tuple[float, float, float]:
    """φ(t), the sum of the jumps before t, and their number."""
    zero = jumped = moment = count = zeros_for(kinks)
    for i in range(0, len(kinks), DOUBLES):
        beyond = t - load(kinks, i)
        jump = where(beyond > 0.0, load(jumps, i), zero)
        jumped += jump
        moment = multiply_add(jump, beyond, moment)
        count = where(beyond > 0.0, count + 1.0, count)
    return c * t * (t / 2 - 1) - total(moment), total(jumped), total(count)


@step
def _sorted_between(kinks: Floats, low: float, high: float, order: NDArray[np.uint32]) -> int:
    count = 0
    for start in range(0, len(kinks), DOUBLES):
        at = load(kinks, start)
        inside = bits((at >= low) & (at < high))
        while inside:
            i, slot = start + lowest_bit(inside), count
            inside &= inside - 1
            while slot > 0 and kinks[order[slot - 1]] > kinks[i]:
                order[slot] = order[slot - 1]
                slot -= 1
            order[slot] = i
            count += 1
    return count


@step
def minimise_along(
    kinks: Floats, jumps: Floats, c: float, trial: float, order: NDArray[np.uint32]
) -> tuple[float, float, int, bool]:
    """Find a local minimum of φ, looking first at `trial`.

    Returns (t, low, passed, on_kink): the step passes every kink below `low` and those of
    order[:passed]; if `on_kink`, it ends on order[passed].
    """
    low, value, jumped, before = 0.0, 0.0, 0.0, 0.0
    high, inside = 1.0, np.inf
    for _ in range(60):
        lower, sum_there, count = _probe(kinks, jumps, c, trial)
        if trial < 1 and c * (trial - 1) < sum_there and lower <= value:
            inside -= count - before
            low, value, jumped, before = trial, lower, sum_there, count
        else:
            high, inside = trial, count - before
        if inside <= _FEW or high - low <= 1e-9 * high:
            break
        trial = min(4 * low, 1.0) if inside == np.inf else low + (high - low) * (0.5 if low > 0 else 0.25)
    found = _sorted_between(kinks, low, high, order)
    best, t, passed, on_kink, start = np.inf, low, 0, False, low
    for q in range(found + 1):
        end = kinks[order[q]] if q < found else high
        vertex = 1 + jumped / c
        stop = min(max(vertex, start), end)
        there = value + c * (stop - start) * ((stop + start) / 2 - vertex)
        if q == found or vertex < end:
            if there < best:
                best, t, passed, on_kink = there, stop, q, False
            if q == found:
                break
        value += c * (end - start) * ((end + start) / 2 - vertex)
        jumped += jumps[order[q]]
        if vertex >= end >= 1 + jumped / c and value < best:
            best, t, passed, on_kink = value, end, q, True
        start = end
    return t, low, passed, on_kink
