"""Choose λ, and scales for the columns, by cross-validation. `curves` has the method."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.validation import Floats, as_positive, check_choice
from ..fitting.options import split_keywords
from ..fitting.path import lambda_max
from ..kernels.clock import Deadline, paused_clock
from ..models.scaling import OutlierWarning
from .curves import Curve, CurveSearch, as_scales
from .folds import (
    checked_scales,
    choose_scaling,
    require_every_class,
    scaled_data,
    split_rows,
)

_LAM_SHARES = 10 ** (-np.arange(15) / 2)  # shares of λ_max: half decades down to 1e-7
_LAM_MAX_TIME = 0.1  # the share of a time limit that finding λ_max may take


class PathEndWarning(UserWarning):
    """The least held-out error is at an end of the values of λ that were tried."""


@dataclass(frozen=True, eq=False)
class Selection:
    """What cross-validation chose. Errors are means of the `loss`, in the target's units.

    Several targets are scored as they are fitted: standardised, unless `scale` is False.

    Attributes
    ----------
    lam, held_out_error
        The λ chosen, and its error. Having been chosen, it is a little optimistic.
    column_scales
        Factors for the standardised columns: those given, or the learned ones if they won, or None.
    lams, errors, standard_errors
        The curve for those scales, from the largest λ down. Standard errors are between folds.
    interrupted
        Whether Ctrl-C cut the search short.
    """

    lam: float
    held_out_error: float
    column_scales: Floats | None
    lams: Floats = field(repr=False)
    errors: Floats = field(repr=False)
    standard_errors: Floats = field(repr=False)
    loss: str
    n_folds: int
    interrupted: bool


def cross_validate(
    X: ArrayLike,
    y: ArrayLike,
    *,
    scale: bool = True,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    lams: ArrayLike | None = None,
    learn_scales: bool = True,
    column_scales: ArrayLike | None = None,
    one_standard_error: bool = False,
    classes: Sequence[Any] | None = None,
    **keywords: Any,
) -> Selection:
    """Choose λ for the scaled problem by held-out error. Nothing is proven here.

    Parameters
    ----------
    scale
        Scale as the estimators do, inside each fold. Without it no column scales are learned either.
    cv, groups
        A number of folds (shuffled by `seed`, stratified for classes, keeping each group together; None is
        5), a scikit-learn splitter, or pairs of training and held-out indices.
    lams
        Values to try, all of them. By default, half decades from λ_max until the error clearly rises, or
        levels off with fits that are wide or interpolate, or 1e-7 λ_max is reached.
    learn_scales
        Also try column scales learned from the fits, and keep them if the held-out error is lower.
    column_scales
        Fixed factors for the standardised columns, in place of learned ones.
    one_standard_error
        Choose the largest λ whose error is within one standard error of the least: a simpler model.
    classes
        A name for each class, for messages.
    **keywords
        As for `fit`. `n_jobs` runs folds in parallel, and `time_limit` covers the whole search.
    """
    of_problem, options = split_keywords(keywords)
    deadline = Deadline(options.time_limit)
    check_choice(one_standard_error, "one_standard_error", (False, True))
    check_choice(learn_scales, "learn_scales", (False, True))
    if options.patterns is not None:
        raise ValueError("cross-validation does not take patterns, which belong to one set of rows; give lam")
    problem = Problem(X, y, 1.0, **of_problem)
    given = checked_scales(column_scales, problem, scale)
    splits = split_rows(problem, cv, groups, options.seed)
    if problem.settings.classifies:
        require_every_class(problem, splits, classes)
    if lams is None:
        grid = _default_lams(problem, scale, given, of_problem | {"seed": options.seed}, deadline)
    else:
        grid = _given_lams(lams)
    with Parallel(options.n_jobs, prefer="threads") as parallel:
        if options.time_limit is not None:
            with paused_clock():  # worker processes start, and import this package
                parallel(delayed(_start_worker)() for _ in splits)
        search = CurveSearch(problem, splits, scale, given, grid, lams is None, options, parallel, deadline)
        curve = search.follow_path()
        if scale and learn_scales and given is None and problem.X.shape[1] > 1:
            curve = search.with_learned_scales(curve)
    if not search.interrupted:
        _warn_at_an_end(curve, lams is not None, len(curve.points) < len(grid))
    limit = curve.best.error + one_standard_error * curve.best.standard_error
    chosen = next(point for point in curve.points if point.error <= limit)
    return Selection(
        lam=chosen.lam,
        held_out_error=chosen.error,
        column_scales=given if curve.scales is None else as_scales(curve.scales.mean(axis=0)),
        lams=np.array([point.lam for point in curve.points]),
        errors=np.array([point.error for point in curve.points]),
        standard_errors=np.array([point.standard_error for point in curve.points]),
        loss=problem.settings.loss,
        n_folds=len(curve.best.fits),
        interrupted=search.interrupted,
    )


def _default_lams(
    problem: Problem, scale: bool, given: Floats | None, keywords: dict[str, Any], deadline: Deadline
) -> Floats:
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):  # left to the final fit
        scaling = choose_scaling(problem, scale, column_scales=given)
    data = scaled_data(scaling, problem.X, problem.y)
    return lambda_max(*data, time_limit=deadline.share(_LAM_MAX_TIME), **keywords) * _LAM_SHARES


def _given_lams(lams: ArrayLike) -> Floats:
    if np.ndim(lams) != 1 or np.size(lams) == 0:
        raise ValueError(f"lams must be a list of at least one value, not {lams!r}")
    return np.unique([as_positive(lam, "each of lams") for lam in np.asarray(lams).tolist()])[::-1]


def _start_worker() -> None:
    """Nothing: a process has imported this module by the time that it can call this."""


def _warn_at_an_end(curve: Curve, lams_were_given: bool, timed_out: bool) -> None:
    best, first, last = curve.best, curve.points[0], curve.points[-1]
    if lams_were_given and first is last and not timed_out:
        return
    if best is last and not curve.complete:
        end, advice = (
            "smallest",
            "the time limit ended the search" if timed_out else "a smaller one may do better",
        )
    elif best is first and lams_were_given and any(each.network.width for each in best.fits):
        end, advice = "largest", "a larger one may do better"
    else:
        return
    message = f"the held-out error is least at lam={best.lam:.3g}, the {end} value tried; {advice}"
    warnings.warn(message, PathEndWarning, stacklevel=3)
