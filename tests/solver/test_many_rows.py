"""The shortcuts for large tables reach the same certified optimum as the plain solver."""

import numpy as np
import pytest
from samples import noisy

import convexrelu as cr
from convexrelu.core.problem import lexicographic_order
from convexrelu.kernels.budget import Budget
from convexrelu.kernels.rows import Rows
from convexrelu.solver.master.gram import Compressed
from convexrelu.solver.pricing.climbing import Climbers
from convexrelu.solver.pricing.pricers import best_peaks
from convexrelu.solver.space import Space


@pytest.mark.parametrize(
    ("d", "terms"),
    [
        (1, {}),
        (1, {"skip": True, "free_biases": True}),
        (1, {"intercept": "decayed", "loss": "logistic"}),
        (2, {}),
        (2, {"free_biases": True}),
    ],
    ids=str,
)
def test_a_large_fit_matches_the_plain_solver(monkeypatch, d, terms):
    X, y = noisy(0, 17_000, d)
    y = y > 0.5 if "loss" in terms else y
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    fast = cr.fit(X, y, 2e-2, sample_weight=weights, **terms)
    for name in ("master.newton._MANY_ROWS", "cells._CELLS_PER_AXIS"):
        monkeypatch.setattr(f"convexrelu.solver.{name}", 10**9)
    plain = cr.fit(X, y, 2e-2, sample_weight=weights, **terms)
    assert fast.certified
    assert plain.certified
    assert fast.objective == pytest.approx(plain.objective, rel=1e-6)


def test_a_large_noiseless_fit_with_a_tiny_lam_is_certified():
    x = np.linspace(-1, 1, 15_001)
    result = cr.fit(x, np.abs(x - x[5000]), 1e-10)
    assert result.certified
    assert result.objective <= 1e-10 * 2 * np.hypot(1, x[5000]) * (1 + 1e-6)  # two neurons fit it exactly


@pytest.mark.parametrize("d", [2, 3, 5])
def test_threads_do_not_change_the_network(d):
    X, y = noisy(1, 17_000, d)
    one, two = (cr.fit(X, y, 5e-2, prove=False, n_jobs=jobs).network for jobs in (1, 2))
    assert one.width > 0
    assert np.array_equal(one.hidden, two.hidden)


def rows_and_neurons(n, d, count):
    X, y = noisy(d, n, d)
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(count, d + 1))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.c_[X, np.ones(n)], y, np.c_[directions, rng.choice([-1.0, 1.0], count)]


@pytest.mark.parametrize(("n", "d"), [(3001, 2), (20_003, 2), (9005, 3)])
def test_a_climb_within_a_band_rises_and_reports_the_score_over_all_rows(n, d):
    Z, y, starts = rows_and_neurons(n, d, 60)
    dual = (y - Z @ np.linalg.lstsq(Z, y)[0]) / n

    def scores_of(neurons):
        return neurons[:, -1] * (dual @ np.maximum(Z @ neurons[:, :-1].T, 0))

    climbers = Climbers(Rows.of(Z), 1)
    assert climbers.order is not None
    peaks, scores = climbers.climb(dual[None], starts, 30, 0.05, Budget(1e9))
    assert scores == pytest.approx(scores_of(peaks), abs=1e-12)
    assert scores.max() > 1.05 * scores_of(starts).max()


@pytest.mark.parametrize("d", [1, 2, 4, 6])
@pytest.mark.parametrize("free", [0, 2])
def test_the_lasso_over_cells_meets_the_optimality_conditions(d, free):
    n, lam = 7001, 0.3
    Z, y, pool = rows_and_neurons(n, d, 80)
    root_weight, columns = np.random.default_rng(1).uniform(0.5, 2, n), Z[:, d + 1 - free :]
    lasso = Compressed(Z, columns, 100)
    lasso.reweight(root_weight[None], np.zeros((1, n)))
    first = lasso.solve(root_weight * y, pool, 0, 5 * lam, 1e-12, Budget(1e9, n_jobs=2))
    found = lasso.solve(root_weight * y, first.pool, first.width, lam, 1e-12, Budget(1e9, n_jobs=2))
    atoms = np.maximum(Z @ found.pool[:, :-1].T, 0) * found.pool[:, -1]
    fitted = np.c_[columns, atoms[:, : found.width]] @ found.coefficients
    assert found.residual[:n] == pytest.approx(root_weight * (y - fitted), abs=1e-9)
    dual = root_weight**2 * (y - fitted)
    assert found.width > 3
    assert found.coefficients[free:].min() > 0
    assert dual @ atoms[:, : found.width] == pytest.approx(lam, rel=1e-6)
    assert (dual @ atoms).max() <= lam * (1 + 1e-6)
    assert dual @ columns == pytest.approx(0, abs=1e-6)


def test_neurons_that_differ_on_a_single_row_of_many_are_not_merged():
    x = np.linspace(-1, 1, 200_001)
    space = Space(cr.Problem(x, x, 1.0))
    knots = np.array([0.1, 0.2, 1.1, 2.1, 2.2, 50_000.5]) * (x[1] - x[0])
    network = space.to_network(np.c_[np.ones(6), -knots, np.ones(6)], np.ones(6), np.empty((0, 1)))
    assert network.width == 4
    assert network.predict(x) == pytest.approx(np.maximum(x[:, None] - knots, 0).sum(axis=1), abs=1e-12)


def test_pricing_keeps_the_highest_peaks_when_there_are_too_many():
    neurons = rows_and_neurons(30, 3, 200)[2]
    scores = 1 + 1e-6 * np.arange(200)
    kept, heights = best_peaks(np.tile(neurons, (2, 1)), np.tile(scores, 2), np.arange(5) / 7, 1.0, 20)
    assert np.array_equal(kept, neurons[:-21:-1])
    assert np.array_equal(heights, scores[:-21:-1])


@pytest.mark.parametrize("levels", [3, 10**9])
def test_rows_are_sorted_lexicographically_with_and_without_ties(levels):
    X = np.random.default_rng(0).integers(-levels, levels, (500, 3)) * np.array([0.5, -1e-300, 1e50])
    X[::2] += 0.0  # both zeros
    assert X[lexicographic_order(X)].tolist() == sorted(X.tolist())
