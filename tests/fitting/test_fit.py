"""The main job, against published optima and an independent program over all patterns."""

import dataclasses
import pickle

import numpy as np
import pytest
from oracles import reference_optimum
from samples import degenerate, noisy, weight_decay
from scipy.optimize import minimize

import convexrelu as cr

FIVE = [-2, -1, 0, 1, 2]
METHODS = [
    {},
    {"method": "enumerate"},
    {"method": "enumerate", "solver": "clarabel"},
    {"method": "sample", "n_patterns": 5000},
    {"method": "sample", "n_patterns": 5000, "solver": "clarabel"},
]


@pytest.mark.parametrize(
    ("x", "y", "lam", "optimum"),
    [
        (FIVE, [1, -1, 1, 1, -1], 2e-3 / 5, 0.01011683 * 2 / 5),
        ([-(3**0.5), 3**0.5], [1, 1], 0.1, 0.0975),
        (FIVE, [2.6835, 1.6440, 2.1723, 0.1517, -6.6143], 1e-3, 0.01212076),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_known_optima_are_reached_and_certified(x, y, lam, optimum, method):
    result = cr.fit(x, y, lam, **method)
    assert result.certified
    assert result.status is cr.Status.CONVERGED
    assert result.objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("make", [noisy, degenerate])
@pytest.mark.parametrize(("n", "d"), [(9, 1), (8, 2), (6, 3), (4, 7)])
def test_every_method_agrees_with_the_independent_program(make, n, d):
    X, y = make(n + d, n, d)
    optimum = reference_optimum(X, y, 0.02).value
    for method in METHODS:
        result = cr.fit(X, y, 0.02, **method)
        assert result.certified, method
        assert result.objective == pytest.approx(optimum, rel=1e-6), method
        assert result.objective == pytest.approx(weight_decay(result.network, X, y, 0.02), rel=1e-12)
        assert result.lower_bound <= optimum * (1 + 1e-8)


@pytest.mark.parametrize("d", [2, 3])
def test_ordinary_small_problems_are_always_certified(d):
    assert [seed for seed in range(300) if not cr.fit(*noisy(seed, 14, d), 0.01).certified] == []


def test_a_sampled_fit_reports_its_gap_to_the_true_optimum():
    X, y = noisy(0, 30, 3)
    optimum = cr.fit(X, y, 1e-3).objective
    with pytest.warns(cr.UncertifiedWarning, match="n_patterns"):
        sampled = cr.fit(X, y, 1e-3, method="sample", n_patterns=5)
    assert sampled.objective > 1.1 * optimum
    assert sampled.lower_bound == pytest.approx(optimum, rel=2e-6)
    assert sampled.lower_bound <= optimum


def test_the_three_objectives_agree_on_a_balanced_network():
    X, y = noisy(1, 40, 2)
    result = cr.fit(X, y, 1e-3)
    network, (patterns, vectors, signs) = result.network, result.convex_solution
    np.testing.assert_allclose(
        np.abs(network.output), np.hypot(np.linalg.norm(network.hidden, axis=1), network.bias)
    )
    values = vectors @ np.c_[X, np.ones(40)].T
    assert ((2 * patterns - 1) * values).min() >= -1e-12
    convex = np.mean((signs @ (patterns * values) - y) ** 2) + 1e-3 * np.linalg.norm(vectors, axis=1).sum()
    assert result.equivalence[:3] == pytest.approx([convex] * 3, rel=1e-10)
    assert result.equivalence.agree


def test_the_equivalence_check_notices_an_unbalanced_network():
    result = cr.fit(*noisy(1, 20, 2), 1e-2)
    network = result.network
    skewed = cr.Network(2 * network.hidden, 2 * network.bias, network.output / 2)
    check = dataclasses.replace(result, network=skewed).equivalence
    assert not check.balanced
    assert not check.agree
    assert check.weight_decay > check.path_norm == pytest.approx(result.objective)


@pytest.mark.parametrize("seed", range(4))
def test_lbfgs_never_beats_the_bound(seed):
    (X, y), width, lam = noisy(seed, 25, 2), 40, 5e-3
    Z = np.c_[X, np.ones(25)]

    def value_and_gradient(theta):
        W, a = theta[:-width].reshape(width, 3), theta[-width:]
        active = np.maximum(Z @ W.T, 0)
        error = 2 * (active @ a - y) / 25
        gradient = np.r_[(((active > 0) * error[:, None] * a).T @ Z).ravel(), error @ active]
        return 25 * error @ error / 4 + lam / 2 * theta @ theta, gradient + lam * theta

    start = 0.3 * np.random.default_rng(seed).normal(size=4 * width)
    trained = minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-14}).fun
    assert cr.fit(X, y, lam).lower_bound <= trained < 1.3 * cr.fit(X, y, lam).objective


def test_repeating_rows_is_weighting_them():
    X, y = noisy(2, 20, 2)
    plain = cr.fit(X, y, 1e-2).objective
    assert cr.fit(np.tile(X, (2, 1)), np.tile(y, 2), 1e-2).objective == pytest.approx(plain, rel=1e-6)
    copies = np.arange(20) % 3
    repeated = cr.fit(np.repeat(X, copies, axis=0), np.repeat(y, copies), 1e-2)
    assert cr.fit(X, y, 1e-2, sample_weight=copies).objective == pytest.approx(repeated.objective, rel=1e-6)


def test_the_order_of_the_rows_changes_nothing():
    X, y = degenerate(3, 60, 3)
    assert np.array_equal(cr.fit(X, y, 1e-2).network.hidden, cr.fit(X[::-1], y[::-1], 1e-2).network.hidden)


@pytest.mark.parametrize("c", [1e-6, 1e6])
@pytest.mark.parametrize("d", [1, 3, 8])
def test_scaling_y_and_lam_scales_the_objective(c, d):
    X, y = noisy(4, 20, d)
    scaled = cr.fit(X, c * y, c * 1e-2)
    assert scaled.certified
    assert scaled.objective == pytest.approx(c**2 * cr.fit(X, y, 1e-2).objective, rel=1e-6)


def test_a_start_does_not_change_the_optimum():
    X, y = noisy(5, 30, 2)
    rng = np.random.default_rng(0)
    start = cr.Network(rng.normal(size=(200, 2)), rng.normal(size=200), rng.normal(size=200))
    assert cr.fit(X, y, 1e-3, start=start).objective == pytest.approx(cr.fit(X, y, 1e-3).objective, rel=1e-6)


def test_a_fit_is_immutable_and_survives_pickling():
    X, y = noisy(6, 10, 2)
    result = pickle.loads(pickle.dumps(cr.fit(X, y, 0.1)))
    assert "certified=True" in repr(result)
    with pytest.raises(AttributeError):
        result.objective = 0
    with pytest.raises(ValueError, match="read-only"):
        result.network.output[0] = 0


def test_verbose_shows_progress_on_standard_error(capsys):
    cr.fit(*noisy(7, 10, 2), 0.1, verbose=True)
    out, err = capsys.readouterr()
    assert not out
    assert all(word in err for word in ("objective", "bound", "width", "proof 100%"))
