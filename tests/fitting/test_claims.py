"""Whatever the offsets, scales and weights, what a fit claims is true in exact arithmetic."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from claims import audit, exact_claims, false_claims
from exact import ExactProblem
from oracles import exact_polar_squared
from samples import noisy

import convexrelu as cr
from convexrelu.core.duals import lower_bound

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")

LINE = np.arange(-8, 9) / 8
VEE = np.abs(LINE) / 2  # in sixteenths, so that adding a large number rounds nothing


def constant(value):
    return cr.Network(np.empty((0, 1)), [], [], value)


def test_every_claim_on_random_ill_conditioned_problems_is_confirmed():
    counts = sum(map(audit, range(84)), Counter())
    assert [key for key in counts if key.startswith("false")] == []
    assert counts["proven"] > 68
    assert counts["certified"] > 42
    assert min(counts["optimal"], counts["suboptimal"]) > 16


@pytest.mark.parametrize(
    ("X", "y", "lam", "settings"),
    [
        ([0, 1e16, 2e16], [0, 1, 0], 1.0, {"loss": "hinge"}),
        ([0, 1], [0, 1e-310], 1e-315, {}),
    ],
)
def test_numbers_at_the_ends_of_the_range_get_a_true_answer(X, y, lam, settings):
    result = cr.fit(X, y, lam, effort=0.005, **settings)
    assert false_claims(result, *exact_claims(result, X, y, lam, **settings)) == []


@pytest.mark.parametrize("seed", [4027, 4316, 4745])
def test_an_honest_fit_whose_dual_has_a_direction_of_mere_rounding_verifies(seed):
    assert audit(seed)["proven"] == 1


def test_the_audit_notices_each_kind_of_false_claim():
    X, y = noisy(0, 7, 2)
    result = cr.fit(X, y, 0.01, intercept="free")
    truth = exact_claims(result, X, y, 0.01, intercept="free")
    worse = cr.Network(**{**vars(result.network), "output": 1.01 * result.network.output})
    assert false_claims(result, *truth) == []
    assert "bound" in false_claims(replace(result, lower_bound=result.objective), *truth)
    assert false_claims(replace(result, network=worse), *truth) == ["objective", "gap", "certified"]
    assert "certified" in false_claims(result, *exact_claims(result, X, y, 0.01, skip=True))


@pytest.mark.parametrize(
    ("terms", "shift"),
    [
        ({"intercept": "free"}, 1.7e9),
        ({"intercept": "free"}, -(2.0**45)),
        ({"free_biases": True}, 1.7e9),
        ({"skip": True}, 1.7e9 + 3e8 * LINE),
        ({"skip": True, "free_biases": True}, 1e12 * LINE),
    ],
    ids=["offset", "larger offset", "free biases", "trend", "trend and free biases"],
)
def test_adding_a_free_function_to_y_makes_no_claim_looser(terms, shift):
    plain, moved = (cr.fit(LINE, y, 1e-4, **terms) for y in (VEE, VEE + shift))
    assert plain.certified
    assert false_claims(moved, *exact_claims(moved, LINE, VEE + shift, 1e-4, **terms)) == []
    assert moved.lower_bound == pytest.approx(plain.objective, rel=2e-6)
    for objective in (1e-2, 1e-12, 1e-20):  # the last is under the gap's floor
        gaps = [each.problem.gap(objective, 0.0) for each in (plain, moved)]
        assert gaps[1] >= gaps[0] * (1 - 1e-9)
    judgement = cr.certify(moved.problem.without_neurons(), LINE, VEE + shift, 1e-4, **terms)
    assert judgement.verdict == "suboptimal"
    assert judgement.gap == pytest.approx(1 - plain.objective / np.var(VEE), rel=1e-3)


def test_a_poor_fit_to_targets_with_an_offset_is_not_certified():
    X, y = noisy(0, 40, 2)
    poor = cr.fit(X, 1.7e9 + y, 1e-4, intercept="free", method="sample", n_patterns=2)
    optimum = cr.fit(X, y, 1e-4, intercept="free").objective
    assert poor.gap == pytest.approx(1 - optimum / poor.objective, rel=1e-4)
    assert poor.gap > 0.9


@pytest.mark.parametrize(
    "call",
    [
        lambda: cr.fit(LINE, VEE, 1e-3),
        lambda: cr.fit_path(LINE, VEE, [1e-3]),
        lambda: cr.fit_constrained(LINE, VEE, 0.5),
        lambda: cr.interpolate(LINE, VEE),
        lambda: cr.certify(constant(0.0), LINE, VEE, 1e-3),
    ],
    ids=["fit", "fit_path", "fit_constrained", "interpolate", "certify"],
)
def test_a_bound_above_the_objective_is_an_error(call, monkeypatch):
    monkeypatch.setattr("convexrelu.fitting.incumbent.lower_bound", lambda *args: 1.0001 * lower_bound(*args))
    with pytest.raises(cr.ContradictionError, match="above the objective"):
        call()


def test_verify_refutes_a_bound_above_the_objective():
    model = cr.Model.from_fit(cr.fit(LINE, VEE, 1e-3))
    verification = cr.verify(replace(model, lower_bound=model.objective * (1 + 1e-9), gap=0.0), LINE, VEE)
    assert verification.outcome == "refuted"
    assert "above the network's own objective" in verification.reason


@pytest.mark.parametrize("offset", [0.0, 1.7e9, 1.7e12, 1e15])
def test_rows_far_from_zero_get_the_exact_objective_of_the_returned_weights(offset):
    t = np.arange(12.0)
    result = cr.fit(offset + t, np.sin(t), 0.01, free_biases=True)
    exact, bound = exact_claims(result, offset + t, np.sin(t), 0.01, free_biases=True)
    assert result.objective == pytest.approx(float(exact.objective(result.network)), rel=1e-8)
    assert false_claims(result, exact, bound) == []
    assert result.certified or (offset > 1e12 and "Centre" in result.advice)


def test_a_network_that_fits_only_through_rounding_is_not_optimal():
    x = np.linspace(0, 2, 20)
    y, network = 1.0 * (x > 1), cr.Network([[1.0]], [2.0**53], [0.5], -(2.0**52))
    assert np.array_equal(np.maximum(x + 2.0**53, 0) * 0.5 - 2.0**52, y)
    judgement = cr.certify(network, x, y, 0.01, free_biases=True)
    assert judgement.objective == pytest.approx(np.mean((x / 2 - y) ** 2) + 0.00625, rel=1e-8)
    assert judgement.verdict == "suboptimal"


CLOSE = [0, 1e-9, 1], [1, 1 + 1e-8, 1]


def test_an_interpolation_bounds_every_network_within_its_tolerance():
    flat = cr.Network([[0.0]], [1.0], [1 + 5e-9])
    result = cr.interpolate(*CLOSE)
    assert result.certified
    assert result.lower_bound <= ExactProblem(*CLOSE).objective(flat) == Fraction(1 + 5e-9)
    assert false_claims(result, *exact_claims(result, *CLOSE)) == []


@pytest.mark.parametrize("size", [1e-140, 1e-160, 1e-170, 1e-310])
def test_targets_near_underflow_do_not_certify_the_zero_network(size):
    y = size * VEE
    for result, aim in (
        (cr.fit(LINE, y, 1e-4 * size), {"lam": 1e-4 * size}),
        (cr.fit_constrained(LINE, y, 0.5 * size), {"max_norm": 0.5 * size}),
        (cr.interpolate(LINE, y), {}),
    ):
        assert result.network.width > 0 or not result.certified
        assert false_claims(result, *exact_claims(result, LINE, y, **aim)) == []
    assert cr.certify(constant(0.0), LINE, y, 1e-4 * size).verdict != "optimal"


@pytest.mark.parametrize("u", [1e-200, 1e-90, 1.0, 1e140, 1e150, 1e180])
def test_a_bound_pays_for_underflow(u):
    """On the one row x = 0, the best network of path norm 0.9y misses by 0.1y, and the polar value is u."""
    problem = cr.Problem([0.0], [1e-90], max_norm=0.9e-90)
    optimum = (Fraction(1e-90) - Fraction(0.9e-90)) ** 2
    bound = lower_bound(problem, np.array([u]), u)
    assert bound <= optimum
    assert u not in (1e-90, 1.0) or bound > 0.999999 * optimum


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_subnormal_dual_entry_does_not_help_a_false_polar_bound(sign, quick):
    """Scaling the dual vector flushes the entry to zero, which must not shift the signs of the others."""
    X, y = noisy(3, 8, 2)
    problem = cr.Problem(X, 100 * y, 1.0)
    honest = cr.Model.from_fit(cr.fit(X, 100 * y, 1.0))
    for row in range(8):
        dual = sign * np.abs(problem.distinct.target) * np.where(np.arange(8) % 2, 1, -1)
        dual[row] = sign * 5e-324
        true = math.sqrt(exact_polar_squared(problem.distinct.X, dual))
        for factor in (0.8, 0.999, 1.001):
            certificate = cr.Certificate(dual, factor * true, "boxes", 10**6)
            model = replace(honest, certificate=certificate, lower_bound=0.0, gap=1.0, certified=False)
            assert cr.verify(model, X, 100 * y, quick=quick).valid == (factor > 1)


def test_reports_state_the_weights_the_scaling_and_the_free_terms():
    X, y = noisy(0, 40, 2)
    settings = {"sample_weight": np.r_[1, 2, 4, np.zeros(37)], "free_biases": True, "max_inputs": 1}
    scaling = cr.Scaling.from_data(X, y)
    data = scaling.transform(X), scaling.transform_target(y)
    result = cr.fit(*data, 0.01, **settings)
    scaled = str(cr.verify(cr.Model.from_fit(result, scaling=scaling), X, y))
    assert "data scaled" in scaled
    assert "data as given" in str(cr.verify(cr.Model.from_fit(result), *data))
    for report in (scaled, str(cr.certify(result.network, *data, 0.01, **settings))):
        assert "40 rows with sample weights: 3 positive, from 1 to 4" in report
        assert "free intercept, no linear term, free hidden biases, at most 1 feature" in report
