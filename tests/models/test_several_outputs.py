"""Several outputs, several networks, and the problems without biases or probabilities, through a file."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import convexrelu as cr
from convexrelu.checker.archive import read_records
from convexrelu.checker.claim import check as check_records

X = np.linspace(3, 9, 14)[:, None]
Y = pd.DataFrame({"far": 1e3 * np.abs(X[:, 0] - 5) + 7e4, "near": np.sin(X[:, 0]) / 50})
LABELS = np.array(list("aaaabbbbbccccc"))


def fitted(y, classes=None, target=None, **settings):
    scaling = cr.Scaling.from_data(X, y, scale_target=classes is None, bias=settings.get("bias", True))
    result = cr.fit(scaling.transform(X), scaling.transform_target(y), 1e-2, **settings)
    return cr.Model.from_fit(result, scaling=scaling, classes=classes, target=target)


@pytest.fixture
def reopened(tmp_path):
    def through_a_file(model):
        cr.save(model, tmp_path / "m.json")
        return cr.load(tmp_path / "m.json")

    return through_a_file


def test_each_target_is_standardised_and_restored(reopened):
    model = reopened(fitted(Y, target=Y.columns))
    scaled = model.scaling.transform_target(Y)
    assert scaled == pytest.approx(((Y - Y.mean()) / Y.std(ddof=0)).to_numpy())
    assert (np.abs(model.predict(X) - Y).mean() < 0.3 * Y.std()).all()
    with_skip = replace(model.network, linear=[[0.3, -2.0]], intercept=[1.0, 2.0])
    expected = replace(model, network=with_skip).predict(X)
    assert model.scaling.fold(with_skip).predict(X) == pytest.approx(expected)
    assert model.targets == ("far", "near") and cr.verify(model, X, Y[["near", "far"]])
    assert cr.verify(model, X, Y.to_numpy()[:, ::-1]).outcome == "refuted"
    assert "1 targets, not 2" in cr.verify(model, X, Y.far).reason


def test_there_is_a_name_for_each_target():
    with pytest.raises(ValueError, match="2 names"):
        fitted(Y, target="far")
    assert fitted(Y.far, target=("far", "mean")).targets == ("('far', 'mean')",)


def test_a_network_of_several_outputs_and_no_neurons_keeps_its_shape(reopened):
    model = reopened(cr.fit(X, Y, 1e9, intercept="free"))
    assert model.network.output.shape == (0, 2) and model.predict(X)[0] == pytest.approx(Y.mean().to_numpy())


def test_softmax_gives_probabilities_and_labels(reopened):
    model = reopened(fitted(np.unique(LABELS, return_inverse=True)[1], "abc", loss="softmax"))
    assert model.predict_proba(X) == pytest.approx(softmax(model.predict(X), axis=1))
    assert np.array_equal(model.predict_labels(X), LABELS)
    assert np.array_equal(replace(model, classes=None).predict_labels(X[::6]), [0, 1, 2])
    assert cr.verify(model, X, LABELS) and cr.verify(model, X, LABELS[::-1]).outcome == "refuted"


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_margin_gives_labels_but_no_probabilities(loss, reopened):
    labels = np.where(LABELS == "b", "yes", "no")
    model = reopened(fitted(2.0 * (LABELS == "b") - 1, ("no", "yes"), loss=loss))
    assert np.array_equal(model.predict_labels(X), labels) and cr.verify(model, X, labels)
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(X)


def test_a_model_without_biases_has_none_in_the_users_units(reopened):
    model = reopened(fitted(4 * X[:, 0], bias=False))
    assert model.predict([[0], [10], [20]]) == pytest.approx([0, 40, 80], rel=0.02, abs=0)
    assert "no hidden biases" in cr.verify(model, X, 4 * X[:, 0]).reason
    scaling = cr.Scaling.from_data([[1, -3], [1, 4]], [1, 5], bias=False, intercept="free")
    assert scaling.target_center == 3 and scaling.factor[0] / scaling.factor[1] == pytest.approx(12.5**0.5)


def test_a_sparse_model_does_not_verify_as_a_dense_one(reopened):
    rows = np.random.default_rng(0).normal(size=(15, 2))
    y = np.abs(rows.sum(axis=1))
    model = reopened(cr.fit(rows, y, 1e-2, max_inputs=1))
    assert (check := cr.verify(model, rows, y)) and "at most 1 feature" in check.reason
    dense = replace(model, settings=replace(model.settings, max_inputs=None))
    assert cr.verify(dense, rows, y).outcome == "refuted"


def test_a_set_of_regressions_is_proven_only_if_each_is(reopened, tmp_path):
    several = reopened(cr.ModelSet([fitted(Y[name], target=name) for name in Y]))
    assert np.array_equal(several.predict(X).T, [model.predict(X) for model in several.models])
    assert cr.verify(several, X, Y[["near", "far"]], proof=tmp_path / "p.zip", time_limit=500)
    for k, model in enumerate(several.models):
        assert repr(model.lower_bound) in check_records(read_records(tmp_path / f"p-{k}.zip"))
    check = cr.verify(several, X, Y.assign(near=0.0))
    assert (
        check.outcome == "refuted" and "'far': proven" in check.reason and "'near': refuted" in check.reason
    )
    with pytest.raises(ValueError, match="one column for each model"):
        cr.verify(several, X, Y.far)
    with pytest.raises(ValueError, match="needs a classifier"):
        several.predict_labels(X)


def test_a_set_of_classifiers_takes_the_labels_of_all(reopened):
    models = [fitted(2.0 * (k == LABELS) - 1, (f"not {k}", k), loss="logistic") for k in "abc"]
    several = reopened(cr.ModelSet(models))
    chances = expit(several.predict(X))
    assert several.predict_proba(X) == pytest.approx(chances / chances.sum(axis=1, keepdims=True))
    assert several.classes == tuple(several.predict_labels(X[::6])) == ("a", "b", "c")
    assert cr.verify(several, X, LABELS) and not cr.verify(several, X, ["z", *LABELS[1:]])
    for wrong in (models[:1], [models[0]] * 2, [models[0], replace(models[1], columns=(cr.Column("x"),))]):
        with pytest.raises(ValueError, match=r"models must|its own label"):
            cr.ModelSet(wrong)
