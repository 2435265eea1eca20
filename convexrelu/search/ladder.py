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

from ..core.validation import Floats
from ..kernels.budget import SECOND, Budget
from .estimate import Estimate, affordable_threshold, estimate_work, rescaled
from .polar import Polar
from .sweep import Sweep
from .tree import Search

_FIRST_TRY = SECOND // 8
_WORTH_A_CHOICE = SECOND  # a sweep cheaper than this is not compared with other searches
_FIRST_RUNG = SECOND // 50
_CONSOLATION = 0.2  # of a counted budget: the largest rung when the goal is out of reach
_GRACE = 0.06
_NONE = np.empty((0, 0))


class Attempt(NamedTuple):
    """How reaching for a goal ended."""

    reached: bool = False
    violators: Floats | None = None  # set if the goal is false, or rounding defeats it (then there are none)
    needs: Estimate | None = None  # the work that the goal would take, if it was estimated
    search: str = "none"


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

    def reach(self, goal: float, earlier: Attempt | None = None) -> Attempt:
        """`earlier` is a failed attempt for a nearby dual vector, whose choices and rungs still serve."""
        if self.best <= goal:
            return Attempt(reached=True)
        if self.polar.direct_name == "line":
            return Attempt(violators=_NONE)
        names = self.polar.promising()
        if not names:
            return Attempt()
        if earlier and earlier.needs and earlier.search in names and self._fits(earlier.needs):
            sweep, needs = self._start(earlier.search, goal), earlier.needs
            sweep.expected = needs.work
            self._finish(sweep, math.inf)
            return self._outcome(sweep, goal, needs)

        sweep = self._start(names[0], goal)
        sweep.advance(min(max(_FIRST_TRY, 10 * sweep.search.least_work), self.budget.left() / 4))
        if sweep.over:
            return self._outcome(sweep, goal, None)
        sweep, needs, searches = self._choose(sweep, names[1:], goal)
        fits = self._fits(needs)
        if self.scout(needs.work / 15 if fits else self.budget.left() / 150):
            return Attempt(violators=_NONE)  # no rungs yet, so nothing to carry over
        failed = self._climb(searches, sweep.threshold, needs.work / 30 if fits else None)
        if failed is None and fits:
            sweep.expected = sweep.work + needs.work
            self._finish(sweep, math.inf)
        return self._outcome(failed or sweep, goal, needs)

    def _fits(self, needs: Estimate) -> bool:
        return needs.expected <= 1.2 * self.budget.left()

    def _outcome(self, sweep: Sweep, goal: float, needs: Estimate | None) -> Attempt:
        self._record(sweep)
        if len(sweep.violators) and sweep.search.gleans:
            sweep.glean(min(max(sweep.work, needs.work if needs else 0), self.budget.left() / 30))
        violators = self.polar.restore(sweep.violators) if sweep.failed else None
        reached = sweep.done and sweep.threshold == self.polar.threshold(goal)
        return Attempt(reached, violators, needs, sweep.search.name)

    def _choose(self, sweep: Sweep, rivals: list[str], goal: float) -> tuple[Sweep, Estimate, list[Search]]:
        """The sweep that looks cheapest, what it needs, and all the searches with its own first."""
        needs, searches = self._assess(sweep, math.inf), [sweep.search]
        for name in rivals if needs.expected > _WORTH_A_CHOICE else []:
            rival = self._start(name, goal)
            rival_needs = self._assess(rival, needs.expected)
            if rival_needs.expected < 0.9 * needs.expected:
                sweep, needs = rival, rival_needs
            searches.insert(0 if sweep is rival else len(searches), rival.search)
        return sweep, needs, searches

    def _start(self, name: str, goal: float) -> Sweep:
        return Sweep(self.polar.search(name, goal), self.polar.threshold(goal), self.budget)

    def _estimate(self, sweep: Sweep, spend: float, enough: float = math.inf) -> Estimate:
        return estimate_work(sweep.search, sweep.open, sweep.threshold, self.budget, spend, enough)

    def _assess(self, sweep: Sweep, to_beat: float) -> Estimate:
        """Glance at what a sweep needs, and look closer if that leaves a decision in doubt."""
        left = self.budget.left()
        needs = self._estimate(sweep, min(SECOND / 100, left / 100), to_beat)
        if needs.expected > min(left / 10, _WORTH_A_CHOICE) and needs.work < min(to_beat, 10 * left):
            spend = min(left / 100, to_beat / 20, needs.expected / 20, 2 * SECOND)
            needs = self._estimate(sweep, spend, to_beat)
        return needs

    def _record(self, sweep: Sweep) -> None:
        polar = self.polar.proven_by(sweep.threshold)
        if sweep.done and polar < self.best:
            self.best = polar
            self.proven(polar, sweep.search.name, sweep.work)

    def _climb(self, searches: list[Search], floor: float, spend: float | None) -> Sweep | None:
        """Prove thresholds above `floor`, in rungs of up to `spend`; None if nothing comes after them.

        Returns a sweep that failed, if one does.
        """
        budget, work, last = self.budget, float(_FIRST_RUNG), False
        if spend is None:
            spend = max(_CONSOLATION * budget.work, work) if budget.seconds is None else math.inf
        while work <= spend and budget.left() > 0 and not last:
            last = spend == math.inf and 25 * work > budget.left()
            work = 1.1 * budget.left() if last else work  # estimates run a little high
            rung = self._best_rung(searches, floor, work)
            if rung is not None:
                self._finish(rung, math.inf if last else 2 * work)
                if rung.failed:
                    return rung
                self._record(rung)
            work *= 4
        return None

    def _best_rung(self, searches: list[Search], floor: float, work: float) -> Sweep | None:
        """The sweep with the least threshold that some search should prove within `work`."""
        search, ceiling = searches[0], self.polar.threshold(self.best)
        threshold = affordable_threshold(search, search.roots(), floor, ceiling, self.budget, work)
        if work > SECOND:  # worth a closer look, with each search
            looks = [
                estimate_work(each, each.roots(), threshold, self.budget, work / 150, 5 * work)
                for each in searches
            ]
            best = min(range(len(looks)), key=lambda k: looks[k].expected)
            search, threshold = searches[best], max(rescaled(threshold, looks[best], work), floor)
        rung = Sweep(search, threshold, self.budget)
        rung.expected = work
        return rung if threshold < ceiling else None

    def _finish(self, sweep: Sweep, work: float) -> None:
        """Run a sweep to its end within `work` and the budget, raising its threshold if it falls behind."""
        ceiling, stop = self.polar.threshold(self.best), self.budget.spent + work

        def left() -> float:
            return min(self.budget.left(), stop - self.budget.spent)

        while sweep.threshold < ceiling and not sweep.over:
            if left() <= _FIRST_RUNG:  # a sweep that is nearly done is worth running a little over for
                sweep.advance(max(left(), 0) + _GRACE * sweep.work)
                return
            sweep.advance(max(left() / 3, _FIRST_RUNG))
            if not sweep.over and left() > _FIRST_RUNG:
                needs = self._estimate(sweep, max(left() / 150, 5e6))
                sweep.expected = sweep.work + needs.work
                if needs.expected > left() + _GRACE * sweep.work / 2:
                    sweep.threshold = rescaled(sweep.threshold, needs, 0.95 * left())
