"""Unpenalised terms, whose columns F make the dual vector satisfy Fᵀu = 0.

Their coefficients are unbounded, so no allowance can cover an equality that holds only up to rounding.
The vector that certifies is therefore the exact projection u − VF(FᵀVF)⁻¹Fᵀu of the stored one, for
weights V ≥ 0. It is never formed: `projection_distance` bounds how far it is, entry by entry.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..core.validation import Floats
from ..kernels.rows import row_lengths
from .rounding import EPS, gamma

_NEARLY_DEPENDENT = 1e-5
_LARGEST_EXACT_CHECK = 60


class LinearColumns(NamedTuple):
    kept: list[int]  # with a constant, these span all the columns, unless...
    unclear: list[int]  # ...these are nearly dependent, but not exactly so


def _is_combination(basis: Floats, column: Floats) -> bool:
    """Whether `column` is exactly a combination of the independent columns of `basis`."""
    from scipy.linalg import qr

    k = basis.shape[1]
    distinct = np.unique(np.column_stack((basis, column)), axis=0)
    pivots = qr(np.linalg.qr(distinct[:, :k])[0].T, pivoting=True, mode="r")[1][:k]
    system = [[Fraction(value) for value in row] for row in distinct[pivots].tolist()]
    for j in range(k):
        found = next((i for i in range(j, k) if system[i][j]), None)
        if found is None:
            return False
        pivot_row = [value / system[found][j] for value in system[found]]
        system[found] = system[j]
        system = [[a - row[j] * b for a, b in zip(row, pivot_row, strict=True)] for row in system]
        system[j] = pivot_row
    factors = [row[k] for row in system]
    return all(
        sum(factor * Fraction(value) for factor, value in zip(factors, row, strict=False)) == row[k]
        for row in map(np.ndarray.tolist, distinct)
    )


def independent_columns(X: Floats) -> LinearColumns:
    """Choose columns for a skip connection, dropping only those that are exactly redundant."""
    from scipy.linalg import qr, solve_triangular

    varying = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
    if not len(varying):
        return LinearColumns([], [])
    centred = X[:, varying] - X[0, varying]
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max(axis=0)
    R, order = qr(centred / np.linalg.norm(centred, axis=0), pivoting=True, mode="r")
    rank = min(int(np.count_nonzero(np.abs(np.diag(R)) > _NEARLY_DEPENDENT)), len(X) - 1)
    kept = varying[order[:rank]]
    for position in range(rank, len(varying) if rank < len(X) - 1 else 0):
        used = kept[np.abs(solve_triangular(R[:rank, :rank], R[:rank, position])) > 1e-10]
        column = varying[order[position]]
        basis = np.column_stack((np.ones(len(X)), X[:, used]))
        if len(used) > _LARGEST_EXACT_CHECK or not _is_combination(basis, X[:, column]):
            return LinearColumns(sorted(kept.tolist()), sorted([int(column), *used.tolist()]))
    return LinearColumns(sorted(kept.tolist()), [])


def _least_eigenvalue(F: Floats, room: Floats) -> float:
    """A number that the least eigenvalue of FᵀVF exceeds, allowing each entry of F one rounding."""
    gram = (F.T * room) @ F
    shift = 0.9 * np.linalg.eigvalsh(gram)[0]
    shifted = gram - shift * np.eye(len(gram))
    values, vectors = np.linalg.eigh(shifted)
    root = vectors * np.sqrt(np.maximum(values, 0))  # root rootᵀ is semidefinite whatever it holds
    misfit = np.abs(shifted - root @ root.T).sum()
    return float(shift - 2 * misfit - gamma(len(F) + len(gram) + 8) * (np.trace(gram) + 2 * np.sum(root**2)))


def projection_distance(F: Floats, dual: Floats, room: Floats) -> Floats:
    """Bounds on |projected − dual|; infinite if F is too close to singular to tell.

    Entry i moves by at most V_i ‖F_i‖ ‖Fᵀu‖ / λ_min(FᵀVF). Columns are first scaled by powers of two.
    """
    F = np.ldexp(F, -np.frexp(np.sqrt(room @ F**2))[1])
    products = F.T * dual
    imbalance = np.abs([math.fsum(row.tolist()) for row in products]) + 3 * EPS * np.abs(products).sum(axis=1)
    least = _least_eigenvalue(F, room)
    if not least > 0:
        return np.full(len(dual), np.inf)
    return 1.01 * room * row_lengths(F) * (math.hypot(*imbalance) / least)
