"""Shared networks, the other losses, text columns, and the cross-validated classifier."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.model_selection import GroupKFold, cross_val_score

import convexrelu as cr

pytestmark = pytest.mark.filterwarnings("ignore::convexrelu.PathEndWarning")

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (36, 2))
CODES = np.digitize(np.hypot(*X.T), [0.65, 0.95])
LABELS = np.array(["in", "mid", "out"])[CODES]
FRAME = pd.DataFrame({"dose": X[:, 0], "site": RNG.choice(["north", "south", "west"], 36), "age": X[:, 1]})


def test_shared_targets_are_one_fit_to_the_standardised_targets():
    Y = np.column_stack((np.abs(X[:, 0]), 1000 * X.prod(axis=1)))
    estimator = cr.ConvexReLURegressor(0.02, shared=True).fit(X, Y)
    rows = estimator.scaling_.transform(X)
    by_hand = cr.fit(rows, (Y - Y.mean(axis=0)) / Y.std(axis=0), 0.02)
    assert estimator.result_.certified
    assert estimator.result_.objective == pytest.approx(by_hand.objective, 2e-6)
    standardised = (estimator.predict(X) - Y.mean(axis=0)) / Y.std(axis=0)
    assert standardised == pytest.approx(by_hand.network.predict(rows), abs=0.01)


@pytest.mark.parametrize(
    ("options", "codes"), [({"shared": True}, CODES), ({"loss": "softmax"}, np.minimum(CODES, 1))]
)
def test_shared_classes_are_one_softmax_fit(options, codes):
    estimator = cr.ConvexReLUClassifier(0.01, scale=False, prove=False, **options).fit(X, 7 + 2 * codes)
    scores = cr.fit(X, codes, 0.01, loss="softmax", prove=False).network.predict(X)
    assert estimator.predict_log_proba(X) == pytest.approx(log_softmax(scores, axis=1))
    assert np.array_equal(estimator.predict(X), 7 + 2 * scores.argmax(axis=1))
    expected = scores if codes.max() == 2 else scores[:, 1] - scores[:, 0]
    assert estimator.decision_function(X) == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_hinge_losses_give_scores_and_no_probabilities(loss):
    estimator = cr.ConvexReLUClassifier(0.01, loss=loss, scale=False, prove=False).fit(X, LABELS)
    alone = cr.fit(X, LABELS == "out", 0.01, loss=loss, prove=False)
    assert estimator.decision_function(X)[:, 2] == pytest.approx(alone.network.predict(X))
    assert not hasattr(estimator, "predict_proba")
    assert not hasattr(estimator, "predict_log_proba")
    with pytest.raises(ValueError, match=f"shared=True.*{loss}"):
        estimator.set_params(shared=True).fit(X, LABELS)


def test_max_inputs_and_bias_hold_in_the_users_units():
    estimator = cr.ConvexReLURegressor(max_inputs=1, bias=False).fit(X + 0.3, np.abs(X).sum(axis=1))
    network = estimator.scaling_.fold(estimator.result_.network)
    assert np.count_nonzero(network.hidden, axis=1).max() == 1
    assert not network.bias.any()


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (cr.ConvexReLUClassifier(0.02, max_inputs=1), LABELS),
        (cr.ConvexReLURegressor(0.02, max_inputs=1), pd.DataFrame({"a": CODES, "b": X[:, 0] ** 2})),
    ],
    ids=["classes", "targets"],
)
def test_several_networks_save_to_one_file_that_verifies(estimator, y, tmp_path):
    cr.save(estimator.fit(FRAME, y), tmp_path / "model.json")
    model = cr.load(tmp_path / "model.json")
    predicted = model.predict_labels(FRAME) if model.classes else model.predict(FRAME)
    assert np.array_equal(predicted, estimator.predict(FRAME))
    assert cr.verify(model, FRAME, y).valid


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_a_text_column_is_its_indicator_columns(kind):
    frame, y = FRAME.astype({"site": kind}), np.abs(X[:, 0]) + (FRAME.site == "west")
    dummies = np.column_stack((X[:, 0], pd.get_dummies(FRAME.site), X[:, 1]))
    estimator, by_hand = (cr.ConvexReLURegressor(0.02, prove=False).fit(each, y) for each in (frame, dummies))
    assert np.array_equal(estimator.predict(frame), by_hand.predict(dummies))
    assert estimator.predict(frame[:1]) == pytest.approx(by_hand.predict(dummies[:1]))
    assert estimator.feature_names_in_.tolist() == ["dose", "site", "age"]
    with pytest.raises(ValueError, match="'site' has the unseen level 'east'"):
        estimator.predict(FRAME.assign(site="east"))
    with pytest.raises(ValueError, match="feature names"):
        estimator.predict(FRAME.drop(columns="age"))


def test_importances_are_by_column():
    effects = np.array([2 * FRAME.dose, FRAME.site.map({"north": 0, "south": 1, "west": 5}), 0 * FRAME.age])
    estimator = cr.ConvexReLURegressor(1e-5, prove=False, tol=1e-3).fit(FRAME, effects.sum(axis=0))
    spreads = effects.std(axis=1)
    assert estimator.feature_importances_ == pytest.approx(spreads / spreads.sum(), abs=0.02)


def test_text_columns_pass_through_scikit_learns_cross_validation():
    y = FRAME.dose + (FRAME.site == "west")
    assert cross_val_score(cr.ConvexReLURegressor(prove=False), FRAME, y, cv=2).min() > 0.9


@pytest.mark.parametrize("shared", [False, True])
def test_the_cross_validated_classifier_uses_its_groups_and_can_be_repeated(shared):
    groups, lams, options = np.arange(36) % 3, [0.03, 0.003], {"shared": shared, "prove": False, "tol": 1e-3}
    chosen = cr.ConvexReLUClassifierCV(cv=GroupKFold(3), lams=lams, **options).fit(X, LABELS, groups=groups)
    y, loss = (CODES, "softmax") if shared else (LABELS == "in", "logistic")
    alone = cr.cross_validate(X, y, loss=loss, cv=list(GroupKFold(3).split(X, y, groups)), lams=lams)
    assert np.array_equal((chosen.selection_ if shared else chosen.selection_[0]).errors, alone.errors)
    refit = cr.ConvexReLUClassifier(chosen.lam_, column_scales=chosen.column_scales_, **options)
    assert np.array_equal(refit.fit(X, LABELS).predict_proba(X), chosen.predict_proba(X))


@pytest.mark.parametrize("shared", [False, True])
def test_a_class_too_small_for_the_folds_is_named_by_its_label(shared):
    with pytest.raises(ValueError, match="class 'alone' is too small"):
        cr.ConvexReLUClassifierCV(shared=shared).fit(X, ["alone", *LABELS[1:]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "squared"}, "loss must be one of 'logistic'"),
        ({"shared": "yes"}, "shared must be one of"),
        ({"lam": [0.1, 0.2]}, "lam must be one value, or a list with one for each of 3"),
        ({"column_scales": [1, 1, 1]}, "column_scales must have one value per feature"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cr.ConvexReLUClassifier(**options).fit(X, LABELS)
