"""Intercepts, skip connections, free biases, weights and the logistic loss."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from oracles import reference_optimum
from samples import TERMS, degenerate, labelled, noisy

import convexrelu as cr


@pytest.mark.parametrize("terms", TERMS, ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("n", "d"), [(10, 1), (9, 2), (7, 3)])
def test_each_model_matches_the_independent_program(terms, loss, n, d):
    X, y = (noisy if loss == "squared" else labelled)(d, n, d)
    X[-1] = X[-2]
    settings = {"loss": loss, "sample_weight": np.linspace(0.3, 2, n), **terms}
    reference = reference_optimum(X, y, 0.02, **settings)
    for method in ("adaptive", "enumerate"):
        result = cr.fit(X, y, 0.02, method=method, **settings)
        assert result.certified
        assert result.equivalence.agree
        assert result.objective == pytest.approx(reference.value, rel=1e-6)
        assert result.lower_bound <= reference.value * (1 + 1e-8)


def test_a_linear_term_that_fits_to_the_last_digit_is_not_called_optimal():
    """The optimum is 0, so any objective above it has a relative gap of 1."""
    with pytest.warns(cr.UncertifiedWarning, match="free terms alone fit y"):
        result = cr.fit(*noisy(0, 5, 20), 0.02, skip=True)
    assert result.lower_bound == 0 < result.objective < 1e-30


@pytest.mark.parametrize("terms", [terms for terms in TERMS[1:] if "skip" not in terms], ids=str)
def test_each_model_is_certified_with_more_features_than_rows(terms):
    X, y = noisy(0, 5, 20)
    result = cr.fit(X, y, 0.02, **terms)
    assert result.certified
    assert result.objective == pytest.approx(
        reference_optimum(X, y, 0.02, **terms).value, rel=1e-6, abs=1e-12
    )


@pytest.mark.parametrize("lam", [1e-4, 1e-2])
def test_one_feature_with_free_biases_and_a_skip_is_trend_filtering(lam):
    X, y = noisy(1, 80, 1)
    x = np.round(X[:, 0], 1)
    knots, position = np.unique(x, return_inverse=True)
    values = cp.Variable(len(knots))
    bends = cp.diff(cp.diff(values) / np.diff(knots))
    program = cp.Problem(
        cp.Minimize(cp.sum_squares(values[position] - y) / 2 + 80 * lam / 2 * cp.norm1(bends))
    )
    program.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    result = cr.fit(x, y, lam, free_biases=True, skip=True)
    np.testing.assert_allclose(result.network.predict(knots), values.value, atol=1e-6)


def test_free_biases_do_not_care_about_an_offset():
    X, y = noisy(2, 30, 2)
    X = np.round(X * 1024) / 1024
    moved = cr.fit(X + 2.0**20, y, 1e-2, free_biases=True)
    assert moved.certified
    assert moved.objective == pytest.approx(cr.fit(X, y, 1e-2, free_biases=True).objective, rel=1e-6)


def test_a_skip_connection_drops_exactly_dependent_columns():
    X, y = degenerate(3, 40, 1)
    X = np.c_[X == -1, X == 0, X == 1, np.arange(40) % 7, np.ones(40)] * [0.3, 0.7, 0.1, 1, 1]
    assert cr.fit(X, y, 1e-2, skip=True).certified


def test_a_skip_connection_names_nearly_dependent_columns_and_does_not_certify():
    X, y = noisy(4, 20, 2)
    with pytest.warns(cr.UncertifiedWarning, match="columns 0, 2"):
        result = cr.fit(np.c_[X, 1.8 * X[:, 0] + 32], y, 1e-2, skip=True)
    assert result.lower_bound == 0
    assert result.objective < np.var(y)


@pytest.mark.parametrize("lam", [1e-2, 1e-7])
@pytest.mark.parametrize("terms", [TERMS[0], TERMS[1], TERMS[4]], ids=str)
def test_separable_classes_get_a_finite_certified_answer(lam, terms):
    for seed in range(10):
        X, _ = noisy(seed, 30, 2)
        result = cr.fit(X, X[:, 0] > 0, lam, loss="logistic", **terms)
        assert result.certified
        assert np.mean((result.network.predict(X) > 0) == (X[:, 0] > 0)) >= (1 if lam < 1e-3 else 0.9)


def test_separable_classes_with_a_skip_are_refused():
    X, _ = noisy(5, 30, 2)
    with pytest.raises(ValueError, match="separable"):
        cr.fit(X, X[:, 0] > 0, 0.01, loss="logistic", skip=True)


@pytest.mark.parametrize(("terms", "d"), list(itertools.product(TERMS, [1, 2])), ids=str)
def test_the_neurons_outputs_are_linearly_independent(terms, d):
    X = np.indices((9,) * d).reshape(d, -1).T / 4 - 1  # symmetric data has many optima
    network = cr.fit(X, np.cos(3 * np.abs(X).sum(axis=1)), 1e-4, **terms).network
    outputs = np.maximum(X @ network.hidden.T + network.bias, 0)
    assert np.linalg.matrix_rank(outputs / np.linalg.norm(outputs, axis=0)) == network.width > 0
