"""Independent answers for small problems. Nothing here imports the package.

The polar value is exact. On each face of the arrangement of the hyperplanes z_i·w = 0, the function
Σ r_i relu(z_i·w) is linear, g·w. Its largest size on the unit sphere is reached inside some face, at ± the
projection of that face's g on the face's span. So visit every face, in integers, and keep the longest
projection that lies in its own face. With several outputs g is a matrix, and its leading singular vector
takes the projection's place; that one step is in 100 digits.
"""

import math
import warnings
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import combinations
from operator import mul
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse


def _dot(a, b):
    return sum(map(mul, a, b, strict=True))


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


def _leading_vector(gram):
    """An eigenvector of a semidefinite integer matrix's largest eigenvalue, by repeated squaring."""
    with localcontext(prec=100):
        power = gram * Decimal(1)
        for _ in range(150):
            power = power @ power
            power /= power.trace()
            if 1 - (power * power).sum() < 1e-90:
                break
        return np.array([int(entry * 10**80) for entry in power[power.diagonal().argmax()]], dtype=object)


def _polar_squared_of_outputs(rows, U, best):
    """As `_polar_squared`, for a matrix U of integers."""
    Z, U = np.array(rows, dtype=object), np.array(U, dtype=object)
    for Q, q, faces in _faces(rows).values():
        for face in faces - {0}:
            on = [j for j in range(len(rows)) if face >> j & 1]
            G = Z[on].T @ U[on]
            projected = np.array(Q, dtype=object) @ G
            gram = G.T @ projected
            if gram.trace() > best * q:
                w = projected @ _leading_vector(gram)
                for side in (1, -1):
                    score = np.maximum(side * (Z @ w), 0) @ U
                    best = max(best, Fraction(score @ score, w @ w))
    return best


def _subsets(d, max_inputs):
    return map(list, combinations(range(d), min(max_inputs or d, d)))


def exact_polar_squared(X, r, free_biases=False, bias=True, max_inputs=None):
    """The square of max ‖Σ r_i relu(w·x_i + b)‖ over ‖(w, b)‖ = 1, as a Fraction.

    r may hold Fractions, and may have a column for each output. With `free_biases` the maximum is over
    ‖w‖ = 1 and every b, and r must sum to exactly zero.
    """
    X = _table(X)
    if max_inputs:
        return max(
            exact_polar_squared(X[:, S], r, free_biases, bias) for S in _subsets(X.shape[1], max_inputs)
        )
    merged = defaultdict(Fraction)
    for row, values in zip(X.tolist(), np.asarray(r, dtype=object).reshape(len(X), -1), strict=True):
        merged[tuple(row)] += np.array([*map(Fraction, values)])
    merged = {row: values for row, values in merged.items() if values.any()}
    if not merged:
        return Fraction(0)
    rows, row_unit = _integers([[*map(Fraction, row), Fraction(int(bias))] for row in merged])
    values, value_unit = _integers(list(merged.values()))
    if free_biases and any(map(sum, zip(*values, strict=True))):
        raise ValueError("with free biases the polar value is infinite unless r sums to exactly zero")
    search, best = _polar_squared_of_outputs, Fraction(0)
    if len(values[0]) == 1:
        search, values = _polar_squared, [value for (value,) in values]
    if free_biases:
        # The sum is piecewise linear in b and constant at both ends, so some row lies on the best kink.
        for kink in rows:
            moved = [[a - b for a, b in zip(row[:-1], kink[:-1], strict=True)] for row in rows]
            best = search(moved, values, best)
    else:
        best = search(rows, values, best)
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


def _all_networks(X, free_biases=False, bias=True, patterns=None):
    """cvxpy expressions for any network's values at X and its path norm, and their constraints."""
    distinct, first, copy_of = np.unique(X, axis=0, return_index=True, return_inverse=True)
    Z = np.column_stack((distinct, np.ones(len(distinct)))) if bias else distinct
    if patterns is None:
        patterns = [pattern for pattern in reference_patterns(distinct, bias) if pattern.any()]
        if free_biases and len(patterns) > 1:
            # The intercept can slide an always-on neuron's kink to a row; left in, its bias is unbounded.
            patterns = [pattern for pattern in patterns if not pattern.all()]
    else:
        patterns = np.asarray(patterns)[:, first]
    neurons = [(sign, pattern[:, None]) for pattern in patterns for sign in (1, -1)]
    flat = cp.Variable(len(neurons) * Z.shape[1])
    outputs = np.hstack([sign * on * Z for sign, on in neurons])
    cones = scipy.sparse.block_diag(
        [scipy.sparse.coo_array(np.where(on, Z, -Z)) for _, on in neurons], format="csr"
    )
    weights = cp.reshape(flat, (Z.shape[1], len(neurons)), order="F")
    lengths = cp.Variable(len(neurons))
    constraints = [cones @ flat >= 0, cp.SOC(lengths, weights[:-1] if free_biases else weights, axis=0)]
    return outputs[copy_of.ravel()] @ flat, cp.sum(lengths), constraints


def _all_networks_of_outputs(X, c, free_biases, bias):
    """As `_all_networks`, for c outputs and one feature.

    Between two neighbouring kinks a neuron is a mix α ≥ 0 of the two, and is linear in α. The sums of
    (α, a)(α, a)ᵀ over such neurons are the semidefinite matrices whose entry α₁α₂ is not negative.
    """
    (x,) = X.T
    rays = np.array([(side, -side * knot) for knot in (np.unique(x) if bias else [0.0]) for side in (1, -1)])
    rays = rays[np.argsort(np.arctan2(*rays.T))]
    rays /= 1 if free_biases else np.linalg.norm(rays, axis=1, keepdims=True)
    activations = np.maximum(np.outer(x, rays[:, 0]) + rays[:, 1], 0)
    if free_biases or not bias:  # then no neuron between kinks is cheaper than its two parts
        outputs = cp.Variable((len(rays), c))
        return activations @ outputs, cp.sum(cp.norm(outputs, axis=1)), []
    fitted, path_norm, constraints = 0, 0, []
    for pair in ([k - 1, k] for k in range(len(rays))):
        moments = cp.Variable((2 + c, 2 + c), PSD=True)
        fitted += activations[:, pair] @ moments[:2, 2:]
        path_norm += cp.trace(moments) / 2 + rays[pair[0]] @ rays[pair[1]] * moments[0, 1]
        constraints.append(moments[0, 1] >= 0)
    return fitted, path_norm, constraints


def _row_losses(loss, fitted, Y):
    if loss == "squared":
        return cp.sum(cp.square(fitted - Y), axis=1) / Y.shape[1]
    if loss == "softmax":
        return cp.log_sum_exp(fitted, axis=1) - cp.sum(cp.multiply(Y, fitted), axis=1)
    margins = cp.multiply(Y, fitted)[:, 0]
    if loss == "logistic":
        return cp.logistic(-margins)
    return cp.pos(1 - margins) ** {"hinge": 1, "squared_hinge": 2}[loss]


def target_columns(y, loss):
    """A column for each output: the targets, labels of ±1, or one-hot rows."""
    if loss == "softmax":
        return np.eye(int(max(y)) + 1)[np.asarray(y, dtype=int)]
    return _table(y) if loss == "squared" else np.where(_table(y) > 0, 1.0, -1.0)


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
    bias=True,
    max_inputs=None,
    patterns=None,
):
    """The optimal value and fitted values over all networks, for one of `lam`, `max_norm` and `interpolate`.

    The value is the penalised objective, the mean loss, or the path norm. Several outputs need neurons of
    one feature.
    """
    if (lam is not None) + (max_norm is not None) + interpolate != 1:
        raise ValueError("give one of lam, max_norm and interpolate")
    X, Y = _table(X), target_columns(y, loss)
    (n, d), c = X.shape, Y.shape[1]
    share = np.ones(n) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    share, unit = share / share.sum(), np.abs(Y).max() or 1.0
    fitted, path_norm, constraints = 0, 0, []
    for subset in _subsets(d, max_inputs):
        values, norm, cones = (
            _all_networks(X[:, subset], free_biases, bias, patterns)
            if c == 1
            else _all_networks_of_outputs(X[:, subset], c, free_biases, bias)
        )
        fitted, path_norm = fitted + cp.reshape(values, (n, c), order="C"), path_norm + norm
        constraints += cones
    offset = cp.Variable((1, c))
    if intercept or skip or free_biases:
        fitted = fitted + np.ones((n, 1)) @ offset
    if skip:
        fitted = fitted + X @ cp.Variable((d, c))
    if interpolate:
        F, wanted = fitted[share > 0], Y[share > 0] / unit
        constraints.append(wanted == F if loss == "squared" else cp.multiply(wanted, F) >= 1)
        objective = path_norm
    else:
        objective = share @ _row_losses(loss, fitted, Y / unit)
    if max_norm is not None:
        constraints.append(path_norm <= max_norm / unit)
    if lam is not None:
        objective += lam / unit * path_norm
    if intercept == "decayed":
        objective += lam / 2 * cp.sum_squares(offset)
    value = max(_minimise(objective, constraints), 0.0) * (unit if interpolate else unit**2)
    return Reference(value, (fitted.value[:, 0] if c == 1 else fitted.value) * unit)


def reference_local_complexity(X, noise, delta, max_norm):
    """sup |noise·f| / n over networks with path norm ≤ max_norm and root mean square ≤ delta."""
    X, noise = _table(X), np.asarray(noise, dtype=float)
    fitted, path_norm, constraints = _all_networks(X)
    constraints += [path_norm <= max_norm, cp.norm(fitted) <= delta * math.sqrt(len(X))]
    return -_minimise(-noise @ fitted / len(X), constraints)
