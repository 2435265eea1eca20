"""Independent answers for small problems. Nothing here imports the package.

The polar value is exact. On each face of the arrangement of the hyperplanes z_i·w = 0, the function
Σ r_i relu(z_i·w) is linear, g·w. Its largest size on the unit sphere is reached inside some face, at ± the
projection of that face's g on the face's span. So visit every face, in integers, and keep the longest
projection that lies in its own face.
"""

import math
import warnings
from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from functools import cache
from operator import mul
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse


def _dot(a, b):
    return sum(map(mul, a, b))


def _table(X):
    X = np.asarray(X, dtype=float)
    return X.reshape(len(X), -1)


def _integers(rows):
    """Rows of fractions as integers over one denominator."""
    denominator = math.lcm(*(value.denominator for row in rows for value in row))
    return [[int(value * denominator) for value in row] for row in rows], denominator


def _faces(rows):
    """{rows that vanish on a subspace: (Q, q, faces)}, where Q / q projects on it. Sets are bit masks.

    A face is the set of rows that are positive on it. Each face borders a face of a smaller subspace.
    """
    size, found = len(rows[0]), {}

    def visit(zero, Q, q):
        live = [j for j in range(len(rows)) if not zero >> j & 1]
        image = {j: [_dot(line, rows[j]) for line in Q] for j in live}
        length = {j: _dot(image[j], rows[j]) for j in live}
        faces, seen = set() if live else {0}, 0
        for i in live:
            if seen >> i & 1:
                continue
            sides = [0, 0]
            for j in live:
                if j >= i and not seen >> j & 1:
                    product = _dot(image[i], rows[j])
                    if product * product == length[i] * length[j]:
                        sides[product > 0] |= 1 << j
            seen |= sum(sides)
            smaller = zero | sum(sides)
            if smaller not in found:
                projector = [
                    [(length[i] * entry - a * b) // q for entry, b in zip(line, image[i], strict=True)]
                    for line, a in zip(Q, image[i], strict=True)
                ]
                visit(smaller, projector, length[i])
            faces.update(face | side for face in found[smaller][2] for side in sides)
        found[zero] = Q, q, faces

    identity = [[int(i == j) for j in range(size)] for i in range(size)]
    visit(sum(1 << j for j, row in enumerate(rows) if not any(row)), identity, 1)
    return found


def _polar_squared(rows, r, best):
    """The larger of `best` and the squared polar value, for integer rows and r."""

    @cache
    def gradient(face):
        if not face:
            return [0] * len(rows[0])
        j = face.bit_length() - 1
        return [g + r[j] * z for g, z in zip(gradient(face ^ 1 << j), rows[j], strict=True)]

    for zero, (Q, q, faces) in _faces(rows).items():
        live = [(j, row) for j, row in enumerate(rows) if not zero >> j & 1]
        to_beat = math.floor(best * q)
        for face in faces:
            g = gradient(face)
            w = [_dot(line, g) for line in Q]
            value = _dot(w, g)
            if value <= to_beat:
                continue
            agreements = set()
            for j, row in live:
                if inner := _dot(row, w):
                    agreements.add((inner > 0) == bool(face >> j & 1))
                    if len(agreements) == 2:
                        break
            else:
                best, to_beat = Fraction(value, q), value
    return best


def exact_polar_squared(X, r, free_biases=False):
    """The square of max |Σ r_i relu(w·x_i + b)| over ‖(w, b)‖ = 1, as a Fraction. r may hold Fractions.

    With `free_biases` the maximum is over ‖w‖ = 1 and every b, and r must sum to exactly zero.
    """
    merged = defaultdict(Fraction)
    for row, value in zip(_table(X).tolist(), np.asarray(r, dtype=object), strict=True):
        merged[tuple(row)] += Fraction(value)
    merged = {row: value for row, value in merged.items() if value}
    if not merged:
        return Fraction(0)
    rows, row_unit = _integers([[*map(Fraction, row), Fraction(1)] for row in merged])
    (values,), value_unit = _integers([list(merged.values())])
    best = Fraction(0)
    if free_biases:
        if sum(values):
            raise ValueError("with free biases the polar value is infinite unless r sums to exactly zero")
        # The sum is piecewise linear in b and constant at both ends, so some row lies on the best kink.
        for kink in rows:
            moved = [[a - b for a, b in zip(row[:-1], kink[:-1], strict=True)] for row in rows]
            best = _polar_squared(moved, values, best)
    else:
        best = _polar_squared(rows, values, best)
    return best / (row_unit * value_unit) ** 2


def reference_patterns(X, bias=True):
    """Every pattern 1[z_i·w ≥ 0] of a full-dimensional region, one a row."""
    rows, _ = _integers([[*map(Fraction, row), Fraction(int(bias))] for row in _table(X).tolist()])
    found = _faces(rows)
    zero = min(found)
    return np.array(
        [[bool((face | zero) >> j & 1) for j in range(len(rows))] for face in sorted(found[zero][2])]
    )


class Reference(NamedTuple):
    value: float
    fitted: np.ndarray


def _all_networks(X, free_biases=False):
    """cvxpy expressions for any network's values at X and its path norm, and their constraints."""
    distinct, copy_of = np.unique(X, axis=0, return_inverse=True)
    Z = np.column_stack((distinct, np.ones(len(distinct))))
    patterns = [pattern for pattern in reference_patterns(distinct) if pattern.any()]
    if free_biases and len(patterns) > 1:
        # The intercept can slide an always-on neuron's kink to a row; left in, its bias would be unbounded.
        patterns = [pattern for pattern in patterns if not pattern.all()]
    neurons = [(sign, pattern[:, None]) for pattern in patterns for sign in (1, -1)]
    flat = cp.Variable(len(neurons) * Z.shape[1])
    outputs = np.hstack([sign * on * Z for sign, on in neurons])
    cones = scipy.sparse.block_diag([np.where(on, Z, -Z) for _, on in neurons], format="csr")
    weights = cp.reshape(flat, (Z.shape[1], len(neurons)), order="F")
    lengths = cp.Variable(len(neurons))
    constraints = [cones @ flat >= 0, cp.SOC(lengths, weights[:-1] if free_biases else weights, axis=0)]
    return outputs[copy_of.ravel()] @ flat, cp.sum(lengths), constraints


def _minimise(objective, constraints):
    """Clarabel's least value. Its tolerances are absolute below 1, so a small one is solved again."""

    def solve(scale):
        problem = cp.Problem(cp.Minimize(objective / scale), constraints)
        for tol in (1e-11, 1e-10, 1e-9, 1e-8):
            with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
                problem.solve(cp.CLARABEL, tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol, warm_start=False)
            if problem.status == cp.OPTIMAL:
                return float(objective.value)
        raise RuntimeError(f"the reference program ended as {problem.status}")

    value = solve(1.0)
    return solve(abs(value)) if 1e-9 < abs(value) < 0.1 else value


def reference_optimum(
    X,
    y,
    lam=None,
    *,
    max_norm=None,
    interpolate=False,
    sample_weight=None,
    loss="squared",
    intercept=None,
    skip=False,
    free_biases=False,
):
    """The optimal value and fitted values over all networks, for one of `lam`, `max_norm` and `interpolate`.

    The value is the penalised objective, the mean loss, or the path norm.
    """
    if (lam is not None) + (max_norm is not None) + interpolate != 1:
        raise ValueError("give one of lam, max_norm and interpolate")
    X, y = _table(X), np.asarray(y, dtype=float)
    share = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    share = share / share.sum()
    unit = (np.abs(y).max() or 1.0) if loss == "squared" else 1.0
    fitted, path_norm, constraints = _all_networks(X, free_biases)
    offset = cp.Variable()
    if intercept or skip or free_biases:
        fitted = fitted + offset
    if skip:
        fitted = fitted + X @ cp.Variable(X.shape[1])
    if interpolate:
        value = _minimise(path_norm, [*constraints, fitted[share > 0] == y[share > 0] / unit])
        return Reference(max(value, 0.0) * unit, fitted.value * unit)
    if loss == "squared":
        objective = share @ cp.square(fitted - y / unit)
    else:
        objective = share @ cp.logistic(cp.multiply(np.where(y > 0, -1.0, 1.0), fitted))
    if lam is None:
        constraints.append(path_norm <= max_norm / unit)
    else:
        objective += lam / unit * path_norm
    if intercept == "decayed":
        objective += lam / 2 * cp.square(offset)
    return Reference(max(_minimise(objective, constraints), 0.0) * unit**2, fitted.value * unit)


def reference_local_complexity(X, noise, delta, max_norm):
    """sup |noise·f| / n over networks with path norm ≤ max_norm and root mean square ≤ delta."""
    X, noise = _table(X), np.asarray(noise, dtype=float)
    fitted, path_norm, constraints = _all_networks(X)
    constraints += [path_norm <= max_norm, cp.norm(fitted) <= delta * math.sqrt(len(X))]
    return -_minimise(-noise @ fitted / len(X), constraints)
