"""The step from a dual vector to a lower bound, against fractions.

If every row is x = 0, a network is one number f of path norm |f|. So the optimum is known, the polar value is
|ΣU|, and the best bound is tight: any rounding that is not charged can carry it over the optimum.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from rational import exact, generators, log, solve

from convexrelu.checker.bound import _dual_value, largest_activation, lower_bound
from convexrelu.checker.free_terms import free_terms, projection_distance
from convexrelu.checker.instance import Instance, Settings


def bound_at_origin(Y, weights, U, dual=None, **settings):
    Y, U = (np.array(values, dtype=float).reshape(len(weights), -1) for values in (Y, U))
    instance = Instance(np.zeros((len(Y), 1)), Y, np.array(weights, dtype=float), Settings(**settings))
    dual = U.sum(axis=0, keepdims=True) if dual is None else np.array([[dual]])
    with np.errstate(all="ignore"):
        return lower_bound(instance, free_terms(instance), dual, float(np.abs(dual).sum()), U)


def regression(rng, scale, offset=0.0):
    """Targets, weights, and exactly: the targets, the weights' shares, the mean and the variance."""
    n = rng.integers(1, 4)
    y, weights = scale * (offset + rng.uniform(1, 2, size=n)), rng.random(n)
    shares = exact(weights) / exact(weights).sum()
    mean = shares @ exact(y)
    return y, weights, exact(y), shares, mean, shares @ (exact(y) - mean) ** 2


@pytest.mark.parametrize("scale", [1, 1e50, 1e-140, 1e-158, 1e-161])
@pytest.mark.parametrize("aim", ["penalised", "decayed", "free", "constrained"])
def test_a_regression_bound_is_tight_but_true(aim, scale):
    for rng in generators(40):
        y, weights, Y, shares, mean, variance = regression(rng, scale, offset=1e6 * (aim == "free"))
        lam, norm = Fraction(scale * rng.random()), Fraction(float(mean) * (1 - 10 ** rng.uniform(-6, 0)))
        settings = {"max_norm": float(norm)} if aim == "constrained" else {"lam": float(lam)}
        f = {"free": mean, "constrained": norm}.get(aim, mean - lam / 2)
        penalty = lam * f * (aim == "penalised")
        if aim == "decayed":  # the intercept takes up to 1 of f, and a neuron the rest
            f = f if f > 1 else mean / (1 + lam / 2)
            penalty = lam * (f - min(f, 1)) + lam / 2 * min(f, 1) ** 2
        intercept = aim if aim in ("free", "decayed") else None
        bound = bound_at_origin(y, weights, 2 * shares * (Y - f), intercept=intercept, **settings)
        optimum = variance + (mean - f) ** 2 + penalty
        assert (scale >= 1) * optimum * (1 - 1e-6) <= bound <= optimum


@pytest.mark.parametrize(
    ("y", "u"), [(1, 1), (1e-90, 1e150), (1e-160, 1e-160), (1e50, 1e-320), (1e-315, 1e100), (1e-250, 1e150)]
)
def test_a_bound_holds_at_any_scale_of_the_dual_vector(y, u):
    for rng in generators(40):
        target, U, share = y * rng.uniform(1, 2), [u * rng.uniform(1, 2)], rng.uniform(0.5, 1)
        Y, less = Fraction(target), share * target
        assert bound_at_origin([target], [1], U) <= Y - Fraction(1e-8 * target)
        assert bound_at_origin([target], [1], U, max_norm=less) <= (Y - Fraction(less)) ** 2
        for lam in (less, less * 1e-20 + 5e-324):
            assert bound_at_origin([target], [1], U, lam=lam) <= Fraction(lam) * (Y - Fraction(lam) / 4)


@pytest.mark.parametrize(("loss", "c"), [("logistic", 1), ("softmax", 3), ("hinge", 1), ("squared_hinge", 1)])
@pytest.mark.parametrize("error", [0, 1e-9, 1e-3])
def test_a_classifiers_bound_is_true_for_a_dual_vector_that_breaks_its_equalities(loss, c, error):
    for rng in generators(20):
        weights = rng.uniform(0.1, 1, size=max(c, 2))
        shares = exact(weights) / exact(weights).sum()
        Y, optimum = np.eye(c) if c > 1 else np.array([[1], [-1]]), -shares @ list(map(log, shares))
        U = shares[:, None] * (Y.astype(int) - shares) if c > 1 else shares.prod() * Y
        if loss == "hinge":
            U, optimum = min(shares) * (1 - 1e-8) * Y, 2 * min(shares)
        elif loss == "squared_hinge":
            U, optimum = 4 * U, 4 * shares.prod()
        U = U.astype(float) * (1 + error * rng.normal(size=U.shape))
        bound = bound_at_origin(Y, weights, U, lam=1.0, loss=loss, intercept="free")
        assert (0 if error else optimum * (1 - 1e-7)) <= bound <= optimum


@pytest.mark.parametrize(
    ("x", "y", "u"), [(2.0**-830, 1e-100, 1.0), (3.0, 1e-315, 2.0**300), (1.0, 1.0, 0.0)]
)
def test_a_bound_holds_at_any_scale_of_the_rows(x, y, u):
    """One row, and no bias: a network is a number f of path norm |f/x|."""
    for rng in generators(20):
        Y, U = np.array([[y * rng.uniform(1, 2)]]), np.array([[u]])
        target, norm = exact(Y[0, 0]), Y[0, 0] * 0.9 / x
        optima = {
            None: (target - exact(1e-8 * Y[0, 0])) / exact(x),
            norm: (target - exact(norm) * exact(x)) ** 2,
        }
        for max_norm, optimum in optima.items():
            instance = Instance(np.array([[x]]), Y, np.ones(1), Settings(max_norm=max_norm, bias=False))
            assert lower_bound(instance, free_terms(instance), U, u * x, U) <= optimum


def test_a_dual_vector_may_be_zero_or_at_the_edge_of_its_domain():
    assert bound_at_origin([1], [1], [0], lam=1.0) == 0
    assert 1 - 1e-13 < bound_at_origin([1], [1], [1], lam=2.0, loss="hinge") <= 1


def test_the_factor_on_the_dual_vector_may_underflow():
    for rng in generators(20):
        lam = 1e-170 * rng.uniform(1, 2)
        assert bound_at_origin([1e50], [1], [1e150], lam=lam) <= exact(lam) * exact(1e50)


@pytest.mark.parametrize(("loss", "y", "t"), [("logistic", 1, 1 - 1e-12), ("squared", 1e50, 1e-320)])
def test_the_dual_value_allows_for_the_rounding_of_its_argument(loss, y, t):
    for rng in generators(20):
        weights, s = rng.random(2), rng.uniform(0.5, 1)
        instance = Instance(np.zeros((2, 1)), np.full((2, 1), float(y)), weights, Settings(1.0, loss=loss))
        U, shares = instance.weights[:, None] * t / s, exact(weights) / exact(weights).sum()
        T = exact(s) * exact(U[:, 0]) / shares
        terms = (
            T * exact(y) - T**2 / 4 if loss == "squared" else [-q * log(q) - (1 - q) * log(1 - q) for q in T]
        )
        assert _dual_value(instance, free_terms(instance), U, 0 * U, s) <= shares @ terms


def test_the_dual_value_holds_for_any_targets_within_their_errors():
    instance, U = Instance(np.zeros((1, 1)), np.ones((1, 1)), np.ones(1), Settings(1.0)), np.ones((1, 1))
    assert (
        0.49 < _dual_value(instance, free_terms(instance)._replace(target_errors=U / 4), U, 0 * U, 1) <= 0.5
    )


def test_the_projection_raises_the_polar_value():
    """This U sums to −1, and no neuron scores over 2 on it. Yet with an intercept, a slope of 2 fits y."""
    X, Y = 2.0**30 + np.array([[0.0], [1.0]]), np.array([[-1.0], [1.0]])
    instance, U = Instance(X, Y, np.ones(2), Settings(intercept="free")), Y * X[::-1]
    assert 0 < lower_bound(instance, free_terms(instance), U, 2.0, U) <= 2


def test_the_rows_shares_must_add_up_to_the_dual_vector():
    assert bound_at_origin([1, 1], [1, 1], [1, 1], dual=0.0, lam=0.1) <= 0.1
    for rng in generators(10):  # here they do, but only as rounded
        U = rng.permutation([1, 1e-17, -1])
        assert bound_at_origin([1, 1, 1], [1, 1, 1], U, dual=0.0) <= 1


def test_a_row_whose_weight_underflows_cannot_carry_the_bound():
    assert bound_at_origin([0, 1], [1, 1e-310], [-1e-3, 1e-3], lam=1.0) <= 1e-310


@pytest.mark.parametrize("free_biases", [False, True])
def test_no_neuron_exceeds_the_largest_activation(free_biases):
    settings = Settings(1.0, intercept="free", free_biases=free_biases)
    instance = Instance(np.array([[1.0], [7.0]]), np.zeros((2, 1)), np.ones(2), settings)
    assert exact(largest_activation(instance, free_terms(instance))) ** 2 >= (36 if free_biases else 50)


@pytest.mark.parametrize("scale", [1, 1e-320])
@pytest.mark.parametrize("spread", [1, 1e-30])
def test_the_projection_moves_no_further_than_its_distance(scale, spread):
    for rng in generators(30):
        F = np.column_stack((np.ones(5), rng.normal(size=5)))[:, : rng.integers(1, 3)]
        V, U = rng.random(5) * [1, 1, 1, 1, spread], rng.normal(size=(5, 2))
        U = scale * (U - rng.integers(2) * F @ np.linalg.lstsq(F, U)[0])
        doubt = np.full(U.shape, scale * rng.choice([0, 0.1]))
        weighted = exact(V)[:, None] * exact(F)
        moves = weighted @ solve(exact(F).T @ weighted, exact(F).T @ (exact(U) + exact(doubt)))
        assert (abs(moves) <= exact(projection_distance(F, U, doubt, V))).all()


@pytest.mark.parametrize(("weight", "u"), [(1, 1), (1e200, 1e-230)])
def test_an_imbalance_that_rounds_away_still_moves_the_vector(weight, u):
    F, U = np.array([[1.0], [0.1]]), np.array([[-0.1 * (0.7 * u)], [0.7 * u]])
    move = (exact(F).T @ exact(U)) / (exact(F).T @ exact(F))
    assert 0 < abs(move[0, 0]) <= projection_distance(F, U, 0 * U, np.full(2, weight, float))[0, 0]


def test_dependent_columns_or_negative_weights_give_no_projection():
    U = np.ones((200_000, 1))
    for rng in generators(12):  # equal terms round alike, so their errors add up
        F, V = U * rng.uniform(1, 2, size=2), np.full(len(U), rng.random())
        assert np.isinf(projection_distance(F, U, 0 * U, V)).all()
    assert np.isinf(projection_distance(U[:2], U[:2], 0 * U[:2], np.array([2.0, -1.0]))).all()


def test_the_targets_less_their_free_function_are_within_their_errors():
    for rng in generators(10):
        X = rng.normal(size=(6, 2)) + 1e6
        Y = X @ rng.normal(size=(2, 1)) + rng.normal(size=(6, 1))
        free = free_terms(Instance(X, Y, np.ones(6), Settings(1.0, intercept="free", skip=True)))
        truth = exact(Y) - exact(X) @ exact(free.offset.linear) - exact(free.offset.intercept)
        assert (abs(truth - exact(free.targets)) <= exact(free.target_errors)).all()


@pytest.mark.parametrize("nudge", [0, 2.0**-40])
def test_a_column_is_dropped_only_if_it_is_exactly_dependent(nudge):
    """With the nudge, the linear term alone fits y."""
    x, y = np.arange(4.0), np.array([[1.0], [-1.0], [-1.0], [1.0]])
    settings = Settings(1e9, intercept="free", skip=True)
    instance = Instance(np.c_[x, 2 * x + 1 + nudge * y[:, 0]], y, np.ones(4), settings)
    bound = lower_bound(instance, free_terms(instance), y / 2, 10.0, y / 2)
    assert bound == (0 if nudge else pytest.approx(1))


@pytest.mark.parametrize("settings", [{"lam": 1.0}, {"max_norm": 0.5}, {}])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_number_that_is_not_finite_gives_no_bound(settings, value):
    assert bound_at_origin([1], [1], [1], **settings) > 0
    assert bound_at_origin([1], [1], [1], dual=value, **settings) == 0
    assert bound_at_origin([1], [1], [value], dual=1.0, **settings) == 0
