"""The folds of a cross-validation: which rows each holds out, and one fit scored on them."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import Floats, as_count, as_vector, check_choice
from ..fitting.loop import solve
from ..fitting.penalised import prepare
from ..kernels.clock import paused_clock
from ..models.scaling import OutlierWarning, Scaling
from .importance import feature_importances

type Rows = NDArray[np.intp]

_DEFAULT_FOLDS = 5


def choose_scaling(problem: Problem, scale: bool, rows: Any = slice(None), **keywords: Any) -> Scaling:
    """The scaling that some of a problem's rows call for. Class labels are never scaled."""
    if not scale:
        return Scaling.identity(problem.X.shape[1])
    weights = None if problem.sample_weight is None else problem.sample_weight[rows]
    settings = problem.settings
    keywords |= {
        "scale_target": not settings.classifies,
        "bias": settings.bias,
        "intercept": settings.intercept,
    }
    return Scaling.from_data(problem.X[rows], problem.y[rows], weights, **keywords)


def checked_scales(column_scales: ArrayLike | None, problem: Problem, scale: bool) -> Floats | None:
    check_choice(scale, "scale", (False, True))
    if column_scales is None:
        return None
    if not scale:
        raise ValueError("column_scales multiply the standardised columns, so they need scale=True")
    scales = as_vector(column_scales, "column_scales", problem.X.shape[1], "feature (or level) of X")
    if scales.min() < 0 or not scales.any():
        raise ValueError(f"column_scales must not be negative, nor all zero, but they are {scales}")
    return scales


def scaled_data(scaling: Scaling, X: Floats, y: Floats) -> tuple[Floats, Floats]:
    rows = scaling.transform(X)
    rows.flags.writeable = False  # so that a fit need not copy it
    return rows, scaling.transform_target(y)


def split_rows(problem: Problem, cv: Any, groups: ArrayLike | None, seed: int) -> list[tuple[Rows, Rows]]:
    """Training and held-out rows, none of zero weight, from a count, a splitter or the pairs themselves."""
    every, counted = np.arange(len(problem.y)), problem.weights > 0
    if groups is not None and np.shape(groups) != every.shape:
        raise ValueError(f"groups must have one label per row of X ({len(every)}), not {np.shape(groups)}")
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        n_folds = _DEFAULT_FOLDS if cv is None else as_count(cv, "cv", least=2)
        pairs = _shuffled_folds(problem, n_folds, groups, seed)
    else:
        pairs = cv.split(problem.X, problem.y, groups) if hasattr(cv, "split") else cv
    splits = [(every[train][counted[train]], every[test][counted[test]]) for train, test in pairs]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]
    if not splits:
        raise ValueError(
            "cross-validation needs rows (or groups) both to train on and to hold out, "
            f"and has no such split of these {counted.sum()} sample(s); give lam instead"
        )
    return splits


def require_every_class(
    problem: Problem, splits: list[tuple[Rows, Rows]], classes: Sequence[Any] | None
) -> None:
    """Each fold must train on every class. `classes` are their names, in the order of the labels."""
    labels, counted = np.maximum(problem.y, 0).astype(int), problem.weights > 0
    for train, _ in splits:
        for label in np.flatnonzero(
            np.bincount(labels[train], minlength=max(problem.n_outputs, 2)) == 0
        ).tolist():
            unnamed = "the negative class" if problem.n_outputs == 1 and not label else f"class {label}"
            name = unnamed if classes is None else f"class {classes[label]!r}"
            raise ValueError(
                f"{name} is too small to cross-validate: "
                f"one fold trains on none of its {np.sum(labels[counted] == label)} row(s); "
                "merge it with another class, choose other folds, or give lam instead"
            )


def _shuffled_folds(
    problem: Problem, n_folds: int, groups: ArrayLike | None, seed: int
) -> list[tuple[Rows, Rows]]:
    """Up to `n_folds` folds of the rows that have weight, stratified for classes, with groups whole."""
    with paused_clock():
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    rows, stratify = np.flatnonzero(problem.weights), problem.settings.classifies
    labels = problem.y[rows] if stratify else np.zeros(len(rows))
    n_folds = min(n_folds, int(np.unique_counts(labels).counts.max()))
    splitter, group_of_row = StratifiedKFold if stratify else KFold, None
    if groups is not None:
        names, group_of_row = np.unique(np.asarray(groups)[rows], return_inverse=True)
        splitter, n_folds = StratifiedGroupKFold if stratify else GroupKFold, min(n_folds, len(names))
    if n_folds < 2:
        return []
    pairs = splitter(n_folds, shuffle=True, random_state=seed % 2**32).split(rows, labels, group_of_row)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # left to `require_every_class`
        return [(rows[train], rows[test]) for train, test in pairs]


class FoldFit(NamedTuple):
    """One fold's fit at one λ. Errors are mean losses."""

    network: Network
    status: Status
    importances: Floats
    error: float
    training_error: float  # for the squared loss, without what repeated rows make unavoidable


@dataclass(frozen=True)
class Fold:
    """One split. Its scaling has seen the training rows only."""

    problem: Problem
    train: Rows
    test: Rows
    scaling: Scaling

    @classmethod
    def scaled(
        cls, problem: Problem, train: Rows, test: Rows, scale: bool, column_scales: Floats | None
    ) -> Fold:
        with warnings.catch_warnings(action="ignore", category=OutlierWarning):  # left to the final fit
            return cls(
                problem, train, test, choose_scaling(problem, scale, train, column_scales=column_scales)
            )

    def fit(self, lam: float, start: Network | None, keywords: dict[str, Any]) -> FoldFit:
        problem, scaling = self.problem, self.scaling
        X, y = scaled_data(scaling, problem.X[self.train], problem.y[self.train])
        weights = None if problem.sample_weight is None else problem.sample_weight[self.train]
        try:
            result = solve(*prepare(X, y, keywords | {"sample_weight": weights}, lam=lam), start)
        except ValueError as error:
            raise ValueError(f"on the training rows of one fold, {error}; or give lam instead") from error
        network, seen = result.network, result.problem
        held_out = network.predict(scaling.transform(problem.X[self.test]))
        return FoldFit(
            network,
            result.status,
            feature_importances(result),
            self._error(held_out, problem.y[self.test], problem.weights[self.test]),
            self._training_error(network, seen),
        )

    def _training_error(self, network: Network, seen: Problem) -> float:
        if seen.settings.classifies:
            return seen.data_loss(network)
        X, target, weight = seen.distinct
        return self._error(network.predict(X), self.scaling.restore_target(target), weight)

    def _error(self, outputs: Floats, y: Floats, weights: Floats) -> float:
        # Several targets have no unit in common, and the one with the largest numbers must not set λ alone.
        if self.problem.n_outputs > 1:
            losses = self.problem.loss.pointwise(outputs, self.scaling.transform_target(y))
        else:
            losses = self.problem.loss.pointwise(self.scaling.restore_target(outputs), y)
        return float(np.average(losses, weights=weights))
