"""The anytime proof for one output: one search, or with sparse neurons, one for each subset of features."""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from ..checker.polar import subsets
from ..checker.presolve import Rows, scaled_rows
from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import Budget
from .anytime import AnytimeSearch, Bound, Ending, Step, Steps

_AT_ONCE = 8


def rows_of(problem: Problem, rho: Floats, subset: list[int] | None = None) -> Rows:
    X, centre = problem.distinct.X, problem.free_terms.centre
    if subset is not None and len(subset) < X.shape[1]:
        X, centre = X.take(subset, axis=1), centre[subset]
    return scaled_rows(X, rho, centre, problem.settings)


def side_by_side(
    jobs: Sequence[Callable[[Budget], Steps]], budget: Budget, work: float, meanwhile: Bound
) -> Generator[Step, None, list[Ending]]:
    """Run independent proofs, each on one thread, with an equal share of the `work` that is left."""
    endings: dict[int, Ending] = {}
    running: dict[int, tuple[Steps, Budget]] = {}

    stop = budget.spent + work

    def advance(k: int) -> Any:
        try:
            return next(running[k][0])
        except StopIteration as end:
            return end.value

    while len(endings) < len(jobs):
        while len(running) < _AT_ONCE and (k := len(endings) + len(running)) < len(jobs):
            promised = sum(max(part.left(), 0) for _, part in running.values())
            part = budget.part(max(min(budget.left(), stop - budget.spent) - promised, 0) / (len(jobs) - k))
            running[k] = jobs[k](part), part
        began, before = budget.elapsed(), sum(part.spent for _, part in running.values())
        outcomes = budget.workers.share(advance, list(running))
        spent = sum(part.spent for _, part in running.values()) - before
        budget.spent += spent
        budget.note_pace(spent, budget.elapsed() - began)
        for k, outcome in zip(list(running), outcomes, strict=True):
            if isinstance(outcome, Ending):
                endings[k] = outcome
                del running[k]
        yield Step(meanwhile, len(endings) / (len(jobs) + 1))
    return [endings[k] for k in range(len(jobs))]


def joint_bound(polar: float, parts: Sequence[Bound]) -> Bound:
    dearest = max(parts, key=lambda part: (part.work, part.search != "none"))
    return Bound(polar, dearest.search, sum(part.work for part in parts), dearest.coarseness)


class SubsetSearch:
    """The largest of the subsets' polar values."""

    def __init__(self, problem: Problem, rho: Floats) -> None:
        self.problem, self.rho = problem, rho
        self.subsets = list(subsets(problem.X.shape[1], problem.settings))
        whole = rows_of(problem, rho)  # its bound holds for every subset
        self.parts = [Bound(whole.polar(whole.triangle_bound()) * 1.001, "none")] * len(self.subsets)

    @property
    def bound(self) -> Bound:
        return joint_bound(max(part.polar for part in self.parts), self.parts)

    def _job(self, k: int, goal: float, coarseness: float) -> Callable[[Budget], Steps]:
        def steps(budget: Budget) -> Steps:
            if budget.out_of_time():
                return Ending()
            search = AnytimeSearch(rows_of(self.problem, self.rho, self.subsets[k]))
            budget.spent += 100_000 + 200 * len(self.rho)
            ending = yield from search.steps(goal, coarseness, budget)
            self.parts[k] = min(self.parts[k], search.bound, key=lambda bound: bound.polar)
            if ending.violators is None:
                return ending
            neurons = np.zeros((len(ending.violators), self.problem.X.shape[1] + 2))
            neurons[:, [*self.subsets[k], -2, -1]] = ending.violators
            return ending._replace(violators=neurons)

        return steps

    def steps(self, goal: float, coarseness: float, budget: Budget, persist: bool = True) -> Steps:
        # Most subsets are far below the goal, and leave their share of the budget to a second round.
        while True:
            unproven = [k for k, part in enumerate(self.parts) if part.polar > goal]
            endings = yield from side_by_side(
                [self._job(k, goal, coarseness) for k in unproven], budget, math.inf, self.bound
            )
            if found := [ending.violators for ending in endings if ending.violators is not None]:
                return Ending(np.concatenate(found))
            if not 0 < sum(part.polar > goal for part in self.parts) < 0.7 * len(unproven):
                return Ending()


def one_output_search(problem: Problem, rho: Floats) -> AnytimeSearch | SubsetSearch:
    is_sparse = (problem.settings.max_inputs or math.inf) < problem.X.shape[1]
    return SubsetSearch(problem, rho) if is_sparse else AnytimeSearch(rows_of(problem, rho))
