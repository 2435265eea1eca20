"""Several outputs that share one hidden layer."""

import numpy as np
import pytest
from claims import confirm
from oracles import reference_optimum
from samples import TERMS, classes, labelled, noisy, several

import convexrelu as cr


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("terms", [TERMS[0], TERMS[2], TERMS[5]], ids=str)
@pytest.mark.parametrize("v", [[0.6, -0.8], [1.0, 0.0], [2 / 3, -1 / 3, 2 / 3]], ids=str)
def test_outputs_along_one_direction_are_one_output(v, terms):
    (X, y), c = noisy(0, 20, 2), len(v)
    shared, single = cr.fit(X, np.outer(y, v), 0.004, **terms), cr.fit(X, y, c * 0.004, **terms)
    assert single.certified and (shared.certified or c > 2)
    assert shared.objective == pytest.approx(single.objective / c, rel=1e-6)
    assert shared.network.predict(X) == pytest.approx(np.outer(single.network.predict(X), v), abs=2e-3)


@pytest.mark.parametrize("terms", [terms for terms in TERMS if "decayed" not in terms.values()], ids=str)
def test_softmax_on_two_classes_is_the_logistic_loss(terms):
    X, y = labelled(1, 20, 2)
    softmax = cr.fit(X, y > 0, 0.01, loss="softmax", **terms)
    logistic = cr.fit(X, y, 0.01 / np.sqrt(2), loss="logistic", **terms)
    assert softmax.certified and logistic.certified
    assert softmax.objective == pytest.approx(logistic.objective, rel=1e-6)
    assert softmax.network.predict(X) @ [-1, 1] == pytest.approx(logistic.network.predict(X), abs=0.02)


@pytest.mark.parametrize("terms", [*TERMS, {"bias": False}], ids=str)
@pytest.mark.parametrize(("loss", "make"), [("squared", several), ("softmax", classes)])
def test_one_feature_matches_the_independent_program(loss, make, terms):
    X, y = make(2, 9, 1)
    X[-1] = X[-2]
    settings = {"loss": loss, "sample_weight": np.linspace(0.3, 2, 9), **terms}
    result, reference = cr.fit(X, y, 0.02, **settings), reference_optimum(X, y, 0.02, **settings)
    assert result.certified
    assert result.equivalence.agree
    assert result.objective == pytest.approx(reference.value, rel=1e-6)
    assert result.lower_bound <= reference.value * (1 + 1e-7)
    assert cr.verify(cr.Model.from_fit(result), X, y)


def test_constrained_fits_and_interpolants_match_the_independent_program():
    X, Y = several(3, 7, 1)
    for result, aim in (
        (cr.fit_constrained(X, Y, 1.5), {"max_norm": 1.5}),
        (cr.interpolate(X, Y), {"interpolate": True}),
    ):
        assert result.certified
        assert result.objective == pytest.approx(reference_optimum(X, Y, **aim).value, rel=2e-6)


def test_sharing_neurons_costs_less_than_a_network_for_each_output():
    X, Y = several(4, 20, 2)
    apart = sum(cr.fit(X, y, 2 * 0.01).objective for y in Y.T) / 2
    assert cr.fit(X, Y, 0.01).objective < 0.98 * apart


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("loss", ["squared", "softmax"])
def test_five_outputs_get_a_true_bound(loss):
    X, _ = noisy(5, 10, 1)
    y = np.arange(10) % 5 if loss == "softmax" else np.sin(X * np.arange(1, 6))
    result, optimum = (
        cr.fit(X, y, 0.01, loss=loss, effort=0.02),
        reference_optimum(X, y, 0.01, loss=loss).value,
    )
    assert result.objective == pytest.approx(optimum, rel=1e-5)
    assert result.certified or "some gap remains" in result.advice
    assert 0.6 * optimum < result.lower_bound <= optimum * (1 + 1e-7)
    assert cr.verify(cr.Model.from_fit(result), X, y)


@pytest.mark.parametrize(("loss", "make"), [("squared", several), ("softmax", classes)])
def test_a_path_starts_without_neurons_and_is_optimal_throughout(loss, make):
    X, y = make(6, 8, 1)
    fits = cr.fit_path(X, y, n_lams=4, ratio=0.02, loss=loss, intercept="free")
    assert cr.fit(X, y, 1.001 * fits[0].lam, loss=loss, intercept="free").network.width == 0
    assert cr.fit(X, y, 0.99 * fits[0].lam, loss=loss, intercept="free").network.width > 0
    for each in fits:
        optimum = reference_optimum(X, y, each.lam, loss=loss, intercept="free").value
        assert each.objective == pytest.approx(optimum, rel=1e-6)
        confirm(each, X, y, each.lam, loss=loss, intercept="free")


def test_each_weight_gains_an_axis_only_with_several_outputs():
    X, Y = several(7, 10, 3)
    for y, axis in ((Y, (2,)), (Y[:, 0], ()), (Y[:, :1], ())):
        result = cr.fit(X, y, 0.02, skip=True)
        network = result.network
        assert network.output.shape == (network.width, *axis)
        assert (np.shape(network.intercept), network.linear.shape) == (axis, (3, *axis))
        assert network.predict(X).shape == result.certificate.dual.shape == (10, *axis)


LABELS = np.arange(6) % 3


@pytest.mark.parametrize(
    ("y", "keywords", "message"),
    [
        (LABELS - 1, {}, "labels 0, 1, 2.*row 0 is -1"),
        (LABELS / 2, {}, "labels 0, 1, 2.*row 1 is 0.5"),
        (LABELS * 1e9, {}, r"below 1,000.*row 1 is 1e\+09"),
        (LABELS + 1, {}, "class 0 has no rows"),
        (LABELS * 2, {}, "class 1 has no rows"),
        (LABELS, {"sample_weight": LABELS < 2}, "class 2 has no rows"),
        (LABELS * 0, {}, "only one class"),
        (LABELS[1:], {}, r"one value per row of X \(6\).*\(5,\)"),
        (np.eye(3)[LABELS], {}, r"one value per row of X \(6\).*\(6, 3\)"),
        (LABELS, {"loss": "logistic"}, "row 2 is 2; loss='softmax' takes more classes"),
        (np.eye(2)[LABELS % 2], {"loss": "hinge"}, r"one value per row.*\(6, 2\)"),
        (np.ones((2, 6)), {"loss": "squared"}, r"one row per row of X \(6\).*\(2, 6\)"),
        (np.ones((6, 2, 2)), {"loss": "squared"}, r"\(6, 2, 2\)"),
        (np.ones((6, 0)), {"loss": "squared"}, r"\(6, 0\)"),
        (np.ones((6, 1001)), {"loss": "squared"}, "at most 1,000 columns"),
        (LABELS, {"start": cr.Network([[1.0]], [0.0], [[1.0, 2.0]])}, "start.*3 output"),
    ],
)
def test_bad_labels_and_shapes_are_named(y, keywords, message):
    with pytest.raises(ValueError, match=message):
        cr.fit(np.arange(6), y, 0.1, **{"loss": "softmax", **keywords})


def test_a_network_with_other_outputs_is_refused():
    with pytest.raises(ValueError, match=r"y calls for 3 output.*network has 2"):
        cr.Problem(np.arange(6), LABELS, 0.1, loss="softmax").objective(cr.Network([[1.0]], [0], [[1, 2]]))
    with pytest.raises(ValueError, match=r"linear must have shape \(1, 2\)"):
        cr.Network([[1.0]], [0], [[1, 2]], linear=[[1], [2]])
