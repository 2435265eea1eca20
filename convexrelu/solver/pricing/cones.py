"""Pricing over a fixed list of activation patterns.

On a pattern's cone the score is linear, so its best neuron is the projection of ±Zᵀ D u onto the cone.
That projection is the shortest Σ t_i z_i with t_i ≥ ρ_i where the pattern is on, and t_i ≤ 0 elsewhere.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.jit import kernel
from ...kernels.linear import dot
from ...kernels.rows import Rows
from ...kernels.zonotope import Zonotope, pass_work, shorten
from ..space import Space
from .climbing import Priced

_SLICE_WORK = 50_000_000  # the clock and Ctrl-C are looked at between slices


@kernel
def _project(
    rows: Rows,
    space: Zonotope,
    dual: Floats,
    patterns: NDArray[np.bool_],
    cones: NDArray[np.int64],
    floor: float,
    out: Floats,
) -> int:
    """Write each cone's best neuron and score, 0 below `floor`. Cone 2k + j is pattern k, sign (−1)^j."""
    n, p, work = len(rows.by_row), len(rows.by_column), 0
    for row in range(len(cones)):
        pattern, sign = patterns[cones[row] >> 1], 1.0 - 2 * (cones[row] & 1)
        for i in range(n):
            space.multipliers[i] = sign * dual[i] if pattern[i] else 0.0
            space.low[i] = sign * dual[i] if pattern[i] else -math.inf
            space.high[i] = math.inf if pattern[i] else 0.0
        work += shorten(rows, space, floor)
        length = math.sqrt(dot(space.shortest, space.shortest))
        for j in range(p):
            out[row, j] = space.shortest[j] / length
        out[row, p], out[row, p + 1] = sign, length if length > floor else 0.0
    return work


class ConePricer:
    exhaustive = True

    def __init__(self, space: Space, patterns: NDArray[np.bool_]) -> None:
        self.rows, self.patterns = space.rows, np.array(patterns, order="C")
        self.scratch = Zonotope.for_rows(space.rows)
        self.promising = np.empty(0, np.int64)

    def refine(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        return self._price(dual, self.promising, lam, budget, len(self.promising))[:2]

    def explore(self, dual: Floats, neurons: Floats, lam: float, budget: Budget) -> Priced:
        every = np.arange(2 * len(self.patterns))
        found, scores, self.promising = self._price(dual, every, lam, budget, 20 * len(neurons) + 200)
        return found, scores

    def _price(
        self, dual: Floats, cones: NDArray[np.int64], lam: float, budget: Budget, most: int
    ) -> tuple[Floats, Floats, NDArray[np.int64]]:
        n, p = self.rows.Z.shape
        out = np.zeros((len(cones), p + 2))
        for first in range(0, len(cones), size := 1 + _SLICE_WORK // (pass_work(n, p) * 6 * p)):
            part = slice(first, first + size)
            budget.spent += _project(
                self.rows, self.scratch, dual[0], self.patterns, cones[part], 0.8 * lam, out[part]
            )
            if budget.out_of_time():
                break
        best = np.argsort(-out[:, -1], kind="stable")[: min(most, np.count_nonzero(out[:, -1]))]
        return out[best, :-1], out[best, -1], cones[best]
