import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.contour import ContourSet

import convexrelu as cr

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def every_figure_renders():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label().startswith(label)]
    return found.get_xydata()


def grid():
    return np.stack(np.meshgrid(np.linspace(100, 200, 7), np.linspace(0, 1, 7)), axis=-1).reshape(-1, 2)


def test_one_feature_shows_the_knot_where_the_data_bends():
    x = np.arange(1990.0, 2011)[:, None]
    y = np.abs(x[:, 0] - 2003)
    estimator = cr.ConvexReLURegressor(1e-6, skip=True, free_biases=True).fit(x, y)
    _, given = plt.subplots()
    assert cr.plot_fit(estimator, x, y, ax=given) is given
    knots = line(given, "knots")
    assert knots[knots[:, 1].argmin()] == pytest.approx([2003, 0], abs=0.01)
    assert given.get_title().startswith(f"{len(knots)} neuron")


def test_two_features_show_creases_on_which_a_neuron_switches():
    X = grid()
    y = np.abs(X[:, 0] / 100 - X[:, 1] - 1)
    estimator = cr.ConvexReLURegressor(1e-6, skip=True, free_biases=True).fit(X, y)
    ax = cr.plot_fit(estimator.to_model(), X, y)
    (creases,) = [drawn.get_segments() for drawn in ax.collections if isinstance(drawn, LineCollection)]
    ends = np.concatenate(creases)
    assert ends[:, 0] / 100 - ends[:, 1] == pytest.approx(1, abs=0.01)
    assert ends[:, 0].min() < 100 < 200 < ends[:, 0].max()


def test_a_classifier_shows_the_boundary_where_its_odds_are_even():
    X = grid()
    labels = np.where(X[:, 0] / 100 + X[:, 1] ** 2 > 1.8, "$\\yes$", "no")
    estimator = cr.ConvexReLUClassifier().fit(X, labels)
    (boundary,) = [c for c in cr.plot_fit(estimator, X, labels).collections if isinstance(c, ContourSet)]
    assert estimator.predict_proba(boundary.get_paths()[0].vertices) == pytest.approx(0.5, abs=0.01)


def test_more_features_show_fitted_against_observed():
    X = np.random.default_rng(0).normal(size=(15, 3))
    fit = cr.fit(X, X[:, 0] ** 2, 0.1)
    dots = cr.plot_fit(fit, X, X[:, 0] ** 2).collections[0].get_offsets()
    assert np.array_equal(dots, np.column_stack((X[:, 0] ** 2, fit.network.predict(X))))


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("estimator", [cr.ConvexReLURegressor(10.0), cr.ConvexReLUClassifier()], ids=type)
def test_names_are_text_and_not_mathematics(estimator, d):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, d)), columns=[f"$\\x{k}$" for k in range(d)])
    y = pd.Series(np.arange(12) % 2, name="$\\broken$")
    figure = cr.plot_fit(estimator.fit(X, y), X, y).figure
    figure.canvas.draw()  # mathtext would refuse these names
    assert any(y.name in ax.get_xlabel() + ax.get_ylabel() for ax in figure.axes)


def test_the_path_shows_training_and_held_out_error():
    x = np.linspace(-1, 1, 30)
    y = np.abs(x) + np.random.default_rng(0).normal(0, 0.1, 30)
    selection = cr.cross_validate(x, y, scale=False)
    path = cr.fit_path(x, y, selection.lams)
    ax = cr.plot_path(path, selection)
    assert line(ax, "training")[:, 1] == pytest.approx(
        [np.mean((f.network.predict(x) - y) ** 2) for f in path]
    )
    for drawn in (ax, cr.plot_path(selection)):
        assert np.array_equal(line(drawn, "held out"), np.column_stack((selection.lams, selection.errors)))


def test_history_ends_at_the_objective_and_the_bound():
    fit = cr.fit(grid() / 200, np.sin(np.arange(49.0)), 1e-3)
    ax = cr.plot_history(fit)
    assert line(ax, "objective")[-1, 1] == pytest.approx(fit.objective)
    assert line(ax, "proven bound")[-1, 1] == pytest.approx(fit.lower_bound)
