"""Fits along a decreasing sequence of λ, each starting from the one before."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import as_count, as_floats, as_positive
from ..kernels.budget import Budget
from ..solver.solver import Solver
from .incumbent import Incumbent
from .loop import solve
from .options import Options
from .penalised import prepare
from .result import Fit, UncertifiedWarning


def _lambda_max(solver: Solver, budget: Budget) -> float:
    with np.errstate(all="ignore"):
        top = solver.lambda_max(budget)
    # When the free terms fit the data alone, every λ gives width 0.
    return (
        top
        if top > 1e-14 * np.abs(solver.space.problem.instance.Y).max() * solver.space.radius + 1e-299
        else 1.0
    )


def lambda_max(X: ArrayLike, y: ArrayLike, **keywords: Any) -> float:
    """An estimate, by local search, of the least λ at which the optimum has no neurons.

    It is exact for one feature. `keywords` are those of `fit`.
    """
    problem, options, budget = prepare(X, y, keywords, lam=1.0)
    return _lambda_max(Solver(problem, options.seed), budget)


def _follow(problem: Problem, options: Options, lams: list[float], solver: Solver | None) -> list[Fit]:
    """The fits up to Ctrl-C, which loses none that is done even if it falls between two."""
    made: list[Fit] = []
    try:
        for lam in lams:
            # A fit over listed patterns goes on to the true optimum for its bound, so its state is no start.
            solver = Solver(problem, options.seed) if solver is None or options.lists_patterns else solver
            made.append(solve(problem.with_lam(lam), options, options.budget(), solver=solver))
            if made[-1].status is Status.INTERRUPTED:
                break
            solver = None if made[-1].status is Status.FAILED else solver
    except KeyboardInterrupt:
        if not made:
            raise
    return made


def _carried_over(last: Fit, lam: float, options: Options) -> Fit:
    incumbent = Incumbent(last.problem.with_lam(lam), replace(options, verbose=False), options.budget())
    incumbent.offer_network(last.network)
    incumbent.offer_certificate(last.certificate)
    return incumbent.result(Status.INTERRUPTED, "The path was interrupted before this lam.")


def fit_path(
    X: ArrayLike,
    y: ArrayLike,
    lams: ArrayLike | None = None,
    *,
    n_lams: int = 20,
    ratio: float = 1e-3,
    **keywords: Any,
) -> list[Fit]:
    """One `Fit` for each λ, in the order given, each with its own certificate.

    By default there are `n_lams` values, evenly spaced in the logarithm from `lambda_max` down to `ratio`
    times that. `keywords` are those of `fit`; `effort` and `time_limit` apply to each fit. After Ctrl-C,
    each λ that was not reached gets the last network found, a true bound, and the status `interrupted`.
    """
    (problem, options, budget), solver = prepare(X, y, keywords, lam=1.0), None
    if lams is None:
        if as_positive(ratio, "ratio") > 1:
            raise ValueError(f"ratio must be at most 1, not {ratio}")
        solver = Solver(problem, options.seed)
        lams = _lambda_max(solver, budget) * np.geomspace(1, ratio, as_count(n_lams, "n_lams"))
    values = as_floats(lams, "lams")
    if values.ndim != 1 or not len(values) or values.min() <= 0:
        raise ValueError("lams must be a non-empty sequence of positive numbers")
    order = np.argsort(-values, kind="stable")
    made = _follow(problem, options, values[order].tolist(), solver)
    # After Ctrl-C, the last network and certificate still say something true about each smaller λ.
    made += [_carried_over(made[-1], lam, options) for lam in values[order[len(made) :]].tolist()]
    fits = [made[k] for k in np.argsort(order)]
    short = [
        each for each in fits if not each.certified and (options.prove or each.status is Status.INTERRUPTED)
    ]
    if short:
        worst = max(short, key=lambda each: each.gap)
        message = (
            f"{len(short)} of {len(fits)} fits are not certified. At lam={worst.lam:.3g}: {worst.advice}"
        )
        warnings.warn(message, UncertifiedWarning, stacklevel=2)
    return fits
