"""Why a fit is not certified, and what to try."""

import math
from typing import NamedTuple

from ..core.problem import Problem
from ..core.status import Status
from ..kernels.budget import EFFORT, SECOND
from .options import Options

_SPANS = (("hours", 3600), ("minutes", 60), ("seconds", 1))
_RESCALE = "Centre and scale the features"


class Shortfall(NamedTuple):
    """Which half of a fit ran out of budget."""

    of_solver: bool = True
    proof_work: float = math.inf  # about what the full proof would take


def _duration(seconds: float) -> str:
    name, length = next((span for span in _SPANS if seconds >= 2 * span[1]), _SPANS[-1])
    return f"{float(f'{seconds / length:.1g}'):g} {name}"


def _more_work(problem: Problem, options: Options, shortfall: Shortfall) -> str:
    option, work = "effort" if options.time_limit is None else "time_limit", shortfall.proof_work
    is_dense = (problem.settings.max_inputs or math.inf) > 2 and problem.X.shape[1] > 2
    sparse = " Neurons of two features, max_inputs=2, are far easier to certify." * is_dense
    if shortfall.of_solver:
        return f"The solver had not converged, so a larger {option} may find a better network.{sparse}"
    found = "The solver converged, but the proof fell short"
    if problem.n_outputs - problem.loss.couples_outputs > 2:
        return f"{found}. Past two outputs or three classes, some gap remains at any {option}."
    if SECOND < work < 86400 * SECOND:
        effort = float(f"{max(2 * work / EFFORT, 2 * options.effort):.1g}")
        cost = f"the full proof would take about {_duration(work / SECOND)} on one core"
        return f"{found}: {cost}. Try effort={effort:g}, or a longer time_limit, with n_jobs=-1.{sparse}"
    shorter = "fewer features or a larger lam shorten the proof"
    return f"{found}. A larger {option} buys a tighter bound; {shorter}.{sparse}"


def _cause(problem: Problem, status: Status, options: Options, shortfall: Shortfall) -> str:
    if dependent := problem.free_terms.unclear:
        return (
            f"columns {', '.join(map(str, dependent))} of X (counted from 0) are nearly, but not exactly, "
            "linearly dependent, so the skip connection is ill-defined. Drop one of them."
        )
    if status is Status.CONVERGED and options.patterns is not None:
        return "the given patterns miss the optimum over all networks."
    if status is Status.CONVERGED and options.method == "sample":
        return "the sampled patterns miss the optimum. Raise n_patterns, or use method='adaptive'."
    leftover, targets = abs(problem.free_terms.targets).max(), abs(problem.instance.Y).max()
    if status is Status.PRECISION and leftover < 1e-12 * targets:
        return "the free terms alone fit y to its last digits, and what is left is only rounding."
    return {
        Status.CONVERGED: "the solver's answer is not that accurate. Use solver='native'.",
        Status.BUDGET: f"the work budget is too small. {_more_work(problem, options, shortfall)}",
        Status.TIME_LIMIT: f"the time limit is too short. {_more_work(problem, options, shortfall)}",
        Status.INTERRUPTED: "the fit was interrupted.",
        Status.PRECISION: f"rounding prevents a tighter bound. {_RESCALE} and y, or raise lam or tol.",
        Status.FAILED: f"an inner solve failed. {_RESCALE}, and use the default method.",
    }[status]


def explain_gap(problem: Problem, gap: float, status: Status, options: Options, shortfall: Shortfall) -> str:
    """Empty if there is nothing to say."""
    if gap <= options.tol or (not options.prove and status is Status.CONVERGED):
        return ""
    settings, cause = problem.settings, _cause(problem, status, options, shortfall)
    is_sparse = (settings.max_inputs or math.inf) < problem.X.shape[1]
    limits = [f"max_inputs={settings.max_inputs}"] * is_sparse + ["bias=False"] * (not settings.bias)
    if settings.kind == "interpolation" and gap == 1 and limits:
        cause += f" With {' and '.join(limits)}, it may be that no network meets every row."
    elif settings.skip and settings.classifies and gap == 1 and status is Status.PRECISION:
        cause += " A linear term that separates some of the rows also does that; try skip=False."
    return f"The gap is {gap:.2g}, above the tolerance of {options.tol:g}: {cause}"
