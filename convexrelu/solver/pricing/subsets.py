"""Pricing for sparse neurons: a quick look at every subset of the features, then local search in the best.

The look projects the rows on a few directions and bins them. Running sums over the bins then score a kink at
every edge.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...checker.polar import subsets
from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.jit import kernel
from ...kernels.lanes import DOUBLES, load, multiply_add, padded_zeros, store, unsigned, zeros_for
from ...kernels.rows import row_lengths
from ..space import Space
from .climbing import Climbers, Priced
from .pricers import best_peaks

_BINS = 48
_DIRECTIONS = 10  # for each feature after the first
_TASK_WORK = 20_000_000


@kernel
def _scan(
    columns: Floats,
    dual: Floats,
    n: int,
    features: NDArray[np.int64],
    lines: Floats,
    bins: Floats,
    places: Floats,
    out: Floats,
) -> None:
    """For each of `lines` (a direction on its `features`, then the least and the greatest projection), write
    its best neuron (w, b, outputs) and score to `out`."""
    k, c, K = features.shape[1], len(dual), columns[-1, 0]
    for line in range(len(lines)):
        low, width = lines[line, k], (lines[line, k + 1] - lines[line, k]) / _BINS + 1e-300
        for i in range(0, n, DOUBLES):
            at = zeros_for(places) - low / width
            for j in range(k):
                at = multiply_add(lines[line, j] / width, load(columns, (features[line, j], i)), at)
            store(places, i, np.minimum(np.maximum(at, -1e9), 1e9))
        for output in range(c):
            for b in range(0, 2 * _BINS + 2 * DOUBLES, DOUBLES):
                store(bins, (output, b), 0.0)
            for i in range(unsigned(n)):
                b = 2 * unsigned(min(max(int(places[i] + 1), 0), _BINS + 1))
                bins[output, b] += dual[output, i]
                bins[output, b + unsigned(1)] += dual[output, i] * places[i]
            for b in range(2, 2 * _BINS + 4):
                bins[output, b] += bins[output, b - 2]
        out[line, -1] = -1.0
        for edge in range(_BINS + 1):
            kink = low + edge * width
            bias = -kink / K if K else 0.0
            for facing in (1.0, -1.0) if K or abs(kink) <= width else (0.0, 0.0):
                squares, length = 0.0, math.sqrt(1 + bias * bias)
                for turn in range(2):
                    for output in range(c):
                        left = edge * bins[output, 2 * edge] - bins[output, 2 * edge + 1]
                        whole = bins[output, 2 * _BINS + 3] - edge * bins[output, 2 * _BINS + 2]
                        score = abs(facing) * (left + whole * (facing > 0)) * width / length
                        if turn:
                            out[line, k + 1 + output] = score / (out[line, -1] + 1e-300)
                        squares += score * score
                    if turn or not math.sqrt(squares) > out[line, -1]:
                        break
                    out[line, -1], out[line, k] = math.sqrt(squares), facing * bias / length
                    for j in range(k):
                        out[line, j] = facing * lines[line, j] / length


class SubsetPricer:
    exhaustive = False

    def __init__(self, space: Space, seed: int) -> None:
        assert space.max_inputs
        self.space, self.k, self.rng = space, space.max_inputs, np.random.default_rng(seed)
        self.subsets = np.array(list(subsets(space.p - 1, space.problem.settings)))
        self.climbers, self.peaks = Climbers(space.rows, space.c, self.k), space.no_neurons
        self.means, self.spreads = space.X.mean(axis=0), space.X.std(axis=0)
        self.spreads += 1e-3 * self.spreads.mean() + 1e-150
        self.key = self.rng.normal(size=space.p + space.c) * 1e-3

    def _climb(
        self, dual: Floats, starts: Floats, features: NDArray[np.int64], lam: float, budget: Budget
    ) -> Priced:
        """`starts` act on their `features` alone."""
        order = np.lexsort(features.T)
        features = np.ascontiguousarray(features[order])
        found, scores = self.climbers.climb(dual, starts[order], len(starts), lam, budget, features)
        neurons = np.zeros((len(found), self.space.p + self.space.c))
        np.put_along_axis(neurons, features, found[:, : self.k], axis=1)
        neurons[:, self.space.p - 1 :] = found[:, self.k :]
        return neurons, scores

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        d = self.space.p - 1
        # A neuron that uses fewer features than it may is free to try any other.
        sizes = np.abs(neurons[:, :d]) + 1e-300 * self.rng.random((len(neurons), d))
        features = np.sort(np.argpartition(-sizes, self.k - 1, axis=1)[:, : self.k], axis=1)
        starts = np.hstack((np.take_along_axis(neurons, features, axis=1), neurons[:, d:]))
        return self._climb(dual, starts, features, lam, budget)

    def _look(self, dual: Floats, budget: Budget) -> tuple[NDArray[np.int64], Floats]:
        """The best neuron and score along some directions of each subset."""
        k, n, count = self.k, len(self.space.X), _DIRECTIONS * (self.k - 1) or 1
        features = np.repeat(self.subsets, count, axis=0)
        directions = self.rng.normal(size=(len(self.subsets), count, k))
        if k == 2:
            angles = (np.arange(count) + self.rng.random((len(self.subsets), 1))) * (math.pi / count)
            directions = np.stack((np.cos(angles), np.sin(angles)), axis=-1)
        directions = directions.reshape(-1, k) / self.spreads[features]
        directions /= row_lengths(directions)[:, None]
        middle = (directions * self.means[features]).sum(axis=1)
        reach = row_lengths(directions * self.spreads[features]) * self.rng.uniform(2, 5, len(middle))
        lines, out = (
            np.column_stack((directions, middle - reach, middle + reach)),
            np.zeros((len(middle), k + 2 + len(dual))),
        )
        each = (2 * n + 600) * len(dual)
        size = max(1, _TASK_WORK // each)

        def scan(first: int) -> None:
            part, scratch = (
                slice(first, first + size),
                (padded_zeros(len(dual), 2 * _BINS + 2 * DOUBLES), padded_zeros(n)),
            )
            _scan(self.space.rows.by_column, dual, n, features[part], lines[part], *scratch, out[part])

        budget.workers.share(scan, range(0, len(lines), size), budget.out_of_time)
        budget.spent += each * len(lines)
        return features, out

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        features, looks = self._look(dual, budget)
        # The directions of one subset often find one peak, so its runners-up count for less.
        ranks = (-looks[:, -1]).reshape(len(self.subsets), -1).argsort(axis=1).argsort(axis=1).ravel()
        best = np.argsort(-looks[:, -1] * 0.97**ranks)[: len(neurons) + 60]
        best = best[looks[best, -1] > 0]
        new, old = (
            self._climb(dual, looks[best, :-1], features[best], lam, budget),
            self.refine(dual, self.peaks, lam, budget),
        )
        found, scores = np.concatenate((new[0], old[0])), np.concatenate((new[1], old[1]))
        neurons, scores = best_peaks(found, scores, self.key, lam, len(neurons) + 60)
        self.peaks = neurons
        return neurons, scores

    def adopt(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        best = best_peaks(*self.refine(dual, neurons, lam, budget), self.key, lam, 500)
        self.peaks = np.concatenate((self.peaks, best[0]))
        return best
