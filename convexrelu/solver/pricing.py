"""Pricing: find neurons that score above λ against the dual vector, which the master is missing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Protocol

import numpy as np

from ..budget import Budget
from ..checks import Floats
from ..compiled.jit import kernel
from ..compiled.rows import row_lengths
from ..proof.line import scan
from .ascent import Climber, climb_all
from .space import Space

Priced = tuple[Floats, Floats]
"""Neurons, and their scores."""

_THREAD_WORK = 400_000  # less than this is not worth handing to another thread
_SLICE_WORK = 50_000_000  # the clock and Ctrl-C are looked at between slices
import os

_T = [float(v) for v in os.environ.get("PR", "6,1,1,0.8,2,0.6").split(",")]


class Pricer(Protocol):
    exhaustive: bool
    """Whether `explore` always finds the best neuron."""

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced | None:
        """Improve on the given neurons, if that is much cheaper than exploring."""

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        """Look everywhere. `neurons` are the active ones."""


class AscentPricer:
    """Local search from the active neurons, from earlier peaks, and from random starts."""

    exhaustive = False

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.rng = space, np.random.default_rng(seed)
        self.climbers = [Climber.for_rows(space.rows)]
        self.peaks = space.no_neurons
        n, p = space.Z.shape
        self._step_work = 100 + 15 * p + n * (p + 14) // 18
        self._key = self.rng.normal(size=p + 1) * 1e-3
        # Random directions are drawn so that the rows look round.
        X = space.Z[:, :-1]
        self._mean = X.mean(axis=0)
        _, spread, V = np.linalg.svd(np.linalg.qr(X - self._mean, mode="r"), full_matrices=False)
        self._whiten = V / np.maximum(spread, 1e-3 * np.median(spread) + 1e-9 * spread[0] + 1e-150)[:, None]
        self._colour = V.T * spread

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        return self._climb(dual, neurons, lam, budget, 0)

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        old, old_scores = self._climb(dual, self.peaks, lam, budget, 0)
        new, new_scores = self._climb(dual, self._starts(neurons), lam, budget, int(_T[4]))
        found, scores = np.concatenate((old, new)), np.concatenate((old_scores, new_scores))
        keys = scores / lam + found @ self._key
        order = np.argsort(-keys)
        order = order[np.diff(keys[order], prepend=np.inf) < -1e-8]
        order = order[: max(8, np.count_nonzero(scores[order] > _T[3] * lam))][: 3 * len(neurons) + 50]
        self.peaks = found[order]
        return self.peaks, scores[order]

    def _starts(self, neurons: Floats) -> Floats:
        """Random hyperplanes through samples, and active neurons tilted and shifted at random."""
        Z, rng = self.space.Z, self.rng
        n, p = Z.shape
        fresh = int(_T[0] * min(p, 16) + _T[2] * len(neurons))
        count = fresh + int(_T[1] * len(neurons) and _T[1] * len(neurons) + 2 * min(p, 16))
        starts = np.empty((count, p + 1))
        starts[:, :-2] = rng.normal(size=(count, len(self._whiten))) @ self._whiten
        starts[:, -2] = -np.einsum("ij,ij->i", starts[:, :-2], Z[rng.integers(n, size=count), :-1]) / Z[0, -1]
        starts[:, -1] = np.where(np.arange(count) < fresh // 2, 1, -1)
        if count > fresh:
            parents = neurons[np.arange(count - fresh) % len(neurons)]
            sizes = (
                row_lengths(parents[:, :-2] @ self._colour)
                * rng.uniform(0.03, _T[5], count - fresh)
                / np.sqrt(p)
            )
            starts[fresh:, :-1] *= sizes[:, None]
            starts[fresh:, -1] = 0
            starts[fresh:] += parents
        return starts

    def _climb(self, dual: Floats, starts: Floats, lam: float, budget: Budget, bold_steps: int) -> Priced:
        neurons, scores = np.array(starts), np.zeros(len(starts))
        max_steps = 4 * self.space.Z.shape[1] + 10
        each = self._step_work * max_steps // 4

        def climb(climber: Climber, first: int, last: int) -> int:
            part = slice(first, last)
            return climb_all(
                self.space.rows, climber, dual, neurons[part], scores[part], lam, max_steps, bold_steps
            )

        at_once = max(2, _SLICE_WORK // each)
        for first in range(0, len(starts), at_once):
            count = min(at_once, len(starts) - first)
            threads = min(budget.threads, count * each // _THREAD_WORK, count)
            if threads <= 1:
                steps = climb(self.climbers[0], first, first + count)
            else:
                steps = self._share_out(climb, threads, first, count)
            budget.spent += 10_000 + steps * self._step_work
            if budget.out_of_time():
                break
        return neurons, scores

    def _share_out(
        self, climb: Callable[[Climber, int, int], int], threads: int, first: int, count: int
    ) -> int:
        """Rounds last about a millisecond, less than joblib takes to notice a result, so we keep threads."""
        if len(self.climbers) < threads:
            self.climbers += [Climber.for_rows(self.space.rows) for _ in range(threads - len(self.climbers))]
            self._helpers = ThreadPoolExecutor(threads - 1)
        edges = [first + count * k // (4 * threads) for k in range(4 * threads + 1)]
        parts = iter(list(pairwise(edges)))

        def take_parts(climber: Climber) -> int:
            return sum(climb(climber, *part) for part in parts)

        others = [self._helpers.submit(take_parts, climber) for climber in self.climbers[1:threads]]
        return take_parts(self.climbers[0]) + sum(other.result() for other in others)


@kernel
def _line_peaks(
    x: Floats, bias: float, dual: Floats, lam: float, peaks: Floats, out: Floats, scores: Floats
) -> int:
    """Copy to `out` the local maxima that score above lam, and the best of each facing in any case."""
    count = 0
    for facing in (1, -1):
        top = min(lam, scan(x, bias, dual, facing, peaks) * (1 - 1e-9))
        for k in range(len(peaks)):
            sign = 1.0 if peaks[k, 2] > 0 else -1.0
            score = sign * peaks[k, 2]
            rose = k == 0 or score > sign * peaks[k - 1, 2]
            after = (
                k + 2 if k + 2 < len(peaks) and peaks[k + 1, 2] == peaks[k, 2] else min(k + 1, len(peaks) - 1)
            )
            if score >= top and rose and score >= sign * peaks[after, 2] and count < len(out):
                out[count, 0], out[count, 1], out[count, 2], scores[count] = (
                    peaks[k, 0],
                    peaks[k, 1],
                    sign,
                    score,
                )
                count += 1
    return count


class LinePricer:
    """One feature: running sums give every peak."""

    exhaustive = True

    def __init__(self, space: Space) -> None:
        n = len(space.Z)
        self.x, self.bias = np.array(space.Z[:, 0]), float(space.Z[0, 1])
        self.peaks, self.found, self.scores = np.empty((2 * n, 3)), np.empty((4 * n, 3)), np.empty(4 * n)

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> None:
        return None

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        count = _line_peaks(self.x, self.bias, dual, lam, self.peaks, self.found, self.scores)
        budget.spent += 10_000 + 30 * len(self.x)
        best = np.argsort(-self.scores[:count])[: 3 * len(neurons) + 20]
        return self.found[best], self.scores[best]


def adaptive_pricer(space: Space, seed: int) -> Pricer:
    return LinePricer(space) if space.design.X.shape[1] == 1 else AscentPricer(space, seed)
