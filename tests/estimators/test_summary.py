import re

import numpy as np
import pandas as pd
import pytest

import convexrelu as cr


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(1950, 2020, 50), "dose": rng.uniform(0, 1e-3, 50)})
    return X, np.abs(X.year - 1990) + 1e4 * X.dose + rng.normal(0, 1, 50)


def evaluated(terms, X):
    """Each term's text, read as Python; a row for each."""
    code = [re.sub(r"\[(\w+)=(.*?)\]", r"(\1 == '\2')", term) for term in terms.term]
    return np.array([eval(each, {"max": np.maximum, **X}) + np.zeros(len(X)) for each in code])


@pytest.mark.parametrize("options", [{}, {"skip": True, "free_biases": True}, {"max_inputs": 1}, {"lam": 9}])
def test_the_terms_as_written_add_up_to_the_predictions(table, options):
    X, y = table
    estimator = cr.ConvexReLURegressor(**options).fit(X, y)
    for terms, error in ((estimator.summary(), 0.05), (cr.summary(estimator.to_model(), digits=17), 1e-8)):
        assert terms.coefficient.to_numpy() @ evaluated(terms, X) == pytest.approx(
            estimator.predict(X), abs=error
        )


def test_a_kink_at_a_level_is_written_without_its_rounding():
    rng = np.random.default_rng(0)
    for count in range(30, 40):
        X = pd.DataFrame({"kind": rng.choice(list("abc"), count), "x": rng.integers(-2, 3, count)})
        y = (X.kind == "a") + np.abs(X.x) + rng.normal(0, 0.1, count)
        terms = cr.ConvexReLURegressor(max_inputs=1).fit(X, y).summary().term
        assert not terms.str.contains(r"e-1\d").any()


def test_terms_come_by_their_spread_over_the_rows(table):
    X, y = table
    estimator = cr.ConvexReLURegressor(skip=True).fit(X, y)
    terms = estimator.summary(digits=17)
    assert terms["size"].tolist() == pytest.approx(evaluated(terms, X).std(axis=1) * terms.coefficient.abs())
    assert terms["size"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(terms, cr.summary(estimator.to_model(), X, digits=17))


def test_one_bend_reads_as_one_hinge():
    X = pd.DataFrame({"year": np.arange(1990.0, 2011)})
    estimator = cr.ConvexReLURegressor(1e-6, free_biases=True).fit(X, 5 + 3 * np.maximum(2003 - X.year, 0))
    terms = estimator.summary(digits=3)
    assert terms.iloc[0][["term", "columns"]].tolist() == ["max(0, 2003 - year)", "year"]
    assert terms.coefficient.iloc[[0, -1]].tolist() == pytest.approx([3, 5], 1e-3)


@pytest.mark.parametrize("shared", [False, True])
def test_levels_and_several_outputs_are_written_out(table, shared):
    X = table[0].assign(site=np.resize(["north", "south", "west"], 50))
    Y = pd.DataFrame({"a": table[1] + 9 * (X.site == "west"), "b": X.dose**2})
    estimator = cr.ConvexReLURegressor(0.01, shared=shared, skip=True, prove=False).fit(X, Y)
    terms = estimator.summary(digits=17)
    assert terms.term.str.contains("[site=west]", regex=False).any()
    for name, predicted in zip(Y, estimator.predict(X).T, strict=True):
        weights = terms[f"coefficient {name}"] if shared else terms.coefficient * (terms.output == name)
        assert weights.to_numpy() @ evaluated(terms, X) == pytest.approx(predicted, abs=1e-8 * Y[name].std())
