"""What is minimised. Everything else asks a `Problem` for its objective."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .losses import LOSSES, Distinct, Loss
from .network import Network
from .validation import (
    Floats,
    as_positive,
    as_training_rows,
    as_vector,
    as_weights,
    check_choice,
    column_names,
    within_range,
)

Kind = Literal["penalised", "constrained", "interpolation"]

GAP_FLOOR = 1e-14
"""The gap's denominator is at least this share of the zero network's objective."""

INTERPOLATION_TOLERANCE = 1e-8
"""An interpolant may miss a target by this share of the largest |y|."""


def group_equal_rows(X: Floats, *ties: Floats) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The lexicographic order of the rows, and which in that order differ from the one before."""
    order = X[:, 0].argsort()
    first = X[order, 0]
    if (first[1:] != first[:-1]).all():  # only ties need a sort by every column, which is far slower
        return order, np.ones(len(X), dtype=bool)
    order = np.lexsort((*ties, *X.T[::-1]))
    rows = X[order]
    return order, np.concatenate(([True], (rows[1:] != rows[:-1]).any(axis=1)))


@dataclass(frozen=True)
class Settings:
    """A problem without its data.

    `lam` makes it penalised, `max_norm` constrained, and neither an interpolation. `skip` and
    `free_biases` imply a free intercept.
    """

    lam: float | None = None
    max_norm: float | None = None
    loss: str = "squared"
    intercept: str | None = None
    skip: bool = False
    free_biases: bool = False

    def __post_init__(self) -> None:
        check_choice(self.loss, "loss", LOSSES)
        check_choice(self.intercept, "intercept", (None, "free", "decayed"))
        for name in ("skip", "free_biases"):
            check_choice(getattr(self, name), name, (False, True))
            self.__dict__[name] = bool(getattr(self, name))
        for name in ("lam", "max_norm"):
            if getattr(self, name) is not None:
                self.__dict__[name] = as_positive(getattr(self, name), name)
        if self.lam is not None and self.max_norm is not None:
            raise ValueError("give lam or max_norm, not both")
        if self.skip or self.free_biases:
            if self.intercept == "decayed":
                raise ValueError("skip and free_biases imply intercept='free', not 'decayed'")
            self.__dict__["intercept"] = "free"
        if self.lam is None and self.intercept == "decayed":
            raise ValueError("intercept='decayed' needs lam; use intercept='free'")
        if self.lam is None and self.loss != "squared":
            raise ValueError(
                f"loss={self.loss!r} needs lam: constrained fits and interpolation are squared-loss"
            )

    @property
    def classifies(self) -> bool:
        return LOSSES[self.loss].classifies

    @property
    def kind(self) -> Kind:
        if self.lam is not None:
            return "penalised"
        return "interpolation" if self.max_norm is None else "constrained"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Problem:
    """Validated data and `Settings`; immutable.

    With L the weighted mean loss and κ the path norm, the objective is

    - penalised: L + (λ/2) Σ (squares of the penalised weights);
    - constrained: L, subject to κ ≤ max_norm;
    - interpolation: κ, subject to f(x_i) = y_i.
    """

    X: Floats
    y: Floats
    sample_weight: Floats | None
    settings: Settings
    feature_names: tuple[str, ...] | None
    """The names of X's columns, if it was a DataFrame whose columns have distinct text names."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        lam: float | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        **settings: Any,
    ) -> None:
        chosen = Settings(lam, **settings)
        rows = as_training_rows(X)
        targets = LOSSES[chosen.loss].targets(within_range(as_vector(y, "y", len(rows)), "y"))
        targets.flags.writeable = False
        weights = None if sample_weight is None else as_weights(sample_weight, len(rows))
        self.__dict__.update(X=rows, y=targets, sample_weight=weights, settings=chosen)
        self.__dict__["feature_names"] = column_names(X)
        if chosen.loss == "logistic" and np.ptp(targets[self.weights > 0]) == 0:
            raise ValueError("y holds only one class; the logistic loss needs both")

    def __repr__(self) -> str:
        return f"Problem({self.X.shape[0]} x {self.X.shape[1]}, {self.settings})"

    def with_lam(self, lam: float) -> "Problem":
        """The penalised problem on the same data, sharing what was derived from it."""
        other = copy.copy(self)
        other.__dict__["settings"] = replace(self.settings, lam=as_positive(lam, "lam"), max_norm=None)
        return other

    def with_rows(self, rows: Distinct) -> "Problem":
        """A stand-in for the solver, which reads only `distinct`."""
        other = copy.copy(self)
        other.__dict__["distinct"] = rows
        return other

    @property
    def lam(self) -> float:
        """The penalty's weight; 0 when the problem has no penalty."""
        return self.settings.lam or 0.0

    @property
    def loss(self) -> Loss:
        return LOSSES[self.settings.loss]

    @cached_property
    def weights(self) -> Floats:
        """The sample weights, scaled to sum to 1."""
        if self.sample_weight is None:
            return np.full(len(self.y), 1 / len(self.y))
        return self.sample_weight / math.fsum(self.sample_weight)

    @cached_property
    def distinct(self) -> Distinct:
        """Equal rows merged. The solver and the proof see only this, so row order never matters."""
        kept = np.flatnonzero(self.weights > 1e-300)
        order, is_first = group_equal_rows(self.X[kept], self.y[kept])
        order = kept[order]
        y, weights = self.y[order], np.ones(len(order))
        if self.sample_weight is not None:
            # Not yet normalised, so that whole weights equal repeats to the bit.
            weights = np.ldexp(self.sample_weight[order], -math.frexp(self.sample_weight.max())[1])
        first, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        weight = np.add.reduceat(weights, first)
        target = np.add.reduceat(weights * y, first) / weight
        target = np.clip(target, y[first], np.maximum.reduceat(y, first))  # exact when the copies agree
        spread = np.add.reduceat(weights * (y - target[group]) ** 2, first) / weight
        shares, copies = weight / math.fsum(weight.tolist()), np.bincount(group).astype(float)
        return Distinct(self.X[order[first]], target, shares, spread, copies)

    def data_loss(self, network: Network) -> float:
        """L, the weighted mean loss."""
        if network.intercept and self.settings.intercept is None:
            raise ValueError("the network has an output bias; state intercept='free' or intercept='decayed'")
        if network.linear.any() and not self.settings.skip:
            raise ValueError("the network has a linear term; state skip=True")
        return float(self.weights @ self.loss.pointwise(network.predict(self.X), self.y))

    def path_norm(self, network: Network) -> float:
        """κ, which leaves the hidden biases out when they are free."""
        return float(np.abs(network.output) @ network.neuron_norms(self.settings.free_biases))

    def intercept_penalty(self, intercept: float) -> float:
        return self.lam / 2 * intercept**2 if self.settings.intercept == "decayed" else 0.0

    def objective(self, network: Network) -> float:
        """The objective of the weights as they are; infinite if they break the constraint."""
        loss, limit = self.data_loss(network), self.settings.max_norm
        if self.settings.kind == "penalised":
            norms = network.neuron_norms(self.settings.free_biases)
            squares = float(norms @ norms + network.output @ network.output)
            return loss + self.lam / 2 * squares + self.intercept_penalty(network.intercept)
        if limit is not None:
            return loss if self.path_norm(network) <= limit else math.inf
        counted = self.weights > 0
        misses = np.abs(network.predict(self.X) - self.y)[counted]
        meets = misses.max() <= INTERPOLATION_TOLERANCE * np.abs(self.y[counted]).max()
        return self.path_norm(network) if meets else math.inf

    def path_norm_objective(self, network: Network) -> float:
        """L + λκ: the least penalised objective that rescaling the network's neurons can reach."""
        penalty = self.lam * self.path_norm(network) + self.intercept_penalty(network.intercept)
        return self.data_loss(network) + penalty

    @cached_property
    def zero_loss(self) -> float:
        """L for the network that outputs 0."""
        return float(self.weights @ self.loss.pointwise(np.zeros(len(self.y)), self.y))

    def gap(self, objective: float, lower_bound: float) -> float:
        """(objective − lower_bound) / objective, floored below so that a perfect fit can certify."""
        if objective == math.inf:
            return 1.0
        floor = 0.0 if self.settings.kind == "interpolation" else GAP_FLOOR * self.zero_loss
        return (objective - lower_bound) / max(objective, floor) if objective != lower_bound else 0.0
