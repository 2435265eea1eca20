"""The master's lasso (see `lasso`), solved on the atoms themselves: accurate at any λ."""

from typing import NamedTuple

import numpy as np

from ...core.validation import Floats
from ...kernels.budget import Budget
from .lasso import Lasso, solve_lasso


class Solution(NamedTuple):
    pool: Floats  # with the active neurons first
    width: int
    coefficients: Floats  # of the free columns, output by output, then of the active neurons
    residual: Floats  # padded


class Factored:
    """Keeps a QR factorisation of the active atoms from one solve to the next.

    Each of the first `with_free_terms` outputs has its own copy of the free columns.
    """

    def __init__(
        self,
        columns: Floats,
        free_columns: Floats,
        outputs: int,
        with_free_terms: int,
        max_width: int,
        explicit: bool = False,
    ) -> None:
        self.free_columns, self.n = free_columns, len(free_columns)
        self.with_free_terms, self.free = with_free_terms, with_free_terms * free_columns.shape[1]
        self.capacity = min(self.n * outputs, self.free + max_width) + 3
        self.lasso = Lasso.empty(columns, outputs, min(self.capacity, self.free + 100), explicit)

    def reweight(self, root_weight: Floats, centring: Floats) -> None:
        lasso, free = self.lasso, self.free
        lasso.root_weight[:], lasso.centring[:], lasso.sizes[:] = root_weight, centring, free
        if free:
            c, n, count = len(root_weight), self.n, self.with_free_terms
            outputs = (np.eye(c)[:count, :, None] - centring[:count, None, :n]) * root_weight[:, :n]
            columns = np.zeros((count, self.free_columns.shape[1], *root_weight.shape))
            columns[..., :n] = outputs[:, None] * self.free_columns.T[:, None]
            Q, lasso.R[:free, :free] = np.linalg.qr(columns.reshape(free, -1).T)
            lasso.Q[:free] = Q.T

    def solve(
        self, target: Floats, pool: Floats, known: int, lam: float, slack: float, budget: Budget
    ) -> Solution:
        """The first `known` neurons of `pool` are the last solution's, or else a guess at the support."""
        self.lasso.target[:] = target
        excess, order = np.empty(len(pool)), np.empty(len(pool), np.int64)
        while True:
            lasso = self.lasso
            passes, waiting = solve_lasso(lasso, pool, excess, order, known, lam, slack)
            budget.spent += 30_000 + passes * (5 + len(target) // 8)
            size, capacity = int(lasso.sizes[1]), len(lasso.Q)
            if waiting and size < capacity - 2 and not budget.out_of_time():
                pool, known = pool.take(order, axis=0), size - self.free + waiting
                continue
            pool, known = pool.take(order, axis=0), size - self.free
            if size < capacity - 2 or capacity == self.capacity:
                return Solution(pool, known, lasso.coefficients[:size].copy(), lasso.residual)
            self.lasso, known = lasso.grown(min(2 * capacity, self.capacity)), known + waiting
