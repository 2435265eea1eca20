"""Gradient training beside the proven optimum."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import (
    Floats,
    as_count,
    as_floats,
    as_matrix,
    as_positive,
    as_vector,
    check_choice,
    column_names,
)
from ..fitting.incumbent import reported_bound
from ..fitting.options import split_keywords
from ..fitting.penalised import fit
from ..fitting.result import Fit
from .results import CONVEX, Comparison, Key

if TYPE_CHECKING:
    from .runs import Recipe, Run

OPTIMIZERS = ("sgd", "adam", "lbfgs")

type Rows = tuple[Floats, Floats, Floats | None]  # X, y, sample weights


def compare(
    X: ArrayLike,
    y: ArrayLike,
    lam: float,
    *,
    optimizers: Iterable[str] | str = OPTIMIZERS,
    widths: Iterable[int] | int = (10, 50, 200),
    seeds: Iterable[int] | int = 3,
    steps: int = 1500,
    batch_size: int = 32,
    learning_rates: Mapping[str, float] | None = None,
    X_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    holdout: float | None = None,
    **keywords: Any,
) -> Comparison:
    """Train torch networks on the weight-decay objective, and measure each against its optimum.

    The data is used as given, without scaling.

    Parameters
    ----------
    optimizers, widths, seeds
        One run for each combination. An integer `seeds` is how many.
    steps
        Gradient evaluations per run.
    batch_size
        For "sgd"; "adam" and "lbfgs" use every row.
    learning_rates
        Peak rates by optimizer. The others are searched for at each width, off the clock.
    X_test, y_test, holdout
        Test data, or a share of the rows to set aside at random. `test_error` is the mean loss there.
    **keywords
        As for `fit`, but for `max_inputs`. `n_jobs` also spreads the runs over processes. `time_limit` and
        `effort` limit the convex fit alone, so the call takes longer: only `steps` limits the training.
    """
    from .runs import Recipe, train_all  # first, so that a missing torch is reported before any work

    of_problem, options = split_keywords(keywords)
    whole = Problem(X, y, as_positive(lam, "lam"), **of_problem)
    if (whole.settings.max_inputs or math.inf) < whole.X.shape[1]:
        raise ValueError(
            "compare does not take max_inputs: gradient training cannot choose a neuron's features"
        )
    X_test, y_test = _by_name(X_test, X, "X"), _by_name(y_test, y, "y")
    problem, test = _split(whole, X_test, y_test, holdout, options.seed)
    if test is not None:  # a label that training never sees is refused before any work
        problem.loss.as_columns(test[1], problem.n_outputs)
    steps, batch_size = as_count(steps, "steps"), as_count(batch_size, "batch_size")
    recipes = [Recipe(*key, steps, batch_size) for key in _grid(optimizers, widths, seeds)]
    rates = _given_rates({} if learning_rates is None else learning_rates)
    optimum = _warm_fit(problem, **{name: keywords[name] for name in keywords.keys() - of_problem.keys()})
    trained = (
        {} if optimum.status is Status.INTERRUPTED else train_all(problem, recipes, rates, options.n_jobs)
    )
    return _tabulate(optimum, trained, test)


def _warm_fit(problem: Problem, **options: Any) -> Fit:
    """`fit`, after a brief one has loaded the compiled kernels: no contestant's clock counts start-up."""
    settings: dict[str, Any] = asdict(problem.settings) | {"sample_weight": problem.sample_weight}
    del settings["max_norm"]
    brief = fit(problem.X, problem.y, **settings, prove=False, effort=1e-3)
    return brief if brief.status is Status.INTERRUPTED else fit(problem.X, problem.y, **settings, **options)


def _grid(optimizers: Any, widths: Any, seeds: Any) -> list[Key]:
    seeds = range(as_count(seeds, "seeds")) if isinstance(seeds, Integral) else seeds
    names = _distinct(optimizers, "optimizers")
    for name in names:
        check_choice(name, "optimizers", OPTIMIZERS)
    sizes = [as_count(width, "widths") for width in _distinct(widths, "widths")]
    return list(product(names, sizes, [as_count(seed, "seeds", 0) for seed in _distinct(seeds, "seeds")]))


def _distinct(values: Any, name: str) -> list[Any]:
    listed = [values] if np.isscalar(values) else list(dict.fromkeys(values))
    if not listed:
        raise ValueError(f"{name} is empty")
    return listed


def _given_rates(rates: Any) -> dict[str, float]:
    if not isinstance(rates, Mapping):
        raise TypeError(f"learning_rates must map optimizers to rates, as {{'sgd': 0.1}} does, not {rates!r}")
    for name in rates:
        check_choice(name, "a key of learning_rates", OPTIMIZERS)
    return {name: as_positive(rate, f"learning_rates[{name!r}]") for name, rate in rates.items()}


def _by_name(test: Any, train: Any, name: str) -> Any:
    """A test DataFrame, with its columns as the training one has them."""
    wanted, given = column_names(train), column_names(test)
    if not (wanted and given) or (name == "y" and len(wanted) == 1):
        return test
    if absent := [column for column in wanted if column not in given]:
        raise ValueError(f"{name}_test lacks the columns {absent} of {name}")
    return test[list(wanted)]


def _split(
    problem: Problem, X_test: Any, y_test: Any, holdout: float | None, seed: int
) -> tuple[Problem, Rows | None]:
    """The training problem, and the test rows if there are any."""
    if (X_test is None) != (y_test is None) or (X_test is not None and holdout is not None):
        raise ValueError("give both X_test and y_test, or holdout, or neither")
    X, y, weights = problem.X, problem.y, problem.sample_weight
    if X_test is not None:
        rows = as_matrix(X_test, "X_test")
        if not len(rows) or rows.shape[1] != X.shape[1]:
            raise ValueError(f"X_test must have rows of {X.shape[1]} features, but its shape is {rows.shape}")
        targets = as_floats(y_test, "y_test")
        if y.ndim == 1:
            targets = as_vector(targets, "y_test", len(rows), "row of X_test")
        elif targets.shape != (shape := (len(rows), y.shape[1])):
            raise ValueError(f"y_test must have shape {shape}, not {targets.shape}")
        return problem, (rows, problem.loss.targets(targets), None)
    if holdout is None:
        return problem, None
    order = np.random.default_rng(seed).permutation(np.flatnonzero(problem.weights))
    count = math.ceil(as_positive(holdout, "holdout") * len(order))
    if count >= len(order):
        raise ValueError(f"holdout is a share of the rows, and {holdout} leaves none to train on")
    test, kept = (
        (X[part], y[part], None if weights is None else weights[part]) for part in np.split(order, [count])
    )
    return Problem(*kept[:2], sample_weight=kept[2], **asdict(problem.settings)), test


def _tabulate(optimum: Fit, trained: dict[Recipe, Run], test: Rows | None) -> Comparison:
    ours = np.array([(step, at.seconds, at.objective) for step, at in enumerate(optimum.history)])
    entries = [((r.optimizer, r.width, r.seed), r.learning_rate, *run) for r, run in trained.items()]
    entries.append(((CONVEX, optimum.network.width, 0), math.nan, optimum.network, ours))
    records, curves = [], []
    for key, rate, network, curve in entries:
        labels = dict(zip(("optimizer", "width", "seed"), key, strict=True))
        step, seconds, objective = curve.T
        score = _score(optimum, network, test)
        records.append({**labels, "learning_rate": rate, "seconds": seconds[-1], **score})
        measured = {"step": step.astype(int), "seconds": seconds, "objective": objective}
        curves.append(pd.DataFrame(labels | measured))
    runs, course = pd.DataFrame(records), pd.concat(curves, ignore_index=True)
    # F* lies between the bound and the best network seen, which is a rival's if our fit was cut short.
    best = runs[["objective", "balanced_objective"]].min(axis=None)
    for prefix in ("", "balanced_"):
        runs[f"{prefix}excess"] = _excess(runs[f"{prefix}objective"], best)
        runs[f"{prefix}excess_high"] = _excess(runs[f"{prefix}objective"], optimum.lower_bound)
    course["excess"] = _excess(course["objective"], best)
    networks = {key: network for key, _, network, _ in entries if network is not None}
    return Comparison(optimum, runs, course, networks)


def _score(optimum: Fit, network: Network | None, test: Rows | None) -> dict[str, Any]:
    problem = optimum.problem
    score = {"diverged": network is None, "objective": math.inf, "balanced_objective": math.inf}
    if network is not None:
        balanced = network.balanced(problem.settings.free_biases)
        for name, each in (("objective", network), ("balanced_objective", balanced)):
            objective = problem.enclose_objective(each)
            reported_bound(optimum.lower_bound, objective)  # raises if a rival refutes the proof
            score[name] = objective.value
    if test is not None:
        X, y, weights = test
        losses = np.full(len(y), np.inf) if network is None else problem.loss.pointwise(network.predict(X), y)
        score["test_error"] = np.average(losses, weights=weights)
    return score


def _excess(objectives: pd.Series, optimum: float) -> pd.Series:
    """objective/optimum − 1, where 0/0 is 0."""
    return ((objectives - optimum) / max(optimum, 0.0)).where(objectives != optimum, 0.0)
