"""The curves of held-out error that cross-validation compares.

All folds follow one path of λ together, each warm-started from its last network, so that their mean error
can end the path. Then each fold rescales its columns by the importances of its own best fit, which shrinks
the irrelevant ones, and the path is repeated while that lowers the error. Shrinking never quite removes a
column, so a last path leaves out those with small scales. No fold's scales have seen its held-out rows.
"""

import logging
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import Floats
from ..fitting.options import Options
from ..kernels.clock import Deadline, clock, collect, run_on_worker
from .folds import (
    Fold,
    FoldFit,
    Rows,
)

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


def as_scales(importances: Floats) -> Floats:
    return importances / importances.max() if importances.any() else np.ones(len(importances))


class _Point(NamedTuple):
    """Every fold at one λ."""

    lam: float
    fits: list[FoldFit]
    error: float
    standard_error: float
    training_error: float


@dataclass
class Curve:
    """The points of one path, with one row of column scales per fold."""

    scales: Floats | None
    points: list[_Point] = field(default_factory=list)
    complete: bool = False

    @property
    def best(self) -> _Point:
        return min(self.points, key=lambda point: point.error)

    def next_scales(self) -> Floats:
        return np.array([as_scales(each.importances) for each in self.best.fits])

    def beats(self, other: Curve, margin: float) -> bool:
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
class CurveSearch:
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

    def with_learned_scales(self, curve: Curve) -> Curve:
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

    def follow_path(self, scales: Floats | None = None, earlier_lam: float = 0.0) -> Curve:
        """The curve for these scales, as far as time allows. The first curve has a point in any case."""
        curve = Curve(scales)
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

    def _report(self, curve: Curve) -> None:
        point, seconds = curve.points[-1], clock() - self.began
        line = f"{seconds:7.1f} s  cross-validating  lam {point.lam:.3g}  held-out error {point.error:.6g}"
        line += "" if curve.scales is None else "  (learned column scales)"
        if self.options.verbose is True:
            print(line, file=sys.stderr)
        elif seconds > _QUIET_SECONDS:
            logging.getLogger("convexrelu").info(line)


def _fit_fold(fold: Fold, *arguments: Any) -> FoldFit:
    result = fold.fit(*arguments)
    if result.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # the fit caught it; the remaining folds must not start
    return result
