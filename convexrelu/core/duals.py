"""Between the solver's dual vector, which has a row for each distinct row, and the checker's bound."""

import numpy as np

from ..checker import bound
from ..checker.rounding import TINY
from .losses import HardMargin, Loss
from .problem import Problem
from .validation import Floats


def _loss(problem: Problem) -> Loss:
    is_margin = problem.settings.kind == "interpolation" and problem.settings.classifies
    return HardMargin() if is_margin else problem.loss


def row_dual(problem: Problem, dual: Floats) -> Floats:
    """`dual` shared out among each row's copies, and moved into the dual's domain."""
    rows, loss, Y = problem.instance, _loss(problem), problem.free_terms.targets
    usable, has_copies = (rows.weights > TINY)[:, None], len(dual) < len(Y)
    if not (has_copies or loss.classifies):
        return dual * usable
    T = dual / problem.distinct.weight[:, None]
    if has_copies:
        T = loss.share_out(T[problem.copy_of], problem.merged(Y)[problem.copy_of], Y)
    U = rows.weights[:, None] * loss.clip(T, Y)
    return np.where(
        usable & (np.abs(U) > 1e-250), U, 0.0
    )  # the allowance for underflow would leave the domain


def feasible(problem: Problem, dual: Floats) -> Floats:
    """A nearby vector in the dual's domain that meets the free terms' equalities but for rounding."""
    dual, rows, F = np.where(np.isfinite(dual), dual, 0.0), problem.instance, problem.free_terms.columns
    if not problem.settings.classifies:
        return dual
    U = row_dual(problem, dual)
    if F.size:
        weights, loss = np.maximum(rows.weights, TINY)[:, None], _loss(problem)
        weighted = F.T * (rows.weights * np.maximum(loss.room(U / weights, rows.Y), 0))
        U -= weighted.T @ np.linalg.lstsq(weighted @ F, F.T @ U, rcond=1e-15)[0]
        U = weights * loss.clip(U / weights, rows.Y)
    return np.add.reduceat(U, rows.starts)


def lower_bound(problem: Problem, dual: Floats, polar: float) -> float:
    """A number that no network's objective is below, if `polar` is proven for `dual`."""
    dual = dual.reshape(len(dual), -1)
    with np.errstate(all="ignore"):
        return bound.lower_bound(problem.instance, problem.free_terms, dual, polar, row_dual(problem, dual))
