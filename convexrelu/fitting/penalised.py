"""The main entry point."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import as_positive
from ..search.design import Design
from .loop import Run
from .options import Options, split_keywords
from .result import Fit, Status, UncertifiedWarning


def fit(X: ArrayLike, y: ArrayLike, lam: float, *, start: Network | None = None, **keywords: Any) -> Fit:
    """Find the network of any width with the least  loss + (lam/2) Σ weights²,  and prove it.

    The data is used as given, in float64. A fit that cannot be certified warns, and still returns its
    best network and a true bound.

    Parameters
    ----------
    X, y
        One row, and one target, per sample. A flat `X` is one feature.
    lam
        The weight decay.
    start
        A network to begin from.
    sample_weight
        Non-negative; only their ratios matter.
    loss
        "squared" (the default), or "logistic" for y in {−1, 1} or {0, 1}.
    intercept
        An output bias: None (the default), "free" or "decayed".
    skip, free_biases
        A free linear term; unpenalised hidden biases. Each implies a free intercept.
    method
        "adaptive" (the default) generates the activation patterns that matter. "enumerate" solves over
        all of them, and "sample" over `n_patterns` random ones (1000 by default).
    solver
        "native", or "clarabel" to solve over a list of patterns through cvxpy.
    tol
        The relative gap that counts as certified; 1e-6 by default.
    prove
        False skips the proof and its warning.
    effort
        A budget of counted work; 1, the default, is about 30 s on one core. The result does not depend on
        `n_jobs` or on the load of the machine.
    time_limit
        Seconds, compilation excluded. Replaces `effort`.
    n_jobs
        As in joblib.
    seed
        For the random starts of the search for neurons, and for sampled patterns.
    verbose
        True prints progress to standard error; a function is called with each `Progress` instead.
    """
    problem, options = prepare(X, y, keywords, lam=as_positive(lam, "lam"))
    if start is not None and (not isinstance(start, Network) or start.n_features != problem.X.shape[1]):
        raise ValueError(f"start must be a Network with {problem.X.shape[1]} features, not {start!r}")
    return warn_if_uncertified(Run(problem, options)(start), options)


def prepare(X: ArrayLike, y: ArrayLike, keywords: dict[str, Any], **aim: float) -> tuple[Problem, Options]:
    """Validate an entry point's arguments. `aim` is its lam or max_norm, if it has either."""
    settings, options = split_keywords(keywords)
    problem = Problem(X, y, **aim, **settings)
    if options.solver == "clarabel" and problem.settings.kind != "penalised":
        raise ValueError("solver='clarabel' solves only the penalised problem; use solver='native'")
    if problem.settings.skip and problem.settings.loss == "logistic":
        _refuse_separable(problem)
    return problem, options


def _refuse_separable(problem: Problem) -> None:
    """A free linear term that lowers some rows' loss, and raises none, can grow for ever."""
    from scipy.optimize import linprog

    columns, target = Design(problem).free_columns, problem.distinct.target
    columns = columns / np.abs(columns).max(axis=0)
    margins = np.concatenate((columns[target > -1], -columns[target < 1]))
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    if best.success and -best.fun > 1e-6:
        raise ValueError(
            "the classes are linearly separable (ties on the boundary aside), so with skip=True the linear "
            "term grows without limit and no minimiser exists; use skip=False"
        )


def warn_if_uncertified(result: Fit, options: Options) -> Fit:
    if not result.certified and (options.prove or result.status is Status.INTERRUPTED):
        warnings.warn(result.advice, UncertifiedWarning, stacklevel=3)
    return result
