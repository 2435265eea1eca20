"""Which threshold to try next.

A depth-first sweep that is cut short proves nothing. So while the goal looks dear, easier thresholds come
first, each about four times the work of the last. The work that these rungs really took, as a power of the
threshold, says when the goal is within reach, or else how far a last rung can go. A wrong guess costs
little: the sweep for the goal is only paused, and a rung that runs long raises its threshold.
"""

import math
from typing import NamedTuple

from ..kernels.budget import SECOND
from .sweep import Sweep
from .tree import Search

_FIRST_TRY = SECOND // 8
_FIRST_RUNG = SECOND // 100
_GROWTH = 4.0


class Rung(NamedTuple):
    threshold: float
    work: float


class Ladder:
    def __init__(self, search: Search, goal: float, proven: float) -> None:
        self.search, self.goal_sweep, self.proven = search, Sweep(search, goal), proven
        self.rungs: list[Rung] = []
        self.spent, self._exhausted = 0, False

    @property
    def goal(self) -> float:
        return self.goal_sweep.threshold

    def _exponent(self) -> float:
        (high, less), (low, more) = self.rungs[-2:]
        return max(math.log(max(more / less, 1.3)) / math.log(high / low), 1.0)

    def goal_work(self) -> float:
        """What the sweep for the goal still needs, by extrapolation."""
        if len(self.rungs) < 2 or self.rungs[-1].work < _FIRST_RUNG:
            return math.inf
        power = min(self._exponent() * math.log(self.rungs[-1].threshold / self.goal), 200)
        return max(self.rungs[-1].work * math.exp(power) - self.goal_sweep.work, self.goal_sweep.work / 2)

    def _cautious_goal_work(self) -> float:
        """Trees grow faster near the goal than the rungs suggest."""
        return self.search.steepening * self.goal_work()

    def goal_looks_dear(self, left: float) -> bool:
        """Whether another search deserves a turn."""
        return self._cautious_goal_work() > left / 4

    def prospect(self, left: float) -> tuple[float, float]:
        """Less is better: the work to the goal if that is within reach, and otherwise how far it has got."""
        return min(self._cautious_goal_work(), left), self.rungs[-1].threshold if self.rungs else math.inf

    def within(self, work: float) -> float:
        """About the least threshold that `work` can prove."""
        if len(self.rungs) < 2:
            return self.proven
        return max(
            self.rungs[-1].threshold * (self.rungs[-1].work / max(work, 1)) ** (1 / self._exponent()),
            self.goal,
        )

    def _next_threshold(self, work: float) -> float:
        root, rungs = self.search.root_threshold, self.rungs
        if not rungs:
            return min(root or 16 * self.goal, self.proven / 1.1)
        if len(rungs) == 1:
            return rungs[0].threshold / (1.01 if root else 1.5)
        longest_step = min((rungs[-2].threshold / rungs[-1].threshold) ** 2, 2.0)
        return max(self.within(work), rungs[-1].threshold / longest_step)

    def plan(self, left: float) -> tuple[Sweep, float] | None:
        """The next sweep and the work to expect of it; None if nothing that `left` allows would pay."""
        search, root = self.search, self.search.root_threshold
        if self._exhausted:
            return None
        if not search.branches:
            return None if self.rungs or not root else (Sweep(search, max(root, self.goal)), math.inf)
        # Many fits need only one short sweep. A root that is far above the goal gives its bound first.
        if not self.goal_sweep.work and (root is None or root < (2 if self.rungs else 1.2) * self.goal):
            return self.goal_sweep, min(max(_FIRST_TRY, 10 * search.least_work * (root is None)), left / 4)
        last, need = max(self.rungs[-1].work if self.rungs else 0, _FIRST_RUNG / _GROWTH), self.goal_work()
        # The nearer the goal is to using up the budget, the better a bound we should hold meanwhile.
        insurance = need / (25 if need <= left / 4 else 8)
        if need <= left and (last >= 0.7 * insurance or need <= _GROWTH * last):
            return self.goal_sweep, min(left, 1.5 * need)
        work = min(_GROWTH * last, insurance) if need <= left else _GROWTH * last
        if need > left and 4 * work > left and len(self.rungs) > 1:
            work = 0.75 * left
        threshold = self._next_threshold(work)
        if threshold <= self.goal:
            return (self.goal_sweep, min(left, max(work, self.goal_sweep.work))) if left > 0 else None
        gain = math.log(self.proven / threshold)
        if self.rungs and (left < 1.5 * last or gain < 0.002 * min(1, math.log(self.proven / self.goal))):
            return None
        return Sweep(search, threshold), work

    def give_up(self) -> None:
        """A rung has outlasted the budget."""
        self._exhausted = True

    def note(self, sweep: Sweep) -> None:
        """Take in a sweep that is done."""
        self.proven = min(self.proven, sweep.threshold)
        if not self.rungs or sweep.threshold < self.rungs[-1].threshold:
            self.rungs.append(Rung(sweep.threshold, sweep.work))
