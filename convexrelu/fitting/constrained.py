"""Least squares under a bound on the path norm, and interpolation with the least path norm."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import as_positive
from .loop import solve
from .penalised import checked_start, prepare, warn_if_uncertified
from .result import Fit


def fit_constrained(
    X: ArrayLike, y: ArrayLike, max_norm: float, *, start: Network | None = None, **keywords: Any
) -> Fit:
    """Minimise the mean squared error over networks with path norm at most `max_norm`.

    The `Fit`'s objective and bound are mean squared errors. If the constraint is slack, the result is the
    least-squares fit with the least path norm. `keywords` are those of `fit`.
    """
    problem, options, budget = prepare(X, y, keywords, max_norm=as_positive(max_norm, "max_norm"))
    return warn_if_uncertified(solve(problem, options, budget, checked_start(start, problem)), options)


def interpolate(X: ArrayLike, y: ArrayLike, *, start: Network | None = None, **keywords: Any) -> Fit:
    """Minimise the path norm over networks that pass through every sample of positive weight.

    The `Fit`'s objective and bound are path norms. Its network misses no target by more than 1e-8 of the
    largest |y|; if none that does is found in time, the objective is infinite. With loss="hinge" it is
    the maximum-margin network, whose every y·f(x) is at least 1. `start` and `keywords` are those of `fit`.
    """
    problem, options, budget = prepare(X, y, keywords)
    _refuse_conflicts(problem)
    start, to_beat = checked_start(start, problem), None
    if start is not None and not problem.settings.misfit(start):
        to_beat = start.balanced(problem.settings.free_biases)
    return warn_if_uncertified(solve(problem, options, budget, start, to_beat=to_beat), options)


def _refuse_conflicts(problem: Problem) -> None:
    Y, copy_of = problem.instance.Y, problem.copy_of
    differs = np.flatnonzero((Y[problem.instance.starts[copy_of]] != Y).any(axis=1))
    if len(differs):
        first, second = sorted(problem.order[[problem.instance.starts[copy_of[differs[0]]], differs[0]]])
        more = len(np.unique(copy_of[differs])) - 1
        others = f" (and {more} more such groups)" if more else ""
        raise ValueError(
            f"rows {first} and {second} of X are equal, but their targets differ{others}, so no function "
            "interpolates them; average them, or fit with lam or max_norm"
        )
