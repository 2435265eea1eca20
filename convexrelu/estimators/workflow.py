"""From data in the user's units to one proven fit: scale, choose λ if need be, fit.

The estimators and the command line both go through here.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.status import Status
from ..fitting.constrained import fit_constrained
from ..fitting.constrained import interpolate as fit_interpolant
from ..fitting.options import split_keywords
from ..fitting.penalised import fit, warn_if_uncertified
from ..fitting.result import Fit
from ..kernels.clock import Deadline
from ..models.scaling import Scaling
from .folds import checked_scales, choose_scaling, scaled_data
from .selection import Selection, cross_validate

_OF_SELECTION = ("cv", "groups", "lams", "learn_scales", "one_standard_error")
_AFTER_INTERRUPT = {"prove": False, "time_limit": 0.5}


class ScaledFit(NamedTuple):
    """A fit to the scaled data, that scaling, and the cross-validation if there was one."""

    fit: Fit
    scaling: Scaling
    selection: Selection | None


def fit_scaled(
    X: ArrayLike,
    y: ArrayLike,
    *,
    lam: float | None = None,
    max_norm: float | None = None,
    interpolate: bool = False,
    scale: bool = True,
    column_scales: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    **keywords: Any,
) -> ScaledFit:
    """Scale the data and fit it; given none of `lam`, `max_norm` and `interpolate`, cross-validate λ first.

    `keywords` are those of `cross_validate`. A `time_limit` covers it all, and the search gets at most half,
    or without a proof four fifths.
    After Ctrl-C during the search, the best λ so far gets a brief fit whose status is `INTERRUPTED`.
    """
    chosen = (lam is not None) + (max_norm is not None) + bool(interpolate)
    if chosen > 1:
        raise ValueError("give only one of lam, max_norm and interpolate")
    of_selection = {} if chosen else {name: keywords.pop(name) for name in _OF_SELECTION if name in keywords}
    of_problem, options = split_keywords(keywords)
    deadline = Deadline(options.time_limit)
    problem = Problem(X, y, lam if chosen else 1.0, max_norm=max_norm, **of_problem)

    selection, scales = None, checked_scales(column_scales, problem, scale)
    if not chosen:
        seconds = deadline.share(0.5 if options.prove else 0.8)
        of_selection |= {"time_limit": seconds, "column_scales": scales, "classes": classes}
        selection = cross_validate(problem.X, problem.y, scale=scale, **keywords | of_selection)
        lam, scales = selection.lam, selection.column_scales

    scaling = choose_scaling(problem, scale, column_scales=scales)
    data = scaled_data(scaling, problem.X, problem.y)
    keywords |= _AFTER_INTERRUPT if selection and selection.interrupted else {"time_limit": deadline.share()}
    if lam is not None:
        result = fit(*data, lam, **keywords)
    elif max_norm is not None:
        result = fit_constrained(*data, max_norm, **keywords)
    else:
        result = fit_interpolant(*data, **keywords)
    if selection and selection.interrupted:
        advice = "Cross-validation was interrupted: lam is the best found so far, and no proof was tried."
        result = warn_if_uncertified(replace(result, status=Status.INTERRUPTED, advice=advice), options)
    return ScaledFit(result, scaling, selection)
