"""What is minimised, and the objective of a network, with a bound on its rounding.

A network is f(x) = Σ_j a_j relu(w_j·x + b_j) + x·linear + intercept, with one entry of a_j for each output.
Its path norm is κ = Σ_j ‖a_j‖ ‖(w_j, b_j)‖, without the biases when those are free. With L the weighted
mean loss, the objective is

    penalised:      L + (λ/2) Σ (squares of the penalised weights), which is at least L + λκ;
    constrained:    L, or infinite if κ > max_norm;
    interpolation:  κ, or infinite if a target is missed by over 1e-8 max|y|, or a margin is under 1.

Rounding: each output is known to within some e. The loss is convex, so it is at most its value at the worst
corner of that box, and falls below its computed value by no more than it rises there.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .losses import LOSSES, Band, HardMargin, Loss
from .rounding import TINY, Floats, accurate_dot, exact_sum, gamma

INTERPOLATION_TOLERANCE = 1e-8
_CELLS_AT_ONCE = 1 << 18

type Weights = Any  # `Layers`, or anything else with its fields


@dataclass(frozen=True)
class Settings:
    """`lam` makes a problem penalised, `max_norm` constrained, and neither an interpolation."""

    lam: float | None = None
    max_norm: float | None = None
    loss: str = "squared"
    intercept: str | None = None
    skip: bool = False
    free_biases: bool = False
    bias: bool = True
    max_inputs: int | None = None

    @property
    def kind(self) -> Literal["penalised", "constrained", "interpolation"]:
        if self.lam is not None:
            return "penalised"
        return "interpolation" if self.max_norm is None else "constrained"

    def contradiction(self) -> str | None:
        """Why these settings describe no problem, if they do not."""
        if self.lam is not None and self.max_norm is not None:
            return "give lam or max_norm, not both"
        if (self.skip or self.free_biases) and self.intercept != "free":
            return f"skip and free_biases imply intercept='free', not {self.intercept!r}"
        if self.free_biases and not self.bias:
            return "free_biases=True needs hidden biases, so not bias=False"
        if self.lam is None and self.intercept == "decayed":
            return "intercept='decayed' needs lam; use intercept='free'"
        if self.lam is None and self.loss != "squared" and (self.max_norm, self.loss) != (None, "hinge"):
            takes = "constrained fits take the squared loss, and interpolation takes that or the hinge"
            return f"loss={self.loss!r} needs lam: {takes}"
        return None

    def misfit(self, network: Weights) -> str | None:
        """Why the network is not one of this problem's, if it is not."""
        if self.intercept is None and np.count_nonzero(network.intercept):
            return "the network has an output bias; state intercept='free' or intercept='decayed'"
        if not self.skip and network.linear.any():
            return "the network has a linear term; state skip=True"
        if not self.bias and network.bias.any():
            return "the network has hidden biases, but the problem has bias=False"
        if self.max_inputs and (most := (network.hidden != 0).sum(1).max(initial=0)) > self.max_inputs:
            return f"the network has a neuron that uses {most} features, past max_inputs={self.max_inputs}"
        return None


class Layers(NamedTuple):
    """A network. `hidden` is m × d. With one output, the last three may lack their last axis."""

    hidden: Floats
    bias: Floats
    output: Floats
    intercept: Floats
    linear: Floats


class Objective(NamedTuple):
    """The exact objective lies between `low` and `high`. If they differ much, `value` is `high`."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Instance:
    """Settings with their data: the rows of positive weight."""

    X: Floats
    Y: Floats
    sample_weight: Floats
    settings: Settings

    @cached_property
    def weights(self) -> Floats:
        """ω, which sums to 1: each to within two roundings."""
        return self.sample_weight / exact_sum(self.sample_weight)

    @cached_property
    def starts(self) -> Any:
        """Where each run of equal rows of X begins."""
        return np.flatnonzero(np.append(True, (self.X[1:] != self.X[:-1]).any(axis=1)))

    @cached_property
    def loss(self) -> Loss:
        loss = LOSSES[self.settings.loss]
        if self.settings.kind != "interpolation":
            return loss
        return HardMargin() if loss.classifies else Band(INTERPOLATION_TOLERANCE * np.abs(self.Y).max())

    def objective(self, network: Weights, accuracy: float = 1e-8) -> Objective:
        """The objective, with twice the digits if its relative error would otherwise exceed `accuracy`."""
        with np.errstate(all="ignore"):
            value, error = self._objective(network, False)
            if not error <= accuracy * value and math.isfinite(value):
                value, error = min((value, error), self._objective(network, True), key=lambda pair: pair[1])
        if not math.isfinite(high := value + error):
            return Objective(math.inf, 0.0, math.inf)
        return Objective(value if error <= 1e-8 * value else high, value - error, high)

    def _objective(self, network: Weights, accurately: bool) -> tuple[float, float]:
        """A value, and a bound on its error."""
        settings, loss, c = self.settings, self.loss, self.Y.shape[1]
        F, e = outputs(network, self.X, 0 * self.Y if loss.classifies else self.Y, accurately)
        Y = self.Y if loss.classifies else np.zeros(F.shape)
        e += gamma(8 * c) * (np.abs(F).max(axis=1, keepdims=True) + loss.classifies)
        losses, worst = loss.value(F, Y), loss.value(F + e * loss.uphill(F, Y), Y)
        mean, most = exact_sum(self.weights * losses), exact_sum(self.weights * worst)
        underflow = TINY * (1 + float(worst.max())) if e.any() or F.any() else 0.0
        error = most - mean + gamma(3 * c + 60) * most + underflow

        incoming = network.hidden if settings.free_biases else np.column_stack((network.hidden, network.bias))
        if settings.lam is not None:
            decayed = network.intercept if settings.intercept == "decayed" else 0.0
            parts = np.concatenate((incoming, network.output, decayed), axis=None) * math.sqrt(settings.lam)
            penalty = exact_sum(parts * parts) / 2
            return mean + penalty, error + gamma(8) * (mean + penalty) + TINY * bool(parts.any())
        pairs = zip(incoming.tolist(), network.output.reshape(-1, c).tolist(), strict=True)
        kappa = exact_sum(np.array([math.hypot(*w) * math.hypot(*a) for w, a in pairs]))
        tiny = TINY * (1 + np.abs(network.output).sum() + np.abs(incoming).sum()) if len(incoming) else 0.0
        doubt = gamma(20) * kappa + float(tiny)
        if settings.max_norm is not None:
            return (mean, error) if kappa + doubt <= settings.max_norm else (math.inf, 0.0)
        return kappa + float(losses.max()), doubt + float(worst.max())


def outputs(network: Weights, X: Floats, less: Floats, accurately: bool) -> tuple[Floats, Floats]:
    """f(X) − `less`, and a bound on each entry's error. relu passes its input's error on, or less."""
    (m, d), c = network.hidden.shape, less.shape[1]
    W, b, A, linear = network.hidden, network.bias, network.output.reshape(m, c), network.linear.reshape(d, c)
    F, e = network.intercept - less, np.empty(less.shape)
    step = max(1, _CELLS_AT_ONCE // ((m + 1) * (d + 3 * c) if accurately else m + d))
    slopes, offsets = np.abs(W.T) @ np.abs(A) + np.abs(linear), np.abs(b) @ np.abs(A)
    underflow = TINY * (1 + np.abs(A).sum()) if m or linear.any() else 0.0
    for start in range(0, len(X), step):
        part = slice(start, start + step)
        rows = X[part]
        if not accurately:
            inner = rows @ W.T
            inner += b
            e[part] = gamma(m + d + 6) * (np.abs(F[part]) + np.abs(rows) @ slopes + offsets)
            # relu would hide an overflow to −∞.
            e[part] += underflow * (1 + np.abs(rows).max()) if inner.min(initial=0) > -np.inf else np.inf
            F[part] += np.maximum(inner, 0, out=inner) @ A + rows @ linear
            continue
        Z = np.column_stack((rows, np.ones(len(rows))))
        high, low, doubt = accurate_dot(Z[:, None], np.column_stack((W, b)))
        on = high > 0  # |low| < |high|, or both are 0
        terms = np.hstack((high * on, low * on, Z, less[part]))
        factors = np.vstack((A, A, linear, network.intercept + np.zeros(c), -np.eye(c)))
        F[part], low, error = accurate_dot(terms[:, None], factors.T)
        e[part] = (np.abs(low) + error + doubt @ np.abs(A)) * (1 + gamma(m + 4)) + underflow * doubt.any()
    return F, e
