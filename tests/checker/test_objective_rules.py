"""The losses, and the limits on a network's objective, against fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from rational import EPS, exact, exp, generators, log, norm

from convexrelu.checker.instance import Instance, Layers, Settings, outputs
from convexrelu.checker.losses import LOSSES, Band, HardMargin


def entropy(q):
    return -q * log(q) if q else 0


VALUES = {
    "squared": lambda f, y: (f - y) @ (f - y) / len(y),
    "logistic": lambda f, y: log(1 + exp(-f @ y)),
    "softmax": lambda f, y: log(sum(map(exp, f - f @ y))),
    "hinge": lambda f, y: max(1 - f @ y, 0),
    "squared_hinge": lambda f, y: max(1 - f @ y, 0) ** 2,
}
DUALS = {
    "squared": lambda t, y, c: t * y - c * t * t / 4,
    "logistic": lambda t, y, c: entropy(t * y) + entropy(1 - t * y),
    "softmax": lambda t, y, c: entropy(y - t),
    "hinge": lambda t, y, c: t * y,
    "squared_hinge": lambda t, y, c: t * y - t * t / 4,
}


def targets(name, rng, n):
    if name == "softmax":
        return np.eye(3)[rng.integers(3, size=n)]
    return rng.normal(size=(n, 2)) if name == "squared" else rng.choice([-1.0, 1.0], size=(n, 1))


def network(hidden, bias, output, intercept=0.0, linear=0.0):
    """One output, from lists."""
    hidden, output = np.array(hidden, dtype=float), np.array(output, dtype=float)[:, None]
    linear = np.zeros((hidden.shape[1], 1)) + linear
    return Layers(hidden, np.array(bias, dtype=float), output, np.array([float(intercept)]), linear)


def random_network(rng, m, d, c):
    return Layers(*(rng.normal(size=shape) for shape in ((m, d), m, (m, c), c, (d, c))))


def exact_outputs(layers, X):
    W, b, A, intercept, linear = map(exact, layers)
    return np.maximum(exact(X) @ W.T + b, 0) @ A + exact(X) @ linear + intercept


def exact_objective(instance, layers):
    """Without the constraint, if there is one."""
    settings, weights, (W, b, A, intercept, _) = instance.settings, instance.sample_weight, map(exact, layers)
    incoming = W if settings.free_biases else np.column_stack((W, b))
    if settings.kind == "interpolation":
        return sum(norm(w) * norm(a) for w, a in zip(incoming, A, strict=True))
    losses = list(
        map(VALUES[settings.loss], exact_outputs(layers, instance.X), exact(instance.Y), strict=True)
    )
    squares = (incoming**2).sum() + (A**2).sum() + (settings.intercept == "decayed") * (intercept @ intercept)
    return exact(weights) @ losses / exact(weights).sum() + Fraction(settings.lam or 0) / 2 * squares


def one_row(x, y, **settings):
    return Instance(np.array([x], dtype=float), np.array([[float(y)]]), np.ones(1), Settings(**settings))


def assert_encloses(instance, layers):
    truth = exact_objective(instance, layers)
    for accuracy in (math.inf, 0.0):
        objective = instance.objective(layers, accuracy)
        assert objective.low <= truth <= objective.high < math.inf
    return objective


@pytest.mark.parametrize("name", LOSSES)
def test_each_dual_is_within_its_sizes_and_below_its_loss(name):
    rng, loss = np.random.default_rng(0), LOSSES[name]
    Y = targets(name, rng, 30)
    shares = rng.random(Y.shape) * 10.0 ** rng.integers(-20, 0, size=(30, 1))
    T = Y * shares.sum(axis=1, keepdims=True) - (1 - Y) * shares if name == "softmax" else Y * shares
    T = T if name == "softmax" else np.where(rng.random(Y.shape) < 0.5, T, Y - T)
    truth = np.frompyfunc(DUALS[name], 3, 1)(exact(T), exact(Y), Y.shape[1])
    values, sizes = map(exact, loss.dual(T, Y))
    assert (abs(values - truth) <= 16 * EPS * sizes).all()
    for F in 3 * rng.normal(size=(20, *Y.shape)):
        assert (loss.value(F, Y) >= (truth.astype(float) - T * F).sum(axis=1) - 1e-14).all()


@pytest.mark.parametrize(
    ("loss", "t"),
    [(LOSSES[name], -5e-324) for name in ("logistic", "hinge", "squared_hinge")]
    + [(LOSSES[name], 1 + 2**-52) for name in ("logistic", "hinge", "softmax")]
    + [(HardMargin(), -5e-324), (Band(1.0), math.nan)],
)
def test_a_dual_is_nan_outside_its_domain(loss, t):
    with np.errstate(all="ignore"):
        assert np.isnan(loss.dual(np.array([[t]]), np.ones((1, 1)))[0]).all()


def test_the_softmax_defect_covers_a_sum_that_rounds_to_zero():
    U, Y = np.array([[1.0, -1e-17, -1.0]]), np.array([[1.0, 0.0, 0.0]])
    assert LOSSES["softmax"].defect(U, Y)[0, 0] >= abs(exact(U).sum()) > 0


@pytest.mark.parametrize("accurately", [False, True])
@pytest.mark.parametrize(("inner", "outer"), [(1, 1), (1e-320, 1e100), (1e-170, 1e-170), (1e-150, 1e-150)])
def test_outputs_are_within_their_errors(accurately, inner, outer):
    for rng in generators(10):
        X, (W, b, A, intercept, linear) = rng.normal(size=(4, 3)), random_network(rng, 3, 3, 2)
        layers = Layers(inner * W, inner * b, outer * A, inner * outer * intercept, inner * outer * linear)
        truth = exact_outputs(layers, X)
        less = rng.integers(2) * truth.astype(float)
        F, e = outputs(layers, X, less, accurately)
        assert (abs(truth - exact(less) - exact(F)) <= exact(e)).all()


@pytest.mark.parametrize(
    ("x", "layers"),
    [
        ([1, 1e-20, 1e-40], network([[1, 1, 1]], [0], [1])),
        ([1, 1e-20, 1e-40, -1e-20], network([[1, 1, 1, 1]], [-1], [1])),
        ([1, 1e-20, 1e-40, -1e-20], network(np.empty((0, 4)), [], [], -1, 1)),
        ([1e-200], network([[1e-200]], [0], [1e-100])),
    ],
)
def test_accurate_outputs_own_up_to_what_even_they_lose(x, layers):
    for order in (rng.permutation(len(x)) for rng in generators(10)):
        X = np.array([x], dtype=float)[:, order]
        F, e = outputs(layers, X, np.zeros((1, 1)), True)
        assert abs(exact_outputs(layers, X) - exact(F)) <= exact(e)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("terms", [{"intercept": "decayed"}, {"intercept": "free", "free_biases": True}])
def test_a_penalised_objective_is_enclosed(name, terms):
    for rng in generators(12):
        Y, settings = targets(name, rng, 3), Settings(10.0 ** rng.uniform(-9, 9), loss=name, **terms)
        instance = Instance(rng.normal(size=(3, 2)), Y, rng.random(3), settings)
        objective = assert_encloses(instance, random_network(rng, 2, 2, Y.shape[1]))
        assert objective.high - objective.low < 1e-12 * objective.value


@pytest.mark.parametrize(
    ("instance", "layers"),
    [
        (one_row([1], 1, lam=1e-300, loss="hinge"), network([[1]], [-1e-20], [1])),  # the margin rounds to 1
        (one_row([1], 0, lam=1e-300), network([[1]], [2.0**53], [0.5], -(2.0**52))),  # the weights cancel
        (one_row([1], 1e-170, lam=1.0), network([[0]], [0], [0])),  # the loss underflows
        (one_row([1], 1e-320, lam=1.0), network(np.empty((0, 1)), [], [])),  # and so does the output's error
        (one_row([0], 0, lam=1.0, intercept="decayed"), network([[1e-170]], [0], [0])),
        (one_row([0], 1, loss="hinge"), network([[1e-170]], [0], [1e-170], 2)),  # the path norm underflows
    ],
)
def test_an_objective_that_rounds_away_is_enclosed(instance, layers):
    assert_encloses(instance, layers)


def test_an_overflow_is_not_hidden_by_relu():
    """In some order the sum reaches −∞, though it is 1e307 and the output is 1e7."""
    for rng in generators(30):
        layers = network([rng.permutation([-1.7e308, -1.7e308, 1.7e308, 1.7e308, 1e307])], [0], [1e-300])
        instance = one_row([1] * 5, 0, max_norm=1e9)
        with np.errstate(all="ignore"):
            F, e = outputs(layers._replace(hidden=layers.hidden / 4), 4 * instance.X, instance.Y, False)
        assert not F + e < 0.99e7


def test_the_path_norm_is_enclosed_and_a_constraint_is_exact():
    for rng in generators(30):
        layers = random_network(rng, 3, 2, 1)._replace(intercept=np.array([100.0]))
        instance = one_row([0, 0], 1, loss="hinge", intercept="free")
        assert_encloses(instance, layers)
        kappa = exact_objective(instance, layers)
        constrained = one_row([0, 0], 1, max_norm=float(kappa), intercept="free")
        assert constrained.objective(layers).high == math.inf or kappa <= float(kappa)


@pytest.mark.parametrize(("loss", "edge"), [("hinge", 1.0), ("squared", 1 - 1e-8)])
def test_an_interpolant_must_meet_its_target(loss, edge):
    instance = one_row([1], 1, loss=loss)
    assert instance.objective(network([[edge]], [-1e-15], [1]), 0.0).high == math.inf
    assert instance.objective(network([[edge]], [1e-13], [1]), 0.0).high == pytest.approx(1)
