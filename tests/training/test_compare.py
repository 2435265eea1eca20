"""`compare`: its table, its plots and its refusals."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import convexrelu as cr

torch = pytest.importorskip("torch")

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (24, 1))
Y = np.sin(4 * X[:, 0]) + 0.1 * rng.normal(size=24)
SMALL = {"widths": 8, "seeds": 1, "steps": 40, "batch_size": 8}


@pytest.fixture(scope="module")
def comparison():
    return cr.compare(X, Y, 1e-2, widths=(2, 20), seeds=2, steps=100, X_test=X / 2, y_test=Y)


def test_every_run_has_a_row_that_its_network_bears_out(comparison):
    runs, optimum = comparison.runs, comparison.optimum
    assert optimum.certified
    assert runs["optimizer"].tolist() == ["sgd"] * 4 + ["adam"] * 4 + ["lbfgs"] * 4 + ["convex"]
    for run in runs.itertuples():
        network = comparison.networks[run.optimizer, run.width, run.seed]
        assert network.width == run.width
        assert run.objective == optimum.problem.objective(network)
        balanced = optimum.problem.objective(network.balanced())
        assert run.balanced_excess == pytest.approx(balanced / optimum.objective - 1, abs=1e-5)
        assert run.excess == pytest.approx(run.objective / optimum.objective - 1, abs=1e-5)
        assert run.test_error == pytest.approx(np.mean((network.predict(X / 2) - Y) ** 2))
    ends = comparison.curves.groupby(["optimizer", "width", "seed"], sort=False)["objective"].last()
    assert ends.tolist() == pytest.approx(runs["objective"].tolist())
    assert len(comparison.summary()) == 7


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"intercept": "decayed", "sample_weight": np.arange(24)},
        {"intercept": "free"},
        {"skip": True},
        {"free_biases": True},
        {"loss": "logistic"},
    ],
)
def test_runs_come_close_to_the_proven_bound_but_never_below_it(settings):
    y = Y > 0 if "loss" in settings else Y
    rates = {"sgd": 0.05, "adam": 0.05}
    result = cr.compare(X, y, 1e-2, widths=40, seeds=1, steps=300, learning_rates=rates, **settings)
    rivals = result.runs[:-1]
    assert result.optimum.certified
    assert rivals["balanced_objective"].min() >= result.optimum.lower_bound
    assert result.curves["objective"].min() >= result.optimum.lower_bound
    assert rivals["excess"].min() < 0.1


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (np.column_stack((Y, X**2)), {"intercept": "free"}),
        (np.digitize(Y, [-0.5, 0.5]), {"loss": "softmax"}),
        (Y > 0, {"loss": "hinge"}),
        (Y > 0, {"loss": "squared_hinge", "bias": False}),
    ],
)
def test_every_kind_of_problem_is_trained_scored_and_drawn(y, settings):
    small = {"optimizers": "adam", "widths": 40, "seeds": 1, "steps": 400, "learning_rates": {"adam": 0.05}}
    result = cr.compare(X, y, 1e-2, X_test=X, y_test=y, **small, **settings)
    run, network, problem = result.runs.iloc[0], result.networks["adam", 40, 0], result.optimum.problem
    assert result.optimum.certified and 0 <= run["excess_high"] < 0.1
    assert run["test_error"] == pytest.approx(problem.data_loss(network))
    x, drawn = result.plot_functions(output=problem.n_outputs - 1).lines[0].get_data()
    values = torch.from_numpy(network.predict(x).reshape(len(x), -1))
    assert drawn == pytest.approx((values.softmax(1) if problem.n_outputs == 3 else values)[:, -1].numpy())
    plt.close("all")


def test_what_training_cannot_do_is_refused_before_any_work():
    with pytest.raises(ValueError, match="max_inputs"):
        cr.compare(np.hstack((X, X**2)), Y, 1e-2, max_inputs=1)
    with pytest.raises(ValueError, match="only 2 classes"):
        cr.compare(X, Y > 0, 1e-2, loss="softmax", X_test=X[:1], y_test=[2])
    with pytest.raises(ValueError, match="y_test"):
        cr.compare(X, np.column_stack((Y, Y)), 1e-2, X_test=X, y_test=Y)


def test_a_rival_below_the_bound_is_an_error(monkeypatch, comparison):
    false = replace(comparison.optimum, lower_bound=100 * comparison.optimum.objective)
    monkeypatch.setattr("convexrelu.training.comparison.fit", lambda *args, **keywords: false)
    with pytest.raises(cr.ContradictionError):
        cr.compare(X, Y, 1e-2, optimizers="lbfgs", **SMALL)


def test_without_a_certificate_the_excess_is_an_interval_around_the_truth(comparison):
    loose = cr.compare(X, Y, 1e-2, method="sample", n_patterns=2, prove=False, **SMALL)
    truth = loose.runs["objective"] / comparison.optimum.objective - 1
    assert not loose.optimum.certified and "excess_high" in loose.summary()
    assert truth.between(loose.runs["excess"] - 1e-5, loose.runs["excess_high"]).all()
    assert loose.runs["excess"].min() >= 0


def test_a_diverged_run_is_recorded_as_such():
    result = cr.compare(X, Y, 1e-2, optimizers="sgd", learning_rates={"sgd": 1e3}, holdout=0.2, **SMALL)
    run = result.runs.iloc[0]
    assert run["diverged"] and run["objective"] == run["excess"] == run["test_error"] == np.inf
    assert ("sgd", 8, 0) not in result.networks
    assert result.summary()["diverged"].tolist() == [1, 0]
    assert "1 diverged" in result.plot().axes[1].get_title()
    plt.close("all")


def test_held_out_rows_are_scored_with_their_weights_and_never_trained_on():
    weights = np.arange(1.0, 25)
    result = cr.compare(X, Y, 1e-2, holdout=0.25, sample_weight=weights, optimizers="lbfgs", **SMALL)
    held = ~np.isin(X[:, 0], result.optimum.problem.X)
    errors = (result.optimum.network.predict(X) - Y) ** 2
    assert held.sum() == 6
    assert result.runs["test_error"].iloc[-1] == pytest.approx(np.average(errors, weights=weights * held))


def test_results_do_not_depend_on_the_number_of_processes():
    one, two = (cr.compare(X, Y, 1e-2, n_jobs=n, **SMALL).runs.drop(columns="seconds") for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_an_interrupted_fit_starts_no_training(monkeypatch, comparison):
    stopped = replace(comparison.optimum, status=cr.Status.INTERRUPTED)
    monkeypatch.setattr("convexrelu.training.comparison.fit", lambda *args, **keywords: stopped)
    result = cr.compare(X, Y, 1e-2)
    assert result.runs["optimizer"].tolist() == ["convex"] and result.optimum is stopped


def test_the_plots_show_the_runs(comparison):
    time, width, functions = comparison.plot().axes
    assert (time.get_xscale(), time.get_yscale(), len(time.lines)) == ("log", "log", 7)
    assert width.lines[0].get_ydata() == pytest.approx(comparison.summary()["excess"][:2])
    x, values = functions.lines[-1].get_data()
    assert values == pytest.approx(comparison.optimum.network.predict(x))
    plt.close("all")


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"optimizers": ["adamw"]}, "adamw"),
        ({"widths": []}, "widths"),
        ({"widths": [0]}, "widths"),
        ({"seeds": 0}, "seeds"),
        ({"steps": 1.5}, "steps"),
        ({"learning_rates": {"sgd": -1}}, "learning_rates"),
        ({"learning_rates": 0.1}, "learning_rates"),
        ({"holdout": 1}, "holdout"),
        ({"X_test": X}, "y_test"),
        ({"X_test": np.ones((24, 2)), "y_test": Y}, "X_test"),
        ({"epochs": 3}, "epochs"),
    ],
)
def test_bad_arguments_are_named(keywords, named):
    with pytest.raises((TypeError, ValueError), match=named):
        cr.compare(X, Y, 1e-2, **keywords)


@pytest.mark.parametrize("skip", [False, True])
def test_a_model_exports_with_its_scaling_folded_in(skip):
    rows, target = 50 + 20 * X, 7 - 30 * Y
    scaling = cr.Scaling.from_data(rows, target)
    fit = cr.fit(scaling.transform(rows), scaling.transform_target(target), 1e-2, skip=skip)
    model = cr.Model.from_fit(fit, scaling=scaling)
    module = model.to_torch()
    assert module(torch.from_numpy(rows)).detach().numpy().ravel() == pytest.approx(
        model.predict(rows), abs=1e-11
    )
    assert cr.Network.from_torch(module).predict(rows) == pytest.approx(model.predict(rows), abs=1e-11)
