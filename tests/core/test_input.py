"""Bad input gets a clear error, and odd input a right answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from claims import confirm
from oracles import reference_optimum
from samples import noisy, weight_decay

import convexrelu as cr

X, Y = noisy(0, 12, 2)


def spoiled(array, index, value, dtype=None):
    copy = np.array(array, dtype=dtype)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoiled(X, (3, 1), np.nan)}, "X.*row 3, column 1 is NaN"),
        ({"X": spoiled(X, (4, 0), np.inf)}, "X.*row 4, column 0 is infinity"),
        ({"X": spoiled(X, (5, 1), "a", object)}, "X.*row 5, column 1 is 'a'"),
        ({"X": spoiled(X, (5, 1), None, object)}, "X.*row 5, column 1 is None"),
        ({"X": spoiled(X, (2, 1), 1j, complex)}, "X.*real.*row 2, column 1"),
        ({"X": np.ma.masked_equal(X, X[2, 0])}, "X.*row 2, column 0"),
        ({"X": spoiled(X, (1, 1), 1e200)}, "X.*row 1, column 1.*limit"),
        ({"X": [[1, 2], [3]]}, "X.*rectangular"),
        ({"X": X[:0], "y": []}, "X has no rows"),
        ({"X": X[:, :0]}, "X has no columns"),
        ({"X": X[None]}, "X.*dimensions"),
        ({"X": np.broadcast_to(0.0, (10**7, 10**4))}, "X is 10,000,000 x 10,000, past the limit"),
        ({"y": spoiled(Y, 7, np.nan)}, "y.*row 7"),
        ({"y": Y[1:]}, r"y.*\(12\).*\(11,\)"),
        ({"y": np.c_[Y, Y][1:]}, "y.*shape"),
        ({"loss": "logistic"}, "y.*row 0"),
        ({"loss": "logistic", "y": np.ones(12)}, "one class"),
        ({"sample_weight": spoiled(np.ones(12), 2, -1)}, "sample_weight.*row 2"),
        ({"sample_weight": np.zeros(12)}, "sample_weight"),
        *(({"lam": lam}, "lam") for lam in (0, -1, np.nan, np.inf, "1", None)),
        *(
            ({name: "?"}, name)
            for name in ("method", "solver", "loss", "intercept", "skip", "prove", "start", "lamb")
        ),
        *(({name: 0}, name) for name in ("tol", "effort", "time_limit", "n_jobs", "n_patterns")),
        ({"seed": -1}, "seed"),
        ({"solver": "clarabel"}, "enumerate"),
        ({"skip": True, "intercept": "decayed"}, "intercept"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cr.fit(**{"X": X, "y": Y, "lam": 0.1, **arguments})


def test_every_container_gives_the_same_answer_and_is_left_alone():
    rng = np.random.default_rng(1)
    rows, y = rng.integers(-9, 9, size=(15, 2)), rng.integers(-9, 9, size=15)
    clean = cr.fit(rows.astype(float), y.astype(float), 0.1).objective
    frozen = rows.astype(float)
    frozen.flags.writeable = False
    forms = [
        rows.tolist(),
        rows,
        rows.astype(np.float32),
        pd.DataFrame(rows),
        pd.DataFrame(rows).astype("Int64"),
        frozen,
        np.asfortranarray(frozen),
        np.repeat(frozen, 2, axis=1)[:, ::2],
    ]
    for form in forms:
        assert cr.fit(form, pd.Series(y), 0.1).objective == clean
        assert np.array_equal(form, rows)
    assert cr.fit(rows, y[:, None], 0.1).objective == clean
    assert cr.fit(rows[:, 0], y, 0.1).objective == cr.fit(rows[:, :1], y, 0.1).objective


SMALL = noisy(2, 6, 2)


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        pytest.param([[2.0]], [3.0], id="one sample"),
        pytest.param([[1.0, 2.0, 3.0]], [3.0], id="one sample of three features"),
        pytest.param([0.0, 1.0], [0.0, 1.0], id="a residual of zero"),
        pytest.param(*noisy(3, 4, 50), id="more features than rows"),
        pytest.param(np.zeros((6, 2)), SMALL[1], id="all rows equal"),
        pytest.param(np.c_[SMALL[0], np.zeros(6), np.full(6, 0.1)], SMALL[1], id="zero and constant columns"),
        pytest.param(np.outer(SMALL[0][:, 0], [1, 2, -4]), SMALL[1], id="collinear rows"),
        pytest.param(np.tile(np.eye(3), (2, 1)), SMALL[1], id="one-hot columns"),
        pytest.param(np.indices((3, 3)).reshape(2, -1).T, np.arange(9) % 2, id="grid"),
    ],
)
def test_degenerate_tables_are_certified_at_the_true_optimum(rows, y):
    result = cr.fit(rows, y, 0.01)
    assert result.certified
    assert result.objective == pytest.approx(reference_optimum(rows, y, 0.01).value, rel=1e-6)


@pytest.mark.parametrize("jitter", [0, 1e-13, 1e-10, 1e-8, 1e-6])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_many_copies_of_nearly_repeated_rows_are_certified(jitter, d):
    rng = np.random.default_rng(d)
    rows, y = (np.repeat(part, 15, axis=0) for part in noisy(4, 10, d))
    y = y + 0.3 * rng.normal(size=150)
    result = cr.fit(rows + jitter * rng.normal(size=rows.shape), y, 0.01)
    assert result.certified
    assert result.objective == pytest.approx(cr.fit(rows, y, 0.01).objective, rel=2e-6 + 100 * jitter)


@pytest.mark.parametrize("d", [1, 2, 6])
def test_the_zero_network_is_optimal_exactly_from_lambda_max_on(d):
    rows, y = noisy(5, 15, d)
    top = cr.lambda_max(rows, y)
    for result in (cr.fit(rows, y, 1.0001 * top), cr.fit(rows, y, 1e300), cr.fit(rows, 0 * y, 1e-3)):
        assert result.certified
        assert result.network.width == 0
        assert result.objective == pytest.approx(np.mean(result.problem.y**2), rel=1e-14)
    assert cr.fit(rows, y, 0.99 * top).network.width > 0


def test_unscaled_years_do_not_fool_the_proof():
    data = [2000, 2001, 2002, 2003], [9, 1, 9, 5], 1e-5
    result = cr.fit(*data)
    assert result.objective <= 0.552389
    confirm(result, *data)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("kind", ["years", "timestamps", "1e8", "1e-8", "mixed", "tiny lam"])
def test_ill_scaled_problems_get_a_true_bound_and_say_when_rounding_is_to_blame(kind, d):
    rows, y = noisy(6, 25, d)
    rows[:, 0] = np.round(
        {"years": 2000 + 20 * rows[:, 0], "timestamps": 1.7e9 + 1e6 * rows[:, 0]}.get(kind, rows[:, 0]), 9
    )
    rows *= {"1e8": 1e8, "1e-8": 1e-8, "mixed": np.resize([1e8, 1e-8], d)}.get(kind, 1)
    lam = 1e-12 if kind == "tiny lam" else 1e-3
    with warnings.catch_warnings(record=True, action="always") as caught:
        result, other = (cr.fit(rows, y, lam, seed=seed) for seed in (0, 1))
    assert result.objective == pytest.approx(weight_decay(result.network, rows, y, lam), rel=1e-6)
    assert result.lower_bound <= other.objective <= np.mean(y**2)
    assert len(caught) == 2 - result.certified - other.certified
    assert result.certified or (result.status is cr.Status.PRECISION and "scale" in result.advice)
    assert result.certified or kind in ("timestamps", "mixed", "1e8")


def test_too_many_patterns_are_refused_with_the_alternative():
    with pytest.raises(ValueError, match="adaptive"):
        cr.fit(*noisy(7, 300, 8), 0.01, method="enumerate")
