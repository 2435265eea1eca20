"""What is minimised: validated data and settings. The checker's `Instance` defines the objective."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..checker import bound, instance
from ..checker.free_terms import FreeTerms, free_terms
from ..checker.instance import Instance, Objective
from ..checker.losses import MOST_OUTPUTS
from .losses import LOSSES, Loss
from .network import Network
from .validation import (
    Floats,
    as_count,
    as_floats,
    as_positive,
    as_training_rows,
    as_vector,
    as_weights,
    check_choice,
    column_names,
    within_range,
)

MAX_SUBSETS = 20_000


def lexicographic_order(X: Floats, *ties: Floats) -> NDArray[np.int64]:
    """The order of the rows of X, and among equal ones, of the `ties`."""
    order = X[:, 0].argsort()
    first = X[order, 0]
    if (first[1:] != first[:-1]).all():
        return order
    # Bytes that sort as the numbers do let one comparison stop at the first column that differs.
    keys = np.column_stack((X, *ties))
    keys += 0.0  # −0 is 0
    bits, positive = keys.view(np.int64), keys >= 0
    np.invert(bits, out=bits, where=~positive)
    np.bitwise_or(bits, np.int64(-(2**63)), out=bits, where=positive)
    if np.little_endian:
        bits.byteswap(inplace=True)
    return np.ascontiguousarray(bits).view(f"V{keys[0].nbytes}").ravel().argsort()


class Distinct(NamedTuple):
    """A problem's distinct rows of positive weight, in lexicographic order."""

    X: Floats
    target: Floats  # the weighted mean of y over the copies; for several classes, of its one-hot rows
    weight: Floats  # sums to 1


@dataclass(frozen=True)
class Settings(instance.Settings):
    """A problem without its data.

    `lam` makes it penalised, `max_norm` constrained, and neither an interpolation. `skip` and
    `free_biases` imply a free intercept.
    """

    def __post_init__(self) -> None:
        check_choice(self.loss, "loss", LOSSES)
        check_choice(self.intercept, "intercept", (None, "free", "decayed"))
        for name in ("skip", "free_biases", "bias"):
            check_choice(getattr(self, name), name, (False, True))
            self.__dict__[name] = bool(getattr(self, name))
        for name, validated in (("lam", as_positive), ("max_norm", as_positive), ("max_inputs", as_count)):
            if getattr(self, name) is not None:
                self.__dict__[name] = validated(getattr(self, name), name)
        if (self.skip or self.free_biases) and self.intercept is None:
            self.__dict__["intercept"] = "free"
        if contradiction := self.contradiction():
            raise ValueError(contradiction)

    @property
    def classifies(self) -> bool:
        return LOSSES[self.loss].classifies


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Problem:
    """Validated data and `Settings`; immutable.

    With L the weighted mean loss and κ the path norm, the objective is

    - penalised: L + (λ/2) Σ (squares of the penalised weights);
    - constrained: L, subject to κ ≤ max_norm;
    - interpolation: κ, subject to meeting each target, or with the hinge loss each margin.
    """

    X: Floats
    y: Floats
    sample_weight: Floats | None
    settings: Settings
    n_outputs: int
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
        chosen, rows = Settings(lam, **settings), as_training_rows(X)
        targets = LOSSES[chosen.loss].targets(_as_targets(y, len(rows)))
        targets.flags.writeable = False
        weights = None if sample_weight is None else as_weights(sample_weight, len(rows))
        self.__dict__.update(X=rows, y=targets, sample_weight=weights, settings=chosen)
        self.__dict__.update(feature_names=column_names(X), n_outputs=self.Y.shape[1])
        if chosen.classifies:
            self._require_every_class()
        d, k = rows.shape[1], chosen.max_inputs
        if k and k < d and (count := math.comb(d, k)) > MAX_SUBSETS:
            raise ValueError(
                f"max_inputs={k} of {d:,} features makes {count:,} subsets, past the limit of "
                f"{MAX_SUBSETS:,}; use a smaller max_inputs, or fewer features"
            )

    def _require_every_class(self) -> None:
        counted = self.Y if self.sample_weight is None else self.Y[self.sample_weight > 0]
        if not np.ptp(counted, axis=0).any():
            raise ValueError(f"y holds only one class; loss={self.settings.loss!r} needs at least two")
        for label in np.flatnonzero(~counted.any(axis=0))[:1]:
            raise ValueError(
                f"class {label} has no rows of any weight; the labels must run from 0 without gaps"
            )

    def __repr__(self) -> str:
        return f"Problem({self.X.shape[0]} x {self.X.shape[1]}, {self.settings})"

    def with_lam(self, lam: float) -> Problem:
        """The penalised problem on the same data, sharing what was derived from it."""
        other, other_instance = copy.copy(self), copy.copy(self.instance)
        settings = replace(self.settings, lam=as_positive(lam, "lam"), max_norm=None)
        other.__dict__.update(settings=settings, instance=other_instance)
        other_instance.__dict__["settings"] = settings
        return other

    @property
    def lam(self) -> float:
        """The penalty's weight; 0 when the problem has no penalty."""
        return self.settings.lam or 0.0

    @property
    def loss(self) -> Loss:
        return LOSSES[self.settings.loss]

    @cached_property
    def Y(self) -> Floats:
        """The targets with a column for each output."""
        return self.loss.as_columns(self.y)

    @cached_property
    def weights(self) -> Floats:
        """The sample weights, scaled to sum to 1."""
        if self.sample_weight is None:
            return np.full(len(self.y), 1 / len(self.y))
        return self.sample_weight / math.fsum(self.sample_weight.tolist())

    @cached_property
    def order(self) -> NDArray[np.int64]:
        """The rows of positive weight, sorted. All else sees only these, so the order given never matters."""
        if self.sample_weight is None:
            return lexicographic_order(self.X, self.y)
        order = lexicographic_order(self.X, self.y, self.sample_weight)
        return order[self.sample_weight[order] > 0]

    @cached_property
    def instance(self) -> Instance:
        weights = np.ones(len(self.order)) if self.sample_weight is None else self.sample_weight[self.order]
        return Instance(self.X.take(self.order, axis=0), self.Y[self.order], weights, self.settings)

    @cached_property
    def free_terms(self) -> FreeTerms:
        with np.errstate(all="ignore"):
            return free_terms(self.instance)

    @cached_property
    def copy_of(self) -> NDArray[np.int64]:
        """Which distinct row each row of `instance` is."""
        starts = self.instance.starts
        return np.arange(len(starts)).repeat(np.concatenate((starts[1:], [len(self.order)])) - starts)

    def merged(self, values: Floats) -> Floats:
        """The weighted mean of each distinct row's `values`, which is exact where they agree."""
        starts = self.instance.starts
        if len(starts) == len(values):
            return values
        weights = self.instance.sample_weight[:, None]
        weights = weights / np.maximum.reduceat(weights, starts)[self.copy_of]
        means = np.add.reduceat(weights * values, starts) / np.add.reduceat(weights, starts)
        return np.clip(means, np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))

    @cached_property
    def distinct(self) -> Distinct:
        """Equal rows merged."""
        rows, starts = self.instance, self.instance.starts
        weight = np.add.reduceat(rows.sample_weight, starts)
        X, weight = (
            rows.X if len(starts) == len(rows.X) else rows.X[starts],
            weight / math.fsum(weight.tolist()),
        )
        return Distinct(X, self.as_outputs(self.merged(rows.Y)), np.maximum(weight, 1e-290))

    def as_outputs(self, columns: Floats) -> Floats:
        """An array whose last axis is the outputs, without that axis if there is only one."""
        return columns[..., 0] if self.n_outputs == 1 else columns

    def require_member(self, network: Network) -> None:
        """Refuse a network that is not one of this problem's."""
        if network.n_features != self.X.shape[1]:
            raise ValueError(f"X has {self.X.shape[1]} features, but the network takes {network.n_features}")
        if network.n_outputs != self.n_outputs:
            raise ValueError(
                f"y calls for {self.n_outputs} output(s), but the network has {network.n_outputs}"
            )
        if misfit := self.settings.misfit(network):
            raise ValueError(misfit)

    def require_cone_program(self, name: str) -> None:
        """Refuse, for the option `name`, what a list of patterns cannot express."""
        if self.n_outputs > 1:
            raise ValueError(
                f"{name} takes one output, not {self.n_outputs} (loss={self.settings.loss!r}); "
                "use fit with method='adaptive'"
            )
        if (self.settings.max_inputs or math.inf) < self.X.shape[1]:
            raise ValueError(f"{name} does not take max_inputs; use fit with method='adaptive'")

    def data_loss(self, network: Network) -> float:
        """L, the weighted mean loss."""
        self.require_member(network)
        return float(self.weights @ self.loss.pointwise(network.predict(self.X), self.y))

    def path_norm(self, network: Network) -> float:
        """κ, which leaves the hidden biases out when they are free."""
        return float(network.output_norms() @ network.neuron_norms(self.settings.free_biases))

    def intercept_penalty(self, intercept: Any) -> float:
        return (
            self.lam / 2 * float(np.sum(np.square(intercept)))
            if self.settings.intercept == "decayed"
            else 0.0
        )

    def enclose_objective(self, network: Network, tol: float = 1e-6) -> Objective:
        """The objective, between limits that are close enough to judge a gap of `tol`."""
        self.require_member(network)
        return self.instance.objective(network, min(tol, 1e-6) / 100)

    def objective(self, network: Network) -> float:
        """The objective of the weights as they are; infinite if they break the constraint."""
        return self.enclose_objective(network).value

    def path_norm_objective(self, network: Network) -> float:
        """L + λκ: the least penalised objective that rescaling the network's neurons can reach."""
        penalty = self.lam * self.path_norm(network) + self.intercept_penalty(network.intercept)
        return self.data_loss(network) + penalty

    def without_neurons(self) -> Network:
        """The network of free terms alone: the best such for a regression, and otherwise zero."""
        hidden, bias, *rest = self.free_terms.offset
        output, intercept, linear = map(self.as_outputs, rest)
        return Network(hidden, bias, output, intercept, linear)

    def gap(self, objective: float, lower_bound: float) -> float:
        """(objective − lower_bound) / objective, floored below so that a perfect fit can certify."""
        return bound.gap(self.instance, self.free_terms, objective, lower_bound)


def _as_targets(y: ArrayLike, n: int) -> Floats:
    """One target a row, or several columns of them."""
    targets = as_floats(y, "y")
    if targets.ndim != 2 or targets.shape[1] < 2:
        return within_range(as_vector(targets, "y", n), "y")
    if len(targets) != n or targets.shape[1] > MOST_OUTPUTS:
        raise ValueError(
            f"y must have one row per row of X ({n}), and at most {MOST_OUTPUTS:,} columns, "
            f"but its shape is {targets.shape}"
        )
    return within_range(targets, "y")
