"""The losses. Each is one class: the checker's definition, and what solvers and trainers need beside it.

Arrays in capitals have a row for each sample and a column for each output. The solver merges equal rows,
so it passes the mean of their Y as `mean`.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..checker import losses as checked
from .validation import Floats, as_vector

_INSIDE = 1 - 2.0**-40  # keeps a dual value off the edge of its domain, so that rounding has room


class Loss(checked.Loss):
    title: str
    """Its mean, in a report."""
    quadratic = False
    smooth = True
    """Whether it has `derivatives`. The one that is not is piecewise linear."""
    couples_outputs = False
    """Whether its Hessian is diag(h) − hhᵀ, for the curvature h, and not just diag(h)."""
    probabilistic = False
    """Whether its outputs are log-odds."""

    @abstractmethod
    def targets(self, y: Floats) -> Floats:
        """Validated targets, as a `Problem` holds them."""

    def as_columns(self, y: Floats, n_outputs: int | None = None) -> Floats:
        """Y for those targets."""
        return y.reshape(len(y), -1)

    def pointwise(self, fitted: Floats, y: Floats) -> Floats:
        """The loss of each row, for a network's predictions and validated targets."""
        F = fitted.reshape(len(y), -1)
        return self.value(F, self.as_columns(y, F.shape[1]))

    def derivatives(self, F: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient, and the curvature, raised where Newton's method needs that."""
        raise NotImplementedError

    def rough_value(self, F: Floats, Y: Floats) -> Floats:
        """`value`, sooner, with an error that is small beside 1 and not beside itself."""
        return self.value(F, Y)

    def dual_gradient(self, T: Floats, mean: Floats) -> Floats | None:
        """The outputs at which the dual values T are tight; None if those are not unique."""
        return None

    @abstractmethod
    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        """The best dual value for one of several equal rows, given that their mean is T."""

    def clip(self, T: Floats, Y: Floats) -> Floats:
        """Nearby dual values in the dual's domain."""
        return T

    @abstractmethod
    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        """Each row's loss, for tensors."""

    def in_cvxpy(self, cp: Any, fitted: Any, mean: Floats, weights: Floats) -> Any:
        """The weighted loss of one output, up to a constant."""
        raise NotImplementedError


class Squared(checked.Squared, Loss):
    title, quadratic = "mean squared error", True

    def targets(self, y: Floats) -> Floats:
        return y

    def derivatives(self, F: Floats, mean: Floats) -> tuple[Floats, Floats]:
        return (mean - F) * (2 / F.shape[1]), np.full(F.shape, 2 / F.shape[1])

    def dual_gradient(self, T: Floats, mean: Floats) -> Floats:
        return mean - T * (T.shape[1] / 2)

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        return T + (Y - mean) * (2 / T.shape[1])

    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        return (F - Y).square().mean(dim=1)

    def in_cvxpy(self, cp: Any, fitted: Any, mean: Floats, weights: Floats) -> Any:
        return cp.sum_squares(cp.multiply(np.sqrt(weights), fitted - mean))


class _TwoClasses(Loss):
    most = _INSIDE  # of y·t

    def targets(self, y: Floats) -> Floats:
        y = as_vector(y, "y", len(y))
        wrong = np.flatnonzero((y != 1) & (y != (0 if (y == 0).any() else -1)))
        if len(wrong):
            raise ValueError(
                f"a two-class loss needs y in -1, 1 or in 0, 1, but row {wrong[0]} is {y[wrong[0]]:g}; "
                "loss='softmax' takes more classes"
            )
        return np.where(y == 1, 1.0, -1.0)

    def clip(self, T: Floats, Y: Floats) -> Floats:
        return Y * np.clip(Y * T, 0, self.most)

    @staticmethod
    def _hinges(cp: Any, fitted: Any, mean: Floats) -> list[tuple[Any, Floats, Any]]:
        """For each label: its rows, its share of each, and their shortfalls from a margin of 1."""
        found = ((np.flatnonzero(label * mean > -1), label) for label in (1, -1))
        return [
            (at, (1 + label * mean[at]) / 2, cp.pos(1 - label * fitted[at])) for at, label in found if len(at)
        ]


class Logistic(checked.Logistic, _TwoClasses):
    title, probabilistic = "log loss", True

    def derivatives(self, F: Floats, mean: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(-np.abs(F))
        doubt, side = odds / (1 + odds), np.copysign(np.ones_like(F), F)
        descent = (mean - side) / 2 + side * doubt
        return descent, np.maximum(doubt * (1 - doubt), 1e-3 * np.abs(descent) + 1e-12)

    def dual_gradient(self, T: Floats, mean: Floats) -> Floats:
        return np.log(np.maximum((1 + mean) / 2 - T, 1e-12) / np.maximum((1 - mean) / 2 + T, 1e-12))

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        return T + (Y - mean) / 2

    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        return -torch.nn.functional.logsigmoid(Y * F)[:, 0]

    def in_cvxpy(self, cp: Any, fitted: Any, mean: Floats, weights: Floats) -> Any:
        margin = cp.multiply(np.where(mean < 0, -1.0, 1.0), fitted)  # so that the two terms do not cancel
        return weights @ cp.logistic(-margin) + (weights * (1 - np.abs(mean)) / 2) @ margin


class Hinge(checked.Hinge, _TwoClasses):
    title, smooth, most = "hinge loss", False, 1 - 2.0**-34  # most of its dual values are at their limit

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        own = (1 + Y * mean) / 2  # the share of this row's label; the other label takes all that it can
        return Y * np.minimum((Y * T + self.most * (1 - own)) / own, self.most)

    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        return (1 - Y * F).relu()[:, 0]

    def in_cvxpy(self, cp: Any, fitted: Any, mean: Floats, weights: Floats) -> Any:
        return sum((weights[at] * share) @ short for at, share, short in self._hinges(cp, fitted, mean))


class SquaredHinge(checked.SquaredHinge, _TwoClasses):
    title, most = "squared hinge loss", np.inf

    def derivatives(self, F: Floats, mean: Floats) -> tuple[Floats, Floats]:
        descent = (1 + mean) * np.maximum(1 - F, 0) - (1 - mean) * np.maximum(1 + F, 0)
        return descent, np.maximum((1 + mean) * (F < 1) + (1 - mean) * (F > -1), 1e-6)

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        own, t = (1 + Y * mean) / 2, Y * T
        both = 4 * (1 - own) + t  # q, while both labels fall short of their margins
        return Y * np.where(both > 4, t / own, np.maximum(both, 0))

    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        return (1 - Y * F).relu().square()[:, 0]

    def in_cvxpy(self, cp: Any, fitted: Any, mean: Floats, weights: Floats) -> Any:
        return sum(
            (weights[at] * share) @ cp.square(short) for at, share, short in self._hinges(cp, fitted, mean)
        )


class Softmax(checked.Softmax, Loss):
    title, couples_outputs, probabilistic = "log loss", True, True

    def targets(self, y: Floats) -> Floats:
        y = as_vector(y, "y", len(y))
        for row in np.flatnonzero((y != np.round(y)) | (y < 0) | (y >= checked.MOST_OUTPUTS))[:1]:
            raise ValueError(
                f"loss='softmax' needs labels 0, 1, 2, ... below {checked.MOST_OUTPUTS:,}, "
                f"but row {row} is {y[row]:g}"
            )
        return y

    def as_columns(self, y: Floats, n_outputs: int | None = None) -> Floats:
        if n_outputs is not None and y.max() >= n_outputs:
            raise ValueError(f"y has the label {y.max():g}, but there are only {n_outputs} classes")
        return (y[:, None] == np.arange(n_outputs or int(y.max()) + 1)).astype(float)

    def derivatives(self, F: Floats, mean: Floats) -> tuple[Floats, Floats]:
        F = np.asfortranarray(F)  # sums along short rows are slow
        chances = np.exp(F - F.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        descent = np.subtract(mean, chances, order="F")
        chances = np.maximum(chances, 1e-3 * np.abs(descent) + 1e-12)
        return descent, chances / chances.sum(axis=1, keepdims=True)

    def rough_value(self, F: Floats, Y: Floats) -> Floats:
        F = np.asfortranarray(F)
        F = F - F.max(axis=1, keepdims=True)
        return np.log(np.exp(F).sum(axis=1)) - np.einsum("ij,ij->i", F, Y)

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        return T + (Y - mean)

    def clip(self, T: Floats, Y: Floats) -> Floats:
        others = np.maximum(-T, 0) * (1 - Y)
        others /= np.maximum(others.sum(axis=1, keepdims=True) / _INSIDE, 1)
        return Y * others.sum(axis=1, keepdims=True) - others

    def in_torch(self, torch: Any, F: Any, Y: Any) -> Any:
        return -(F.log_softmax(dim=1) * Y).sum(dim=1)


class HardMargin(checked.HardMargin, Hinge):
    """What the hinge becomes in an interpolation."""

    most = np.inf

    def share_out(self, T: Floats, mean: Floats, Y: Floats) -> Floats:
        return T


LOSSES: dict[str, Loss] = {
    "squared": Squared(),
    "logistic": Logistic(),
    "softmax": Softmax(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
}
