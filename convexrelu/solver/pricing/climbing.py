"""Run many local searches, on several threads when that pays."""

from itertools import pairwise

import numpy as np

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import DOUBLES
from ...kernels.rows import Rows
from ..cells import are_compact, cell_order
from .ascent import Climber, Plan, climb_all
from .band import Terrain

Priced = tuple[Floats, Floats]
"""Neurons, and their scores."""

_PLENTY = 1.5  # a score this far above λ is worth acting on at once
_THREAD_WORK = 150_000  # less than this is not worth handing to another thread
_SLICE_WORK = 100_000_000  # the clock and Ctrl-C are looked at between slices


class Climbers:
    """No search depends on another, so the results are the same on any number of threads."""

    def __init__(self, rows: Rows) -> None:
        n, p = rows.Z.shape
        cell = DOUBLES * max(1, round(n ** (1 / p) / 12))  # balances choosing a band against using it
        self.order = cell_order(rows.Z[:, :-1], cell) if are_compact(n, p - 1, cell) else None
        """The order of the terrain's rows, if they are in cells."""
        if self.order is None:
            self.terrain, self._band = Terrain.plain(rows), n
        else:
            self.terrain = Terrain.in_cells(Rows.of(rows.Z[self.order]), cell)
            self._band = int(min(n, 4 * p * n ** (1 - 1 / (p - 1))))
        self._max_steps, self._flips = 4 * p + 10, min(n, p) // 10 if p > 12 else 0
        self._visit_work = (p + 12) / 10 * (1 if self._band * p < 100_000 else 2)  # or they wait on memory
        self._overhead = int((150 + 20 * p + p * p // 5) / self._visit_work)
        self._climbers = [Climber.for_rows(self.terrain.rows)]

    def climb(self, dual: Floats, starts: Floats, first_bold: int, lam: float, budget: Budget) -> Priced:
        """The peaks above the starts, in any order. Those from `first_bold` on look far afield.

        A long exploration stops once it has found plenty, or at the time limit; the rest then score 0.
        """
        if self.order is None:
            self.terrain.dual[:] = dual
        else:
            np.take(dual, self.order, out=self.terrain.dual[: len(self.order)], mode="clip")
            self.terrain.sum_cells()
        neurons, scores = np.array(starts), np.zeros(len(starts))
        plan = Plan(lam, self._max_steps, first_bold, self._flips, self._overhead)
        bold = len(starts) - first_bold
        steps = len(starts) * self._max_steps // 4 + 4 * self._flips * bold
        work = self._visit_work * (steps * (self._overhead + self._band) + bold * len(dual))
        slices = int(min(work // _SLICE_WORK + 1, len(starts) // 2 or 1))
        if slices > 1:  # deal the bold starts, so that each slice has some of every kind
            neurons[first_bold:] = neurons[first_bold:][np.argsort(np.arange(bold) % slices, kind="stable")]
        for first, last in pairwise(len(starts) * k // slices for k in range(slices + 1)):
            if first and (budget.out_of_time() or (first > first_bold and scores.max() > _PLENTY * lam)):
                break
            queue, threads = np.array((first, last)), int(work // slices // _THREAD_WORK)
            budget.spent += int(self._visit_work * self._run(threads, budget, plan, neurons, scores, queue))
        return neurons, scores

    def _run(self, threads: int, budget: Budget, *job: object) -> int:
        if threads < 2 or budget.workers.threads == 1:
            return climb_all(self.terrain, self._climbers[0], *job)
        threads = min(threads, budget.workers.threads)
        self._climbers += [Climber.for_rows(self.terrain.rows) for _ in range(len(self._climbers), threads)]
        return sum(
            budget.workers.share(lambda me: climb_all(self.terrain, me, *job), self._climbers[:threads])
        )
