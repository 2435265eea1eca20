"""Sliding, and its parts, against dense algebra and against certified optima."""

from itertools import islice

import numpy as np
import pytest

import convexrelu as cr
from convexrelu.solver.sliding.lbfgs import minimise
from convexrelu.solver.sliding.products import SparseRows, rows_for
from convexrelu.solver.solver import Solver

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")


def wide(n=420, d=24, density=1.0):
    """Rows near a subspace of three dimensions, so that the optimum is quick to prove."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n, 3))
    X = (latent @ rng.normal(size=(3, d)) + 0.01 * rng.normal(size=(n, d))) * (rng.random((n, d)) < density)
    return X / np.linalg.norm(X, axis=1).max(), np.abs(latent[:, 0]) + latent[:, 1] - 1


@pytest.mark.parametrize(("n", "q", "m"), [(5, 3, 16), (300, 129, 48), (257, 400, 80), (128, 128, 128)])
def test_sparse_products_equal_dense_ones(n, q, m):
    rng = np.random.default_rng(n)
    Z = (rng.normal(size=(n, q)) * (rng.random((n, q)) < 0.15)).astype(np.float32)
    W, G = rng.standard_normal((m, q), np.float32), rng.standard_normal((n, m), np.float32)
    rows = rows_for(Z)
    assert isinstance(rows, SparseRows)
    assert rows.times(W, np.full((n, m), np.nan, np.float32)) == pytest.approx(
        Z.astype(float) @ W.T, abs=1e-4
    )
    assert rows.weighted_sums(G) == pytest.approx(G.T.astype(float) @ Z, abs=1e-4)


def test_lbfgs_solves_an_ill_conditioned_quadratic_long_after_its_memory_is_full():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(80, 80)))[0]
    H, answer = turn * np.geomspace(1, 1000, 80) @ turn.T, rng.normal(size=80)

    def evaluate(x):
        return (x - answer) @ H @ (x - answer) / 2, (H @ (x - answer)).astype(np.float32)

    *_, (x, _) = islice(minimise(evaluate, lambda gradient: gradient / 100, np.zeros(80, np.float32)), 220)
    assert x == pytest.approx(answer, abs=1e-3)  # gradient descent would still be off by 0.5


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"intercept": "free"},
        {"intercept": "decayed"},
        {"free_biases": True},
        {"bias": False},
        {"sample_weight": np.arange(420) % 3 + 1},
        {"loss": "logistic", "intercept": "free"},
        {"loss": "squared_hinge"},
        {"loss": "softmax", "intercept": "decayed"},
        {"skip": True},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_sliding_alone_comes_within_a_percent_of_column_generation_alone(monkeypatch, settings):
    X, y = wide()
    y = {"softmax": np.digitize(y, (-0.7, 0.5)), None: y}.get(settings.get("loss"), y > 0)
    with monkeypatch.context() as patch:
        patch.delattr(Solver, "_generate")
        slid = cr.fit(X, y, 5e-3, prove=False, tol=0.01, **settings)
    monkeypatch.setattr(Solver, "_slides", lambda *_: False)
    generated = cr.fit(X, y, 5e-3, prove=False, tol=1e-3, effort=0.03, **settings)
    assert slid.objective == pytest.approx(generated.objective, rel=0.01)


@pytest.mark.parametrize("tol", [1e-6, 0.01])
def test_a_fit_that_slides_first_still_certifies(tol):
    X, y = wide()
    result = cr.fit(X, y, 0.03, tol=tol)
    assert result.certified
    assert cr.verify(cr.Model.from_fit(result), X, y)


def test_sparse_rows_and_threads_change_nothing_that_they_should_not(monkeypatch):
    X, y = wide(density=0.2)
    one, two = (cr.fit(X, y, 5e-3, prove=False, tol=0.01, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.network.hidden.tobytes() == two.network.hidden.tobytes()
    monkeypatch.setattr("convexrelu.solver.sliding.products._SPARSE_BELOW", 0)
    assert cr.fit(X, y, 5e-3, prove=False, tol=0.01).objective == pytest.approx(one.objective, rel=0.01)


def test_a_path_and_a_warm_start_reach_what_a_cold_fit_does():
    (X, y), options = wide(), {"prove": False, "tol": 0.01}
    cold, (first, last) = cr.fit(X, y, 3e-3, **options), cr.fit_path(X, y, [0.03, 3e-3], **options)
    for result in (last, cr.fit(X, y, 3e-3, start=first.network, **options)):
        assert result.objective == pytest.approx(cold.objective, rel=0.01)
