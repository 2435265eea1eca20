"""The two matrix products of a pass: the rows times the neurons, and back. Zeros are skipped if most are."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.jit import kernel
from ...kernels.lanes import SINGLES, load, multiply_add, own_zeros, store, unsigned, zeros_for
from .lbfgs import Singles

type Indices = NDArray[np.int32]

_SPARSE_BELOW = 0.3  # the share of entries that are not zero
_BLOCK = 128  # rows of the dense factor, of which four vectors each stay in the fastest cache


class DenseRows:
    def __init__(self, Z: Singles) -> None:
        self.Z, self.work = Z, Z.size / 28
        """`work` is that of both products, for one neuron."""

    def times(self, W: Singles, out: Singles) -> Singles:
        """Z Wᵀ."""
        return np.matmul(self.Z, W.T, out=out)

    def weighted_sums(self, G: Singles) -> Singles:
        """Gᵀ Z."""
        return (self.Z.T @ G).T


class SparseRows(DenseRows):
    def __init__(self, Z: Singles, count: int) -> None:
        self.Z, self.work = Z, count / 22
        self.rows, self.columns = _compressed(Z, count), _compressed(Z.T, count)

    def times(self, W: Singles, out: Singles) -> Singles:
        columns = own_zeros(*W.T.shape, dtype=np.float32, fill=False)
        columns[:] = W.T
        _multiply(*self.rows, columns, out)
        return out

    def weighted_sums(self, G: Singles) -> Singles:
        out = own_zeros(self.Z.shape[1], G.shape[1], dtype=np.float32, fill=False)
        _multiply(*self.columns, G, out)
        return out.T


def rows_for(Z: Singles) -> DenseRows:
    count = np.count_nonzero(Z != 0)
    return SparseRows(Z, int(count)) if count < _SPARSE_BELOW * Z.size else DenseRows(Z)


def _compressed(M: Singles, count: int) -> tuple[NDArray[np.int64], Indices, Singles]:
    """Each block of M's columns by compressed rows, one block below the other."""
    firsts = range(0, M.shape[1], _BLOCK)
    starts = np.zeros(len(M) * len(firsts) + 1, np.int64)
    indices, values = np.empty(count + 1, np.int32), np.empty(count + 1, np.float32)
    for block, first in enumerate(firsts):
        _compress(M[:, first : first + _BLOCK].copy(), first, starts[block * len(M) :], indices, values)
    return starts, indices, values


@kernel
def _compress(
    lines: Singles, first: int, starts: NDArray[np.int64], indices: Indices, values: Singles
) -> None:
    k = starts[0]
    for i in range(len(lines)):
        for j in range(lines.shape[1]):
            indices[k], values[k] = first + j, lines[i, j]
            k += lines[i, j] != 0
        starts[i + 1] = k


@kernel
def _multiply(starts: NDArray[np.int64], indices: Indices, values: Singles, B: Singles, out: Singles) -> None:
    """out = the sparse matrix times B. Lines beyond the length of `out` wrap round, and add up."""
    last = B.shape[1] - SINGLES
    for j in range(0, B.shape[1], 4 * SINGLES):
        # Past the end, a vector is computed twice, which costs less than a branch.
        j1, j2, j3, i = min(j + SINGLES, last), min(j + 2 * SINGLES, last), min(j + 3 * SINGLES, last), 0
        for line in range(len(starts) - 1):
            a = b = c = d = zeros_for(B)
            if line > i:
                a, b, c, d = load(out, (i, j)), load(out, (i, j1)), load(out, (i, j2)), load(out, (i, j3))
            for k in range(unsigned(starts[line]), unsigned(starts[line + 1])):
                row, value = np.int64(indices[k]), values[k]
                a, b = multiply_add(value, load(B, (row, j)), a), multiply_add(value, load(B, (row, j1)), b)
                c, d = multiply_add(value, load(B, (row, j2)), c), multiply_add(value, load(B, (row, j3)), d)
            store(out, (i, j), a)
            store(out, (i, j1), b)
            store(out, (i, j2), c)
            store(out, (i, j3), d)
            i = i + 1 if i + 1 < len(out) else 0
