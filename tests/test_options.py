"""Every option against every entry point: each pair works, or is refused by the option's name."""

import cvxpy as cp
import numpy as np
import pytest
from claims import confirm
from exact import ExactProblem
from oracles import reference_patterns
from samples import labelled, noisy, several

import convexrelu as cr

X, LABELS = labelled(0, 6, 2)
X += 0.1  # without biases, no neuron sees a row of zeros
Y, LAM = noisy(0, 6, 2)[1], 0.02

# An option's name, its targets, what it adds to the problem, and what it says of how to solve that.
OPTIONS = {
    "squared": ("loss", Y, {}, {}),
    "logistic": ("loss", LABELS, {"loss": "logistic"}, {}),
    "softmax": ("loss", np.arange(6) % 3, {"loss": "softmax"}, {}),
    "hinge": ("loss", LABELS, {"loss": "hinge"}, {}),
    "squared_hinge": ("loss", LABELS, {"loss": "squared_hinge"}, {}),
    "outputs": ("output", several(0, 6, 2)[1], {}, {}),
    "free": ("intercept", Y, {"intercept": "free"}, {}),
    "decayed": ("intercept", Y, {"intercept": "decayed"}, {}),
    "skip": ("skip", Y, {"skip": True}, {}),
    "free_biases": ("free_biases", Y, {"free_biases": True}, {}),
    "bias": ("bias", Y, {"bias": False}, {}),
    "max_inputs": ("max_inputs", Y, {"max_inputs": 1}, {}),
    "sample_weight": ("sample_weight", Y, {"sample_weight": [1, 2, 0, 3, 1, 2]}, {}),
    "patterns": ("patterns", Y, {}, {"patterns": reference_patterns(X)}),
    "enumerate": ("method", Y, {}, {"method": "enumerate"}),
    "sample": ("method", Y, {}, {"method": "sample"}),
    "clarabel": ("solver|method", Y, {}, {"method": "enumerate", "solver": "clarabel"}),
}


def proven_fit(y, settings, lam=LAM, **how):
    """The optimum, as exact arithmetic confirms."""
    result = cr.fit(X, y, lam, **settings, **how)
    confirm(result, X, y, lam, **settings)
    return result


def fit(y, settings, how, folder):
    confirm(cr.fit(X, y, LAM, **settings, **how), X, y, LAM, **settings)


def fit_path(y, settings, how, folder):
    for each in cr.fit_path(X, y, n_lams=2, ratio=0.1, **settings, **how):
        confirm(each, X, y, each.lam, **settings)


def lambda_max(y, settings, how, folder):
    top = cr.lambda_max(X, y, **settings, **how)
    above, below = (proven_fit(y, settings, factor * top).network for factor in (1.001, 0.99))
    assert above.width == 0 < below.width


def fit_constrained(y, settings, how, folder):
    confirm(cr.fit_constrained(X, y, 0.5, **settings, **how), X, y, max_norm=0.5, **settings)


def interpolate(y, settings, how, folder):
    confirm(cr.interpolate(X, y, **settings, **how), X, y, **settings)


def convex_program(y, settings, how, folder):
    program = cr.convex_program(X, y, LAM, **settings, **how)
    optimum = pytest.approx(proven_fit(y, settings).objective, rel=2e-6)
    assert program.problem.solve(cp.CLARABEL) == optimum
    assert float(ExactProblem(X, y, LAM, **settings).objective(program.network())) == optimum


def files(y, settings, how, folder):
    result = cr.fit(X, y, LAM, **settings, **how)
    cr.save(result, folder / "model.json")
    model = cr.load(folder / "model.json")
    assert model.settings == result.problem.settings
    assert np.array_equal(model.predict(X), result.network.predict(X))
    assert model.certified and cr.verify(model, X, y)


def cross_validate(y, settings, how, folder):
    """With every row on both sides of each split, the held-out error is the optimum's own loss."""
    both, optimum = [(np.arange(6), np.arange(6))] * 2, proven_fit(y, settings)
    selection = cr.cross_validate(X, y, scale=False, cv=both, lams=[LAM], **settings, **how)
    assert selection.held_out_error == pytest.approx(optimum.problem.data_loss(optimum.network), rel=0.05)


def estimator(y, settings, how, folder, kinds=(cr.ConvexReLURegressor, cr.ConvexReLUClassifier), **choice):
    parameters = {**settings, **how, **(choice or {"lam": LAM})}
    weights = parameters.pop("sample_weight", None)
    fitted = kinds["loss" in settings](scale=False, shared=True, **parameters).fit(X, y, weights)
    confirm(fitted.result_, X, y, LAM, **settings)
    assert cr.verify(fitted.to_model(), X, y)


def estimator_cv(y, settings, how, folder):
    kinds, both = (cr.ConvexReLURegressorCV, cr.ConvexReLUClassifierCV), [(np.arange(6), np.arange(6))] * 2
    estimator(y, settings, how, folder, kinds, lams=[LAM], cv=both)


def certify(y, settings, how, folder):
    optimum = proven_fit(y, settings, tol=1e-7)
    for network, verdict in ((optimum.network, "optimal"), (optimum.problem.without_neurons(), "suboptimal")):
        judgement = cr.certify(network, X, y, LAM, **settings, **how)
        assert judgement.verdict == verdict
        confirm(judgement.best, X, y, LAM, **settings)


def compare(y, settings, how, folder):
    pytest.importorskip("torch")
    short = {"optimizers": "adam", "widths": 4, "seeds": 1, "steps": 5, "learning_rates": {"adam": 0.01}}
    comparison = cr.compare(X, y, LAM, **short, **settings, **how)
    confirm(comparison.optimum, X, y, LAM, **settings)
    network, exact = comparison.networks["adam", 4, 0], ExactProblem(X, y, LAM, **settings)
    assert comparison.runs.objective[0] == pytest.approx(float(exact.objective(network)), rel=1e-8)


CLASSIFIERS = {"logistic", "softmax", "hinge", "squared_hinge"}
REFUSES = {
    fit: set(),
    fit_path: set(),
    lambda_max: set(),
    fit_constrained: {*CLASSIFIERS, "decayed", "clarabel"},
    interpolate: {*CLASSIFIERS, "decayed", "clarabel"} - {"hinge"},
    convex_program: {"softmax", "outputs", "max_inputs", "enumerate", "sample", "clarabel"},
    files: set(),
    cross_validate: {"patterns"},
    estimator: {"patterns"},
    estimator_cv: {"patterns"},
    certify: set(),
    compare: {"max_inputs"},
}


@pytest.mark.filterwarnings("ignore::convexrelu.PathEndWarning")
@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("entry", REFUSES)
def test_each_option_works_or_is_refused_by_name(entry, option, tmp_path):
    name, *arguments = OPTIONS[option]
    if option in REFUSES[entry]:
        with pytest.raises((ValueError, TypeError), match=name):
            entry(*arguments, tmp_path)
    else:
        entry(*arguments, tmp_path)


@pytest.mark.parametrize("listing", ["patterns", "enumerate", "sample"])
@pytest.mark.parametrize("option", ["outputs", "softmax", "max_inputs"])
def test_a_list_of_patterns_refuses_what_it_cannot_express(option, listing):
    (name, y, settings, _), (other, _, _, how) = OPTIONS[option], OPTIONS[listing]
    with pytest.raises(ValueError, match=f"{other}.*{name}"):
        cr.fit(X, y, LAM, **settings, **how)
