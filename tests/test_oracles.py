"""The oracles are checked against known optima, brute force and each other."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exact import ExactProblem
from oracles import (
    exact_polar_squared,
    reference_local_complexity,
    reference_optimum,
    reference_patterns,
    target_columns,
)

LINE = [-2, -1, 0, 1, 2]


def small_problem(seed, n=6):
    rng = np.random.default_rng(seed)
    d = 1 + seed % 3
    X = rng.integers(-1, 2, (n, d)).astype(float) if seed % 2 else rng.normal(size=(n, d))
    return X, rng.normal(size=n)


@pytest.mark.parametrize(
    ("x", "y", "lam", "optimum"),
    [
        (LINE, [1, -1, 1, 1, -1], 2e-3 / 5, 0.01011683 * 2 / 5),
        ([-(3**0.5), 3**0.5], [1, 1], 0.1, 0.0975),
        (LINE, [2.6835, 1.6440, 2.1723, 0.1517, -6.6143], 1e-3, 0.01212076),
    ],
)
def test_reference_finds_the_known_optima(x, y, lam, optimum):
    assert reference_optimum(x, y, lam).value == pytest.approx(optimum, abs=5e-9)


def test_reference_patterns_of_the_cube_are_its_threshold_functions():
    assert len(reference_patterns(list(np.ndindex(2, 2, 2)))) == 104


def test_polar_is_exact_on_cases_solved_by_hand():
    assert exact_polar_squared([[3.0, 4.0]], [0.5]) == Fraction(26, 4)
    assert exact_polar_squared([0.0, 1.0], [-1, 1]) == 1
    assert exact_polar_squared([0.0, 1.0, 3.0], [2, -3, 1], free_biases=True) == 4
    assert exact_polar_squared([1.0, 1.0, 1.0], [1e30, 1, -1e30]) == 2


@pytest.mark.parametrize("seed", range(12))
def test_polar_is_the_largest_correlation_of_a_network_of_unit_path_norm(seed):
    X, r = small_problem(seed)
    by_cones = len(r) * reference_local_complexity(X, r, delta=100.0, max_norm=1.0)
    assert math.sqrt(exact_polar_squared(X, r)) == pytest.approx(by_cones, rel=1e-8)


@pytest.mark.parametrize("free_biases", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_exact_dual_bound_at_the_reference_residual_meets_the_reference_optimum(seed, free_biases):
    X, y = small_problem(seed)
    lam, n = 0.02, len(y)
    value, fitted = reference_optimum(X, y, lam, free_biases=free_biases)
    r = np.array([Fraction(v) for v in y - fitted])
    r -= r.sum() / n if free_biases else 0
    r = r.astype(float) * min(1, n * lam / 2 / math.sqrt(exact_polar_squared(X, r, free_biases)))
    bound = (2 * r @ y - r @ r) / n
    assert value * (1 - 1e-4) <= bound <= value * (1 + 1e-8)


def test_constrained_and_interpolating_references_lie_on_the_penalised_path():
    X, y = small_problem(4)
    value, fitted = reference_optimum(X, y, 0.01)
    loss = np.mean((fitted - y) ** 2)
    path_norm = (value - loss) / 0.01
    assert reference_optimum(X, y, max_norm=path_norm).value == pytest.approx(loss, rel=1e-6)
    assert reference_optimum(X, fitted, interpolate=True).value == pytest.approx(path_norm, rel=1e-6)


@pytest.mark.parametrize("terms", [{}, {"bias": False}, {"max_inputs": 1}], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_the_polar_value_of_two_outputs_is_the_largest_over_their_directions(seed, terms):
    X, _ = small_problem(seed, n=4)
    U, angles = np.random.default_rng(seed).normal(size=(4, 2)), np.arange(24) * np.pi / 24
    best = max(exact_polar_squared(X, U @ (np.cos(t), np.sin(t)), **terms) for t in angles)
    assert best * (1 - 1e-14) <= exact_polar_squared(X, U, **terms) <= best / np.cos(np.pi / 48) ** 2


@pytest.mark.parametrize("terms", [{}, {"bias": False}, {"free_biases": True}], ids=str)
def test_the_program_for_several_outputs_agrees_with_that_for_one(terms):
    X, y = small_problem(0)
    single = reference_optimum(X, y, 0.02, **terms).value
    assert 2 * reference_optimum(X, np.outer(y, [0.6, 0.8]), 0.01, **terms).value == pytest.approx(single)


@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge", "squared_hinge", "softmax"])
def test_no_hint_lifts_the_exact_bound_above_the_reference_optimum(loss):
    (X, _), y, rng = small_problem(0), np.arange(6) % 2, np.random.default_rng(0)
    exact, Y = ExactProblem(X, y, 0.05, loss=loss, intercept="free"), target_columns(y, loss)
    optimum = reference_optimum(X, y, 0.05, loss=loss, intercept="free").value
    hints = [(Y - Y.mean(axis=0)) / 6 * rng.uniform(0, size, (6, 1)) for size in (0.1, 0.5, 1, 1, 3)]
    assert 0.2 * optimum < max(map(exact.lower_bound, hints)) <= optimum
