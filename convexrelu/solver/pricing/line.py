"""Pricing for neurons of one feature and one output: running sums give every peak (see `checker.line`)."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.jit import kernel
from ..space import Space
from .climbing import Priced


@kernel
def _peaks(x: Floats, order: NDArray[np.int64], K: float, dual: Floats, floor: float, out: Floats) -> int:
    """Write (w_x, w_b, sign, score) for the local maxima above `floor`, and for the best in any case.

    `x` ascends, and `order` says which row each is. Neurons are walked from the kink at one end to the
    other: each edge, and then the best neuron inside the next cone, if there is one.
    """
    n, count = len(x), 1
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = 1.0, 0.0, 1.0, 0.0
    for facing in (1, -1):
        end = n - 1 if facing > 0 else 0
        mass = hinge = last = last_x = last_b = 0.0
        here, rising = facing * x[end], True
        for q in range(n + 1):
            w_x, w_b, score, c_x, c_b = 0.0, 0.0, 0.0, hinge + here * mass, K * mass
            following = facing * x[end - facing * q] if q < n else facing * x[end]
            if q and following == here and q < n:
                mass += dual[order[end - facing * q]]
                continue
            near, far = here * c_x + K * c_b, following * c_x + K * c_b
            inside = near * far < 0 if q < n else near * far > 0
            if q < n:
                hinge += (here - following) * mass
                here, mass = following, mass + dual[order[end - facing * q]]
            for turn in range(0 if inside else 1, 2):
                if turn == 0:
                    score = math.copysign(math.sqrt(c_x * c_x + c_b * c_b), near)
                    w_x, w_b = c_x / score, c_b / score
                elif q < n:
                    inverse = 1 / math.sqrt(K * K + here * here)
                    w_x, w_b, score = K * inverse, -here * inverse, hinge * K * inverse
                else:
                    score = 0.0
                falls = score * last <= 0 or abs(score) < abs(last)
                if falls and rising and (abs(last) > out[0, 3] or (abs(last) > floor and count < len(out))):
                    slot = count if abs(last) > floor and count < len(out) else 0
                    out[slot, 0], out[slot, 1] = facing * last_x, last_b
                    out[slot, 2], out[slot, 3] = math.copysign(1.0, last), abs(last)
                    count += slot > 0
                rising = score * last <= 0 or abs(score) >= abs(last)
                last, last_x, last_b = score, w_x, w_b
    return count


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
            out = np.empty((min(4 * n, 20_000) + 1, 4))
            return out[: _peaks(self.sorted[j], self.orders[j], self.K, dual[0], lam, out)]

        found = budget.workers.share(scan, range(d)) if d * n > 50_000 else list(map(scan, range(d)))
        budget.spent += d * (5000 + 12 * n)
        peaks, most = np.concatenate(found) if d > 1 else found[0], 3 * len(neurons) + 20
        best = np.argsort(-peaks[:, 3])[: most if d == 1 else len(neurons) // 2 + 100]
        if d == 1 and self.space.bias:
            return peaks[best, :3], peaks[best, 3]
        result, features = np.zeros((len(best), d + 2)), np.repeat(range(d), list(map(len, found)))[best]
        result[np.arange(len(best)), features], result[:, -2:] = peaks[best, 0], peaks[best, 1:3]
        return result, peaks[best, 3]
