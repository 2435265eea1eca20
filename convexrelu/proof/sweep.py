"""One pass of a search over its whole tree, in slices that can run anywhere.

The open nodes are dealt into tasks, each with a fixed budget of work, and the tasks run through joblib in
waves. Nothing about a wave depends on the workers, so neither does the result. Taking the deepest nodes
first keeps the number of open nodes below a constant times the depth.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..budget import Budget
from ..checks import Floats
from ..compiled.jit import clock
from .search import DEPTH, Outcome, Search

_OVERTIME = 0.06  # the share of a time limit by which a sweep may run over, so as not to be wasted
_MOST_GLEANED = 2000
_TASKS = 32
_NODES_PER_TASK = 256


class Sweep:
    """The threshold is proven once `done`. It may be raised on the way: closed nodes stay closed."""

    def __init__(self, search: Search, threshold: float, budget: Budget) -> None:
        self.search, self.threshold, self.budget = search, threshold, budget
        self.open = search.roots()
        self.failed = not threshold > 0
        self.violators = np.empty((0, search.order + 1))
        self.work = 0
        self.expected = np.inf  # the whole sweep's work, for progress reports

    @property
    def done(self) -> bool:
        return not self.failed and not len(self.open)

    @property
    def over(self) -> bool:
        return self.failed or not len(self.open)

    def advance(self, work: float) -> None:
        """Search until done, failed or out of time, or until about `work` is spent."""
        stop = self.work + work
        while not self.over and self.work < stop and not self.budget.out_of_time(_OVERTIME):
            # The first slice is one task, which is all that a small problem needs.
            left, each = stop - self.work, self.search.task_work
            tasks = min(_TASKS, len(self.open), int(min(left, 4 * self.work) // each) or 1)
            self._wave(tasks, int(min(each, left + 1)))
            self.budget.report(min(self.work / self.expected, 0.99))

    def glean(self, work: float) -> None:
        """Go on with a failed sweep for about `work`, to find more violators."""
        stop = self.work + work
        while len(self.open) and len(self.violators) < _MOST_GLEANED and self.work < stop:
            if self.budget.left() < work:
                return
            self._wave(min(_TASKS // 4, len(self.open)), self.search.task_work)

    def _wave(self, tasks: int, task_work: int) -> None:
        nodes = self.open[np.argsort(-self.open[:, DEPTH], kind="stable")]
        dealt = tasks * _NODES_PER_TASK
        hands = [nodes[k:dealt:tasks] for k in range(tasks)]
        began = clock()
        outcomes = self._run(hands, task_work)
        work = sum(outcome.work for outcome in outcomes)
        # A small wave leaves workers idle, which says nothing about the pace of the full ones to come.
        busy = sum(outcome.seconds for outcome in outcomes) / self.budget.threads
        self.budget.note_pace(work, clock() - began if tasks == _TASKS else 1.1 * busy)
        self.budget.spent += work
        self.work += work
        self.failed |= any(outcome.failed for outcome in outcomes)
        self.violators = np.concatenate([self.violators, *(outcome.violators for outcome in outcomes)])
        self.open = np.concatenate(
            [nodes[dealt:], *hands[len(outcomes) :], *(outcome.left for outcome in outcomes)]
        )

    def _run(self, hands: list[Floats], task_work: int) -> list[Outcome]:
        """The outcomes of the first hands, in order: all of them unless time runs out."""
        if len(hands) == 1:
            return [self.search.run(hands[0], self.threshold, task_work)]
        import joblib

        def tasks() -> Iterator[Any]:
            for hand in hands:
                if self.budget.out_of_time(_OVERTIME):
                    return
                yield joblib.delayed(self.search.run)(hand, self.threshold, task_work)

        parallel = joblib.Parallel(self.budget.n_jobs, prefer="threads", batch_size=1)
        return list(parallel(tasks())) or self._run(hands[:1], 0)
