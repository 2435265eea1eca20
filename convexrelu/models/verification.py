"""Check every claim of a `Model` against the data, trusting nothing that it stores."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import Floats, as_vector
from ..fitting.options import Options
from ..search.replay import replay
from .model import Model, fingerprint
from .scaling import Scaling

_LAST_DIGITS = 1e-12  # relative; two machines' sums of positive terms agree to this
_OTHER_DATA = "this is not the data that the model was fitted to"


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is truthy only when `valid`.

    `outcome` is "proven", "refuted" (a claim is false, or does not follow from the certificate) or
    "unfinished" (the recorded work did not settle it). `reason` starts with that word.
    """

    outcome: str
    reason: str

    @property
    def valid(self) -> bool:
        return self.outcome == "proven"

    def __bool__(self) -> bool:
        return self.valid

    def __str__(self) -> str:
        return self.reason


class _Refuted(Exception):
    """A claim failed. Every check is written so that a NaN raises this too."""


def verify(model: Model, X: Any, y: ArrayLike, *, n_jobs: int | None = None) -> Verification:
    """Recompute the model's objective on (X, y), and prove its lower bound again within the recorded work.

    X and y are the training data in the user's units, with labels for a classifier. The rows may come in
    any order, unless the model has sample weights.
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model (see load and Model.from_fit), not {type(model).__name__}")
    options = Options(n_jobs=n_jobs)
    try:
        problem = _rebuild_problem(model, model.features(X), y)
        _check_objective(model, problem)
        _check_gap(model, problem)
        outcome, detail = _prove_bound(model, problem, options.n_jobs)
    except _Refuted as refutation:
        outcome, detail = "refuted", str(refutation)
    return Verification(outcome, f"{outcome}: {detail}")


def _rebuild_problem(model: Model, rows: Floats, y: ArrayLike) -> Problem:
    n, d = rows.shape
    if d != model.network.n_features:
        raise _Refuted(f"{_OTHER_DATA}: it has {d} features, not {model.network.n_features}")
    if model.sample_weight is not None and n != len(model.sample_weight):
        raise _Refuted(f"{_OTHER_DATA}: it has {n} rows, not {len(model.sample_weight)}")
    targets = as_vector(y if model.classes is None else _signs(y, model.classes), "y", n)
    scaling = model.scaling or Scaling.identity(d)
    try:
        problem = Problem(
            scaling.transform(rows),
            scaling.transform_target(targets),
            sample_weight=model.sample_weight,
            **asdict(model.settings),
        )
    except ValueError as error:
        raise _Refuted(f"{_OTHER_DATA}: {error}") from error
    if fingerprint(problem) != model.fingerprint:
        raise _Refuted(f"{_OTHER_DATA}: its fingerprint differs")
    return problem


def _signs(y: ArrayLike, classes: tuple[Any, ...]) -> Floats:
    labels = np.asarray(y, dtype=object)
    sign_of = dict(zip(classes, (-1.0, 1.0), strict=True))
    try:
        return np.reshape([sign_of[label] for label in labels.flat], labels.shape)
    except KeyError as error:
        raise _Refuted(f"{_OTHER_DATA}: y holds {error}, and the classes are {classes}") from error


def _check_objective(model: Model, problem: Problem) -> None:
    try:
        actual = problem.objective(model.network)
    except ValueError as error:
        raise _Refuted(f"the network does not belong to the stated problem: {error}") from error
    if actual == model.objective:
        return
    if math.isfinite(actual) and math.isfinite(model.objective):
        # The weights set the allowance, so it is capped: neurons that cancel must not excuse a false claim.
        allowance = min(_forward_rounding(model.network, problem, actual), min(model.tol, 1e-6) / 10)
        if abs(problem.gap(actual, model.objective)) <= _LAST_DIGITS + allowance:
            return
    raise _Refuted(f"the network's objective is {actual!r}, not {model.objective!r}")


def _forward_rounding(network: Network, problem: Problem, objective: float) -> float:
    """How far, as a gap, the objective can move when another machine adds up the predictions."""
    absolute = Network(
        abs(network.hidden),
        abs(network.bias),
        abs(network.output),
        abs(network.intercept),
        abs(network.linear),
    )
    error = (network.width + network.n_features + 4) * 2.0**-52 * absolute.predict(abs(problem.X))
    fitted = network.predict(problem.X)
    above, below = (problem.loss.pointwise(fitted + side * error, problem.y) for side in (1, -1))
    moved = problem.weights @ (np.maximum(above, below) - problem.loss.pointwise(fitted, problem.y))
    return problem.gap(objective + float(moved), objective)


def _check_gap(model: Model, problem: Problem) -> None:
    gap = problem.gap(model.objective, model.lower_bound)
    if not math.isclose(gap, model.gap, rel_tol=_LAST_DIGITS):
        raise _Refuted(f"the objective and the lower bound give a gap of {gap!r}, not {model.gap!r}")
    if model.certified != (model.gap <= model.tol):
        raise _Refuted(f"certified is {model.certified}, with a gap of {gap:.3g} and tol {model.tol:g}")


def _prove_bound(model: Model, problem: Problem, n_jobs: int | None) -> tuple[str, str]:
    certificate = model.certificate
    if certificate.dual.shape != problem.distinct.weight.shape:
        raise _Refuted("the dual vector does not have one value for each distinct row")
    if not certificate.polar_bound >= 0:
        raise _Refuted(f"the polar bound is {certificate.polar_bound}")
    proof = replay(problem, certificate, n_jobs)
    if proof.outcome != "proven":
        return proof.outcome, proof.reason
    if not model.lower_bound <= proof.lower_bound:
        raise _Refuted(
            f"the certificate gives the lower bound {proof.lower_bound!r}, not {model.lower_bound!r}"
        )
    return "proven", (
        f"the network's objective is {model.objective:.9g}, and no network of any width is below "
        f"{model.lower_bound:.9g} (gap {model.gap:.1e}, {'' if model.certified else 'not '}certified "
        f"at tol {model.tol:g})"
    )
