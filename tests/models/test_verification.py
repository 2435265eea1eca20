import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from oracles import exact_polar_squared, reference_optimum

from convexrelu import Column, Model, Network, Problem, Scaling, fit, load, save, verify
from convexrelu.fitting.constrained import fit_constrained, interpolate
from convexrelu.models.model import fingerprint

RNG = np.random.default_rng(1)
X = RNG.uniform(-1, 1, (14, 2))
Y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * RNG.normal(size=14)
LAM = 0.01
WIDE_X, WIDE_Y = RNG.normal(size=(150, 10)) / 5, RNG.normal(size=150)


@pytest.fixture(scope="module")
def model():
    return Model.from_fit(fit(X, Y, LAM))


@pytest.fixture
def through_file(tmp_path):
    """Saving computes a fresh checksum, so whatever was edited reaches `verify`."""

    def round_trip(fitted):
        save(fitted, tmp_path / "model.json")
        return load(tmp_path / "model.json")

    return round_trip


def with_claims(model, **claims):
    """The edit of a careful forger, who keeps the gap and the verdict consistent."""
    model = replace(model, **claims)
    gap = (model.objective - model.lower_bound) / model.objective
    return replace(model, gap=gap, certified=gap <= model.tol)


def with_certificate(model, **fields):
    return replace(model, certificate=replace(model.certificate, **fields))


def with_weights(model, **fields):
    return replace(model, network=Network(**{**vars(model.network), **fields}))


FITS = {
    "default": lambda: fit(X, Y, LAM),
    "zero network": lambda: fit(X, Y, 100.0),
    "tiny lam": lambda: fit(X, Y, 1e-10),
    "unproved": lambda: fit(X, Y, LAM, prove=False),
    "sampled": lambda: fit(X, Y, LAM, method="sample", n_patterns=5),
    "weighted": lambda: fit(X, Y, LAM, sample_weight=np.arange(14) % 3),
    "decayed intercept": lambda: fit(X, Y, LAM, intercept="decayed"),
    "free terms": lambda: fit(X, Y, LAM, skip=True, free_biases=True),
    "constrained": lambda: fit_constrained(X, Y, 2.0),
    "interpolating": lambda: interpolate(X, Y),
}


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("name", FITS)
def test_an_honest_file_verifies(name, through_file):
    verification = verify(through_file(FITS[name]()), X, Y)
    assert verification.valid, verification.reason


@pytest.mark.filterwarnings("ignore::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("limit", [{"time_limit": 1e-6}, {"time_limit": 0.5}, {"effort": 0.01}], ids=str)
def test_a_fit_that_was_stopped_early_verifies(limit, through_file):
    stopped = through_file(fit(WIDE_X, WIDE_Y, 0.02, **limit))
    verification = verify(stopped, WIDE_X, WIDE_Y, n_jobs=2)
    assert not stopped.certified
    assert verification.valid, verification.reason
    assert "not certified" in verification.reason


def test_a_scaled_classifier_verifies_on_its_labels_in_any_row_order(through_file):
    rows, labels = 1000 * X + 2000, np.where(Y > 0.3, "high", "low")
    scaling = Scaling.from_data(rows, labels, scale_target=False)
    result = fit(scaling.transform(rows), labels == "low", LAM, loss="logistic")
    classifier = through_file(Model.from_fit(result, scaling=scaling, classes=("high", "low")))
    assert verify(classifier, rows[::-1], labels[::-1]).valid
    assert not verify(replace(classifier, classes=("low", "high")), rows, labels).valid
    assert "y holds 'odd'" in verify(classifier, rows, ["odd", *labels[1:]]).reason


def test_a_version_1_file_still_loads_predicts_and_verifies():
    stored = load(Path(__file__).parents[1] / "data" / "model-v1.json")
    rows = np.array([[1, 20], [2, 10], [3, 40], [4, 30], [5, 60], [6, 20], [7, 50], [7, 50]])
    y = np.array([3.1, 4.0, 2.2, 5.9, 5.3, 8.8, 6.4, 7.0])
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    optimum = reference_optimum(scaled / np.hypot(*scaled.T).max(), (y - y.mean()) / y.std(), stored.lam)
    assert (stored.columns, stored.certified) == ((Column("dose"), Column("age")), True)
    assert stored.objective == pytest.approx(optimum.value, rel=1e-6)
    assert stored.predict(rows) == pytest.approx(optimum.fitted * y.std() + y.mean(), abs=1e-3)
    assert verify(stored, rows, y).valid


def false_polar_bound(model):
    true = math.sqrt(exact_polar_squared(Problem(X, Y).distinct.X, model.certificate.dual))
    return with_certificate(model, polar_bound=true * (1 - 1e-9))


FORGERIES = {
    "hidden weight": lambda m: with_weights(m, hidden=m.network.hidden + 1e-3 * np.eye(m.network.width, 2)),
    "output weight": lambda m: with_weights(m, output=m.network.output * 1.001),
    "unstated intercept": lambda m: with_weights(m, intercept=1e-9),
    "smaller lam": lambda m: replace(m, settings=replace(m.settings, lam=LAM * 0.999)),
    "smaller lam and its objective": lambda m: with_claims(
        m, settings=replace(m.settings, lam=LAM / 2), objective=Problem(X, Y, LAM / 2).objective(m.network)
    ),
    "free terms": lambda m: replace(m, settings=replace(m.settings, skip=True, free_biases=True)),
    "other loss": lambda m: replace(m, settings=replace(m.settings, loss="logistic")),
    "objective": lambda m: with_claims(m, objective=m.objective * (1 - 1e-9)),
    "infinite objective": lambda m: replace(m, objective=math.inf, gap=1.0, certified=False),
    "NaN objective": lambda m: with_claims(m, objective=math.nan),
    "bound": lambda m: with_claims(m, lower_bound=m.objective * (1 + 1e-9)),
    "NaN bound": lambda m: with_claims(m, lower_bound=math.nan),
    "gap": lambda m: replace(m, gap=m.gap / 2),
    "tol": lambda m: replace(m, tol=m.gap / 2, certified=True),
    "dual": lambda m: with_certificate(m, dual=m.certificate.dual + 1e-3 * np.eye(14)[3]),
    "longer dual": lambda m: with_certificate(m, dual=m.certificate.dual * 1.01),
    "shorter dual": lambda m: with_certificate(m, dual=m.certificate.dual / 2),
    "cut-off dual": lambda m: with_certificate(m, dual=m.certificate.dual[1:]),
    "P": false_polar_bound,
    "zero P": lambda m: with_certificate(m, polar_bound=0.0),
    "negative P": lambda m: with_certificate(m, polar_bound=-1.0),
    "NaN P": lambda m: with_certificate(m, polar_bound=math.nan),
    "P too large for the bound": lambda m: with_certificate(m, polar_bound=2 * LAM),
    "no search": lambda m: with_certificate(false_polar_bound(m), search="none"),
    "one-feature search": lambda m: with_certificate(false_polar_bound(m), search="line"),
    "weights": lambda m: replace(m, sample_weight=np.arange(1.0, 15.0)),
    "scaling": lambda m: replace(m, scaling=Scaling([0, 0], [1, 1.001])),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_false_claim_is_rejected_even_with_a_right_checksum(name, model, through_file):
    verification = verify(through_file(FORGERIES[name](model)), X, Y)
    assert model.certified
    assert not verification.valid
    assert not verification


def test_neurons_that_cancel_do_not_excuse_a_false_objective():
    honest = Model.from_fit(fit(X, Y, LAM, free_biases=True))
    old = honest.network
    hidden, output = np.vstack((old.hidden, np.zeros((2, 2)))), np.append(old.output, [2.0**-20, -(2.0**-20)])
    padded = replace(
        honest, network=Network(hidden, np.append(old.bias, [2.0**60] * 2), output, old.intercept)
    )
    actual = Problem(X, Y, LAM, free_biases=True).objective(padded.network)
    assert verify(with_claims(padded, objective=actual), X, Y).valid
    assert "objective" in verify(with_claims(padded, objective=actual * (1 - 1e-5)), X, Y).reason


def test_a_network_outside_its_constraint_is_refuted():
    honest = Model.from_fit(fit_constrained(X, Y, 2.0))
    assert verify(replace(honest, settings=replace(honest.settings, max_norm=1.9)), X, Y).outcome == "refuted"


def test_an_objective_that_differs_in_its_last_digits_still_verifies(model):
    assert verify(with_claims(model, objective=model.objective * (1 + 1e-14)), X, Y).valid


@pytest.mark.parametrize("column", range(3))
def test_a_changed_cell_is_rejected_even_with_a_right_fingerprint(column, model):
    table = np.column_stack((X, Y))
    table[5, column] += 0.05
    rows, y = table[:, :2], table[:, 2]
    changed = Problem(rows, y, LAM)
    assert "fingerprint" in verify(model, rows, y).reason
    forged = replace(model, fingerprint=fingerprint(changed))
    assert "objective" in verify(forged, rows, y).reason
    objective = changed.objective(model.network)
    assert reference_optimum(rows, y, LAM).value < objective * (1 - 1e-5)
    assert not verify(with_claims(forged, objective=objective, lower_bound=objective * (1 - 1e-6)), rows, y)


def test_the_reason_tells_refuted_from_unfinished(model):
    halved = with_certificate(model, polar_bound=model.certificate.polar_bound / 2)
    assert verify(halved, X, Y).reason.startswith("refuted")
    hard = Model.from_fit(fit(WIDE_X, WIDE_Y, 0.02, prove=False))
    # No neuron scores much above λ at the optimum, but proving that takes far more than this work.
    rushed = with_certificate(hard, polar_bound=0.025, search="boxes", work=10**18)
    verification = verify(rushed, WIDE_X, WIDE_Y, time_limit=0.05)
    assert not verification.valid
    assert verification.reason.startswith("unfinished")


def test_other_data_is_refuted_and_bad_data_is_an_error(model):
    assert "1 features" in verify(model, X[:, :1], Y).reason
    assert "not the data" in verify(model, X[1:], Y[1:]).reason
    with pytest.raises(ValueError, match="y must be finite"):
        verify(model, X, Y * np.nan)
    with pytest.raises(TypeError, match="must be a Model"):
        verify("model.json", X, Y)
