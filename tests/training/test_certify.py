"""Judging networks that were trained elsewhere."""

from dataclasses import replace

import numpy as np
import pytest
from samples import noisy, weight_decay
from sklearn.neural_network import MLPClassifier, MLPRegressor

import convexrelu as cr

X, Y = noisy(0, 30, 2)
LAM = 5e-3


@pytest.fixture(scope="module")
def optimum():
    return cr.fit(X, Y, LAM, tol=1e-8)


def test_the_optimum_is_judged_optimal(optimum):
    judgement = cr.certify(optimum.network, X, Y, LAM)
    assert judgement.verdict == "optimal"
    assert judgement.best.objective <= judgement.objective * (1 + 1e-14)


def test_a_scaling_is_applied_and_stated(optimum):
    scaling = cr.Scaling([1, -2], [0.5, 4], 3, 8)
    judgement = cr.certify(optimum.network, X / [0.5, 4] + [1, -2], 3 + 8 * Y, LAM, scaling=scaling)
    assert judgement.verdict == "optimal" and judgement.objective == pytest.approx(optimum.objective)
    assert "scaled first" in str(judgement) and "without scaling" not in str(judgement)


def test_imbalance_is_told_apart_from_a_worse_function(optimum):
    network = optimum.network
    skewed = cr.Network(3 * network.hidden, 3 * network.bias, network.output / 3)
    judgement = cr.certify(skewed, X, Y, LAM)
    assert judgement.verdict == "suboptimal"
    assert judgement.objective == pytest.approx(weight_decay(skewed, X, Y, LAM))
    assert judgement.imbalance == pytest.approx(judgement.objective - optimum.objective)


def test_a_poor_network_gets_a_better_one_and_the_caveat_on_width(optimum):
    judgement = cr.certify(cr.Network([[1.0, 0.0], [0.0, 0.0]], [0.5, 0.0], [0.7, 2.0]), X, Y, LAM)
    assert judgement.verdict == "suboptimal"
    assert judgement.best.objective == pytest.approx(optimum.objective, rel=1e-6)
    assert judgement.gap == pytest.approx(1 - optimum.objective / judgement.objective, rel=1e-5)
    assert "all widths" in str(judgement)


def test_without_a_proof_or_a_better_network_the_verdict_is_undecided(optimum):
    assert cr.certify(optimum.network, X, Y, LAM, prove=False).verdict == "undecided"


def test_an_output_bias_needs_its_kind_stated():
    network = cr.fit(X, Y + 3, LAM, intercept="free").network
    with pytest.raises(ValueError, match="intercept"):
        cr.certify(network, X, Y + 3, LAM)
    assert cr.certify(network, X, Y + 3, LAM, intercept="free").verdict == "optimal"
    assert cr.certify(network, X, Y + 3, LAM, intercept="decayed").verdict == "suboptimal"


def test_a_network_of_the_wrong_shape_or_type_is_refused(optimum):
    with pytest.raises(ValueError, match="features"):
        cr.certify(optimum.network, X[:, 0], Y, LAM)
    with pytest.raises(ValueError, match="loss='softmax'"):
        cr.certify(cr.Network(X[:2], [0, 0], np.eye(2)), X, Y > 0.5, LAM)
    with pytest.raises(TypeError, match="Network"):
        cr.certify("weights", X, Y, LAM)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "y", "factor"), [(MLPRegressor, Y, 2), (MLPClassifier, np.where(Y > 0.5, "b", "a"), 1)]
)
def test_a_fitted_mlp_is_judged_on_its_own_objective(kind, y, factor):
    mlp = kind(hidden_layer_sizes=(30,), alpha=0.05, solver="lbfgs", max_iter=500, random_state=0).fit(X, y)
    judgement = cr.certify(mlp, X, y)
    assert judgement.objective == pytest.approx(factor * mlp.loss_, rel=1e-9)
    assert judgement.best.certified
    assert judgement.lower_bound <= judgement.objective < 1.5 * judgement.lower_bound
    assert not judgement.approximate
    assert "approximate" in str(cr.certify(mlp.set_params(solver="adam").fit(X, y), X, y))


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (Y, {"intercept": "decayed", "sample_weight": np.arange(30)}),
        (np.column_stack((Y, X[:, 0])), {"skip": True}),
        (Y > 0.5, {"loss": "logistic", "free_biases": True}),
        (Y > 0.5, {"loss": "squared_hinge"}),
        (np.digitize(X[:, 0], [-0.3, 0.3]), {"loss": "softmax"}),
    ],
)
def test_an_optimum_implies_the_lam_that_it_was_fitted_with(y, settings):
    network = cr.fit(X[:, 0], y, LAM, **settings).network
    judgement = cr.certify(network, X[:, 0], y, 3 * LAM, **settings)
    assert judgement.implied_lam == pytest.approx(LAM, rel=1e-3)
    assert str(judgement).startswith("Warning")


@pytest.mark.parametrize(("lam", "implied"), [(0.01, 0.0625), (0.1, 0.1), (1, 0.3125)])
def test_the_hinge_implies_the_nearest_point_of_an_interval(lam, implied):
    # Margins 0.25, 1, 2 and 0, and κ = 1: the second row adds between 0 and 1/4 to the first one's 1/16.
    network = cr.Network([[1.0]], [0.0], [1.0])
    judgement = cr.certify(network, [0.25, 1, 2, -1], [1, 1, 1, -1], lam, loss="hinge")
    assert judgement.implied_lam == pytest.approx(implied)


def test_without_neurons_no_lam_is_implied():
    judgement = cr.certify(cr.Network([[1.0, 0.0]], [0.5], [0.0]), X, Y, LAM)
    assert judgement.implied_lam is None and str(judgement).startswith("Verdict")


def test_a_network_must_keep_to_max_inputs(optimum):
    with pytest.raises(ValueError, match="max_inputs=1"):
        cr.certify(optimum.network, X, Y, LAM, max_inputs=1)
    additive = cr.fit(X, Y, LAM, max_inputs=1, tol=1e-8).network
    judgement = cr.certify(additive, X, Y, LAM, max_inputs=1)
    assert judgement.verdict == "optimal" and "at most 1 feature" in str(judgement)


def test_a_bound_above_the_network_is_an_error(monkeypatch, optimum):
    false = replace(optimum, lower_bound=1.01 * optimum.objective)
    monkeypatch.setattr("convexrelu.training.certification.solve", lambda *args, **keywords: false)
    with pytest.raises(cr.ContradictionError):
        cr.certify(optimum.network, X, Y, LAM)
