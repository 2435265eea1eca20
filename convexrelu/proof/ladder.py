"""The anytime proof: reach for the goal, and hold the tightest bound that the budget allows.

A depth-first sweep that is cut short proves nothing. So when the goal is expensive we first climb a
ladder of easier thresholds, each rung about four times the work of the one before. The rungs do not
depend on the budget, so a larger budget only adds to them. Under a time limit, a last rung takes all
the time that is left. A sweep that falls behind raises its threshold for the nodes still open.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..budget import SECOND, Budget
from ..checks import Floats
from .estimate import Estimate, affordable_threshold, estimate_work
from .polar import Polar
from .sweep import Sweep

_FIRST_TRY = SECOND // 4
_FIRST_RUNG = SECOND // 25
_CONSOLATION = 0.1  # of a counted budget: the largest rung when the goal is out of reach
_NONE = np.empty((0, 0))


class Attempt(NamedTuple):
    """How reaching for a goal ended."""

    reached: bool = False
    violators: Floats | None = None  # set if the goal is false, or rounding defeats it (then there are none)
    needs: Estimate | None = None  # the work that the goal would take, if that is what stopped it


class Ladder:
    def __init__(
        self,
        polar: Polar,
        budget: Budget,
        proven: Callable[[float, str, int], None],
        scout: Callable[[float], bool],
    ) -> None:
        """`proven` is told of each new P, with the search and the work that proved it.

        Before a long sweep, `scout` may spend the given work looking for a violator, which would make the
        sweep pointless; it says whether it found one.
        """
        self.polar, self.budget, self.proven, self.scout = polar, budget, proven, scout
        self.best = polar.direct

    def reach(self, goal: float) -> Attempt:
        if self.best <= goal:
            return Attempt(reached=True)
        if self.polar.direct_name == "line":
            return Attempt(violators=_NONE)
        names = self.polar.promising()
        if not names:
            return Attempt()
        sweep, needs = self._start(names[0], goal), None
        sweep.advance(min(_FIRST_TRY if len(names) == 1 else _FIRST_TRY / 4, self.budget.left() / 4))
        if not sweep.over:
            sweep, needs = self._cheapest([sweep, *(self._start(name, goal) for name in names[1:])])
            fits = needs.complete and needs.work <= 1.2 * self.budget.left()
            if self.scout(min(needs.work if needs.complete else math.inf, self.budget.left()) / 25):
                return Attempt(violators=_NONE)
            failed = self._climb(sweep, needs.work / 30 if fits else None)
            if failed is None and fits:
                sweep.expected = sweep.work + needs.work
                self._finish(sweep, math.inf)
            sweep = failed or sweep
        if sweep.failed:
            return Attempt(violators=self.polar.restore(sweep.violators))
        self._record(sweep)
        return Attempt(sweep.done and sweep.threshold == self.polar.threshold(goal), needs=needs)

    def _start(self, name: str, goal: float) -> Sweep:
        return Sweep(self.polar.search(name, goal), self.polar.threshold(goal), self.budget)

    def _estimate(self, sweep: Sweep, spend: float, enough: float = math.inf) -> Estimate:
        return estimate_work(sweep.search, sweep.open, sweep.threshold, self.budget, spend, enough)

    def _cheapest(self, sweeps: list[Sweep]) -> tuple[Sweep, Estimate]:
        """Glance at each sweep, and look closer where that leaves a decision in doubt."""
        left, best = self.budget.left(), None
        for sweep in sweeps:
            enough = best[1].work if best and best[1].complete else math.inf
            needs = self._estimate(sweep, min(SECOND / 50, left / 100), enough)
            doubtful = not needs.complete or needs.work > left / 10
            if doubtful and needs.work < enough:
                needs = self._estimate(sweep, min(left / 100, enough / 20, 2 * SECOND), enough)
            if best is None or (needs.complete and needs.work < enough):
                best = sweep, needs
        assert best is not None
        return best

    def _record(self, sweep: Sweep) -> None:
        polar = self.polar.proven_by(sweep.threshold)
        if sweep.done and polar < self.best:
            self.best = polar
            self.proven(polar, sweep.search.name, sweep.work)

    def _climb(self, full: Sweep, spend: float | None) -> Sweep | None:
        """Prove easier thresholds than `full`'s, for about `spend`; None means that `full` will not run.

        Returns a sweep that failed, if one does.
        """
        budget, search = self.budget, full.search
        work, last = float(_FIRST_RUNG), False
        if spend is None:
            spend = max(_CONSOLATION * budget.work, work) if budget.seconds is None else math.inf
        while work <= spend and budget.left() > 0 and not last:
            last = spend == math.inf and 10 * work > budget.left()
            work = 1.1 * budget.left() if last else work  # aim high: falling behind costs little
            ceiling = self.polar.threshold(self.best)
            threshold = affordable_threshold(search, search.roots(), full.threshold, ceiling, budget, work)
            if threshold < ceiling:
                rung = Sweep(search, threshold, budget)
                rung.expected = work
                self._finish(rung, math.inf if last else 2 * work)
                if rung.failed:
                    return rung
                self._record(rung)
            work *= 4
        return None

    def _finish(self, sweep: Sweep, work: float) -> None:
        """Run a sweep to its end within `work` and the budget, raising its threshold if it falls behind."""
        ceiling, stop = self.polar.threshold(self.best), self.budget.spent + work

        def left() -> float:
            return min(self.budget.left(), stop - self.budget.spent)

        while left() > 0 and sweep.threshold < ceiling:
            sweep.advance(max(left() / 3, min(left(), _FIRST_RUNG)))
            if sweep.over or left() <= 0:
                return
            needs = self._estimate(sweep, max(left() / 100, 3e6))
            sweep.expected = sweep.work + needs.work
            if not (needs.complete and needs.work <= left()):
                sweep.threshold = affordable_threshold(
                    sweep.search, sweep.open, sweep.threshold, ceiling, self.budget, 0.8 * left()
                )
