"""The master's lasso (see `lasso`), solved on the atoms themselves: accurate at any λ."""

from typing import NamedTuple

import numpy as np

from ...core.validation import Floats
from ...kernels.threads import Workers
from .lasso import Lasso, solve_lasso


class Weights(NamedTuple):
    pool: Floats  # with the active neurons first
    width: int
    coefficients: Floats  # of the free columns, then of the active neurons
    residual: Floats  # padded
    work: int


class Factored:
    """Keeps a QR factorisation of the active atoms from one solve to the next."""

    def __init__(self, columns: Floats, free_columns: Floats, max_width: int, explicit: bool = False) -> None:
        self.free_columns, (self.n, self.free) = free_columns, free_columns.shape
        self.capacity = min(self.n, self.free + max_width) + 3
        self.lasso = Lasso.empty(columns, min(self.capacity, self.free + 100), explicit)

    def reweight(self, root_weight: Floats) -> None:
        lasso, free = self.lasso, self.free
        lasso.root_weight[: self.n], lasso.sizes[:] = root_weight, free
        if free:
            Q, lasso.R[:free, :free] = np.linalg.qr(self.free_columns * root_weight[:, None])
            lasso.Q[:free, : self.n] = Q.T

    def solve(
        self, target: Floats, pool: Floats, known: int, lam: float, slack: float, _: Workers
    ) -> Weights:
        """The first `known` neurons of `pool` are the last solution's, or else a guess at the support."""
        self.lasso.target[: self.n] = target
        excess, order, work = np.empty(len(pool)), np.empty(len(pool), np.int64), 0
        while True:
            lasso = self.lasso
            work += 30_000 + solve_lasso(lasso, pool, excess, order, known, lam, slack) * (5 + self.n // 8)
            size, capacity = int(lasso.sizes[1]), len(lasso.Q)
            pool, known = pool.take(order, axis=0), size - self.free
            if size < capacity - 2 or capacity == self.capacity:
                return Weights(pool, known, lasso.coefficients[:size].copy(), lasso.residual, work)
            self.lasso = lasso.grown(min(2 * capacity, self.capacity))
