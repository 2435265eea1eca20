"""One pass of a search over its whole tree, in slices that can run anywhere.

The open nodes are dealt into tasks, each with a fixed budget of work, and the tasks run in waves. Nothing
about a wave depends on the workers, so neither does the result. Taking the deepest nodes first keeps the
number of open nodes below a constant times the depth.
"""

import math
from functools import partial

import numpy as np

from ..kernels.budget import SECOND, Budget
from ..kernels.jit import clock
from .tree import DEPTH, Search

_OVERTIME = 0.06  # the share of a time limit by which a sweep may run over, so as not to be wasted
_MOST_GLEANED = 2000
_TASKS = 32
_NODES_PER_TASK = 256
_LONGEST_TASK = SECOND // 10
_TASKS_PER_SWEEP = 150  # a sweep's last waves leave workers idle for a few tasks' length


class Sweep:
    """The threshold is proven once `done`. It may be raised on the way: closed nodes stay closed."""

    def __init__(self, search: Search, threshold: float, budget: Budget) -> None:
        self.search, self.threshold, self.budget = search, threshold, budget
        self.open = search.roots()
        self.failed = not threshold > 0
        self.violators = np.empty((0, search.order + 1))
        self.work = 0
        self.expected = math.inf  # the whole sweep's work, if it was estimated

    @property
    def done(self) -> bool:
        return not self.failed and not len(self.open)

    @property
    def over(self) -> bool:
        return self.failed or not len(self.open)

    def advance(self, work: float) -> None:
        """Search until done, failed or out of time, or until about `work` is spent."""
        stop = self.work + work
        while not self.over and self.work < stop and not self._out_of_time():
            self._wave(stop - self.work)

    def glean(self, work: float) -> None:
        """Go on with a failed sweep for about `work`, to find more violators."""
        stop = self.work + work
        while len(self.open) and len(self.violators) < _MOST_GLEANED and self.work < stop:
            if self.budget.left() < work:
                return
            self._wave(stop - self.work)

    def _out_of_time(self) -> bool:
        return self.budget.out_of_time(_OVERTIME)

    def _plan(self, work: float) -> tuple[int, int]:
        """How many tasks the next wave has, and the work of each: at most about `work` in all."""
        search = self.search
        size = max(self.work, search.least_work if self.expected == math.inf else self.expected)
        each = max(min(size / _TASKS_PER_SWEEP, _LONGEST_TASK), search.task_work)
        tasks = int(min(_TASKS, len(self.open), min(work, 4 * size) // each))
        if tasks < 2:  # one task is all that a small problem needs
            return 1, int(min(2 * each, work + 1))
        return tasks, int(each)

    def _wave(self, work: float) -> None:
        tasks, task_work = self._plan(work)
        nodes = self.open[np.argsort(-self.open[:, DEPTH], kind="stable")]
        dealt = tasks * _NODES_PER_TASK
        hands = [nodes[k:dealt:tasks] for k in reversed(range(tasks))]  # the likeliest to be long go first
        run, began = partial(self.search.run, threshold=self.threshold, budget=task_work), clock()
        outcomes = self.budget.workers.distribute(run, hands, self._out_of_time) or [run(hands[0], budget=0)]
        spent = sum(outcome.work for outcome in outcomes)
        # A small wave leaves workers idle, which says nothing about the pace of the full ones to come.
        busy = sum(outcome.seconds for outcome in outcomes) / self.budget.workers.threads
        self.budget.note_pace(spent, clock() - began if tasks == _TASKS else 1.1 * busy)
        self.budget.spent += spent
        self.work += spent
        self.failed |= any(outcome.failed for outcome in outcomes)
        self.violators = np.concatenate([self.violators, *(outcome.violators for outcome in outcomes)])
        self.open = np.concatenate(
            [nodes[dealt:], *hands[len(outcomes) :], *(outcome.left for outcome in outcomes)]
        )
        self.budget.report(min(self.work / self.expected, 0.99))
