"""Pricing: find neurons that score above λ against the dual vector, which the master is missing."""

from typing import Protocol

import numpy as np

from ..budget import Budget
from ..checks import Floats
from ..compiled.jit import kernel
from ..compiled.lanes import padded
from ..compiled.rows import Rows, row_lengths
from ..proof.line import scan
from .band import FEWEST_ROWS
from .climbing import Climbers, Priced
from .coarse import cell_means, cells_of
from .space import Space

_BOLD_STEPS = 2
_ROWS_PER_CELL = 12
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
        self.Z, self.rng = space.Z, np.random.default_rng(seed)
        self.climbers, self.peaks = Climbers(space.rows), space.no_neurons
        self._key = self.rng.normal(size=self.Z.shape[1] + 1) * 1e-3  # tells peaks of equal height apart
        X = self.Z[:, :-1]
        self._cell = cells_of(X, _ROWS_PER_CELL) if len(X) >= FEWEST_ROWS else None
        if self._cell is not None:  # random starts travel far, which they can do on averaged rows
            self._scouts = Climbers(Rows.of(cell_means(self._cell, space.design.rows.weight, self.Z)))
        # Random directions are drawn so that the rows look round.
        _, spread, V = np.linalg.svd(np.linalg.qr(X - X.mean(axis=0), mode="r"), full_matrices=False)
        floor = 1e-3 * spread[len(spread) // 2] + 1e-9 * spread[0] + 1e-150
        self._whiten, self._colour = V / np.maximum(spread, floor)[:, None], V.T * spread

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        return self.climbers.climb(dual, neurons, lam, 0, budget)

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        old, old_scores = self.refine(dual, self.peaks, lam, budget)
        starts, most = self._starts(neurons), 3 * len(neurons) + 40 + 4 * self.Z.shape[1]
        if self._cell is None:
            new, new_scores = self.climbers.climb(dual, starts, lam, _BOLD_STEPS, budget)
        else:
            summed = padded(np.bincount(self._cell, dual[: len(self.Z)]))
            rough = self._best(*self._scouts.climb(summed, starts, lam, _BOLD_STEPS, budget), lam, most)
            new, new_scores = self.refine(dual, rough[0], lam, budget)
        budget.spent += 100_000
        self.peaks, scores = self._best(
            np.concatenate((old, new)), np.concatenate((old_scores, new_scores)), lam, most
        )
        return self.peaks, scores

    def adopt(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        """Climb from neurons that were found elsewhere, and remember their peaks."""
        best = self._best(*self.refine(dual, neurons, lam, budget), lam, 500)
        self.peaks = np.concatenate((self.peaks, best[0]))
        return best

    def _best(self, found: Floats, scores: Floats, lam: float, most: int) -> Priced:
        """The highest peaks, each once."""
        keys = scores / lam + found @ self._key
        order = np.argsort(-keys)
        repeats = np.concatenate(([False], keys[order[:-1]] - keys[order[1:]] < 1e-8))
        order = order[~repeats]
        count = min(max(8, np.count_nonzero(scores[order] > _CONTENDER * lam)), most)
        return found[order[:count]], scores[order[:count]]

    def _starts(self, neurons: Floats) -> Floats:
        """Random hyperplanes through samples, then good neurons tilted and shifted at random."""
        (n, p), rng = self.Z.shape, self.rng
        fresh = 5 * min(p, 16) + len(neurons) // 2
        parents = np.concatenate((neurons, self.peaks[: 2 * min(p, 16)]))
        starts = np.zeros((fresh + len(parents), p + 1))
        slopes = rng.normal(size=(len(starts), len(self._whiten))) @ self._whiten
        through = self.Z[rng.integers(n, size=len(starts)), :-1]
        starts[:, :-2], starts[:, -2] = slopes, -np.vecdot(slopes, through) / self.Z[0, -1]
        starts[: fresh // 2, -1], starts[fresh // 2 : fresh, -1] = 1, -1
        sizes = row_lengths(parents[:, :-2] @ self._colour) * rng.uniform(0.03, 1, len(parents)) / p**0.5
        starts[fresh:] = parents + sizes[:, None] * starts[fresh:]
        return starts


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
