"""The anytime proof for one output and set of features: reach for a goal, and hold the best bound so far."""

import math
from collections.abc import Generator, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..checker.polar import direct_bound
from ..checker.presolve import Rows
from ..core.validation import Floats
from ..kernels.budget import SECOND, Budget
from ..kernels.line import line_peaks
from .choice import can_search, make_search, suitable
from .ladder import Ladder
from .presolve import Presolved, presolve
from .sweep import OVERTIME, Sweep

_RIVAL_SHARE = 0.03  # of the budget: if the goal still looks dear after this, the other search gets as much
_MOST_VIOLATORS = 2000


class Bound(NamedTuple):
    """A proven P, and how it was proven."""

    polar: float
    search: str
    work: int = 0
    coarseness: float = 0.0
    axes: Floats | None = None
    fan: Floats | None = None


class Step(NamedTuple):
    """Where a proof stands when it pauses."""

    bound: Bound
    share: float = 0.0  # about how much of the sweep for the goal is done
    upcoming: float = (
        0.0  # the work of a long sweep that is about to begin, if a missed neuron would waste it
    )


class Ending(NamedTuple):
    """How reaching for a goal ended, if it did not get there."""

    violators: Floats | None = None  # rows of (w, b, output direction); none at all if rounding is in the way
    goal_work: float = math.inf  # about what the goal would take
    tree_pays: bool = True  # whether branching lowers the bound enough to be worth the rest of the budget


type Steps = Generator[Step, None, Ending]


class AnytimeSearch:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.bound = Bound(direct_bound(rows), "line" if rows.X.shape[1] == 1 else "none")

    def steps(self, goal: float, coarseness: float, budget: Budget, persist: bool = True) -> Steps:
        """Lower `bound` towards `goal`. Unless it must `persist`, it ends once branching does not pay."""
        n, d = self.rows.X.shape
        if self.bound.polar <= goal:
            return Ending()
        if d == 1:  # that bound is exact
            return Ending(_line_violators(self.rows, goal))
        if budget.out_of_time() or not can_search(n, d, budget.left()):
            return Ending()
        presolved = presolve(self.rows, coarseness)
        if 0 < presolved.full_coarseness < 0.1 * goal:
            # Many rows are nearly equal, but not nearly enough. Treating them as equal is quick, and close.
            coarse = presolved.full_coarseness
            yield from self._search(presolve(self.rows, coarse), goal + coarse, coarse, budget, persist)
        return (yield from self._search(presolved, goal, coarseness, budget, persist))

    def _search(
        self, presolved: Presolved, goal: float, coarseness: float, budget: Budget, persist: bool
    ) -> Steps:
        threshold, whole = presolved.threshold(goal), budget.left()
        if not threshold > 1e-100:
            return Ending(np.empty((0, self.rows.X.shape[1] + 2)))
        if not len(presolved.rows.rho):  # everything cancelled
            self.bound = Bound(presolved.rows.polar(threshold), "boxes", 0, coarseness)
            return Ending()
        names, ladders = suitable(presolved, whole), list[Ladder]()
        while names or ladders:
            turn = min(ladders[0].spent, 2 * _RIVAL_SHARE * whole) if ladders else 0
            lagging = [each for each in ladders if each.spent < turn]
            had_its_turn = ladders and len(ladders[0].rungs) > 1 and ladders[0].spent > _RIVAL_SHARE * whole
            stuck = had_its_turn and ladders[0].goal_looks_dear(budget.left())
            if not ladders or (names and stuck):
                search, before = make_search(names.pop(0), presolved, threshold), budget.spent
                for _ in search.prepare(threshold, budget, (0.9 if persist else 0.2) * budget.left()):
                    yield Step(self.bound)
                ladders.append(Ladder(search, threshold, presolved.threshold(self.bound.polar)))
                ladders[-1].spent = search.preparation = budget.spent - before
                continue
            if len(ladders) > 1 and not lagging:  # each has had its turn
                ladders = [min(ladders, key=partial(Ladder.prospect, left=budget.left()))]
            ladder = lagging[0] if lagging else ladders[0]
            if not persist and not lagging and not _pays(ladder, budget.left()):
                return Ending(None, ladder.goal_work(), False)
            if not (planned := ladder.plan(budget.left())) or budget.out_of_time():
                if lagging and not budget.out_of_time():
                    ladders.remove(ladder)
                    continue
                return Ending(None, ladder.goal_work())
            sweep, work = planned
            if names and sweep is ladder.goal_sweep and ladder.goal_looks_dear(budget.left()):
                work = min(work, _RIVAL_SHARE * whole)
            yield from self._sweep(ladder, sweep, work, budget, turn if lagging else math.inf)
            if sweep.failed:
                _gather_violators(sweep, budget)
                return Ending(presolved.restore(sweep.violators), ladder.goal_work())
            if sweep.done:
                ladder.note(sweep)
                if (polar := presolved.rows.polar(sweep.threshold)) < self.bound.polar:
                    self.bound = Bound(
                        polar, sweep.search.name, sweep.work + sweep.search.preparation, coarseness
                    )
                if sweep.threshold <= threshold:
                    break
                yield Step(self.bound)
        return Ending()

    def _sweep(
        self, ladder: Ladder, sweep: Sweep, work: float, budget: Budget, most: float
    ) -> Iterator[Step]:
        """Run the goal's sweep for about `work`, or a rung to its end, raising its threshold if need be.

        The ladder spends little more than `most` in all.
        """
        for_goal, first = sweep is ladder.goal_sweep, sweep.work
        stop = first + (work if for_goal else min(3 * work, 0.9 * budget.left()))
        if first or not for_goal:
            sweep.expected = max(sweep.expected, first + min(work, budget.left()))
            if sweep.expected > SECOND / 4 and (for_goal or budget.used() < 0.1):
                yield Step(self.bound, upcoming=min(work, budget.left()))
        # A sweep that is nearly done is worth running a little over for.
        while not sweep.over and not budget.out_of_time(OVERTIME) and sweep.threshold < ladder.proven:
            done = sweep.work - first
            if done and (budget.left() < -OVERTIME * sweep.work or ladder.spent + done > most):
                break
            if done and sweep.work >= stop:
                if for_goal and (budget.left() > 0 or not first):
                    break
                if not for_goal:
                    sweep.raise_threshold(math.sqrt(sweep.threshold * ladder.proven))
                stop = sweep.work + max(min(work, budget.left() / 2), OVERTIME * sweep.work / 2)
            sweep.wave(max(min(stop - sweep.work, most), 1), budget)
            if not sweep.over:
                yield Step(self.bound, min(sweep.work / max(sweep.expected, stop), 0.99) * for_goal)
        ladder.spent += sweep.work - first
        if not (sweep.over or for_goal or ladder.spent > most):
            ladder.give_up()


def _line_violators(rows: Rows, goal: float) -> Floats:
    order, floor = np.argsort(rows.X[:, 0]), goal / rows.unit
    peaks = line_peaks(rows.X[order, 0], order, rows.constant or 1e-100, rows.rho, floor)
    return peaks[peaks[:, 3] > floor, :3] * (1, rows.bias, 1)


def _pays(ladder: Ladder, left: float) -> bool:
    """Whether the rest of the budget should remove much of the excess over the goal. In doubt, it does."""
    if not ladder.search.branches:
        return not ladder.rungs
    if ladder.search.root_threshold is None or len(ladder.rungs) < 3 or ladder.rungs[-1].work < left / 100:
        return True
    return math.log(ladder.within(left) / ladder.goal) < 0.65 * math.log(
        ladder.rungs[0].threshold / ladder.goal
    )


def _gather_violators(sweep: Sweep, budget: Budget) -> None:
    """With many features there are many peaks to miss, and each restart is dear: go on for a while."""
    stop = sweep.work + min(sweep.work, budget.left() / 30) * (sweep.search.root_threshold is not None)
    while len(sweep.open) and 0 < len(sweep.violators) < _MOST_VIOLATORS and sweep.work < stop:
        if budget.out_of_time():
            break
        sweep.wave(stop - sweep.work, budget)
