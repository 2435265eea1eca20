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
_FIRST_RUNG = SECOND // 50
_CONSOLATION = 0.15  # the share of a counted budget that goes on the ladder when the goal is out of reach


class Attempt(NamedTuple):
    """How reaching for a goal ended."""

    reached: bool = False
    violators: Floats | None = None  # set if the goal is false, or rounding defeats it (then there are none)
    needs: Estimate | None = None  # the work that the goal would take, if that is what stopped it


class Ladder:
    def __init__(self, polar: Polar, budget: Budget, proven: Callable[[float, str, int], None]) -> None:
        """`proven` is told of each new P, with the search and the work that proved it."""
        self.polar, self.budget, self.proven = polar, budget, proven
        self.best = polar.direct

    def reach(self, goal: float) -> Attempt:
        if self.best <= goal:
            return Attempt(reached=True)
        if self.polar.direct_name == "line":
            return Attempt(violators=np.empty((0, 3)))
        names = self.polar.promising()
        if not names:
            return Attempt()
        sweep = self._start(names[0], goal)
        sweep.advance(min(_FIRST_TRY, self.budget.left() / 4))
        needs = None
        if len(sweep.open) and not sweep.failed:
            sweep, needs = self._cheapest([sweep, *(self._start(name, goal) for name in names[1:])])
            fits = needs.complete and needs.work <= 1.2 * self.budget.left()
            stopped = self._climb(sweep, needs.work / 30 if fits else None)
            if stopped is not None:
                return Attempt(violators=self.polar.restore(stopped.violators))
            if not fits:
                return Attempt(needs=needs)
            needs = needs._replace(work=needs.work + sweep.work)
            sweep.expected = needs.work
            self._finish(sweep, self.budget.left)
        if sweep.failed:
            return Attempt(violators=self.polar.restore(sweep.violators))
        self._record(sweep, goal)
        return Attempt(reached=self.best <= goal, needs=needs)

    def _start(self, name: str, goal: float) -> Sweep:
        return Sweep(self.polar.search(name, goal), self.polar.threshold(goal), self.budget)

    def _cheapest(self, sweeps: list[Sweep]) -> tuple[Sweep, Estimate]:
        guesses = [self._estimate(sweep, min(SECOND / 20, self.budget.left() / 50)) for sweep in sweeps]
        best = min(range(len(sweeps)), key=lambda k: (not guesses[k].complete, guesses[k].work))
        spend = min(guesses[best].work, self.budget.left()) / 100
        if (spend > SECOND / 10 and guesses[best].work < 30 * self.budget.left()) or not guesses[
            best
        ].complete:
            guesses[best] = self._estimate(sweeps[best], max(spend, self.budget.left() / 100))
        return sweeps[best], guesses[best]

    def _estimate(self, sweep: Sweep, spend: float) -> Estimate:
        return estimate_work(sweep.search, sweep.open, sweep.threshold, self.budget, spend)

    def _record(self, sweep: Sweep, goal: float) -> None:
        """Take the P that a finished sweep proves: `goal` if its threshold was never raised."""
        polar = (
            goal if sweep.threshold == self.polar.threshold(goal) else self.polar.proven_by(sweep.threshold)
        )
        if sweep.done and polar < self.best:
            self.best = polar
            self.proven(polar, sweep.search.name, sweep.work)

    def _climb(self, full: Sweep, spend: float | None) -> Sweep | None:
        """Prove easier thresholds than `full`'s, for `spend` or for as long as the budget suggests.

        Returns a sweep that failed, if one does.
        """
        timed = self.budget.seconds is not None
        if spend is None:
            spend = math.inf if timed else _CONSOLATION * self.budget.work
        work, last = float(_FIRST_RUNG), False
        while (work <= spend * 0.75 or work == _FIRST_RUNG) and self.budget.left() > 0 and not last:
            last = spend == math.inf and 8 * work > self.budget.left()
            work = 0.85 * self.budget.left() if last else work
            ceiling = self.polar.threshold(self.best)
            threshold = affordable_threshold(
                full.search, full.search.roots(), full.threshold, ceiling, self.budget, work
            )
            if threshold < ceiling:
                sweep = Sweep(full.search, threshold, self.budget)
                sweep.expected = work
                hard_stop = self.budget.spent + (math.inf if last else 3 * work)
                self._finish(sweep, lambda stop=hard_stop: min(self.budget.left(), stop - self.budget.spent))
                if sweep.failed:
                    return sweep
                self._record(sweep, 0.0)
            work *= 4
        return None

    def _finish(self, sweep: Sweep, left: Callable[..., float]) -> None:
        """Run a sweep to its end within the work that `left` reports, raising its threshold if need be."""
        ceiling = self.polar.threshold(self.best)
        while left() > 0 and sweep.threshold < ceiling:
            sweep.advance(max(left() / 3, min(left(), _FIRST_RUNG)))
            if sweep.failed or sweep.done or left() <= 0:
                return
            needs = self._estimate(sweep, max(left() / 100, 3e6))
            sweep.expected = sweep.work + needs.work
            if not (needs.complete and needs.work <= left()):
                sweep.threshold = affordable_threshold(
                    sweep.search, sweep.open, sweep.threshold, ceiling, self.budget, 0.7 * left()
                )
