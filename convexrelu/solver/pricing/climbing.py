"""Run many local searches, on several threads when that pays."""

from itertools import pairwise
from typing import Any

import numpy as np

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import DOUBLES
from ...kernels.rows import Rows
from ..cells import are_compact, cell_order
from .ascent import Climber, Plan, climb_all
from .band import Terrain

type Priced = tuple[Floats, Floats]
"""Neurons, and their scores."""

_NO_SUBSETS = np.empty((0, 0), np.int64)
_PLENTY = 1.5  # a score this far above λ is worth acting on at once
_THREAD_WORK = 150_000  # less than this is not worth handing to another thread
_SLICE_WORK = 100_000_000  # the clock and Ctrl-C are looked at between slices


class Climbers:
    """No search depends on another, so the results are the same on any number of threads."""

    def __init__(self, rows: Rows, outputs: int, max_inputs: int | None = None) -> None:
        (n, p), self._source, self._outputs = rows.Z.shape, rows, outputs
        p = p if max_inputs is None else max_inputs + 1
        cell = DOUBLES * max(1, round(n ** (1 / p) / 12))  # balances choosing a band against using it
        in_cells = outputs == 1 and not max_inputs and are_compact(n, p - 1, cell)
        self.order = cell_order(rows.Z[:, :-1], cell) if in_cells else None
        """The order of the terrain's rows, if they are in cells."""
        if self.order is None:
            self.terrain, self._band = Terrain.plain(rows, outputs), n
        else:
            self.terrain = Terrain.in_cells(Rows.of(rows.Z[self.order]), cell)
            self._band = int(min(n, 4 * p * n ** (1 - 1 / max(p - 1, 2))))
        self._p = p
        self._max_steps, self._flips = (
            4 * p + 10,
            min(n, p) // 10 if p > 12 and outputs == 1 and not max_inputs else 0,
        )
        self._visit_work = (p + 12) / 10 * (1 if self._band * p < 100_000 else 2)  # or they wait on memory
        self._overhead = int((150 + 20 * p + p * p // 5) / self._visit_work)
        self._climbers = [self._new_climber()]

    def _new_climber(self) -> tuple[Terrain, Climber]:
        terrain = self.terrain
        if self._p < len(self._source.by_column):
            terrain = terrain._replace(
                rows=Rows.of(self._source.Z[:, -self._p :]), source=self._source.by_column
            )
        return terrain, Climber.for_rows(terrain.rows, self._outputs)

    def climb(
        self,
        dual: Floats,
        starts: Floats,
        first_bold: int,
        lam: float,
        budget: Budget,
        subsets: Any = _NO_SUBSETS,
    ) -> Priced:
        """The peaks above the starts, in any order. Those from `first_bold` on look far afield.

        A long exploration stops once it has found plenty, or at the end of the budget; the rest then score 0.
        """
        if self.order is None:
            self.terrain.dual[:] = dual
        else:
            np.take(dual[0], self.order, out=self.terrain.dual[0, : len(self.order)], mode="clip")
            self.terrain.sum_cells()
        neurons, scores = np.array(starts), np.zeros(len(starts))
        plan = Plan(lam, self._max_steps, first_bold, self._flips, self._overhead)
        bold = len(starts) - first_bold
        steps = len(starts) * self._max_steps // 4 + 4 * self._flips * bold
        work = (
            self._visit_work
            * (steps * (self._overhead + self._band) + bold * dual.size)
            * min(self._outputs, 3)
        )
        slices = int(min(work // _SLICE_WORK + 1, len(starts) or 1))
        if slices > 1:  # deal the bold starts, so that each slice has some of every kind
            neurons[first_bold:] = neurons[first_bold:][np.argsort(np.arange(bold) % slices, kind="stable")]
        for first, last in pairwise(len(starts) * k // slices for k in range(slices + 1)):
            if first and (budget.left() <= 0 or (first > first_bold and scores.max() > _PLENTY * lam)):
                break
            queue, threads = np.array((first, last)), int(work // slices // _THREAD_WORK)
            budget.spent += int(
                self._visit_work * self._run(threads, budget, plan, neurons, subsets, scores, queue)
            )
        return neurons, scores

    def _run(self, threads: int, budget: Budget, *job: object) -> int:
        if threads < 2 or budget.workers.threads == 1:
            return climb_all(*self._climbers[0], *job)
        threads = min(threads, budget.workers.threads)
        self._climbers += [self._new_climber() for _ in range(len(self._climbers), threads)]
        return sum(budget.workers.share(lambda me: climb_all(*me, *job), self._climbers[:threads]))
