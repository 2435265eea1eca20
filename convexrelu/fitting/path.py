"""Fits along a decreasing sequence of λ, each starting from the one before."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.validation import as_count, as_floats, as_positive
from ..kernels.budget import EFFORT, Budget
from ..solver.column_generation import Descent
from .loop import Run
from .options import Options
from .penalised import prepare
from .result import Fit, Status, UncertifiedWarning


def _lambda_max(problem: Problem, options: Options) -> float:
    top = Descent(problem, options.seed).lambda_max(
        Budget(options.effort * EFFORT, options.time_limit, options.n_jobs)
    )
    # When the free terms fit the data alone, every λ gives width 0.
    return top if top > 1e-13 * problem.zero_loss**0.5 + 1e-299 else 1.0


def lambda_max(X: ArrayLike, y: ArrayLike, **keywords: Any) -> float:
    """An estimate, by local search, of the least λ at which the optimum has no neurons.

    It is exact for one feature. `keywords` are those of `fit`.
    """
    return _lambda_max(*prepare(X, y, keywords, lam=1.0))


def _follow(problem: Problem, options: Options, lams: list[float]) -> Iterator[Fit]:
    descent = None
    for lam in lams:
        run = Run(problem.with_lam(lam), options, descent)
        result = run()
        yield result
        if result.status is Status.INTERRUPTED:
            return
        # A fit over listed patterns goes on to the true optimum for its bound, so its state is no start.
        descent = run.descent if options.method == "adaptive" and result.status is not Status.FAILED else None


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
    times that. `keywords` are those of `fit`; `effort` and `time_limit` apply to each fit. Ctrl-C returns
    the fits made so far.
    """
    problem, options = prepare(X, y, keywords, lam=1.0)
    if lams is None:
        if as_positive(ratio, "ratio") > 1:
            raise ValueError(f"ratio must be at most 1, not {ratio}")
        lams = _lambda_max(problem, options) * np.geomspace(1, ratio, as_count(n_lams, "n_lams"))
    values = as_floats(lams, "lams")
    if values.ndim != 1 or not len(values) or values.min() <= 0:
        raise ValueError("lams must be a non-empty sequence of positive numbers")
    order = np.argsort(-values, kind="stable")
    made = dict(zip(order.tolist(), _follow(problem, options, values[order].tolist()), strict=False))
    fits = [made[k] for k in sorted(made)]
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
