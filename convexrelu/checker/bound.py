"""From a dual vector U and a proven P ≥ polar(U) to a lower bound on every network.

polar(U) is the largest ‖Σ_i U_i relu(w·x_i + b)‖ over the problem's neurons of norm 1. So the neurons of
any network have Σ_i U_i·f_i ≤ κP. With D(U) = Σ ω_i d(U_i/ω_i), the loss is at least D(sU) − s Σ U_i·f_i
for every s (see `losses`). Therefore

    penalised:      objective ≥ D(sU)            for 0 ≤ s ≤ λ/P;
    constrained:    loss ≥ D(sU) − s·max_norm·P   for any s ≥ 0;
    interpolation:  κ ≥ D(U)/P.

A decayed intercept c adds (λ/2)‖c‖² − s c·ΣU, which is at least −‖sΣU‖²/(2λ).

With free biases the columns of U sum to 0. A neuron whose kink is beyond all rows then scores as one whose
kink is at their edge, so polar is taken over |b| ≤ R‖w‖ on the centred rows, whose longest has length R.

Rounding: the U that certifies is within some δ of the stored one (see `free_terms` and `Loss.defect`).
That adds Σδ times the largest activation to P. Each term of D is concave, so it is at least its lesser
value at U ± δ; widening δ covers the rounding of its argument too. The allowance on the terms has room for
the last subtraction, and the one on P for a division by it.
"""

import math

import numpy as np

from .free_terms import FreeTerms, projection_distance
from .instance import Instance
from .rounding import TINY, Floats, exact_sum, gamma, lengths

GAP_FLOOR = 1e-14


def largest_activation(instance: Instance, free: FreeTerms) -> float:
    """The most that a neuron of norm 1 outputs on any row, and a hundredth more."""
    if instance.settings.free_biases:
        return 2.02 * float(lengths(instance.X - free.centre).max())
    return 1.01 * math.hypot(lengths(instance.X).max(), instance.settings.bias)


def _distance(instance: Instance, free: FreeTerms, U: Floats) -> Floats:
    """δ."""
    weights, defect = instance.weights, instance.loss.defect(U, instance.Y)
    if free.unclear:
        return defect + np.inf
    if not free.columns.size:
        return defect
    room = weights * np.minimum(instance.loss.room(U / _usable(weights), instance.Y), instance.loss.most_room)
    return defect + projection_distance(free.columns, U, defect, np.where(weights > TINY, room, 0.0))


def _usable(weights: Floats) -> Floats:
    """A column to divide by. A weight near underflow has lost its digits, so its row's U must be 0."""
    return np.where(weights > TINY, weights, 1.0)[:, None]


def _dual_value(instance: Instance, free: FreeTerms, U: Floats, distance: Floats, s: float) -> float:
    """A lower bound on D(sU′), for every U′ within `distance` of U."""
    weights, size = _usable(instance.weights), np.abs(U) + distance
    if size[instance.weights <= TINY].any():
        return -math.inf
    T, reach = s * (U / weights), s * ((distance + gamma(8) * size) / weights) + TINY * (1 + s) * (size > 0)
    (below, low), (above, high) = (instance.loss.dual(T + side * reach, free.targets) for side in (-1, 1))
    errors = gamma(24) * np.maximum(low, high) + (np.abs(T) + reach) * free.target_errors
    terms = instance.weights[:, None] * (np.minimum(below, above) - errors)
    return exact_sum(terms) - TINY


def lower_bound(instance: Instance, free: FreeTerms, dual: Floats, polar: float, U: Floats) -> float:
    """A number that no network's objective is below, if `dual`, on the distinct rows, has that polar bound.

    U shares it out among each row's copies. What their sum misses of it counts as a distance too.
    """
    settings, starts = instance.settings, instance.starts
    with np.errstate(all="ignore"):
        distance = _distance(instance, free, U)
        copies = (np.concatenate((starts[1:], [len(U)])) - starts)[:, None]
        summing = gamma(copies - 1) * np.add.reduceat(np.abs(U), starts)
        missed = np.abs(np.add.reduceat(U, starts) - dual) + summing
        if moved := float(distance.sum() + missed.sum()):
            polar += moved * largest_activation(instance, free)
        polar, s, cost = polar * (1 + gamma(5)) + TINY, 1.0, 0.0
        if settings.lam is not None:
            # Staying under 1 leaves the rounding room at the edge of the dual's domain.
            s = max(min(1 - gamma(32), settings.lam / polar - TINY), 0.0)
        if settings.lam is not None and settings.intercept == "decayed":
            sums = np.abs([exact_sum(column) for column in U.T]) + 1.01 * distance.sum(axis=0)
            cost = float(np.square(s * sums / math.sqrt(settings.lam)).sum()) / 2
        if settings.max_norm is not None:
            gain = np.vdot(U, free.targets) - settings.max_norm * polar
            s = float(np.maximum(2 * gain / np.vdot(U, U / _usable(instance.weights)) / U.shape[1], 0.0))
            cost = (s * polar + TINY) * settings.max_norm
        bound = _dual_value(instance, free, U, distance, s) - cost * (1 + gamma(U.shape[1] + 16))
        if settings.kind == "interpolation":
            bound = bound / polar - TINY
    return bound if 0 < bound < math.inf and polar < math.inf else 0.0


def gap(instance: Instance, free: FreeTerms, objective: float, bound: float) -> float:
    """(objective − bound)/objective.

    So that a perfect regression can certify, the divisor is at least 1e-14 of the least loss without
    neurons. That loss is at least D(U) for any U, and the best is the residual of the free terms.
    """
    if objective in (bound, math.inf):
        return float(objective != bound)
    floor, c = 0.0, instance.Y.shape[1]
    is_regression = not instance.loss.classifies and instance.settings.kind != "interpolation"
    if is_regression and objective < GAP_FLOOR * np.square(free.targets).max():
        U = 2 / c * np.where(instance.weights > TINY, instance.weights, 0.0)[:, None] * free.targets
        with np.errstate(all="ignore"):
            floor = GAP_FLOOR * _dual_value(instance, free, U, _distance(instance, free, U), 1.0)
    divisor = floor if floor > objective else objective
    return (objective - bound) / divisor if divisor else -math.inf
