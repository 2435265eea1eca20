"""The restricted master for a smooth loss.

A quadratic loss is one weighted lasso. Any other is a damped Newton iteration whose steps are such lassos.
Arrays have a row for each output, and the lasso reads them flat. A decayed intercept is a free column with
one extra sample, of weight λ, that pulls it to 0.

The softmax's Hessian diag(h) − hhᵀ is RᵀR for R = diag(√h)(I − 1hᵀ). So its lasso sees each sample's
outputs less their mean under h.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.network import Network
from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import padded, padded_zeros
from ..space import Space
from .base import Master
from .factored import Factored
from .gram import Compressed

_MANY_ROWS = 6000


class Point(NamedTuple):
    """As much of a network as its objective depends on."""

    fitted: Floats
    kappa: float
    intercept: Floats | float

    def halfway_to(self, other: Point) -> Point:
        """The average of the two networks, whose path norm is at most this."""
        fitted, kappa = (self.fitted + other.fitted) / 2, (self.kappa + other.kappa) / 2
        return Point(fitted, kappa, (self.intercept + other.intercept) / 2)


class NewtonMaster(Master):
    def __init__(self, space: Space, lam: float) -> None:
        super().__init__(space, lam)
        n, c, problem = self.n, space.c, space.problem
        self._Z = np.pad(space.Z, ((0, 1), (0, 0))) if self.decayed else space.Z
        self._free_columns = np.ones((n + 1, 1)) if self.decayed else space.free_columns
        self._root_weight, self._target, self._residual, self._centring = padded_zeros(4, c, len(self._Z))
        self.shift: Floats | float = 0.0
        """Added to the targets of a quadratic loss."""
        self._Y, self._row_weights = problem.free_terms.targets, problem.instance.weights
        self._floor = 0.0
        if self.loss.quadratic and len(self._Y) > n:
            self._floor = float(self._row_weights @ self.loss.value(space.mean[space.copy_of], self._Y))
        is_large = n >= _MANY_ROWS and c == 1
        self._lasso = (
            Compressed(self._Z, self._free_columns, self.max_width) if is_large else self._factored()
        )
        self._point, self._curvature = Point(np.zeros((c, n)), 0.0, 0.0), np.zeros((c, n))
        self._expand()

    def _factored(self) -> Factored:
        columns = padded(self._Z.T) if self.decayed else self.space.rows.by_column
        # The softmax ignores what is added to all outputs, so one output's free terms stay at 0.
        outputs = self.space.c - (self.loss.couples_outputs and not self.decayed)
        return Factored(columns, self._free_columns, self.space.c, outputs, self.max_width)

    def start_from(self, network: Network) -> None:
        super().start_from(network)
        if isinstance(self._lasso, Compressed):  # its cost is quadratic in the pool
            self.pool = self.active
        if not self.loss.quadratic:  # only Newton's method needs to know where it stands
            problem = self.space.problem
            fitted = network.predict(self.space.X + problem.free_terms.centre * problem.settings.free_biases)
            self._point = Point(fitted.reshape(self.n, -1).T, problem.path_norm(network), network.intercept)

    def misses(self) -> Floats:
        """The lasso's targets less its fitted values."""
        return self._residual[:, : self.n] / self._root_weight[:, : self.n] - self.shift

    def solve(self, lam: float, slack: float, budget: Budget) -> None:
        changed, self.lam = lam != self.lam, lam
        if isinstance(self._lasso, Compressed) and self._needs_all_digits():
            self._lasso = self._factored()
            self._reweight()
        elif changed and self.decayed:
            self._reweight()
        if self.loss.quadratic:
            self._solve_lasso(slack, budget)
            self.smooth_part = self._floor + self.energy
            return
        for _ in range(30):
            self._expand()
            self._solve_lasso(slack, budget)
            if self._newton_step() or budget.out_of_time():
                break
        self.energy *= 2  # the expansion's is only a guess

    def _needs_all_digits(self) -> bool:
        reach = self.space.largest_activation
        return self.lam < 2e-9 * reach * (reach * self.kappa + np.abs(self.space.mean).max())

    def _reweight(self) -> None:
        n = self.n
        self._root_weight[:, :n] = np.sqrt(self.space.weight * self._curvature)
        self._root_weight[:, n : len(self._Z)] = math.sqrt(self.lam)
        if self.loss.couples_outputs:
            self._centring[:, :n] = self._curvature
        self._lasso.reweight(self._root_weight, self._centring)

    def _expand(self) -> None:
        """Set the lasso to the loss's expansion. Its factors are kept while the curvature changes little."""
        fitted, old, weight = self._point.fitted, self._curvature, self.space.weight
        descent, curvature = (part.T for part in self.loss.derivatives(fitted.T, self.space.mean))
        drift = np.sum(np.abs(curvature - old) @ weight) / np.sum(curvature @ weight)
        if drift > 0.03 or ((curvature > 1.5 * old) | (3 * curvature < old)).any():
            self._curvature = curvature
            self._reweight()
        if self.loss.couples_outputs:
            fitted = fitted - (self._curvature * fitted).sum(axis=0)
        self._target[:, : self.n] = fitted + descent / self._curvature

    def _solve_lasso(self, slack: float, budget: Budget) -> None:
        n, c, count = self.n, self.space.c, self._free_columns.shape[1]
        target = self._root_weight * self._target
        if isinstance(self.shift, np.ndarray):
            target[:, :n] += self._root_weight[:, :n] * self.shift
        found = self._lasso.solve(target.ravel(), self.pool, self.width, self.lam, slack, budget)
        self.pool, self.width, self._residual = found.pool, found.width, found.residual.reshape(c, -1)
        free, first = np.zeros((c, count)), len(found.coefficients) - found.width
        free.flat[:first] = found.coefficients[:first]
        if first < free.size:
            free -= free.mean(axis=0)
        self._solution = self.active, found.coefficients[first:], free.T
        self.kappa, self.energy = float(self._solution[1].sum()), float(found.residual @ found.residual) / 2
        dual = np.multiply(self._root_weight[:, :n], self._residual[:, :n], out=self.dual[:, :n])
        if self.loss.couples_outputs:
            dual -= self._curvature * dual.sum(axis=0)

    def _losses(self, fitted: Floats) -> Floats:
        return self.loss.value(fitted.T[self.space.copy_of], self._Y)

    def _penalty(self, point: Point) -> float:
        return self.lam * (
            point.kappa + (float(np.sum(np.square(point.intercept))) / 2 if self.decayed else 0.0)
        )

    def _newton_error(self, fitted: Floats, losses: Floats) -> float:
        """How far the dual vector is from tight at `fitted`, and what moving it into its domain can cost."""
        space, copy_of = self.space, self.space.copy_of
        T = (self.dual[:, : self.n] / space.weight).T[copy_of]
        T = T if len(T) == self.n else self.loss.share_out(T, space.mean[copy_of], self._Y)
        inside = self.loss.clip(T, self._Y)
        slack = inside * fitted.T[copy_of] - self.loss.dual(inside, self._Y)[0]
        slack += np.abs(T - inside) * (space.largest_activation * self.kappa)
        return float(self._row_weights @ (losses + slack.sum(axis=1)))

    def _newton_step(self) -> bool:
        """Move the expansion point towards the lasso's solution. Returns whether it got there."""
        fitted = self._target[:, : self.n] - self.misses()
        point, losses = (
            Point(fitted, self.kappa, self._solution[2][0] if self.decayed else 0.0),
            self._losses(fitted),
        )
        value = float(self._row_weights @ losses) + self._penalty(point)
        limit = (float(self._row_weights @ self._losses(self._point.fitted)) + self._penalty(self._point)) * (
            1 + 1e-11
        )
        self.smooth_part, self.error = value - self.lam * self.kappa, self._newton_error(fitted, losses)
        halvings = 0
        while value > limit and halvings < 20:
            point, halvings = point.halfway_to(self._point), halvings + 1
            value = float(self._row_weights @ self._losses(point.fitted)) + self._penalty(point)
        self._point = point
        return halvings == 0
