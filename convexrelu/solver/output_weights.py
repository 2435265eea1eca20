"""Two ways to solve the master's lasso (see `lasso`), one accurate at any λ and one for many rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats
from ..compiled.lanes import padded
from .lasso import Lasso, solve_lasso

_CELLS_AT_ONCE = 1 << 16


class Weights(NamedTuple):
    members: NDArray[np.int64]  # which neurons of the pool are active
    coefficients: Floats  # of the free columns, then of the members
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

    def solve(self, target: Floats, pool: Floats, known: int, lam: float, slack: float) -> Weights:
        """The first `known` neurons of `pool` are the last solution's, or else a guess at the support."""
        self.lasso.target[: self.n] = target
        order, work = np.arange(len(pool)), 0
        while True:
            lasso = self.lasso
            work += 30_000 + solve_lasso(lasso, pool, np.empty(len(pool)), known, lam, slack) * (
                5 + self.n // 8
            )
            size, capacity = int(lasso.sizes[1]), len(lasso.Q)
            members = lasso.members[self.free : size]
            if size < capacity - 2 or capacity == self.capacity:
                return Weights(order[members], lasso.coefficients[:size].copy(), lasso.residual, work)
            first = members_first(members, len(pool))
            order, pool, known = order[first], pool[first], len(members)
            self.lasso = lasso.grown(min(2 * capacity, self.capacity))


def members_first(members: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    others = np.ones(count, dtype=bool)
    others[members] = False
    return np.concatenate((members, others.nonzero()[0]))


class Compressed:
    """Solves on a square root of the pool's Gram matrix, which is built in pieces that fit the cache.

    It stores nothing the size of rows × width, but it meets λ only to within a rounding of the fit's size.
    """

    def __init__(self, Z: Floats, free_columns: Floats, max_width: int) -> None:
        self.Z, self.free_columns, self.max_width = Z, free_columns, max_width

    def reweight(self, root_weight: Floats) -> None:
        self.weighted = np.array((self.Z * root_weight[:, None]).T, order="C")
        self.weighted_free = self.free_columns.T * root_weight

    def _parts(self, height: int) -> list[slice]:
        step = max(256, _CELLS_AT_ONCE // height)
        return [slice(start, start + step) for start in range(0, len(self.Z), step)]

    def _atoms(self, neurons: Floats, part: slice) -> Floats:
        """Without their signs."""
        values = neurons[:, :-1] @ self.weighted[:, part]
        return np.maximum(values, 0, out=values)

    def solve(self, target: Floats, pool: Floats, known: int, lam: float, slack: float) -> Weights:
        from scipy.linalg.lapack import dpstrf

        count, free = len(pool), len(self.weighted_free)
        gram = np.zeros((count + free + 1,) * 2)
        for part in self._parts(len(gram)):
            block = np.vstack((self._atoms(pool, part), self.weighted_free[:, part], target[part]))
            gram += block @ block.T
        scale = np.sqrt(gram.diagonal()) + 1e-300
        factor, pivots, rank, _ = dpstrf(gram / scale / scale[:, None], tol=1e-15)
        root = np.triu(factor)[: max(rank, free + 1), np.argsort(pivots)] * scale
        root[rank:] = 0

        small = Factored(
            padded(root[:, :count].T * pool[:, -1:]), root[:, count:-1], self.max_width, explicit=True
        )
        small.reweight(np.ones(len(root)))
        found = small.solve(root[:, -1], np.arange(count, dtype=float)[:, None], known, lam, slack)

        active = pool[found.members]
        signed, residual = found.coefficients[free:] * active[:, -1], padded(target)
        residual[: len(target)] -= found.coefficients[:free] @ self.weighted_free
        for part in self._parts(len(active) + 1):
            residual[: len(target)][part] -= signed @ self._atoms(active, part)
        work = found.work + len(target) * (len(gram) ** 2 // 50 + 3 * len(gram))
        return found._replace(residual=residual, work=work)
