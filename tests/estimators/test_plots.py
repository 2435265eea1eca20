import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.contour import ContourSet
from sklearn.inspection import partial_dependence
from sklearn.metrics import confusion_matrix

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


def test_a_hinge_classifier_is_drawn_by_its_score():
    X = grid()
    labels = X[:, 0] / 100 + X[:, 1] ** 2 > 1.8
    estimator = cr.ConvexReLUClassifier(loss="hinge", prove=False).fit(X, labels)
    (boundary,) = [c for c in cr.plot_fit(estimator, X, labels).collections if isinstance(c, ContourSet)]
    assert estimator.decision_function(boundary.get_paths()[0].vertices) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("shared", [False, True])
def test_several_classes_are_drawn_together_or_by_name(shared):
    X = grid()
    labels = np.array(["$\\a$", "b", "c"])[np.digitize(X[:, 0] / 100 + X[:, 1], [1.7, 2.3])]
    estimator = cr.ConvexReLUClassifier(0.02, shared=shared, prove=False).fit(X, labels)
    image = cr.plot_fit(estimator, X, labels).images[0]
    _, right, bottom, top = image.get_extent()
    corners = [[right, bottom], [right, top]]
    assert estimator.classes_[image.get_array()[[0, -1], -1]].tolist() == estimator.predict(corners).tolist()
    x = X[:, :1]
    confusion = confusion_matrix(labels, estimator.fit(x, labels).predict(x))
    assert np.array_equal(cr.plot_fit(estimator, x, labels).images[0].get_array(), confusion)
    curve = line(cr.plot_fit(estimator, x, labels, output="c"), "fit")
    chances = estimator.predict_proba(curve[:, :1])[:, 2]
    assert curve[:, 1] == pytest.approx(chances, abs=1e-9 if shared else 0.15)
    with pytest.raises(ValueError, match=r"output must name one of .*'b', 'c'"):
        cr.plot_effects(estimator, x)


def test_one_of_several_targets_is_drawn_by_name():
    x = np.linspace(0, 1, 12)[:, None]
    Y = pd.DataFrame({"a": x[:, 0], "b": 100 * x[:, 0] ** 2})
    estimator = cr.ConvexReLURegressor(shared=True, prove=False).fit(x, Y)
    curve = line(cr.plot_fit(estimator, x, Y[["b", "a"]], output="b"), "fit")
    assert curve[:, 1] == pytest.approx(estimator.predict(curve[:, :1])[:, 1])
    assert len(cr.plot_fit(estimator, x, Y).collections) == 2


@pytest.mark.parametrize("show", [lambda fit, X: cr.plot_fit(fit, X, X[:, 0]), cr.plot_effects, cr.summary])
def test_rows_that_do_not_suit_the_model_are_refused(show):
    X = grid()
    fit = cr.fit(X[:, 1], X[:, 1] ** 2, 0.1)
    with pytest.raises(ValueError, match="X has 2 features, but the model takes 1"):
        show(fit, X)
    with pytest.raises(ValueError, match="X has no rows"):
        show(fit, X[:0, :1])


def test_rows_of_the_first_class_alone_can_be_drawn_but_not_unknown_labels():
    x, signs = np.arange(6.0)[:, None], np.repeat([-1, 1], 3)
    words = np.where(signs > 0, "yes", "no")
    named, bare = cr.ConvexReLUClassifier().fit(x, words), cr.fit(x, signs, 0.1, loss="logistic")
    for fitted, y in ((named, words), (bare, signs), (bare, signs > 0)):
        assert cr.plot_fit(fitted, x[:3], y[:3]).collections[0].get_offsets()[:, 1].tolist() == [0, 0, 0]
    for fitted, y in ((named, np.char.add(words, "?")), (bare, words)):
        with pytest.raises(ValueError, match=r"^y "):
            cr.plot_fit(fitted, x, y)


def test_a_path_needs_fits_that_have_a_lam():
    x = np.arange(4.0)
    for path in (cr.fit(x, x**2, 0.1), [cr.fit_constrained(x, x**2, 1)]):
        with pytest.raises(TypeError, match="fits of fit_path"):
            cr.plot_path(path)


def mixed_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(8, size=(60, 2)) * [1.0, 10.0], columns=["$\\u$", "v"])
    X["kind"] = rng.choice(["$\\p$", "q", "r"], 60)
    return X, np.abs(X.iloc[:, 0] - X.v / 10) + (X.kind == "q") * X.v / 20


def effect_at_rows(ax, X):
    """What one panel shows, at each row."""
    places = [
        np.unique(X[name], return_inverse=True)[1] for name in (ax.get_xlabel(), ax.get_ylabel()) if name in X
    ]
    if len(places) == 2:
        (mesh,) = [drawn for drawn in ax.collections if isinstance(drawn, QuadMesh)]
        return mesh.get_array()[places[1], places[0]]
    return np.array([bar.get_height() for bar in ax.patches] or ax.lines[-1].get_ydata())[places[0]]


@pytest.mark.parametrize("options", [{"max_inputs": 1}, {"max_inputs": 2}, {"max_inputs": 2, "skip": True}])
def test_the_curves_and_surfaces_of_a_sparse_model_add_up_to_it(options):
    X, y = mixed_table()
    estimator = cr.ConvexReLURegressor(0.003, prove=False, **options).fit(X, y)
    effects = [effect_at_rows(ax, X) for ax in cr.plot_effects(estimator, X).axes if ax.get_xlabel()]
    assert len(effects) == (3 if options["max_inputs"] == 1 else 5)  # y has two interactions
    assert np.ptp(estimator.predict(X) - np.sum(effects, axis=0)) < 1e-9
    assert np.all(np.diff(np.std(effects, axis=1)) <= 0)


@pytest.mark.parametrize("max_inputs", [2, None])
def test_each_curve_is_scikit_learns_partial_dependence(max_inputs):
    X, y = mixed_table()
    estimator = cr.ConvexReLURegressor(0.003, max_inputs=max_inputs, prove=False).fit(X, y)
    curves = [ax for ax in cr.plot_effects(estimator, X).axes if ax.get_ylabel() == "effect"]
    assert len(curves) == 3
    for ax in curves:
        theirs = partial_dependence(estimator, X, [ax.get_xlabel()], categorical_features=["kind"])
        at_rows = theirs["average"][0][np.unique(X[ax.get_xlabel()], return_inverse=True)[1]]
        assert effect_at_rows(ax, X) == pytest.approx(at_rows - at_rows.mean(), abs=1e-9)


def test_a_constant_model_has_flat_effects():
    X, y = mixed_table()
    figure = cr.plot_effects(cr.ConvexReLURegressor(99, max_inputs=2).fit(X, y), X, max_panels=2)
    assert [effect_at_rows(ax, X).any() for ax in figure.axes] == [False, False]
