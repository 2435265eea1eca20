"""The shortcuts for large tables reach the same certified optimum as the plain solver."""

import numpy as np
import pytest
from samples import noisy

import convexrelu as cr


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
    for name in ("master._MANY_ROWS", "coarse._FEWEST_ROWS", "climbing.FEWEST_ROWS"):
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
def test_threads_do_not_change_the_network(monkeypatch, d):
    monkeypatch.setattr(
        "convexrelu.solver.pricing._ROWS_PER_CELL", 12 if d == 2 else 10**6
    )  # no averaged rows
    X, y = noisy(1, 17_000, d)
    one, two = (cr.fit(X, y, 5e-2, prove=False, n_jobs=jobs).network for jobs in (1, 2))
    assert one.width > 0
    assert np.array_equal(one.hidden, two.hidden)
