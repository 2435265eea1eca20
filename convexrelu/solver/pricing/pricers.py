"""Pricing: find neurons that score above λ against the dual vector, which the master is missing."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.jit import kernel
from ...kernels.lanes import padded
from ...kernels.rows import Rows, row_lengths
from ...search.line import scan
from ..cells import cell_sums
from ..space import Space
from .climbing import Climbers, Priced
from .starts import Starts

_SCOUTED_ROWS = 4000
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
        self.climbers, self.peaks = Climbers(space.rows), space.no_neurons
        self._starts = Starts(space.Z, seed)
        self._mirror = np.append(-np.ones(space.Z.shape[1]), 1)
        self._scouts = None  # random starts travel far, which they can do on averaged rows
        if self.climbers.order is not None and len(space.Z) >= _SCOUTED_ROWS:
            terrain = self.climbers.terrain
            self._scouts = Climbers(Rows.of(terrain.centres[:, : -(-len(space.Z) // terrain.cell)].T))

    def guesses(self) -> Floats:
        """Random neurons for a first pool. On a small table they cost less than the rounds that they save."""
        guesses = self._starts.far(_GUESSES if len(self._starts.Z) < _SCOUTED_ROWS else 0, self.peaks)
        guesses[:, :-1] /= row_lengths(guesses[:, :-1])[:, None]
        return guesses

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        return self.climbers.climb(dual, neurons, len(neurons), lam, budget)

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        p = neurons.shape[1] - 1
        parents = np.concatenate((neurons, self.peaks[: 2 * min(p, 16)]))
        most = 3 * len(neurons) + 40 + 4 * p
        near, far = [self.peaks], self._starts.far(5 * min(p, 16) + len(neurons) // 2, parents)
        if self._scouts is not None:
            summed = padded(cell_sums(dual[self.climbers.order], self.climbers.terrain.cell))
            near.append(self._best(*self._scouts.climb(summed, far, 0, lam, budget), lam, most)[0])
            far = far[:0]
        if len(dual) >= max(200, 3**p):
            near.append(neurons * self._mirror)
            near.append(self._starts.near(self.peaks[: 3 * len(neurons) // 2], 3))
        starts = np.concatenate((*near, far))
        budget.spent += 50_000
        found = self.climbers.climb(dual, starts, len(starts) - len(far), lam, budget)
        self.peaks, scores = self._best(*found, lam, most)
        return self.peaks, scores

    def adopt(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        """Climb from neurons that were found elsewhere, and remember their peaks."""
        best = self._best(*self.refine(dual, neurons, lam, budget), lam, 500)
        self.peaks = np.concatenate((self.peaks, best[0]))
        return best

    def _best(self, found: Floats, scores: Floats, lam: float, most: int) -> Priced:
        """The highest peaks, each once."""
        keys = found @ self._starts.key + scores / lam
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
