"""Pricing for neurons of one feature and one output, which finds every peak."""

import numpy as np

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.line import line_peaks
from ..space import Space
from .climbing import Priced


class LinePricer:
    exhaustive = True

    def __init__(self, space: Space) -> None:
        self.space, self.K = space, space.bias or 1e-100 * space.radius
        self.orders = np.argsort(space.Z[:, :-1].T, axis=1) if space.p > 2 else np.arange(len(space.Z))[None]
        self.sorted = np.take_along_axis(space.Z[:, :-1].T, self.orders, axis=1).copy()
        if space.p == 2 and space.span is not None:
            self.orders, self.sorted = np.argsort(self.sorted), np.sort(self.sorted)

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> None:
        return None

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        d, n = self.sorted.shape

        def scan(j: int) -> Floats:
            return line_peaks(self.sorted[j], self.orders[j], self.K, dual[0], lam)

        found = budget.workers.share(scan, range(d)) if d * n > 50_000 else list(map(scan, range(d)))
        budget.spent += d * (5000 + 12 * n)
        peaks, most = np.concatenate(found) if d > 1 else found[0], 3 * len(neurons) + 20
        best = np.argsort(-peaks[:, 3])[: most if d == 1 else len(neurons) // 2 + 100]
        if d == 1 and self.space.bias:
            return peaks[best, :3], peaks[best, 3]
        result, features = np.zeros((len(best), d + 2)), np.repeat(range(d), list(map(len, found)))[best]
        result[np.arange(len(best)), features], result[:, -2:] = peaks[best, 0], peaks[best, 1:3]
        return result, peaks[best, 3]
