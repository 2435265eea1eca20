"""`prediction_range` against a cone program over all patterns of the samples and the new row together."""

import itertools
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from oracles import reference_patterns
from scipy import sparse

import convexrelu as cr


def reference_range(X, y, point, lam=None, sample_weight=None, loss="squared", max_norm=None, **model):
    """The extremes of f(point) over the networks within 1e-9 of the optimum, so to about 1e-4."""
    X = np.vstack((np.reshape(X, (len(y), -1)), point))
    (n, d), bias, free_biases = X.shape, model.get("bias", True), model.get("free_biases", False)
    f, norm, constraints = 0, 0, []
    for part in map(list, itertools.combinations(range(d), model.get("max_inputs", d))):
        Z = np.column_stack((X[:, part], np.full(n, float(bias))))
        patterns = [
            on for on in reference_patterns(X[:, part], bias) if on.any() and not (free_biases and on.all())
        ]
        cones = [(sign, on[:, None]) for on in patterns for sign in (1, -1)]
        W = cp.Variable((Z.shape[1], len(cones)))
        f += np.hstack([sign * on * Z for sign, on in cones]) @ cp.vec(W, order="F")
        norm += cp.sum(cp.norm(W[:-1] if free_biases else W, axis=0))
        constraints.append(
            sparse.block_diag([sparse.coo_array(np.where(on, Z, -Z)) for _, on in cones])
            @ cp.vec(W, order="F")
            >= 0
        )
    offset = cp.Variable()
    if model.get("intercept") or model.get("skip") or free_biases:
        f += offset
    if model.get("skip"):
        f += X @ cp.Variable(d)
    share = np.ones(len(y)) / len(y) if sample_weight is None else sample_weight / np.sum(sample_weight)
    fitted, margins = f[:-1], cp.multiply(y, f[:-1])
    objective = (
        share
        @ {
            "squared": cp.square(fitted - y),
            "logistic": cp.logistic(-margins),
            "hinge": cp.pos(1 - margins),
            "squared_hinge": cp.square(cp.pos(1 - margins)),
        }[loss]
    )
    if lam:
        objective += lam * (norm + cp.square(offset) / 2 * (model.get("intercept") == "decayed"))
    elif max_norm:
        constraints.append(norm <= max_norm)
    else:
        objective, constraints = norm, [*constraints, margins >= 1 if loss == "hinge" else fitted == y]

    def solved(goal):
        with warnings.catch_warnings(action="ignore"):
            cp.Problem(cp.Minimize(goal), constraints).solve(
                cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12
            )
        return float(f[-1].value)

    # A slight tilt picks out each extreme, where a constraint on the objective would leave no interior.
    solved(objective)
    tilt = 1e-6 * float(objective.value)
    return solved(objective + tilt * f[-1]), solved(objective - tilt * f[-1])


def fitted(X, y, lam=None, max_norm=None, **keywords):
    if lam:
        return cr.fit(X, y, lam, **keywords)
    return cr.fit_constrained(X, y, max_norm, **keywords) if max_norm else cr.interpolate(X, y, **keywords)


LINE = np.array([-2.0, -1.0, 0.5, 1.0, 2.0])
SQUARE = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1], [1, 1]])
LABELS = np.array([1.0, -1, -1, 1, 1])
BOTH = {"skip": True, "free_biases": True}
NOT_UNIQUE = [
    (LINE, LINE**2, {"lam": 0.05, **BOTH}),
    (LINE, LINE**2, {"lam": 0.05, "sample_weight": np.array([1.0, 3, 0, 2, 1]), "free_biases": True}),
    (LINE, LINE**2, {"max_norm": 3.0, **BOTH}),
    (LINE[[0, 4]], np.array([2.0, 1]), {"lam": 0.01, "intercept": "free"}),
    (LINE, LABELS, {"lam": 0.05, "loss": "logistic", **BOTH}),
    (LINE, LABELS, {"lam": 0.05, "loss": "hinge", "free_biases": True}),
    (LINE, LABELS, {"lam": 0.05, "loss": "squared_hinge", "free_biases": True}),
    (LINE, LABELS, {"loss": "hinge", "free_biases": True}),
    (LINE[[0, 0, 4, 4]], np.array([1.0, -1, 1, -1]), {"lam": 0.05, "loss": "hinge", "intercept": "free"}),
    (SQUARE[:4], np.array([1.0, -1, 1, -1]), {"lam": 0.01, **BOTH}),
    (SQUARE, np.array([1.0, 2, 1, 0, 3]), {"lam": 0.05, "free_biases": True, "max_inputs": 1}),
]
OTHERS = [
    (LINE, LINE**2, {"lam": 0.05}),
    (LINE, LINE**2, {"lam": 50.0}),
    (LINE, LINE**2, {}),
    (LINE, LINE**2, {"lam": 0.05, "intercept": "decayed"}),
    (LINE, LINE**2, {"lam": 0.05, "bias": False}),
    (LINE, LABELS, {"loss": "hinge"}),
    (SQUARE, LABELS, {"lam": 0.05, "loss": "hinge", "bias": False}),
    (SQUARE, LABELS, {"lam": 0.05, "loss": "squared_hinge", "intercept": "decayed"}),
    (SQUARE, LABELS, {"skip": True}),
    (np.column_stack((SQUARE, LINE)), LABELS, {"lam": 0.05, "max_inputs": 2}),
]


@pytest.mark.parametrize("case", range(len(NOT_UNIQUE + OTHERS)))
def test_the_range_is_that_of_a_cone_program_over_all_patterns(case):
    X, y, keywords = (NOT_UNIQUE + OTHERS)[case]
    points = np.array([[-0.3, 0.2, 0.1], [1.6, -2.4, 0.7]])[:, : X.size // len(y)]
    found = cr.prediction_range(fitted(X, y, **keywords), points)
    expected = np.transpose([reference_range(X, y, point, **keywords) for point in points])
    assert found.complete
    np.testing.assert_allclose([*found], expected, atol=2e-3)
    assert case >= len(NOT_UNIQUE) or np.ptp(expected, axis=0).max() > 0.05


def test_errors_of_the_neurons_do_not_hide_optima_that_rest_on_an_exact_dependence():
    half = np.array([[2.0, 1], [1, 0], [1, -1], [0, 1]])
    X, y, point = np.vstack((half, -half)), np.tile([-1.0, -1, 1, 1], 2), [2.25, 0.26]
    keywords = {"lam": 0.05, "loss": "hinge", **BOTH}
    found = cr.prediction_range(fitted(X, y, **keywords), [point])
    low, high = reference_range(X, y, point, **keywords)
    assert found.complete and high - low > 0.015
    assert low - 1.5e-3 < found.low[0] < low + 1e-4
    assert high - 1e-4 < found.high[0] < high + 1.5e-3


def test_the_play_that_allows_for_those_errors_does_not_widen_a_unique_optimum():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 100)
    result = cr.fit(x, np.sign(np.sin(4 * x) + 0.3 * rng.normal(size=100)), 1e-3, loss="hinge")
    low, high = cr.prediction_range(result, np.linspace(-0.9, 0.9, 7))
    assert (high - low).max() < 5e-4


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e4, 1e-6), (1e-3, 1e5)])
def test_the_interpolants_of_a_parabola_are_the_convex_functions_through_it(x_unit, y_unit):
    x, grid = np.linspace(-1, 1, 7), np.append(0.15, np.linspace(-2 / 3, 2 / 3, 300))
    result = cr.interpolate(x * x_unit, x**2 * y_unit, **BOTH)
    low, high = np.array([*cr.prediction_range(result, grid * x_unit)]) / y_unit
    assert (low[0], high[0]) == pytest.approx((-0.05, 0.05), abs=1e-6)
    chords = np.outer(grid, x[1:] + x[:-1]) - x[1:] * x[:-1]
    np.testing.assert_allclose(high, chords.max(axis=1), atol=1e-6)
    np.testing.assert_allclose(low, np.sort(chords)[:, -2], atol=1e-6)


def test_a_loose_fit_gives_the_range_of_the_true_optima():
    x = np.linspace(-1, 1, 7)
    tight, loose = (
        cr.prediction_range(cr.fit(x, x**2, 1e-3, tol=tol, **BOTH), [0.15]) for tol in (1e-6, 1e-2)
    )
    assert tight.high - tight.low > 0.05
    np.testing.assert_allclose([*loose], [*tight], atol=1e-5)


def test_an_inner_range_says_so_and_lies_within_the_complete_one(monkeypatch):
    result = cr.fit(SQUARE[:4], [1.0, -1, 1, -1], 0.01, **BOTH)
    points = np.random.default_rng(0).normal(size=(10, 2))
    whole = cr.prediction_range(result, points)
    monkeypatch.setattr("convexrelu.theory.ties._MOST_PATTERNS", 0)
    inner = cr.prediction_range(result, points)
    assert (whole.complete, inner.complete) == (True, False)
    assert "is complete" in repr(whole)
    assert "inner range" in repr(inner)
    assert (inner.low >= whole.low - 1e-4).all()
    assert (inner.high <= whole.high + 1e-4).all()
    assert (inner.high - inner.low).max() > 0.05


def test_a_linear_term_that_the_data_leaves_open_makes_the_range_infinite():
    result = cr.fit(np.column_stack((LINE, 2 * LINE)), LINE**2, 0.05, skip=True)
    low, high = cr.prediction_range(result, [[1, 2], [1, 3]])
    assert high[0] - low[0] < 1e-2
    assert (low[1], high[1]) == (-np.inf, np.inf)


def test_what_has_no_range_is_refused_by_name():
    frame = pd.DataFrame(SQUARE, columns=["a", "b"])
    result = cr.fit(frame, LABELS, 0.05)
    for fit, rows, message in [
        (cr.fit(SQUARE, LABELS, 0.05, prove=False), SQUARE, "certified"),
        (cr.fit(SQUARE, SQUARE**2, 0.05, prove=False), SQUARE, "one output"),
        (cr.fit_constrained(LINE, LINE**2, 100), LINE, "slack"),
        (result, LINE, "1 features"),
        (result, frame[["b", "a"]], "columns"),
        (result, [[0, np.nan]], "X_new"),
    ]:
        with pytest.raises(ValueError, match=message):
            cr.prediction_range(fit, rows)
    with pytest.raises(TypeError, match="takes a Fit"):
        cr.prediction_range(result.network, SQUARE)
    assert cr.prediction_range(result, SQUARE[:0]).low.shape == (0,)
