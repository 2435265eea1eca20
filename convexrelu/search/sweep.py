"""One pass of a search over its whole tree, in slices that can run anywhere.

The open nodes are dealt into tasks, each with a fixed budget of work, and the tasks run in waves. Nothing
about a wave depends on the workers, so neither does the result. Taking the deepest nodes first keeps the
number of open nodes below a constant times the depth.
"""

from functools import partial

import numpy as np

from ..checker.rounding import Record
from ..kernels.budget import SECOND, Budget
from ..kernels.clock import clock
from .tree import DEPTH, Search

OVERTIME = 0.04
"""The share of a time limit by which a sweep may run over, so as not to be wasted."""

_NODES_PER_TASK = 256
_LONGEST_TASK = SECOND // 10
_TASKS_PER_SWEEP = 150  # a sweep's last waves leave workers idle for a few tasks' length
_WAVES_PER_SWEEP = 5
_WAVE_BYTES = 30_000_000  # of the nodes that a wave starts from; each leaves about ten
_LOGGED_TASKS = 8  # their witnesses wait in memory


class Sweep:
    """The threshold is proven once `done`. It may be raised on the way: closed nodes stay closed."""

    def __init__(self, search: Search, threshold: float, logs: bool = False) -> None:
        self.search, self.logs = search, logs
        self._threshold = threshold
        self.open, self._numbers = search.roots, np.arange(len(search.roots))
        self._next_number = len(self.open)
        self.failed = not threshold > 0
        self.violators = np.empty((0, search.order + 1))
        self.work = 0
        self.expected = float(search.least_work)  # the whole sweep's work; it only sizes the tasks

    @property
    def threshold(self) -> float:
        return self._threshold

    def raise_threshold(self, threshold: float) -> None:
        """Nodes were closed at the old one, so a lower one is ignored."""
        self._threshold = max(self._threshold, threshold)

    @property
    def done(self) -> bool:
        return not self.failed and not len(self.open)

    @property
    def over(self) -> bool:
        return self.failed or not len(self.open)

    def _plan(self, work: float) -> tuple[int, int]:
        """How many tasks the next wave has, and the work of each: at most about `work` in all."""
        size = max(self.work, self.expected)
        each = max(
            min(size / _TASKS_PER_SWEEP, _LONGEST_TASK / (4 if self.logs else 1)), self.search.task_work
        )
        most = _LOGGED_TASKS if self.logs else max(size / _WAVES_PER_SWEEP // each, 32)
        tasks = int(
            min(most, len(self.open), 2 + _WAVE_BYTES // self.open[0].nbytes, min(work, 4 * size) // each)
        )
        if tasks < 2:  # one task is all that a small problem needs
            return 1, int(min(2 * each, work + 1))
        return tasks, int(each)

    def wave(self, work: float, budget: Budget) -> list[Record]:
        """Search for at most about `work`. Returns the choices made, if they are logged."""
        tasks, task_work = self._plan(work)
        order = np.argsort(-self.open[:, DEPTH], kind="stable")
        # The likeliest to be long go first.
        hands = [order[k : tasks * _NODES_PER_TASK : tasks] for k in reversed(range(tasks))]
        run = partial(self.search.run, threshold=self.threshold, budget=task_work, logs=self.logs)
        began, late = clock(), partial(budget.out_of_time, OVERTIME)
        outcomes = budget.workers.distribute(run, [self.open[hand] for hand in hands], late)
        spent = sum(outcome.work for outcome in outcomes)
        # A small wave leaves workers idle, which says nothing about the pace of the full ones to come.
        busy = sum(outcome.seconds for outcome in outcomes) / budget.workers.threads
        budget.note_pace(spent, clock() - began if tasks >= 8 * budget.workers.threads else 1.1 * busy)
        budget.spent += spent
        self.work += spent
        self.failed |= any(outcome.failed for outcome in outcomes)
        self.violators = np.concatenate([self.violators, *(outcome.violators for outcome in outcomes)])

        waiting, records = np.ones(len(self.open), dtype=bool), []
        for hand, outcome in zip(hands, outcomes, strict=False):
            waiting[hand[: outcome.taken]] = False
            if outcome.record:
                records.append({"starts": self._numbers[hand[: outcome.taken]], **outcome.record})
        self.open = np.concatenate([self.open[waiting], *(outcome.left for outcome in outcomes)])
        first = self._next_number
        self._next_number += sum(len(outcome.left) for outcome in outcomes)
        self._numbers = np.append(self._numbers[waiting], np.arange(first, self._next_number))
        return records
