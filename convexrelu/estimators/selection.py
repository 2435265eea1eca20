"""Choose λ, and scales for the columns, by cross-validation.

All folds walk down one path of λ together, each warm-started from its last network, so that their mean
error can end the walk. Then each fold rescales its columns by the importances of its own best fit, which
shrinks the irrelevant ones, and the walk is repeated while that lowers the error. Shrinking never quite
removes a column, so a last walk leaves the faint ones out. No fold's scales have seen its held-out rows.
"""

import logging
import math
import sys
import warnings
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from ..core.problem import Problem
from ..core.validation import Floats, as_positive, check_choice
from ..fitting.options import Options, split_keywords
from ..fitting.path import lambda_max
from ..fitting.result import Status
from ..kernels.jit import clock
from ..models.scaling import OutlierWarning
from .folds import Fold, Rows, Trial, choose_scaling, split_rows

_PATH = 10 ** (-np.arange(15) / 2)  # shares of λ_max: half decades down to 1e-7
_FOLD_TOL = 1e-2
_FOLD_EFFORT = 0.05  # the share of `effort` that one fit in one fold may spend
_CLEAR_RISE = 0.1  # errors can be flat for decades of λ and then fall, so a small rise ends nothing
_CLEAR_GAIN = 0.01
_INTERPOLATING = 0.1  # training error as a share of held-out error
_RESCALINGS = 4
_FAINT = 0.1  # columns with a smaller scale are also tried at zero
_QUIET_SECONDS = 2.0


class PathEndWarning(UserWarning):
    """The least held-out error is at an end of the values of λ that were tried."""


@dataclass(frozen=True, eq=False)
class Selection:
    """What cross-validation chose. Errors are mean squared errors in the target's units, or log losses.

    Attributes
    ----------
    lam, held_out_error
        The λ of least error, and that error. Being a minimum, it is a little optimistic.
    column_scales
        Factors for the standardised columns, at most 1; None unless learned scales won.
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
    **keywords: Any,
) -> Selection:
    """Choose λ for the scaled problem by held-out error. Nothing is proven here.

    Parameters
    ----------
    scale
        Scale as the estimators do, inside each fold. Without it no column scales are learned either.
    cv, groups
        A number of folds (shuffled by `seed`, stratified for classes, keeping each group together), a
        scikit-learn splitter, or pairs of training and held-out indices.
    lams
        Values to try, all of them. By default, half decades from λ_max until the error clearly rises, the
        fits interpolate, or 1e-7 λ_max is reached.
    learn_scales
        Also try column scales learned from the fits, and keep them if the held-out error is lower.
    **keywords
        As for `fit`. `n_jobs` runs folds in parallel, and `time_limit` covers the whole search.
    """
    of_problem, options = split_keywords(keywords)
    check_choice(scale, "scale", (False, True))
    check_choice(learn_scales, "learn_scales", (False, True))
    problem = Problem(X, y, 1.0, **of_problem)
    splits = split_rows(problem, cv, groups, options.seed)
    grid = _default_lams(problem, scale, of_problem, options.seed) if lams is None else _given_lams(lams)
    with Parallel(options.n_jobs, prefer="threads") as parallel:
        search = _Search(problem, splits, scale, grid, lams is None, options, parallel)
        walk = search.walk()
        if scale and learn_scales and problem.X.shape[1] > 1:
            walk = search.with_learned_scales(walk)
    if not search.interrupted:
        _warn_at_an_end(walk, lams is not None, len(walk.points) < len(grid))
    return Selection(
        lam=walk.best.lam,
        held_out_error=walk.best.error,
        column_scales=None if walk.scales is None else _as_scales(walk.scales.mean(axis=0)),
        lams=np.array([point.lam for point in walk.points]),
        errors=np.array([point.error for point in walk.points]),
        standard_errors=np.array([point.standard_error for point in walk.points]),
        loss=problem.settings.loss,
        n_folds=len(splits),
        interrupted=search.interrupted,
    )


def _default_lams(problem: Problem, scale: bool, of_problem: dict[str, Any], seed: int) -> Floats:
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):  # left to the final fit
        scaling = choose_scaling(problem, scale)
    top = lambda_max(
        scaling.transform(problem.X), scaling.transform_target(problem.y), seed=seed, **of_problem
    )
    return top * _PATH


def _given_lams(lams: ArrayLike) -> Floats:
    if np.ndim(lams) != 1 or np.size(lams) == 0:
        raise ValueError(f"lams must be a list of at least one value, not {lams!r}")
    return np.unique([as_positive(lam, "each of lams") for lam in np.asarray(lams).tolist()])[::-1]


def _as_scales(importances: Floats) -> Floats:
    return importances / importances.max() if importances.any() else np.ones(len(importances))


class _Point(NamedTuple):
    """Every fold at one λ."""

    lam: float
    trials: list[Trial]
    error: float
    standard_error: float
    training_error: float


@dataclass
class _Walk:
    """The points of one path, with one row of column scales per fold."""

    scales: Floats | None
    points: list[_Point] = field(default_factory=list)
    settled: bool = False

    @property
    def best(self) -> _Point:
        return min(self.points, key=lambda point: point.error)

    def next_scales(self) -> Floats:
        return np.array([_as_scales(trial.importances) for trial in self.best.trials])

    def beats(self, other: "_Walk", margin: float) -> bool:
        return bool(self.points) and self.best.error < (1 - margin) * other.best.error

    def has_settled(self, pilot_lam: float) -> bool:
        """Whether smaller λ are not worth trying. Below `pilot_lam`, an earlier walk found nothing."""
        *earlier, last = self.points
        if last.error - self.best.error > max(_CLEAR_RISE * self.best.error, self.best.standard_error):
            return True
        if not earlier or last.error < (1 - _CLEAR_GAIN) * earlier[-1].error:
            return False
        return (
            last.lam < pilot_lam
            or last.training_error <= _INTERPOLATING * last.error
            or all(trial.status is Status.BUDGET for trial in last.trials)
        )


@dataclass
class _Search:
    problem: Problem
    splits: list[tuple[Rows, Rows]]
    scale: bool
    lams: Floats
    may_stop_early: bool
    options: Options
    parallel: Parallel
    interrupted: bool = False
    began: float = field(default_factory=clock)

    def with_learned_scales(self, walk: _Walk) -> _Walk:
        """Rescale for as long as the held-out error falls; then try without the faint columns."""
        for _ in range(_RESCALINGS):
            rescaled = self.walk(walk.next_scales(), walk.best.lam)
            if not rescaled.beats(walk, _CLEAR_GAIN):
                break
            walk = rescaled
        scales = walk.next_scales()
        faint = scales < _FAINT
        if not scales[faint].any():
            return walk
        pruned = self.walk(np.where(faint, 0.0, scales))
        return pruned if pruned.beats(walk, 0.0) else walk

    def walk(self, scales: Floats | None = None, pilot_lam: float = 0.0) -> _Walk:
        walk = _Walk(scales)
        try:
            folds = [
                Fold.scaled(self.problem, *split, self.scale, None if scales is None else scales[k])
                for k, split in enumerate(self.splits)
            ]
            for lam in self.lams.tolist():
                has_an_answer = scales is not None or walk.points
                if walk.settled or self.interrupted or (has_an_answer and self._seconds_left() <= 0):
                    break
                walk.points.append(self._point(folds, lam, walk.points[-1] if walk.points else None))
                walk.settled = self.may_stop_early and walk.has_settled(pilot_lam)
                self._report(walk)
        except KeyboardInterrupt:
            if scales is None and not walk.points:
                raise
            self.interrupted = True
        return walk

    def _point(self, folds: list[Fold], lam: float, previous: _Point | None) -> _Point:
        starts = [None] * len(folds) if previous is None else [trial.network for trial in previous.trials]
        keywords = self._fold_keywords()
        trials = self.parallel(
            delayed(_attempt)(fold, lam, start, keywords) for fold, start in zip(folds, starts, strict=True)
        )
        shares = np.array([self.problem.weights[fold.test].sum() for fold in folds])
        shares /= shares.sum()
        errors = np.array([trial.error for trial in trials])
        error = float(shares @ errors)
        spread = math.sqrt(shares @ (errors - error) ** 2 / max(len(folds) - 1, 1))
        return _Point(lam, trials, error, spread, float(shares @ [trial.training_error for trial in trials]))

    def _fold_keywords(self) -> dict[str, Any]:
        options = self.options
        # Half of what is left goes to one point's folds, so that a slow λ cannot use up the search.
        seconds = max(self._seconds_left() / (2 * len(self.splits)), 0.01)
        loose = replace(
            options,
            prove=False,
            tol=max(options.tol, _FOLD_TOL),
            effort=options.effort * _FOLD_EFFORT,
            time_limit=None if options.time_limit is None else seconds,
            n_jobs=1,
            verbose=False,
        )
        settings = asdict(self.problem.settings)
        del settings["lam"], settings["max_norm"]
        return settings | asdict(loose)

    def _seconds_left(self) -> float:
        return (self.options.time_limit or math.inf) - (clock() - self.began)

    def _report(self, walk: _Walk) -> None:
        point, seconds = walk.points[-1], clock() - self.began
        line = f"{seconds:7.1f} s  cross-validating  lam {point.lam:.3g}  held-out error {point.error:.6g}"
        line += "" if walk.scales is None else "  (learned column scales)"
        if self.options.verbose is True:
            print(line, file=sys.stderr)
        elif seconds > _QUIET_SECONDS:
            logging.getLogger("convexrelu").info(line)


def _attempt(fold: Fold, *arguments: Any) -> Trial:
    trial = fold.attempt(*arguments)
    if trial.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # `fit` caught it; the remaining folds must not start
    return trial


def _warn_at_an_end(walk: _Walk, lams_were_given: bool, timed_out: bool) -> None:
    best, first, last = walk.best, walk.points[0], walk.points[-1]
    if lams_were_given and first is last and not timed_out:
        return
    if best is last and not walk.settled:
        end, advice = (
            "smallest",
            "the time limit ended the search" if timed_out else "a smaller one may do better",
        )
    elif best is first and lams_were_given and any(trial.network.width for trial in best.trials):
        end, advice = "largest", "a larger one may do better"
    else:
        return
    message = f"cross-validation chose lam={best.lam:.3g}, the {end} value tried; {advice}"
    warnings.warn(message, PathEndWarning, stacklevel=3)
