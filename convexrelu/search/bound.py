"""From a dual vector u and a proven P ≥ polar(u) to a lower bound on every network.

Any network has |u·f| ≤ κP, and its loss is at least D(su) − s u·f for all s (see `losses`). So

    penalised:      objective ≥ D(su)            for 0 ≤ s ≤ λ/P;
    constrained:    loss ≥ D(su) − sMP           for any s ≥ 0;
    interpolation:  κ ≥ u·y / P.

A decayed intercept costs a further (s Σu)²/(2λ). With free terms, u is the exact projection described in
`free_terms`: its distance δ from the stored vector adds Σ δ_i max|z_i·w| to P, and since D is concave and
separable, each of its terms is at least its lesser value at u_i ± δ_i.

Rounding: sums are exactly rounded, and each term's error is stated by its loss.
"""

import math

import numpy as np

from ..core.problem import Problem
from ..core.validation import Floats
from .design import Design
from .free_terms import projection_distance
from .rounding import EPS, gamma


def _dual_value(design: Design, dual: Floats, distance: Floats | None, caution: float) -> float:
    """A lower bound on D at every vector within `distance` of `dual`."""
    rows, loss = design.rows, design.loss
    if distance is None:
        terms, sizes = loss.dual_terms(dual, rows)
    else:
        below, above = loss.dual_terms(dual - distance, rows), loss.dual_terms(dual + distance, rows)
        terms, sizes = np.minimum(below[0], above[0]), below[1] + above[1]
    error = caution * (16 * EPS * float(sizes @ (rows.copies + 8)) + 1e-300)
    return math.fsum(terms.tolist()) - error if math.isfinite(error) else -math.inf


def _bound(problem: Problem, design: Design, dual: Floats, polar: float, caution: float) -> float:
    settings, rows = problem.settings, design.rows
    room, distance = design.room(dual), None
    if design.linear.unclear or not room.min() >= 0:
        return 0.0
    if design.free_columns.size:
        distance = caution * projection_distance(design.free_columns, dual, room)
        if not np.isfinite(distance).all() or (
            design.loss.domain(rows) is not None and (2 * distance > room).any()
        ):
            return 0.0
        polar += float(distance.sum()) * (2 * design.radius if design.free_biases else design.radius + 1)
    polar = polar * (1 + 8 * caution * EPS) + 1e-300

    if settings.kind == "interpolation":
        doubt = 2 * caution * EPS * np.abs(dual) + (0 if distance is None else distance)
        return (math.fsum((dual * rows.target).tolist()) - 1.01 * float(doubt @ np.abs(rows.target))) / polar
    if settings.max_norm is None:
        scale, penalty = min(1.0, problem.lam / polar), 0.0
        if settings.intercept == "decayed":
            penalty = (scale * math.fsum(dual.tolist())) ** 2 / (2 * problem.lam)
    else:
        gain = float(dual @ rows.target) - settings.max_norm * polar
        scale = 2 * gain / float(dual @ (dual / rows.weight)) if gain > 0 else 0.0
        penalty = scale * settings.max_norm * polar
    value = _dual_value(design, scale * dual, None if distance is None else scale * distance, caution)
    return value - penalty - caution * gamma(8) * (penalty + abs(value))


def lower_bound(problem: Problem, design: Design, dual: Floats, polar: float, caution: float = 1.0) -> float:
    """A number that no network's objective is below, given that `polar` is proven for `dual`.

    `caution` multiplies the allowances. A fit reports its bound with more than 1, so that another
    machine, which rounds differently, can confirm it.
    """
    with np.errstate(all="ignore"):
        try:
            bound = _bound(problem, design, dual, polar, caution)
        except (ArithmeticError, np.linalg.LinAlgError):
            bound = 0.0
    # The dual vector 0 always counts: it shows the loss that repeated rows leave.
    has_floor = problem.settings.kind != "interpolation" and design.rows.spread.any()
    floor = _dual_value(design, np.zeros(len(dual)), None, caution) if has_floor else 0.0
    return max(value for value in (0.0, floor, bound) if math.isfinite(value))
