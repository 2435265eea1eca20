"""The checker's arithmetic, against fractions."""

import math

import numpy as np
import pytest
from rational import EPS, exact, generators, is_definite, rotation

from convexrelu.checker.rounding import accurate_dot, exact_sum, lengths, semidefinite, skew


@pytest.mark.parametrize("scale", [1, 1e-160, 1e-170])
def test_lengths_allow_each_entry_a_rounding(scale):
    rows = scale * np.random.default_rng(0).normal(size=(50, 5))
    assert (exact(lengths(rows)) ** 2 >= (exact(rows) ** 2).sum(axis=1) * (1 + EPS) ** 2).all()


def test_skew_bounds_the_distance_from_orthogonal():
    for rng in generators(40):
        V = rotation(rng, 3)[: rng.integers(1, 4)] + rng.choice([0, 0.1]) * rng.normal(size=3)
        identity = exact(np.eye(len(V)))
        distance, bound = exact(V) @ exact(V).T - identity, exact(skew(V)) * identity
        assert is_definite(bound - distance) and is_definite(bound + distance)


@pytest.mark.parametrize("scale", [1, 1e100, 1e-150, 1e-165])
def test_an_accurate_dot_is_within_its_error(scale):
    for rng in generators(20):
        x, y = scale * rng.normal(size=(2, 9)) * 10.0 ** rng.integers(-8, 1, size=9)
        y[-1] = -(x[:-1] / x[-1]) @ y[:-1]
        high, low, error = map(exact, accurate_dot(x, y))
        assert abs(exact(x) @ exact(y) - high - low) <= error <= 1e-29 * (abs(x) @ abs(y)) + 1e-299


def test_a_sum_that_could_overflow_is_nan():
    assert exact_sum(np.array([1e299, 1.0, -1e299])) == 1
    assert all(math.isnan(exact_sum(np.array([value, value]))) for value in (1e308, math.inf, math.nan))


def test_only_a_definite_matrix_passes():
    for rng in generators(60):
        root, error = rng.normal(size=(4, 3)), rng.choice([0, 0.5])
        A = root @ root.T + error * np.eye(4)
        assert not semidefinite(A, error) or is_definite(exact(A) - exact(error * np.eye(4)))
        assert semidefinite(A + 1e-11 * np.eye(4), error)


@pytest.mark.parametrize("scale", [1, 1e-170])
def test_the_factorisation_is_not_trusted(scale, monkeypatch):
    monkeypatch.setattr(np.linalg, "cholesky", lambda A: math.sqrt(scale) * np.eye(2))
    assert not semidefinite(scale * np.array([[1.0, 2.0], [2.0, 1.0]]))


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", [(1, 0, 0), (1, 0, 1), (0, 1, 0)])
def test_one_entry_that_is_not_finite_fails_a_stack(value, place):
    stack = np.array([np.eye(2)] * 2)
    stack[place] = value
    with np.errstate(all="ignore"):
        assert not semidefinite(stack)
