"""Check every claim of a `Model` against the data, trusting nothing that it stores."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checker.archive import write_records
from ..checker.claim import check
from ..checker.instance import Objective
from ..checker.rounding import Failure, Record
from ..core.duals import lower_bound, row_dual
from ..core.problem import Problem
from ..core.validation import Floats, check_choice
from ..core.wording import describe
from ..fitting.options import Options
from ..kernels.budget import EFFORT, Budget
from ..kernels.clock import Deadline, clock
from ..search.certificate import Certificate
from ..search.replay import RefutedError, UnfinishedError, replay, work_allowed
from .columns import targets_by_name
from .files import atomic_file
from .levels import match_levels
from .model import Model, ModelSet, fingerprint

MOST_EFFORT = 20
"""The counted work that `verify` spends without a `time_limit`, whatever the file asks for."""

_LAST_DIGITS = 1e-12  # relative; two machines' sums of positive terms agree to this
_OTHER_DATA = "this is not the data that the model was fitted to"


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is truthy only when `valid`.

    `outcome` is "proven", "refuted" (a claim is false, or does not follow from the certificate) or
    "unfinished" (the work or time allowed did not settle it). `reason` starts with that word.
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


def verify(
    model: Model | ModelSet,
    X: Any,
    y: ArrayLike,
    *,
    quick: bool = False,
    proof: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> Verification:
    """Recompute the model's objective on (X, y), and prove its lower bound again.

    X and y are the training data in the user's units, with labels for a classifier. The rows may come in
    any order, unless the model has sample weights. A `ModelSet` is proven if each of its models is.

    Parameters
    ----------
    quick
        Trust the search's own checks. By default its choices stream through the independent checker.
    proof
        Also write them to this zip file, if they prove the claim. The file holds the scaled data.
        A `ModelSet` writes one for each model: "proof.zip" becomes "proof-0.zip", "proof-1.zip" and so on.
    time_limit
        Seconds, compilation excluded. Without one, the search stops after some ten minutes of counted work.
    """
    if not isinstance(model, Model | ModelSet):
        raise TypeError(f"model must be a Model (see load and Model.from_fit), not {type(model).__name__}")
    check_choice(quick, "quick", (False, True))
    if quick and proof is not None:
        raise ValueError("a proof file needs the checker, so give proof or quick=True, not both")
    Options(n_jobs=n_jobs, time_limit=time_limit)  # which validates them
    if isinstance(model, ModelSet):
        return _verify_each(model, X, y, proof, Deadline(time_limit), quick=quick, n_jobs=n_jobs)
    work = min(work_allowed(model.certificate), math.inf if time_limit else MOST_EFFORT * EFFORT)
    budget = Budget(work, n_jobs=n_jobs, deadline=clock() + (time_limit or math.inf))
    try:
        with np.errstate(all="ignore"):
            problem = rebuild_problem(model, model.features(X), y)
            objective = _check_objective(model, problem)
            certificate = _check_bound(model, problem, objective)
            try:
                _prove(_records(model, problem, objective, certificate, budget, not quick), quick, proof)
            except RefutedError:
                if certificate.polar_bound < model.certificate.polar_bound:  # P had no such room
                    raise _bound_too_high(model, problem) from None
                raise
    except RefutedError as refutation:
        return Verification("refuted", f"refuted: {refutation}")
    except (UnfinishedError, Failure) as error:
        was_cut_short = budget.out_of_time() or work < work_allowed(model.certificate)
        more = "; a longer time_limit allows more" * was_cut_short
        return Verification("unfinished", f"unfinished: {error}{more}")
    how = "searched again" if quick else "confirmed by the checker"
    scaled = "the data as given" if model.scaling is None else "the data scaled as the model says"
    kind = "network" if model.settings.bias and not model.settings.max_inputs else "network of this kind and"
    return Verification(
        "proven",
        f"proven: the network's objective is {model.objective:.9g}, and no {kind} of any width is below "
        f"{model.lower_bound:.9g} (gap {model.gap:.1e}, {'' if model.certified else 'not '}certified "
        f"at tol {model.tol:g}; {how}). The problem, on {scaled}: {describe(problem)}",
    )


def _verify_each(
    several: ModelSet, X: Any, y: ArrayLike, proof: Any, deadline: Deadline, **options: Any
) -> Verification:
    rows, count = several.models[0].features(X), len(several.models)
    if several.classes:
        own = match_levels(np.asarray(y, dtype=object).ravel(), several.classes)
        columns = [np.array(m.classes, dtype=object)[(own == k) * 1] for k, m in enumerate(several.models)]
    elif (targets := targets_by_name(y, several.targets)).shape[1:] == (count,):
        columns = list(targets.T)
    else:
        raise ValueError(f"y must have one column for each model ({count}), but its shape is {np.shape(y)}")
    found = []
    for k, (model, column) in enumerate(zip(several.models, columns, strict=True)):
        path = proof and Path(proof).with_stem(f"{Path(proof).stem}-{k}")
        seconds = deadline.share(1 / (count - k))
        found.append(verify(model, rows, column, proof=path, time_limit=seconds, **options))
    worst = min((each.outcome for each in found), key=("refuted", "unfinished", "proven").index)
    names = several.classes or several.targets or range(count)
    lines = "".join(f"\n{name!r}: {each}" for name, each in zip(names, found, strict=True))
    return Verification(worst, f"{worst}: {sum(map(bool, found))} of {count} networks verify{lines}")


def rebuild_problem(model: Model, rows: Floats, y: ArrayLike) -> Problem:
    """The problem that the model was fitted to; `RefutedError` if this is other data."""
    (n, d), c = rows.shape, model.network.n_outputs
    if d != model.network.n_features:
        raise RefutedError(f"{_OTHER_DATA}: it has {d} features, not {model.network.n_features}")
    if model.sample_weight is not None and n != len(model.sample_weight):
        raise RefutedError(f"{_OTHER_DATA}: it has {n} rows, not {len(model.sample_weight)}")
    targets = targets_by_name(y, model.targets) if model.classes is None else _labels(y, model)
    if targets.shape[:1] != (n,):
        raise ValueError(f"y must have one value per row of X ({n}), but its shape is {targets.shape}")
    if not model.settings.classifies and targets.size != n * c:
        raise RefutedError(f"{_OTHER_DATA}: it has {targets.size // n} targets, not {c}")
    try:
        data = model.units.transform(rows), model.units.transform_target(targets)
        problem = Problem(*data, sample_weight=model.sample_weight, **asdict(model.settings))
    except ValueError as error:
        raise RefutedError(f"{_OTHER_DATA}: {error}") from error
    if fingerprint(problem) == model.fingerprint:
        return problem
    with contextlib.suppress(ValueError):
        actual = problem.objective(model.network)
        if math.isfinite(actual) and math.isclose(actual, model.objective, rel_tol=1e-11):
            raise RefutedError(
                f"{_OTHER_DATA}, but the objective agrees, so it seems to differ only in its last digits. "
                "Readers round differently; use pandas.read_csv(..., float_precision='round_trip')"
            )
    raise RefutedError(f"{_OTHER_DATA}: its fingerprint differs")


def _labels(y: ArrayLike, model: Model) -> Floats:
    """The labels as the model's loss takes them."""
    labels, classes = np.asarray(y, dtype=object), model.classes or ()
    numbers = match_levels(labels.ravel(), classes)
    if model.sample_weight is not None and model.sample_weight.shape == numbers.shape:
        numbers[(numbers < 0) & (model.sample_weight == 0)] = 0  # a label without any weight is no class
    for row in np.flatnonzero(numbers < 0)[:1]:
        raise RefutedError(f"{_OTHER_DATA}: y holds {labels.flat[row]!r}, and the classes are {classes}")
    return np.reshape(numbers if model.network.n_outputs > 1 else 2.0 * numbers - 1, labels.shape)


def _check_objective(model: Model, problem: Problem) -> Objective:
    """Every check here and below is written so that a NaN fails it."""
    try:
        actual = problem.enclose_objective(model.network, model.tol)
    except ValueError as error:
        raise RefutedError(f"the network does not belong to the stated problem: {error}") from error
    # Weights that cancel could make the rounding as large as they like, so it is capped.
    rough = problem.instance.objective(model.network, math.inf)
    cap = min(model.tol, 1e-6) / 10 * actual.value
    rounding = min(rough.high - rough.low, cap) + _LAST_DIGITS * actual.value
    if not (
        actual.value == model.objective
        or actual.low - rounding <= model.objective <= actual.high + rounding < math.inf
    ):
        raise RefutedError(f"the network's objective is {actual.value!r}, not {model.objective!r}")
    return actual


def _check_bound(model: Model, problem: Problem, objective: Objective) -> Certificate:
    """The certificate, with the polar bound that must be proven for the model's claims to follow."""
    certificate, claimed = model.certificate, model.lower_bound
    if not claimed <= min(model.objective, objective.high):
        raise RefutedError(
            f"the lower bound {claimed!r} is above the network's own objective {model.objective!r}"
        )
    if not math.isclose(gap := problem.gap(model.objective, claimed), model.gap, rel_tol=1e-9):
        raise RefutedError(f"the objective and the lower bound give a gap of {gap!r}, not {model.gap!r}")
    if model.certified != (model.gap <= model.tol):
        raise RefutedError(f"certified is {model.certified}, with a gap of {gap:.3g} and tol {model.tol:g}")
    if certificate.dual.shape != problem.distinct.target.shape:
        raise RefutedError("the dual vector does not have one value for each distinct row")
    if not (
        0 <= certificate.polar_bound < math.inf
        and np.abs(certificate.dual).max() < 1e190
        and certificate.coarseness >= 0
    ):
        raise RefutedError("the certificate's numbers are out of range")
    # A bound that was derived with other allowances may need some of the room that its P left.
    for share in (1.0, *(1 - 10.0 ** np.arange(-13, -6.4, 0.5))):
        polar = certificate.polar_bound * float(share)
        if (proven := lower_bound(problem, certificate.dual, polar)) >= claimed:
            break
    else:
        raise _bound_too_high(model, problem)
    if model.certified and not problem.gap(objective.high, proven) <= model.tol:
        highest = problem.instance.objective(model.network, 0.0).high
        if not (gap := problem.gap(highest, proven)) <= model.tol:
            raise RefutedError(f"the gap of the exact objective may be {gap:.3g}, above tol {model.tol:g}")
    return replace(certificate, polar_bound=polar)


def _bound_too_high(model: Model, problem: Problem) -> RefutedError:
    most = lower_bound(problem, model.certificate.dual, model.certificate.polar_bound)
    note = " (release 0.1.0 bounded networks that miss no target at all, not those within 1e-8; refit)"
    return RefutedError(
        f"the certificate gives the lower bound {most!r}, not {model.lower_bound!r}"
        + note * (problem.settings.kind == "interpolation")
    )


def _records(
    model: Model, problem: Problem, objective: Objective, certificate: Certificate, budget: Budget, logs: bool
) -> Iterator[Record]:
    """The claim, as `checker.claim` reads it, and then its proof."""
    rows, network, c = problem.instance, model.network, problem.n_outputs
    dual = certificate.dual.reshape(-1, c)
    yield {
        "X": rows.X,
        "Y": rows.Y,
        "sample_weight": rows.sample_weight,
        "settings": json.dumps(asdict(model.settings)),
        "hidden": network.hidden,
        "bias": network.bias,
        **{name: np.reshape(getattr(network, name), (-1, c)) for name in ("output", "linear")},
        "intercept": np.reshape(network.intercept, c),
        "dual": dual,
        "row_dual": row_dual(problem, dual),
        "polar_bound": certificate.polar_bound,
        # Another machine rounds differently.
        "objective": objective.high + (objective.high - objective.low) / 4,
        "lower_bound": model.lower_bound,
    }
    for record in replay(problem, certificate, budget, logs):
        if budget.out_of_time():
            raise UnfinishedError("the time ran out")
        yield record


def _prove(records: Iterator[Record], quick: bool, proof: str | os.PathLike[str] | None) -> None:
    if quick:
        for _ in records:
            pass
    elif proof is None:
        check(records)
    else:
        with atomic_file(proof) as file, contextlib.closing(write_records(file, records)) as written:
            check(written)
