"""Choose which nearly equal rows to merge, and which redundant features to drop. The checker charges both."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checker.presolve import Rows, simplified
from ..checker.rounding import TINY, gamma
from ..core.validation import Floats
from ..kernels.rows import principal_axes, row_lengths

_NEAR = 1e-4  # rows this close, relative to their spread, are copies of one another
_NO_BASIS = np.empty((0, 0))


class Presolved(NamedTuple):
    rows: Rows
    into: NDArray[np.int64]
    basis: Floats
    bundle: NDArray[np.int64]  # a label for each row that is left, shared by those that are nearly equal
    full_coarseness: float  # what merging all copies would cost, if many more rows would then go; else 0

    def threshold(self, polar: float) -> float:
        """What a search must show, to prove `polar`."""
        rows = self.rows
        return ((polar - TINY) / rows.unit * (1 - gamma(24)) - rows.charge * (1 + gamma(2))) / rows.stretch

    def restore(self, neurons: Floats) -> Floats:
        """Violators (direction, sign), as (w, b, sign) on the given rows, centred if biases are free."""
        d = self.rows.X.shape[1]
        slopes = neurons[:, :d] @ self.basis if self.basis.size else neurons[:, :d]
        return np.column_stack((slopes, neurons[:, d:-1].sum(axis=1) * self.rows.bias, neurons[:, -1]))


def _bundles(X: Floats) -> NDArray[np.int64]:
    spread = np.ptp(X, axis=0)
    scaled = X / np.where(spread > 0, spread, 1)
    order = np.argsort(scaled @ np.sqrt(np.arange(2, X.shape[1] + 2) + math.pi))
    apart = row_lengths(np.diff(scaled[order], axis=0)) > _NEAR
    labels = np.zeros(len(X), np.int64)
    labels[order[1:]] = np.cumsum(apart)
    return labels


def _cheap_merges(rows: Rows, labels: NDArray[np.int64], spare: float) -> tuple[NDArray[np.int64], float]:
    """Where each row goes if the cheapest bundles are merged for `spare`, and `full_coarseness`."""
    _, first, copies = np.unique(labels, return_index=True, return_counts=True)
    moves = row_lengths(rows.X - rows.X[first][labels]) + gamma(copies - 1)[labels] * rows.reach
    costs = 1.01 * np.bincount(labels, np.abs(rows.rho) * moves)
    cheapest, merged = np.argsort(costs), np.zeros(len(costs), dtype=bool)
    merged[cheapest[np.cumsum(costs[cheapest]) <= spare]] = True
    many_left = 2 * np.where(merged, 1, copies).sum() > 3 * len(copies)
    into = np.where(merged[labels], first[labels], np.arange(len(labels)))
    return into, 2.1 * float(costs.sum()) * rows.unit * many_left


def _smaller_basis(rows: Rows, spare: float) -> Floats:
    """The principal axes that matter, if they are fewer than the features."""
    spread, V = principal_axes(rows.X)
    rank = max(1, int(np.count_nonzero(spread * np.linalg.norm(rows.rho) > spare / 4)))
    return V[:rank] if rank < rows.X.shape[1] else _NO_BASIS


def presolve(rows: Rows, coarseness: float) -> Presolved:
    """Simplifying the rows may add about `coarseness` to the bound."""
    (n, d), spare = rows.X.shape, coarseness / rows.unit / 2
    labels, into, full = _bundles(rows.X), np.arange(n), 0.0
    if labels.max() < n - 1:
        into, full = _cheap_merges(rows, labels, spare)
    basis = _smaller_basis(rows, spare) if d > 3 else _NO_BASIS
    result = simplified(rows, into, basis)
    if basis.size and result.charge - rows.charge > 2 * spare and d <= n:
        basis = _NO_BASIS
        result = simplified(rows, into, basis)
    return Presolved(result, into, basis, labels[np.bincount(into, rows.rho, n) != 0], full)
