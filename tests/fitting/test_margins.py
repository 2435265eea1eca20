"""The hinge losses and the maximum-margin network, against an independent program over all patterns."""

import numpy as np
import pytest
from oracles import reference_optimum
from samples import TERMS, labelled

import convexrelu as cr

MODELS = [*TERMS, {"bias": False}, {"bias": False, "intercept": "free"}]


def assert_optimal(result, optimum, X, y):
    assert result.certified, result.advice
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert result.lower_bound <= optimum * (1 + 1e-8)
    assert cr.verify(cr.Model.from_fit(result), X, y)


@pytest.mark.parametrize("terms", MODELS, ids=str)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("n", "d"), [(10, 1), (9, 2)])
def test_each_model_matches_the_independent_program(terms, loss, n, d):
    X, y = labelled(d, n, d)
    settings = {"loss": loss, "sample_weight": np.linspace(0.3, 2, n), **terms}
    optimum = reference_optimum(X, y, 0.02, **settings).value
    for method in ({}, {"method": "enumerate", "solver": "native" if d == 2 else "clarabel"}):
        assert_optimal(cr.fit(X, y, 0.02, **settings, **method), optimum, X, y)


@pytest.mark.parametrize("terms", MODELS, ids=str)
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_equal_rows_with_different_labels_stay_two_terms(terms, loss):
    for seed in (0, 3, 7, 10):  # these leave dual values at the edge of their domain
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(5, 2))[rng.integers(5, size=16)], rng.choice([-1, 1], 16)
        optimum = reference_optimum(X, y, 0.02, loss=loss, **terms).value
        assert_optimal(cr.fit(X, y, 0.02, loss=loss, **terms), optimum, X, y)


@pytest.mark.parametrize("terms", [terms for terms in MODELS if "decayed" not in terms.values()], ids=str)
def test_the_maximum_margin_network_matches_the_independent_program(terms):
    X, y = labelled(3, 9, 2)
    X += 0.1  # without biases, no neuron sees a row of zeros
    result = cr.interpolate(X, y, loss="hinge", **terms)
    assert 1 <= (y * result.network.predict(X)).min() < 1 + 1e-6
    assert_optimal(result, reference_optimum(X, y, interpolate=True, loss="hinge", **terms).value, X, y)


def test_the_maximum_margin_on_xor_takes_a_neuron_for_each_corner():
    """A neuron of norm 1 without a bias gives the corners at most √2 of signed output in all."""
    X, y = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]), [1, 1, 0, 0]
    assert_optimal(cr.interpolate(X, y, loss="hinge", bias=False), 4 / np.sqrt(2), X, y)


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_skip_that_separates_some_rows_is_certified_or_blamed(loss):
    result = cr.fit([0, 0, 0, 1, 2], [1, -1, -1, 1, 1], 0.01, loss=loss, skip=True)
    assert result.objective == pytest.approx({"hinge": 2 / 5, "squared_hinge": 8 / 15}[loss], rel=1e-5)
    assert result.certified or "skip=False" in result.advice


def test_no_margin_separates_equal_rows_with_different_labels():
    with pytest.raises(ValueError, match="rows 0 and 2 of X are equal"):
        cr.interpolate([1, 2, 1], [1, 1, -1], loss="hinge")
