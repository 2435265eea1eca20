"""Run many local searches, on several threads when that pays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np

from ..budget import Budget
from ..checks import Floats
from ..compiled.rows import Rows
from .ascent import Climber, climb_all
from .band import FEWEST_ROWS, MOST_COLUMNS, BandClimber

Priced = tuple[Floats, Floats]
"""Neurons, and their scores."""

_PLENTY = 1.5  # a score this far above λ is worth acting on at once
_THREAD_WORK = 500_000  # less than this is not worth handing to another thread
_SLICE_WORK = 100_000_000  # the clock and Ctrl-C are looked at between slices


class Climbers:
    """No search depends on another, so the results are the same on any number of threads."""

    def __init__(self, rows: Rows) -> None:
        n, p = rows.Z.shape
        self.rows, self.max_steps = rows, 4 * p + 10
        self._step_work = 150 + 20 * p + p * p // 5 + n * (p + 12) // 10
        self._flips = min(n, p) // 10 if p > 12 else 0
        self._workers = [self._worker()]
        # Without a band, many rows mean long climbs that wait on memory.
        self._slowness = 8 if n >= FEWEST_ROWS and p > MOST_COLUMNS else 1

    def _worker(self) -> Callable[..., int]:
        if len(self.rows.by_row) >= FEWEST_ROWS and len(self.rows.by_column) <= MOST_COLUMNS:
            return BandClimber(self.rows)
        return partial(climb_all, self.rows, Climber.for_rows(self.rows))

    def climb(self, dual: Floats, starts: Floats, lam: float, bold_steps: int, budget: Budget) -> Priced:
        """The peaks above the starts, in any order.

        A long exploration stops once it has found plenty, or at the time limit; the rest then score 0.
        """
        flips = self._flips if bold_steps else 0
        neurons, scores = np.array(starts), np.zeros(len(starts))

        def climb_part(worker: Callable[..., int], first: int, last: int) -> int:
            steps = worker(
                dual, neurons[first:last], scores[first:last], lam, self.max_steps, bold_steps, flips
            )
            return steps * self._step_work

        each = self._step_work * (self.max_steps // 4 + 4 * flips)
        at_once = max(2, _SLICE_WORK // each // self._slowness)
        if len(starts) > at_once:  # deal the starts, so that each slice has some of every kind
            neurons = neurons[np.argsort(np.arange(len(starts)) % -(-len(starts) // at_once), kind="stable")]
        for first in range(0, len(starts), at_once):
            count = min(at_once, len(starts) - first)
            threads = min(count * each // _THREAD_WORK, count)
            if threads > 1 and budget.threads > 1:
                budget.spent += self._share_out(climb_part, min(threads, budget.threads), first, count)
            else:
                budget.spent += climb_part(self._workers[0], first, first + count)
            if budget.out_of_time() or (bold_steps and scores.max() > _PLENTY * lam):
                break
        return neurons, scores

    def _share_out(self, climb_part: Callable[..., int], threads: int, first: int, count: int) -> int:
        """A round can be shorter than joblib takes to notice a result, so these threads are our own."""
        if len(self._workers) < threads:
            self._workers += [self._worker() for _ in range(threads - len(self._workers))]
            self._threads = ThreadPoolExecutor(threads - 1)
        pieces = min(6 * threads, count)
        parts = iter(list(pairwise(first + count * k // pieces for k in range(pieces + 1))))

        def take_parts(worker: Callable[..., int]) -> int:
            return sum(climb_part(worker, *part) for part in parts)

        others = [self._threads.submit(take_parts, worker) for worker in self._workers[1:threads]]
        return take_parts(self._workers[0]) + sum(other.result() for other in others)
