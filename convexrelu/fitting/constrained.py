"""Least squares under a bound on the path norm, and interpolation with the least path norm."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.validation import as_positive
from .loop import Run
from .penalised import prepare, warn_if_uncertified
from .result import Fit


def fit_constrained(X: ArrayLike, y: ArrayLike, max_norm: float, **keywords: Any) -> Fit:
    """Minimise the mean squared error over networks with path norm at most `max_norm`.

    The `Fit`'s objective and bound are mean squared errors. If the constraint is slack, the result is the
    least-squares fit with the least path norm. `keywords` are those of `fit`.
    """
    problem, options = prepare(X, y, keywords, max_norm=as_positive(max_norm, "max_norm"))
    return warn_if_uncertified(Run(problem, options)(), options)


def interpolate(X: ArrayLike, y: ArrayLike, **keywords: Any) -> Fit:
    """Minimise the path norm over networks that pass through every sample of positive weight.

    The `Fit`'s objective and bound are path norms. Its network misses no target by more than 1e-8 of the
    largest |y|; if none that does is found in time, the objective is infinite. `keywords` are those of `fit`.
    """
    problem, options = prepare(X, y, keywords)
    _refuse_conflicts(problem)
    return warn_if_uncertified(Run(problem, options)(), options)


def _refuse_conflicts(problem: Problem) -> None:
    conflicts = problem.distinct.X[problem.distinct.spread > 0]
    if len(conflicts):
        rows = np.flatnonzero((conflicts[0] == problem.X).all(axis=1) & (problem.weights > 0))
        first, second = rows[0], rows[np.argmax(problem.y[rows] != problem.y[rows[0]])]
        others = f" (and {len(conflicts) - 1} more such groups)" if len(conflicts) > 1 else ""
        raise ValueError(
            f"rows {first} and {second} of X are equal, but their targets differ{others}, so no function "
            "interpolates them; average them, or fit with lam or max_norm"
        )
