"""Exact arithmetic for the checker's tests."""

import math
from decimal import Context
from fractions import Fraction

import numpy as np

EPS = Fraction(1, 2**53)
_DIGITS = Context(prec=70)


def exact(values):
    """Floats as an array of fractions."""
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=float))


def _to_70_digits(function):
    return lambda value: Fraction(function(_DIGITS.divide(*Fraction(value).as_integer_ratio())))


sqrt, log, exp = map(_to_70_digits, (_DIGITS.sqrt, _DIGITS.ln, _DIGITS.exp))


def norm(vector):
    return sqrt(vector @ vector)


def just_below(value):
    """The largest float that is less than `value`."""
    return float(value) if float(value) < value else math.nextafter(float(value), -math.inf)


def score(Z, rho, w):
    """Σ ρ_i relu(z_i·w) / ‖w‖, for a w of fractions."""
    return exact(rho) @ np.maximum(exact(Z) @ w, 0) / norm(w)


def solve(A, B):
    """A⁻¹B, if A is positive definite; otherwise None."""
    rows = np.column_stack((A, B))
    for k in range(len(A)):
        if rows[k, k] <= 0:
            return None
        pivot = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot)
        rows[k] = pivot
    return rows[:, len(A) :]


def is_definite(A):
    return solve(A, A[:, :0]) is not None


def rotation(rng, p):
    return np.linalg.qr(rng.normal(size=(p, p)))[0]


def generators(count):
    return map(np.random.default_rng, range(count))
