"""Why a fit is not certified, and what to try."""

from .budget import EFFORT, SECOND
from .options import Options
from .proof.estimate import Estimate
from .result import Status

_SPANS = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def _duration(seconds: float) -> str:
    name, length = next((span for span in _SPANS if seconds >= 2 * span[1]), _SPANS[-1])
    return f"{float(f'{seconds / length:.2g}'):g} {name}"


def _more_work(needs: Estimate | None, options: Options) -> str:
    if needs is None or needs.work < SECOND:  # then the search is not what used the budget
        option = "effort" if options.time_limit is None else "time_limit"
        return f"A larger {option} or lam, or fewer features, may help."
    cost = f"The full proof would take {'about' if needs.complete else 'over'} {_duration(needs.work / SECOND)} on one core"
    if needs.complete and needs.work < 86400 * SECOND:
        effort = float(f"{max(2 * needs.work / EFFORT, 2 * options.effort):.1g}")
        return f"{cost}: try effort={effort:g}, or a time_limit, with n_jobs=-1."
    return f"{cost}. A time_limit buys a tighter bound; fewer features or a larger lam shorten the proof."


def explain_gap(
    gap: float, status: Status, options: Options, needs: Estimate | None, dependent: list[int]
) -> str:
    if not options.prove and status is Status.CONVERGED:
        return ""
    if dependent:
        cause = (
            f"columns {', '.join(map(str, dependent))} of X (counted from 0) are nearly, but not exactly, linearly "
            "dependent, so the skip connection is ill-defined. Drop one of them."
        )
    else:
        cause = {
            Status.CONVERGED: (
                "the sampled patterns do not hold the optimum. Raise n_patterns, or use method='adaptive'."
                if options.method == "sample"
                else "the solver's answer is not that accurate. Use solver='native'."
            ),
            Status.BUDGET: f"the work budget is too small. {_more_work(needs, options)}",
            Status.TIME_LIMIT: f"the time limit was reached. {_more_work(needs, options)}",
            Status.INTERRUPTED: "the fit was interrupted.",
            Status.PRECISION: "rounding prevents a tighter bound. Centre and scale the features, or raise lam or tol.",
            Status.FAILED: "an inner solve failed. Centre and scale the features, and use the default method.",
        }[status]
    return f"The gap is {gap:.2g}, above the tolerance of {options.tol:g}: {cause}"
