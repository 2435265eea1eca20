"""Pricing by local search: find neurons that score above λ against the dual vector."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.jit import kernel
from ...kernels.lanes import padded
from ...kernels.rows import Rows, row_lengths
from ..cells import cell_sums
from ..space import Space
from .climbing import Climbers, Priced
from .starts import Starts

_MANY_ROWS = 4000
_GUESSES = 300
_FEWEST_PEAKS = 8
_CONTENDER = 0.8  # peaks this high, relative to λ, are remembered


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
        self.climbers, self.peaks = Climbers(space.rows, space.c), space.no_neurons
        self._starts = Starts(space.Z, space.c, seed)
        self._mirror = np.append(-np.ones(space.p), np.ones(space.c))
        self._coarse_climbers = None  # random starts travel far, which they can do on averaged rows
        if self.climbers.order is not None and len(space.Z) >= _MANY_ROWS:
            terrain = self.climbers.terrain
            self._coarse_climbers = Climbers(
                Rows.of(terrain.centres[:, : -(-len(space.Z) // terrain.cell)].T), 1
            )

    def guesses(self, count: int | None = None) -> Floats:
        """Random neurons for a first pool. On a small table they cost less than the rounds that they save."""
        guesses = self._starts.far(count or _GUESSES * (len(self._starts.Z) < _MANY_ROWS), self.peaks)
        p = self._starts.Z.shape[1]
        guesses[:, :p] /= row_lengths(guesses[:, :p])[:, None] + 1e-300
        return guesses

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        return self.climbers.climb(dual, neurons, len(neurons), lam, budget)

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        p = self._starts.Z.shape[1]
        parents = np.concatenate((neurons, self.peaks[: 2 * min(p, 16)]))
        most = 3 * len(neurons) + 40 + 4 * p
        near, far = [self.peaks], self._starts.far(5 * min(p, 16) + len(neurons) // 2, parents)
        if self._coarse_climbers is not None:
            summed = padded(cell_sums(dual[:, self.climbers.order], self.climbers.terrain.cell))
            near.append(
                best_peaks(
                    *self._coarse_climbers.climb(summed, far, 0, lam, budget), self._starts.key, lam, most
                )[0]
            )
            far = far[:0]
        if dual.shape[1] >= max(200, 3**p):
            near.append(neurons * self._mirror)
            near.append(self._starts.near(self.peaks[: 3 * len(neurons) // 2], 3))
        starts = np.concatenate((*near, far))
        budget.spent += 50_000
        found = self.climbers.climb(dual, starts, len(starts) - len(far), lam, budget)
        self.peaks, scores = best_peaks(*found, self._starts.key, lam, most)
        return self.peaks, scores

    def adopt(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        """Climb from neurons that were found elsewhere, and remember their peaks."""
        best = best_peaks(*self.refine(dual, neurons, lam, budget), self._starts.key, lam, 500)
        self.peaks = np.concatenate((self.peaks, best[0]))
        return best


def best_peaks(found: Floats, scores: Floats, key: Floats, lam: float, most: int) -> Priced:
    """The highest peaks, each once. A product with `key` tells apart those of equal height."""
    keys = found.dot(key) + scores / lam
    order = keys.argsort()
    distinct = order[: _first_of_each(order, keys, scores, _CONTENDER * lam)]
    if len(distinct) < _FEWEST_PEAKS:
        order = keys.argsort()
        distinct, most = order[: _first_of_each(order, keys, scores, -np.inf)], _FEWEST_PEAKS
    best = distinct[scores[distinct].argsort()[: -most - 1 : -1]]
    return found.take(best, axis=0), scores[best]


@kernel
def _first_of_each(order: NDArray[np.int64], keys: Floats, scores: Floats, floor: float) -> int:
    """Move the distinct peaks above `floor` to the front of `order`, which sorts the keys. Counts them."""
    count, last = 0, -np.inf
    for k in order:
        if keys[k] - last >= 1e-8 and scores[k] > floor:
            order[count] = k
            count += 1
        last = keys[k]
    return count
