import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import convexrelu as cr
from convexrelu import (
    ConvexReLUClassifier,
    ConvexReLUClassifierCV,
    ConvexReLURegressor,
    ConvexReLURegressorCV,
)
from convexrelu.estimators import workflow

QUICK = {"effort": 0.002}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.uniform(1950, 2020, 50), "dose": rng.uniform(0, 1e-3, 50)})
    return X, pd.Series(np.abs(X.year - 1990) + 1e4 * X.dose + rng.normal(0, 1, 50), name="yield")


def three_labels(y):
    return pd.qcut(y, 3, labels=["low", "mid", "top"]).astype(str)


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning", "ignore::convexrelu.PathEndWarning")
@parametrize_with_checks(
    [
        ConvexReLURegressor(**QUICK),
        ConvexReLURegressorCV(cv=2, **QUICK),
        ConvexReLUClassifier(**QUICK),
        ConvexReLUClassifierCV(
            cv=2, lams=[1e-3], learn_scales=False, shared=True, prove=False, tol=1e-3, **QUICK
        ),
    ]
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_lam_and_objective_refer_to_the_scaled_problem_and_predictions_to_the_users_units(table):
    X, y = table
    rows = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    rows = rows / np.linalg.norm(rows, axis=1).max()
    by_hand = cr.fit(rows, (y - y.mean()) / y.std(ddof=0), 0.01)
    estimator = ConvexReLURegressor(0.01).fit(X, y)
    assert estimator.result_.certified
    assert estimator.result_.objective == pytest.approx(by_hand.objective, 2e-6)
    expected = y.mean() + y.std(ddof=0) * by_hand.network.predict(rows)
    assert estimator.predict(X) == pytest.approx(expected, abs=0.05)


def test_without_scaling_the_estimator_is_fit_with_the_same_options():
    x, y = np.linspace(-1, 3, 12)[:, None], np.cos(np.arange(12.0)) + 5
    estimator = ConvexReLURegressor(0.01, scale=False, skip=True, random_state=3).fit(x, y)
    assert np.array_equal(estimator.predict(x), cr.fit(x, y, 0.01, skip=True, seed=3).network.predict(x))


def test_max_norm_takes_the_place_of_lam(table):
    result = ConvexReLURegressor(max_norm=2.0).fit(*table).result_
    assert result.lam is None
    assert result.network.path_norm == pytest.approx(2.0, 1e-4)
    with pytest.raises(ValueError, match="only one of"):
        ConvexReLURegressor(0.1, max_norm=2.0).fit(*table)


def test_truncation_clips_predictions_in_the_users_units(table):
    X, y = table
    plain = ConvexReLURegressor().fit(X, y - 25).predict(X)
    assert plain.min() < -10 < 10 < plain.max()
    assert np.array_equal(ConvexReLURegressor(truncation=10).fit(X, y - 25).predict(X), plain.clip(-10, 10))


def test_each_target_gets_the_network_that_it_would_get_alone(table):
    X, y = table
    targets = pd.DataFrame({"a": y, "b": 1e6 * X.dose**2})
    both = ConvexReLURegressor().fit(X, targets)
    for k, name in enumerate(targets):
        assert np.array_equal(both.predict(X)[:, k], ConvexReLURegressor().fit(X, targets[name]).predict(X))
        assert both.result_[k].certified
        assert both.to_model(k).target == name
    assert both.to_model().targets == ("a", "b")


@pytest.mark.parametrize("several", [False, True])
def test_lam_and_column_scales_repeat_a_cross_validated_fit(table, several):
    X, y = table[0].assign(noise=np.cos(np.arange(50) ** 2)), table[1]
    y = np.column_stack((y, X.dose)) if several else y
    chosen = ConvexReLURegressorCV(cv=2, lams=[1e-2, 1e-3, 1e-4], prove=False)
    with warnings.catch_warnings(action="ignore", category=cr.PathEndWarning):
        chosen.fit(X, y)
    refit = ConvexReLURegressor(chosen.lam_, column_scales=chosen.column_scales_, prove=False)
    assert np.array_equal(refit.fit(X, y).predict(X), chosen.predict(X))
    assert not np.allclose(refit.set_params(column_scales=None).fit(X, y).predict(X), chosen.predict(X))


def test_importances_of_a_plane_are_its_standardised_slopes():
    X = np.random.default_rng(0).normal(size=(40, 4)) * [1, 100, 1, 0] + 0.1
    effects = np.array([3, 0.01, 0, 0]) * X.std(axis=0)
    estimator = ConvexReLURegressor(1e-5, prove=False).fit(X, 3 * X[:, 0] - 0.01 * X[:, 1])
    assert estimator.feature_importances_ == pytest.approx(effects / effects.sum(), abs=0.01)


def test_importances_see_an_effect_whose_mean_slope_is_zero():
    X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    estimator = ConvexReLURegressor(1e-4).fit(X, np.abs(X[:, 0]) + X[:, 1])
    assert estimator.feature_importances_ == pytest.approx(X.std(axis=0) / X.std(axis=0).sum(), abs=0.02)


@pytest.mark.parametrize(
    "estimator", [ConvexReLURegressorCV(cv=3), ConvexReLUClassifier(class_weight="balanced")], ids=type
)
def test_an_estimator_pickles_and_its_saved_model_verifies(estimator, table, tmp_path):
    X, y = table
    classifies = isinstance(estimator, ConvexReLUClassifier)
    y = y.gt(30).map({True: "high", False: "low"}) if classifies else y
    copy = pickle.loads(pickle.dumps(estimator.fit(X, y)))
    assert copy.result_.lower_bound == estimator.result_.lower_bound
    cr.save(copy, tmp_path / "model.json")
    model = cr.load(tmp_path / "model.json")
    assert (model.feature_names, model.target) == (("year", "dose"), "yield")
    expected = estimator.decision_function(X) if classifies else estimator.predict(X)
    assert np.array_equal(model.predict(X[["dose", "year"]]), expected)
    assert cr.verify(model, X, y).valid


def test_a_grid_search_over_a_pipeline_finds_the_useful_lam(table):
    pipeline = make_pipeline(StandardScaler(), ConvexReLURegressor())
    search = GridSearchCV(pipeline, {"convexreluregressor__lam": [1.0, 1e-3]}, cv=KFold(2)).fit(*table)
    assert search.best_estimator_[-1].lam == 1e-3
    assert search.best_score_ > 0.9


def test_each_class_is_fitted_against_the_rest_with_its_own_certificate(table):
    X, labels = table[0], three_labels(table[1])
    estimator = ConvexReLUClassifier().fit(X, labels)
    alone = np.column_stack(
        [
            ConvexReLUClassifier().fit(X, labels == label).predict_proba(X)[:, 1]
            for label in estimator.classes_
        ]
    )
    assert [result.certified for result in estimator.result_] == [True] * 3
    assert estimator.predict_proba(X) == pytest.approx(alone / alone.sum(axis=1, keepdims=True))
    assert estimator.score(X, labels) > 0.8


def test_class_weights_multiply_sample_weights(table):
    X, labels, weights = table[0], table[1] > 30, np.arange(50) % 3
    weighted = ConvexReLUClassifier(class_weight={True: 4, False: 1}).fit(X, labels, weights)
    by_hand = ConvexReLUClassifier().fit(X, labels, weights * np.where(labels, 4, 1))
    assert np.array_equal(weighted.predict_proba(X), by_hand.predict_proba(X))


def test_separable_classes_get_a_finite_answer_unless_the_linear_term_is_free():
    x, labels = np.arange(10.0)[:, None], ["a"] * 5 + ["b"] * 5
    estimator = ConvexReLUClassifier().fit(x, labels)
    assert estimator.result_.certified
    assert estimator.predict(x).tolist() == labels
    with pytest.raises(ValueError, match="separa"):
        ConvexReLUClassifier(skip=True).fit(x, labels)


def test_a_single_class_is_refused_by_name():
    with pytest.raises(ValueError, match=r"only one class.*'a'"):
        ConvexReLUClassifier().fit([[0], [1], [2]], ["a", "a", "b"], sample_weight=[1, 1, 0])


def test_ctrl_c_keeps_the_result_and_stops_a_grid_search(table, monkeypatch):
    made = []

    def interrupted(*arguments, **keywords):
        made.append(replace(cr.fit(*arguments, **keywords), status=cr.Status.INTERRUPTED))
        return made[-1]

    X, y = table
    estimator, classifier = ConvexReLURegressor(), ConvexReLUClassifier().fit(X, y > 30)
    monkeypatch.setattr(workflow, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(estimator, {"lam": [0.1, 0.01]}).fit(X, y)
    assert len(made) == 1
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    assert estimator.result_ is made[1]
    assert estimator.score(X, y) > 0.9
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(X, three_labels(y))
    assert classifier.result_ == [made[2]]
    with pytest.raises(NotFittedError):  # two of its three networks are missing
        classifier.predict(X)
