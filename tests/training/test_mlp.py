"""Reading scikit-learn's MLPs, checked against the losses that scikit-learn itself reports."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from convexrelu import Network, Problem
from convexrelu.training.mlp import read_mlp

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
Y = np.abs(X[:, 0]) + X[:, 1] + 3
LABELS = np.where(np.median(Y) < Y, "high", "low")
WEIGHTS = rng.uniform(0.5, 4, size=60)
# scikit-learn halves the squared error, and so the whole objective.
BOTH = pytest.mark.parametrize(("kind", "y", "factor"), [(MLPRegressor, Y, 2), (MLPClassifier, LABELS, 1)])


def make(kind=MLPRegressor, **settings):
    defaults = {"hidden_layer_sizes": 5, "alpha": 0.7, "solver": "lbfgs", "max_iter": 10, "random_state": 0}
    return kind(**defaults | settings)


def objective(imported, weights=None):
    problem = Problem(X, imported.y, imported.lam, sample_weight=weights, **imported.settings)
    return problem.objective(imported.network)


def test_the_network_predicts_as_the_estimator_does():
    regressor, classifier = make().fit(X, Y), make(MLPClassifier).fit(X, LABELS)
    assert Network.from_sklearn(regressor).predict(X) == pytest.approx(regressor.predict(X), abs=1e-12)
    odds = Network.from_sklearn(classifier).predict(X)
    assert expit(odds) == pytest.approx(classifier.predict_proba(X)[:, 1], abs=1e-12)


@BOTH
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_the_objective_is_the_one_that_lbfgs_minimised(kind, y, factor, weights):
    estimator = make(kind).fit(X, y, sample_weight=weights)
    imported = read_mlp(estimator, X, y, weights)
    assert objective(imported, weights) == pytest.approx(factor * estimator.loss_, rel=1e-10)
    assert not imported.approximate


@BOTH
@pytest.mark.parametrize("batch_size", ["auto", 20])
def test_the_objective_is_the_mean_over_equal_batches(kind, y, factor, batch_size):
    estimator = make(kind, solver="sgd", batch_size=batch_size, learning_rate_init=1e-300).fit(X, y)
    imported = read_mlp(estimator, X, y)
    assert objective(imported) == pytest.approx(factor * estimator.loss_, rel=1e-10)
    assert imported.approximate


@pytest.mark.parametrize(
    ("kind", "y", "factor"),
    [(MLPRegressor, np.column_stack((Y, X)), 2 / 3), (MLPClassifier, np.resize(list("cabd"), 60), 1)],
)
def test_with_several_outputs_a_step_follows_the_gradient_of_the_objective(kind, y, factor):
    rate = 1e-3
    estimator = make(kind, solver="sgd", momentum=0, learning_rate_init=rate, max_iter=1, warm_start=True)
    network, lam, settings, targets, _ = read_mlp(estimator.fit(X, y, sample_weight=WEIGHTS), X, y, WEIGHTS)
    problem = Problem(X, targets, lam, sample_weight=WEIGHTS, **settings)
    after = Network.from_sklearn(estimator.fit(X, y, sample_weight=WEIGHTS))
    move = 1e-6 * X[:5]
    ends = [
        problem.objective(Network(**vars(network) | {"hidden": network.hidden + m})) for m in (move, -move)
    ]
    followed = factor * np.sum((network.hidden - after.hidden) * move) / rate
    assert followed == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-5)


def test_a_short_last_batch_counts_as_much_as_a_full_one():
    # With zero inputs, only the penalty moves the hidden weights: an epoch shrinks them by its mean decay.
    zeros, rate = np.zeros((60, 2)), 1e-7
    estimator = make(solver="sgd", batch_size=29, momentum=0, learning_rate_init=rate, max_iter=1)
    before = estimator.set_params(warm_start=True).fit(zeros, Y).coefs_[0][0, 0]
    decay = (1 - estimator.fit(zeros, Y).coefs_[0][0, 0] / before) / (3 * rate)
    assert read_mlp(estimator, zeros, Y).lam == pytest.approx(2 * decay, rel=1e-6)


@pytest.mark.parametrize(
    ("estimator", "y", "named"),
    [
        (make(activation="tanh"), Y, "tanh"),
        (make(loss="poisson"), Y, "poisson"),
        (make(hidden_layer_sizes=(3, 3)), Y, "2 hidden layers"),
        (make(solver="adam", early_stopping=True), Y, "early_stopping"),
        (make(alpha=0), Y, "alpha=0"),
        (make(MLPClassifier), X > 0, "multi-label"),
    ],
)
def test_other_models_are_refused_by_name(estimator, y, named):
    with pytest.raises(ValueError, match=named):
        read_mlp(estimator.fit(X, y), X, y)


def test_early_stopping_changes_nothing_under_lbfgs():
    estimator = make(early_stopping=True).fit(X, Y)
    assert objective(read_mlp(estimator, X, Y)) == pytest.approx(2 * estimator.loss_, rel=1e-10)


@pytest.mark.parametrize("chunks", [[slice(20), slice(20, 40), slice(40, 60)], [slice(30)], [slice(60)] * 2])
def test_training_by_partial_fit_is_refused(chunks):
    estimator = make(solver="adam")
    for chunk in chunks:
        estimator.partial_fit(X[chunk], Y[chunk])
    with pytest.raises(ValueError, match="partial_fit"):
        read_mlp(estimator, X, Y)


def test_only_a_fitted_mlp_is_read():
    with pytest.raises(NotFittedError):
        Network.from_sklearn(make())
    with pytest.raises(TypeError, match="Pipeline; pass its last step"):
        Network.from_sklearn(make_pipeline(make()).fit(X, Y))


def test_data_that_the_mlp_cannot_have_seen_is_refused():
    table = pd.DataFrame(X, columns=["a", "b"])
    estimator = make(MLPClassifier).fit(table, LABELS)
    with pytest.raises(ValueError, match="columns"):
        read_mlp(estimator, table[["b", "a"]], LABELS)
    with pytest.raises(ValueError, match="'middle' in row 59"):
        read_mlp(estimator, table, [*LABELS[:-1], "middle"])
