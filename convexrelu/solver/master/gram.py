"""The master's lasso for many rows, solved on a square root of the pool's Gram matrix.

Nothing the size of rows × width is stored, but λ is met only to within a rounding of the fit's size.

The matrix is summed over cells of nearby rows. An atom that is linear on a cell is a combination of that
cell's few columns of Z, so only the atoms that cut the cell are evaluated there.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import padded, padded_zeros
from ..cells import Extents, cell_order
from .factored import Factored, Solution

_MOST_FEATURES = 4  # with more, nearly every atom cuts every cell
_SHARE_WORK = 1_000_000


class _Sides(NamedTuple):
    """How some neurons meet each cell."""

    local: Floats  # cell × p × neuron: the neurons, acting on the cell's centred rows
    linear: Floats  # the same where the neuron is on throughout the cell, and otherwise 0
    cuts: list[NDArray[np.int64]]


class _Small(NamedTuple):
    """A lasso with one row per neuron, which serves for as long as only λ changes."""

    lasso: Factored
    target: Floats
    neurons: Floats
    numbers: Floats  # the lasso's own pool: a column of places in `neurons`
    pool: Floats  # the neurons in that order


class Compressed:
    def __init__(self, Z: Floats, free_columns: Floats, max_width: int) -> None:
        (n, p), self.max_width = Z.shape, max_width
        self.in_cells = p - 1 <= _MOST_FEATURES and bool(Z[0, -1])
        size = 6 * math.isqrt(n) if self.in_cells else 2048
        self.order = cell_order(Z[:, :-1], size) if self.in_cells else np.arange(n)
        self.parts = [slice(start, start + size) for start in range(0, n, size)]
        self.free, self.p = free_columns.shape[1], p
        self._unweighted = np.vstack((Z.T, free_columns.T, np.zeros(n))).take(self.order, axis=1)
        if self.in_cells:  # centring keeps digits that the products would cancel
            self.extents = Extents.of(self._unweighted[:p], size)
            self._offsets = self.extents.centres[:-1] / Z[0, -1]
            offsets = np.repeat(self._offsets, size, axis=1)[:, :n]
            self._unweighted[: p - 1] -= offsets * self._unweighted[p - 1]

    def reweight(self, root_weight: Floats, centring: Floats) -> None:
        self.columns = self._unweighted * root_weight[0, self.order]
        """Z, the free columns and the target, in `order`."""
        self._small: _Small | None = None

    def _sides(self, neurons: Floats) -> _Sides:
        W, cells = neurons[:, :-1].T, len(self.parts)
        if not self.in_cells:
            everyone = [np.arange(len(neurons))] * cells
            return _Sides(np.broadcast_to(W, (cells, *W.shape)), np.empty((cells, 0, len(neurons))), everyone)
        local = np.repeat(W[None], cells, axis=0)
        local[:, -1] += self._offsets.T @ W[:-1]
        at, reach = self.extents.centres.T @ W, self.extents.reaches.T @ np.abs(W)
        return _Sides(local, local * (at >= reach)[:, None], [cut.nonzero()[0] for cut in np.abs(at) < reach])

    def _atoms(self, sides: _Sides, cell: int, out: Floats | None = None) -> Floats:
        """Those that cut the cell, without their signs."""
        out = np.matmul(
            sides.local[cell].T[sides.cuts[cell]], self.columns[: self.p, self.parts[cell]], out=out
        )
        return np.maximum(out, 0, out=out)

    def _gram(self, sides: _Sides, cells: range) -> Floats:
        """These cells' part of the Gram matrix of the atoms, the free columns and the target."""
        _, span, count = sides.linear.shape
        fixed, size = self.columns[self.p - span :], count + self.free + 1
        gram, others = np.zeros((size, size)), np.arange(count, size)
        linear, crossed = np.zeros((2, len(cells), span, size))
        linear[:, :, :count] = sides.linear[cells]
        for k, cell in enumerate(cells):
            rows, named = fixed[:, self.parts[cell]], np.concatenate((others, sides.cuts[cell]))
            block = np.empty((span + len(named), rows.shape[1]))
            block[: len(rows)] = rows
            self._atoms(sides, cell, block[len(rows) :])
            products = block @ block.T
            np.add.at(gram.ravel(), (size * named[:, None] + named).ravel(), products[span:, span:].ravel())
            crossed[k][:, named] = products[:span, span:]
            crossed[k] += products[:span, :span] / 2 @ linear[k]
        half = linear.reshape(-1, size).T @ crossed.reshape(-1, size)
        return gram + half + half.T

    def _residual(self, sides: _Sides, free: Floats, signed: Floats) -> Floats:
        left, slopes = self.columns[-1] - free @ self.columns[self.p : -1], sides.linear @ signed
        for cell, part in enumerate(self.parts):
            left[part] -= signed[sides.cuts[cell]] @ self._atoms(sides, cell)
            left[part] -= slopes[cell] @ self.columns[: slopes.shape[1], part]
        residual = padded_zeros(len(left))
        residual[self.order] = left
        return residual

    def _compress(self, pool: Floats, budget: Budget) -> _Small:
        """The small lasso with the same solutions."""
        from scipy.linalg.lapack import dpstrf

        count, free, cells, sides = len(pool), self.free, len(self.parts), self._sides(pool)
        heights = np.array([len(cut) + self.p + free for cut in sides.cuts])
        work = 20_000 * cells + len(self.order) * int(np.mean(heights**2 // 50 + 2 * heights))
        budget.spent += work
        shares = max(1, min(work // _SHARE_WORK, cells, 4 if count < 2000 else 1))
        parts = budget.workers.share(lambda k: self._gram(sides, range(k, cells, shares)), range(shares))
        gram = sum(parts[1:], parts[0])
        scale = np.sqrt(np.abs(gram.diagonal())) + 1e-300
        factor, pivots, rank, _ = dpstrf(gram / scale / scale[:, None], tol=1e-15)
        root = np.triu(factor)[: max(rank, free + 1), np.argsort(pivots)] * scale
        root[rank:] = 0
        atoms = padded(root[:, :count].T * pool[:, -1:])
        lasso = Factored(atoms, root[:, count:-1], 1, 1, self.max_width, explicit=True)
        lasso.reweight(padded(np.ones((1, len(root)))), padded_zeros(1, len(root)))
        return _Small(lasso, padded(root[:, -1]), pool, np.arange(count, dtype=float)[:, None], pool)

    def solve(
        self, target: Floats, pool: Floats, known: int, lam: float, slack: float, budget: Budget
    ) -> Solution:
        target, small = target[self.order], self._small
        if small is None or pool is not small.pool or not np.array_equal(target, self.columns[-1]):
            self.columns[-1] = target
            small = self._compress(pool, budget)
        found = small.lasso.solve(small.target, small.numbers, known, lam, slack, budget)
        pool = small.neurons[found.pool[:, 0].astype(int)]
        self._small = small._replace(numbers=found.pool, pool=pool)

        active = pool[: found.width]
        signed, sides = found.coefficients[self.free :] * active[:, -1], self._sides(active)
        residual = self._residual(sides, found.coefficients[: self.free], signed)
        budget.spent += sum(20_000 + self.parts[0].stop * (len(cut) + self.p) for cut in sides.cuts)
        return found._replace(pool=pool, residual=residual)
