"""Unpenalised terms: a free intercept, and a linear term. Their columns F force FᵀU = 0 on the dual vector.

Their coefficients are unbounded, so no allowance can cover an equality that holds only up to rounding. The
vector that certifies is therefore the exact projection U − VF(FᵀVF)⁻¹FᵀU of the stored one, for weights
V ≥ 0. It is never formed: its entry (i, k) is within V_i ‖F_i‖ ‖FᵀU_k‖ / λ_min(FᵀVF) of the stored one.

Against that vector, taking any free function from the targets changes nothing. The best one is taken, so
that a large constant or trend in y costs no digits.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .instance import Instance, Layers, outputs
from .rounding import TINY, Floats, exact_sum, gamma, lengths, semidefinite

_NEARLY_DEPENDENT = 1e-5
_LARGEST_EXACT_CHECK = 60


class FreeTerms(NamedTuple):
    centre: Floats
    kept: list[int]  # with a constant, these columns of X span all the others exactly, unless...
    unclear: list[int]  # ...these are nearly dependent, but not exactly so. Then nothing can be proven.
    columns: Floats  # F: 1, and the kept columns less their centre, each entry within one rounding
    offset: Layers  # the free function that was taken from the targets
    targets: Floats
    target_errors: Floats


def _rank(rows: Floats) -> int:
    """The exact rank, by elimination in rational arithmetic."""
    pivots: dict[int, list[Fraction]] = {}
    for values in np.unique(rows, axis=0).tolist():
        row = [Fraction(value) for value in values]
        for j, pivot in pivots.items():
            if factor := row[j]:
                row = [a - factor * b for a, b in zip(row, pivot, strict=True)]
        if lead := next((value for value in row if value), None):
            pivots[row.index(lead)] = [value / lead for value in row]
        if len(pivots) == len(row):
            break
    return len(pivots)


def _independent_columns(X: Floats) -> tuple[list[int], list[int]]:
    """`kept` and `unclear`. Gram–Schmidt chooses, and each column that it drops is checked exactly.

    That check relies on the kept ones being independent, which `projection_distance` proves.
    """
    varying = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
    centred = X[:, varying] - X[0, varying]
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max(axis=0)
    R: Any = np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r")
    left, chosen, most = R.copy(), list[int](), len(X) - 1
    while len(chosen) < most and (sizes := np.linalg.norm(left, axis=0)).max(initial=0) > _NEARLY_DEPENDENT:
        chosen.append(int(sizes.argmax()))
        unit = left[:, chosen[-1]] / sizes.max()
        left -= np.outer(unit, unit @ left)
    kept = varying[chosen]
    dropped = np.setdiff1d(np.arange(len(varying)), chosen) if len(chosen) < most else np.arange(0)
    for column, mix in zip(varying[dropped], np.linalg.lstsq(R[:, chosen], R[:, dropped])[0].T, strict=True):
        used = [*kept[np.abs(mix) > 1e-10].tolist(), int(column)]
        if len(used) > _LARGEST_EXACT_CHECK or _rank(np.c_[np.ones(len(X)), X[:, used]]) > len(used):
            return sorted(kept.tolist()), sorted(used)
    return sorted(kept.tolist()), []


def free_terms(instance: Instance) -> FreeTerms:
    X, Y, settings = instance.X, instance.Y, instance.settings
    (n, d), c = X.shape, Y.shape[1]
    centre = X.min(axis=0) / 2 + X.max(axis=0) / 2
    kept, unclear = _independent_columns(X) if settings.skip else ([], [])
    offset = Layers(np.empty((0, d)), np.empty(0), np.empty((0, c)), np.zeros(c), np.zeros((d, c)))
    if settings.intercept != "free":
        return FreeTerms(centre, kept, unclear, np.empty((n, 0)), offset, Y, np.zeros(Y.shape))
    F = np.column_stack((np.ones(n), X[:, kept] - centre[kept]))
    targets, errors, root = Y, np.zeros(Y.shape), np.sqrt(instance.weights)[:, None]
    scales = np.abs(F).max(axis=0)
    for _ in range(0 if instance.loss.classifies else 2):  # the second pass mends the rounding of the first
        step = np.linalg.lstsq(root * F / scales, root * targets)[0] / scales[:, None]
        offset.linear[kept] += step[1:]
        offset.intercept[:] += step[0] - centre[kept] @ step[1:]
        misses, errors = outputs(offset, X, Y, accurately=bool(kept))
        targets = -misses
    return FreeTerms(centre, kept, unclear, F, offset, targets, errors)


def projection_distance(F: Floats, U: Floats, doubt: Floats, V: Floats) -> Floats:
    """How far the projection moves each entry of any vector within `doubt` of U; infinite if unknown.

    F's columns are first scaled by powers of two. Each entry of FᵀVF is then within γ_{n+4} of the
    geometric mean of its two diagonal entries, so the matrix is within γ_{n+4} trace of exact. Underflow is
    far below that.
    """
    F = np.ldexp(F, -np.frexp(np.sqrt(V @ F**2))[1])
    gram = (F.T * V) @ F
    least = 0.9 * np.linalg.eigvalsh(gram)[0] if np.isfinite(gram).all() else 0.0
    error = gamma(len(F) + 6) * np.trace(gram)
    if not (least > 0 and (V >= 0).all() and semidefinite(gram, least + error)):
        return np.full(U.shape, np.inf)
    sums = np.abs([[exact_sum(column * u) for u in U.T] for column in F.T])
    imbalance = sums + np.abs(F.T) @ (gamma(3) * np.abs(U) + doubt) + TINY
    norms = np.array([math.hypot(*column) for column in imbalance.T]) / least
    return 1.01 * np.outer(V * lengths(F), norms) + np.outer(V > 0, TINY * (1 + norms))
