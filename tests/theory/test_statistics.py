"""Paths, constrained fits, interpolation and local complexity."""

import numpy as np
import pytest
from oracles import reference_local_complexity, reference_optimum
from samples import degenerate, labelled, noisy

import convexrelu as cr
from convexrelu.solver.master.newton import NewtonMaster

SHAPES = [(9, 1), (8, 2), (6, 3)]


@pytest.mark.parametrize(
    "terms", [{}, {"intercept": "decayed"}, {"skip": True}, {"loss": "logistic", "free_biases": True}]
)
@pytest.mark.parametrize("d", [1, 3])
def test_a_path_starts_at_width_zero_and_agrees_with_single_fits(terms, d):
    X, y = (labelled if "loss" in terms else noisy)(0, 25, d)
    path = cr.fit_path(X, y + 2 * ("intercept" in terms), **terms)
    assert len(path) == 20
    assert path[-1].lam == pytest.approx(path[0].lam / 1000)
    assert all(each.certified for each in path)
    assert path[0].network.path_norm < 1e-6 < path[1].network.path_norm
    for each in path[::6]:
        assert each.objective == pytest.approx(
            cr.fit(X, each.problem.y, each.lam, **terms).objective, rel=1e-6
        )


def test_a_path_keeps_the_order_of_the_given_values():
    X, y = noisy(1, 15, 2)
    assert [each.lam for each in cr.fit_path(X, y, [0.01, 0.1, 0.03])] == [0.01, 0.1, 0.03]
    with pytest.raises(ValueError, match="lams"):
        cr.fit_path(X, y, [0.1, 0.0])


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize("make", [noisy, degenerate])
@pytest.mark.parametrize("max_norm", [0.01, 1.0, 3.0, 1e4])
def test_a_constrained_fit_matches_the_independent_program(n, d, make, max_norm):
    X, y = make(2, n, d)
    result, optimum = cr.fit_constrained(X, y, max_norm), reference_optimum(X, y, max_norm=max_norm).value
    assert result.certified
    assert result.network.path_norm <= max_norm
    assert result.objective == pytest.approx(
        np.mean((result.network.predict(X) - y) ** 2), rel=1e-9, abs=1e-20
    )
    assert result.objective == pytest.approx(optimum, rel=1e-6, abs=1e-9)
    assert result.lower_bound <= optimum * (1 + 1e-8) + 1e-12


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize("terms", [{}, {"free_biases": True}, {"skip": True}])
def test_interpolation_has_the_least_path_norm(n, d, terms):
    X, y = noisy(3, n, d)
    result, optimum = cr.interpolate(X, y, **terms), reference_optimum(X, y, interpolate=True, **terms).value
    assert result.certified
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert result.lower_bound <= optimum * (1 + 1e-7)
    np.testing.assert_allclose(result.network.predict(X), y, rtol=0, atol=1e-8 * np.abs(y).max())


def test_a_slack_constraint_gives_the_least_norm_interpolant():
    X, y = noisy(4, 12, 2)
    assert cr.fit_constrained(X, y, 1e6).network.path_norm == pytest.approx(
        cr.interpolate(X, y).objective, rel=1e-5
    )


@pytest.mark.parametrize("d", [1, 2])
def test_targets_that_few_neurons_or_none_produce_are_interpolated(d):
    X, _ = noisy(5, 20, d)
    one = cr.interpolate(X, 3 * np.maximum(0.6 * X[:, 0] + 0.8, 0))
    assert one.certified
    assert one.objective <= 3 * (1 + 1e-6)
    for result in (cr.interpolate(X, np.zeros(20)), cr.interpolate(X, X[:, 0] + 1, skip=True)):
        assert result.certified
        assert result.network.width == 0


def test_equal_rows_with_different_targets_are_named():
    with pytest.raises(ValueError, match="rows 1 and 3"):
        cr.interpolate([0, 1, 2, 1, 2], [0, 1, 2, 5, 2])
    assert cr.interpolate([0, 1, 2, 1], [0, 1, 2, 5], sample_weight=[1, 1, 1, 0]).certified


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize(("delta", "max_norm"), [(0.3, 1), (0.2, 3), (10, 1), (0.01, 100)])
def test_one_draw_of_the_local_complexity_matches_the_independent_program(n, d, delta, max_norm):
    X, noise = degenerate(6, n, d)
    drawn = cr.local_complexity(X, delta, max_norm, noise=noise, prove=True)
    truth = reference_local_complexity(X, noise, delta, max_norm)
    assert drawn.estimate == pytest.approx(truth, rel=1e-6)
    assert truth * (1 - 1e-8) <= drawn.upper_bounds[0] <= truth * (1 + 2e-6)


def test_the_local_complexity_of_an_unconstrained_class_is_delta_times_the_noise():
    X, _ = noisy(7, 12, 2)
    signs = cr.local_complexity(X, 0.1, 1e6, n_draws=3)
    np.testing.assert_allclose(signs.draws, 0.1, rtol=1e-8)
    normal = cr.local_complexity(X, 0.1, 1e6, noise="gaussian", n_draws=40)
    assert abs(normal.estimate - 0.1 * 0.9794) < 4 * normal.standard_error < 0.02  # the mean of χ₁₂ / √12
    assert normal.theory == pytest.approx(0.1**0.6 * 1e6**0.4 * np.sqrt(np.log(12e7) / 12))


def test_a_constrained_fit_never_lowers_lam_far_below_its_root(monkeypatch):
    """Pricing cannot keep up with a plunge, and a fit that is stopped down there has a poor network."""
    solve, lams = NewtonMaster.solve, []
    monkeypatch.setattr(
        NewtonMaster, "solve", lambda self, lam, *rest: lams.append(lam) or solve(self, lam, *rest)
    )
    X, y = noisy(0, 300, 3)
    assert cr.fit_constrained(X, y + np.sin(12 * X[:, 1]), 200, effort=0.1, prove=False).network.width > 50
    assert min(lams) > lams[-1] / 20


@pytest.mark.parametrize("seed", range(6))
def test_a_constrained_fit_is_certified_where_near_copies_make_the_path_norm_jump(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3, 4))[[0, 0, 1, 1, 2]] + 1e-5 * rng.normal(size=(5, 4))
    assert cr.fit_constrained(X, rng.normal(size=5), 20).certified


def test_the_local_complexity_of_narrower_classes_has_its_closed_form():
    """Without biases, each feature offers two neurons. A large delta leaves only the norm's constraint."""
    X, noise = noisy(0, 12, 3)
    best = np.abs(noise @ np.maximum(np.hstack((X, -X)), 0)).max() / 12
    drawn = cr.local_complexity(X, 100, 2, noise=noise, prove=True, bias=False, max_inputs=1)
    assert [drawn.estimate, drawn.upper_bounds[0]] == pytest.approx([2 * best] * 2, 1e-5)
    with pytest.raises(TypeError, match="no option 'loss'"):
        cr.local_complexity(X, 100, 2, loss="hinge")
