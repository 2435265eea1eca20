"""The main entry point."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import as_positive
from ..kernels.budget import Budget
from .loop import solve
from .options import Options, split_keywords
from .result import Fit, UncertifiedWarning


def fit(X: ArrayLike, y: ArrayLike, lam: float, *, start: Network | None = None, **keywords: Any) -> Fit:
    """Find the network of any width with the least  loss + (lam/2) Σ weights²,  and prove it.

    The data is used as given, in float64. A fit that cannot be certified warns, and still returns its
    best network and a true bound.

    Parameters
    ----------
    X, y
        One row, and one target, per sample. A flat `X` is one feature. Several columns of `y` are
        outputs that share one hidden layer.
    lam
        The weight decay.
    start
        A network to begin from.
    sample_weight
        Non-negative; only their ratios matter.
    loss
        "squared" (the default); "logistic", "hinge" or "squared_hinge" for y in {−1, 1} or {0, 1}; or
        "softmax" for labels 0, 1, 2, ...
    intercept
        An output bias: None (the default), "free" or "decayed".
    skip, free_biases
        A free linear term; unpenalised hidden biases. Each implies a free intercept.
    bias
        False leaves the hidden biases out.
    max_inputs
        The most features that one neuron may use.
    patterns
        Activation patterns to solve over, one a row, in place of a `method`.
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
        Seconds for the whole call, compilation excluded. Replaces `effort`.
    n_jobs
        As in joblib.
    seed
        For the random starts of the search for neurons, and for sampled patterns.
    verbose
        True prints progress to standard error; a function is called with each `Progress` instead.
    """
    problem, options, budget = prepare(X, y, keywords, lam=as_positive(lam, "lam"))
    return warn_if_uncertified(solve(problem, options, budget, checked_start(start, problem)), options)


def checked_start(start: Network | None, problem: Problem) -> Network | None:
    shape = problem.X.shape[1], problem.n_outputs
    if start is not None and (not isinstance(start, Network) or (start.n_features, start.n_outputs) != shape):
        raise ValueError(
            f"start must be a Network with {shape[0]} features and {shape[1]} output(s), not {start!r}"
        )
    return start


def prepare(
    X: ArrayLike, y: ArrayLike, keywords: dict[str, Any], **aim: float
) -> tuple[Problem, Options, Budget]:
    """Validate an entry point's arguments, on its budget's clock. `aim` is its lam or max_norm, if any."""
    settings, options = split_keywords(keywords)
    budget, problem = options.budget(), Problem(X, y, **aim, **settings)
    if options.solver == "clarabel" and problem.settings.kind != "penalised":
        raise ValueError("solver='clarabel' solves only the penalised problem; use solver='native'")
    if options.lists_patterns:
        name = "patterns" if options.patterns is not None else f"method={options.method!r}"
        problem.require_cone_program(name)
    if problem.settings.skip and problem.loss.probabilistic:
        _refuse_separable(problem, budget)
    return problem, options, budget


def _refuse_separable(problem: Problem, budget: Budget) -> None:
    """A free linear term that lowers some rows' loss, and raises none, can grow for ever."""
    from scipy import optimize, sparse

    columns, Y = problem.free_terms.columns, problem.instance.Y
    columns, Y = columns / np.abs(columns).max(axis=0), np.hstack((Y < 0, Y > 0)) if Y.shape[1] == 1 else Y
    row, other = np.nonzero(Y == 0)  # a margin for each row over each class but its own
    signs = sparse.csr_array(Y[row] - np.eye(Y.shape[1])[other])
    margins = sparse.hstack([signs[:, [k]].multiply(columns[row]) for k in range(1, Y.shape[1])])
    limit = {} if budget.seconds is None else {"time_limit": budget.seconds / 2}
    best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(row)), bounds=(-1, 1), options=limit)
    if best.success and -best.fun > 1e-6:
        raise ValueError(
            "the classes are linearly separable (ties on the boundary aside), so with skip=True the linear "
            "term grows without limit and no minimiser exists; use skip=False"
        )


def warn_if_uncertified(result: Fit, options: Options) -> Fit:
    if not result.certified and (options.prove or result.status is Status.INTERRUPTED):
        warnings.warn(result.advice, UncertifiedWarning, stacklevel=3)
    return result
