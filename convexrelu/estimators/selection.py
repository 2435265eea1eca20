"""Choose λ, and scales for the columns, by cross-validation.

All folds follow one path of λ together, each warm-started from its last network, so that their mean error
can end the path. Then each fold rescales its columns by the importances of its own best fit, which shrinks
the irrelevant ones, and the path is repeated while that lowers the error. Shrinking never quite removes a
column, so a last path leaves out those with small scales. No fold's scales have seen its held-out rows.
"""

import logging
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import Floats, as_positive, check_choice
from ..fitting.options import Options, split_keywords
from ..fitting.path import lambda_max
from ..kernels.clock import Deadline, clock, collect, paused_clock, run_on_worker
from ..models.scaling import OutlierWarning
from .folds import (
    Fold,
    FoldFit,
    Rows,
    checked_scales,
    choose_scaling,
    require_every_class,
    scaled_data,
    split_rows,
)

_LAM_SHARES = 10 ** (-np.arange(15) / 2)  # shares of λ_max: half decades down to 1e-7
_LAM_MAX_TIME = 0.1  # the share of a time limit that finding λ_max may take
_FOLD_TOL = 1e-2
# One fit in one fold may spend a share of `effort` that grows with the table's cells, between two limits.
_FOLD_EFFORT, _CELLS_PER_EFFORT = (0.01, 0.05), 700_000
_CLEAR_RISE = 0.1  # errors can be flat for decades of λ and then fall, so a small rise ends nothing
_CLEAR_GAIN = 0.01
_CLEAR_LOSS = 0.03
_INTERPOLATING = 0.1  # training error as a share of held-out error
# With many rows the error levels off long before it rises, and a fit's cost grows as its width squared.
_WIDE = 100  # neurons, beyond two for each feature, past which a level error ends the path
_RESCALINGS = 4
_SMALL_SCALE = 0.1  # columns with a smaller scale are also tried at zero
_QUIET_SECONDS = 2.0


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
        search = _Search(problem, splits, scale, given, grid, lams is None, options, parallel, deadline)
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
        column_scales=given if curve.scales is None else _as_scales(curve.scales.mean(axis=0)),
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


def _as_scales(importances: Floats) -> Floats:
    return importances / importances.max() if importances.any() else np.ones(len(importances))


class _Point(NamedTuple):
    """Every fold at one λ."""

    lam: float
    fits: list[FoldFit]
    error: float
    standard_error: float
    training_error: float


@dataclass
class _Curve:
    """The points of one path, with one row of column scales per fold."""

    scales: Floats | None
    points: list[_Point] = field(default_factory=list)
    complete: bool = False

    @property
    def best(self) -> _Point:
        return min(self.points, key=lambda point: point.error)

    def next_scales(self) -> Floats:
        return np.array([_as_scales(each.importances) for each in self.best.fits])

    def beats(self, other: _Curve, margin: float) -> bool:
        return bool(self.points) and self.best.error < (1 - margin) * other.best.error

    def is_complete(self, earlier_lam: float) -> bool:
        """Whether smaller λ are not worth trying. Below `earlier_lam`, an earlier curve found nothing."""
        *earlier, last = self.points
        if last.error - self.best.error > max(_CLEAR_RISE * self.best.error, self.best.standard_error):
            return True
        if not earlier or last.error < (1 - _CLEAR_GAIN) * earlier[-1].error:
            return False
        return (
            last.lam < earlier_lam
            or last.training_error <= _INTERPOLATING * last.error
            or all(each.status is Status.BUDGET for each in last.fits)
            or all(each.network.width > _WIDE + 2 * each.network.n_features for each in last.fits)
        )


@dataclass
class _Search:
    problem: Problem
    splits: list[tuple[Rows, Rows]]
    scale: bool
    given_scales: Floats | None
    lams: Floats
    may_stop_early: bool
    options: Options
    parallel: Parallel
    deadline: Deadline
    interrupted: bool = False
    began: float = field(default_factory=clock)

    def with_learned_scales(self, curve: _Curve) -> _Curve:
        """Rescale for as long as the held-out error falls; then drop the columns of small scale."""
        for _ in range(_RESCALINGS):
            rescaled = self.follow_path(curve.next_scales(), curve.best.lam)
            if curve.scales is None and not rescaled.beats(curve, -_CLEAR_LOSS):
                return curve  # shrinking columns hurts, and dropping them would hurt more
            if not rescaled.beats(curve, _CLEAR_GAIN):
                break
            curve = rescaled
        scales = curve.next_scales()
        small = scales < _SMALL_SCALE
        if not scales[small].any():
            return curve
        pruned = self.follow_path(np.where(small, 0.0, scales))
        return pruned if pruned.beats(curve, 0.0) else curve

    def follow_path(self, scales: Floats | None = None, earlier_lam: float = 0.0) -> _Curve:
        """The curve for these scales, as far as time allows. The first curve has a point in any case."""
        curve = _Curve(scales)
        try:
            folds = [
                Fold.scaled(
                    self.problem,
                    *self.splits[k],
                    self.scale,
                    self.given_scales if scales is None else scales[k],
                )
                for k in self._in_time(len(self.splits), at_least_one=scales is None)
            ]
            for lam in self.lams.tolist():
                is_first = scales is None and not curve.points
                starts = [each.network for each in curve.points[-1].fits] if curve.points else None
                fits = self._fit_folds(folds, lam, starts, is_first)
                is_whole = len(fits) == len(self.splits)  # or its error would not compare with the others
                if not (is_whole or is_first):
                    break
                curve.points.append(self._point(folds[: len(fits)], lam, fits))
                curve.complete = self.may_stop_early and curve.is_complete(earlier_lam)
                self._report(curve)
                if curve.complete or not is_whole:
                    break
        except KeyboardInterrupt:
            if scales is None and not curve.points:
                raise
            self.interrupted = True
        return curve

    def _in_time(self, count: int, at_least_one: bool) -> Iterator[int]:
        """0, 1, ... up to `count`, for as long as the search may go on."""
        for k in range(count):
            if (k or not at_least_one) and (self.interrupted or self.deadline.passed()):
                return
            yield k

    def _fit_folds(
        self, folds: list[Fold], lam: float, starts: list[Network] | None, at_least_one: bool
    ) -> list[FoldFit]:
        """The fits that begin in time. The clock is read between rounds, when it leaves out compilation."""
        keywords, fits = self._fold_keywords(), []
        tasks = [
            delayed(run_on_worker)(_fit_fold, fold, lam, starts and starts[k], keywords)
            for k, fold in enumerate(folds)
        ]
        size = len(self.splits) if self.options.time_limit is None else effective_n_jobs(self.parallel.n_jobs)
        for k in self._in_time(math.ceil(len(tasks) / size), at_least_one):
            fits += collect(self.parallel(tasks[k * size : (k + 1) * size]))
        return fits

    def _point(self, folds: list[Fold], lam: float, fits: list[FoldFit]) -> _Point:
        shares = np.array([self.problem.weights[fold.test].sum() for fold in folds])
        shares /= shares.sum()
        errors = np.array([each.error for each in fits])
        error = float(shares @ errors)
        spread = math.sqrt(shares @ (errors - error) ** 2 / max(len(folds) - 1, 1))
        return _Point(lam, fits, error, spread, float(shares @ [each.training_error for each in fits]))

    def _fold_keywords(self) -> dict[str, Any]:
        options = self.options
        loose = replace(
            options,
            prove=False,
            tol=max(options.tol, _FOLD_TOL),
            effort=options.effort * float(np.clip(self.problem.X.size / _CELLS_PER_EFFORT, *_FOLD_EFFORT)),
            # Half of what is left goes to one point's folds, so that a slow λ cannot use up the search.
            time_limit=self.deadline.share(0.5 / len(self.splits)),
            n_jobs=1,
            verbose=False,
        )
        settings = asdict(self.problem.settings)
        del settings["lam"], settings["max_norm"]
        return settings | asdict(loose)

    def _report(self, curve: _Curve) -> None:
        point, seconds = curve.points[-1], clock() - self.began
        line = f"{seconds:7.1f} s  cross-validating  lam {point.lam:.3g}  held-out error {point.error:.6g}"
        line += "" if curve.scales is None else "  (learned column scales)"
        if self.options.verbose is True:
            print(line, file=sys.stderr)
        elif seconds > _QUIET_SECONDS:
            logging.getLogger("convexrelu").info(line)


def _start_worker() -> None:
    """Nothing: a process has imported this module by the time that it can call this."""


def _fit_fold(fold: Fold, *arguments: Any) -> FoldFit:
    result = fold.fit(*arguments)
    if result.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # the fit caught it; the remaining folds must not start
    return result


def _warn_at_an_end(curve: _Curve, lams_were_given: bool, timed_out: bool) -> None:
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
