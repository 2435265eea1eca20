"""Neurons without biases, with few inputs, or with the user's own patterns."""

import numpy as np
import pytest
from claims import confirm
from oracles import reference_optimum
from samples import TERMS, classes, degenerate, labelled, noisy, several

import convexrelu as cr


def assert_optimal(X, y, lam, **settings):
    result, optimum = cr.fit(X, y, lam, **settings), reference_optimum(X, y, lam, **settings).value
    assert result.certified, result.advice
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert result.lower_bound <= optimum * (1 + 1e-7)
    assert cr.verify(cr.Model.from_fit(result), X, y)
    return result.network


@pytest.mark.parametrize("terms", TERMS[:4], ids=str)
@pytest.mark.parametrize(
    ("make", "loss", "n", "d"),
    [
        (noisy, "squared", 9, 1),
        (degenerate, "squared", 12, 2),
        (noisy, "squared", 7, 3),
        (labelled, "logistic", 9, 2),
    ],
)
def test_without_biases_a_fit_matches_the_independent_program(make, loss, n, d, terms):
    network = assert_optimal(*make(d, n, d), 0.01, loss=loss, bias=False, **terms)
    assert not network.bias.any()


def test_a_column_of_ones_stands_in_for_the_biases():
    X, y = noisy(0, 30, 2)
    without = cr.fit(np.c_[X, np.ones(30)], y, 0.01, bias=False)
    assert without.objective == pytest.approx(cr.fit(X, y, 0.01).objective, rel=1e-6)


def test_without_biases_rows_of_zeros_leave_the_zero_network():
    result = cr.fit(np.zeros((3, 2)), [1, 2, 3], 0.01, bias=False)
    assert result.certified
    assert (result.network.width, result.objective) == (0, pytest.approx(14 / 3))


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("settings", [{"bias": False}, {"max_inputs": 1}], ids=str)
def test_an_interpolation_that_no_such_network_achieves_is_not_certified(settings):
    result = cr.interpolate([[0, 0], [0, 1], [1, 0], [1, 1]], [1, -1, -1, 1], effort=0.01, **settings)
    assert (result.objective, result.certified) == (np.inf, False)
    assert next(iter(settings)) in result.advice


@pytest.mark.parametrize("terms", [*TERMS, {"bias": False}], ids=str)
@pytest.mark.parametrize(("make", "loss"), [(noisy, "squared"), (labelled, "logistic"), (labelled, "hinge")])
def test_one_input_matches_the_independent_program(make, loss, terms):
    network = assert_optimal(*make(1, 12, 3), 0.01, loss=loss, max_inputs=1, **terms)
    assert ((network.hidden != 0).sum(axis=1) <= 1).all()


@pytest.mark.parametrize(("make", "loss"), [(several, "squared"), (classes, "softmax")])
def test_one_input_and_several_outputs_match_the_independent_program(make, loss):
    assert_optimal(*make(2, 7, 2), 0.02, loss=loss, max_inputs=1, intercept="free")


@pytest.mark.parametrize("terms", [TERMS[0], TERMS[4], {"bias": False}], ids=str)
@pytest.mark.parametrize("make", [noisy, degenerate])
def test_two_inputs_match_the_independent_program(make, terms):
    network = assert_optimal(*make(3, 7, 3), 0.01, max_inputs=2, **terms)
    assert (network.hidden != 0).sum(axis=1).max() == 2


def test_the_optimum_falls_with_the_limit_until_that_is_the_number_of_features():
    X, y = noisy(4, 25, 3)
    fits = [cr.fit(X, y, 0.005, max_inputs=k) for k in (1, 2, 3, 4, None)]
    assert all(each.certified for each in fits)
    assert fits[0].lower_bound > fits[1].objective
    assert fits[1].lower_bound > fits[2].objective
    assert [each.objective for each in fits[2:4]] == pytest.approx([fits[4].objective] * 2, rel=1e-6)


@pytest.mark.parametrize("settings", [{"bias": False}, {"max_inputs": 1}], ids=str)
def test_a_start_outside_the_limit_does_not_carry_over(settings):
    X, y = noisy(5, 7, 2)
    start = cr.fit(X, y, 0.01).network
    confirm(cr.fit(X, y, 0.01, start=start, **settings), X, y, 0.01, **settings)
    with pytest.raises(ValueError, match=next(iter(settings))):
        cr.certify(start, X, y, 0.01, **settings)


def test_too_many_subsets_are_refused_by_name():
    with pytest.raises(
        ValueError, match=r"max_inputs=3 of 100 features makes 161,700 subsets.*limit of 20,000"
    ):
        cr.fit(*noisy(6, 5, 100), 0.01, max_inputs=3)


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "2"])
def test_max_inputs_is_a_count(value):
    with pytest.raises((ValueError, TypeError), match="max_inputs"):
        cr.fit(*noisy(6, 5, 3), 0.01, max_inputs=value)


@pytest.mark.parametrize("limit", [{"effort": 1e-6}, {"effort": 0.01}, {"time_limit": 1e-9}], ids=str)
def test_the_advice_for_a_dense_fit_that_ran_out_mentions_max_inputs(limit):
    with pytest.warns(cr.UncertifiedWarning, match="max_inputs=2"):
        cr.fit(*noisy(7, 200, 10), 0.005, **limit)


def test_the_advice_for_a_sparse_fit_does_not():
    with pytest.warns(cr.UncertifiedWarning, match="budget") as caught:
        cr.fit(*noisy(7, 100, 8), 0.005, max_inputs=2, effort=1e-6)
    assert "max_inputs" not in str(caught[0].message)


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"bias": False},
        {"free_biases": True},
        {"loss": "logistic", "intercept": "free"},
        {"loss": "hinge"},
    ],
    ids=str,
)
def test_given_patterns_give_their_own_optimum_and_a_bound_over_all_networks(settings, solver):
    X, y = labelled(8, 10, 2)
    X[-1] = X[4]
    settings = {"sample_weight": np.arange(10, 0, -1), **settings}
    neurons = np.random.default_rng(0).normal(size=(4, 3))
    patterns = neurons @ np.c_[X, np.full(10, settings.get("bias", True))].T >= 0
    with pytest.warns(cr.UncertifiedWarning, match="given patterns miss the optimum over all networks"):
        result = cr.fit(X, y, 0.01, patterns=patterns, solver=solver, **settings)
    listed, optimum = (reference_optimum(X, y, 0.01, patterns=P, **settings).value for P in (patterns, None))
    # Two neurons at the edges of their cones may merge into a cheaper one between them.
    assert 0.998 * listed < result.objective <= listed * (1 + 1e-6)
    assert optimum * (1 - 2e-6) < result.lower_bound <= optimum * (1 + 1e-8) < 0.998 * listed
    assert cr.verify(cr.Model.from_fit(result), X, y)


def test_the_patterns_of_an_optimum_certify():
    X, y = noisy(9, 7, 2)
    confirm(cr.fit(X, y, 0.01, patterns=cr.fit(X, y, 0.01).convex_solution.patterns), X, y, 0.01)


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("pattern", [[0, 0, 0], [1, 0, 1]], ids=["all off", "of no neuron"])
def test_a_pattern_that_allows_no_output_leaves_the_zero_network(pattern, solver):
    result = cr.fit([0, 1, 2], [1, 2, 1], 0.01, patterns=[pattern], solver=solver)
    assert result.objective == pytest.approx(2, rel=1e-6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"patterns": [[1, 0]]}, r"patterns must have shape \(patterns, 3\)"),
        ({"patterns": [[1, 2, 1]]}, "only True and False"),
        ({"patterns": [[1, 1, 1], [1, 0, 0]]}, "pattern 1 tells rows 0 and 2 of X apart"),
        ({"patterns": [[1, 0, 1]], "method": "sample"}, "patterns or method='sample', not both"),
    ],
)
def test_bad_patterns_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        cr.fit([0, 1, 0], [1, 2, 3], 0.01, **keywords)
