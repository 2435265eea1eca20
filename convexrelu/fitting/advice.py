"""Why a fit is not certified, and what to try."""

from ..kernels.budget import EFFORT, SECOND
from ..search.estimate import Estimate
from .options import Options
from .result import Status

_SPANS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_RESCALE = "Centre and scale the features"


def _duration(seconds: float) -> str:
    name, length = next((span for span in _SPANS if seconds >= 2 * span[1]), _SPANS[-1])
    return f"{float(f'{seconds / length:.2g}'):g} {name}"


def _more_work(needs: Estimate | None, options: Options) -> str:
    if needs is None or (not needs.complete and needs.work < SECOND):  # the search hardly ran
        option = "effort" if options.time_limit is None else "time_limit"
        return f"A larger {option} or lam, or fewer features, may help."
    span = f"{'about' if needs.complete else 'over'} {_duration(needs.work / SECOND)}"
    cost = f"The full proof would take {span} on one core"
    if needs.expected < 86400 * SECOND:
        effort = float(f"{max(2 * needs.work / EFFORT, 2 * options.effort):.1g}")
        return f"{cost}: try effort={effort:g}, or a longer time_limit, with n_jobs=-1."
    return f"{cost}. A time_limit buys a tighter bound; fewer features or a larger lam shorten the proof."


def _cause(status: Status, options: Options, needs: Estimate | None) -> str:
    if status is Status.CONVERGED and options.method == "sample":
        return "the sampled patterns miss the optimum. Raise n_patterns, or use method='adaptive'."
    return {
        Status.CONVERGED: "the solver's answer is not that accurate. Use solver='native'.",
        Status.BUDGET: f"the work budget is too small. {_more_work(needs, options)}",
        Status.TIME_LIMIT: f"the time limit is too short. {_more_work(needs, options)}",
        Status.INTERRUPTED: "the fit was interrupted.",
        Status.PRECISION: f"rounding prevents a tighter bound. {_RESCALE}, or raise lam or tol.",
        Status.FAILED: f"an inner solve failed. {_RESCALE}, and use the default method.",
    }[status]


def explain_gap(
    gap: float, status: Status, options: Options, needs: Estimate | None, dependent: list[int]
) -> str:
    """`dependent` lists nearly dependent columns under a skip connection."""
    if not options.prove and status is Status.CONVERGED:
        return ""
    cause = _cause(status, options, needs)
    if dependent:
        cause = (
            f"columns {', '.join(map(str, dependent))} of X (counted from 0) are nearly, but not exactly, "
            "linearly dependent, so the skip connection is ill-defined. Drop one of them."
        )
    return f"The gap is {gap:.2g}, above the tolerance of {options.tol:g}: {cause}"
