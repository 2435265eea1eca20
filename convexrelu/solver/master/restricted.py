"""The master problem: the best output weights for a finite pool of neurons.

A quadratic loss is one weighted lasso. Any other is a damped Newton iteration whose steps are such
lassos. A decayed intercept is a free column with one extra row, of weight λ, that pulls it to 0.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.network import Network
from ...core.problem import Problem
from ...core.validation import Floats
from ...kernels.budget import Budget
from ...kernels.lanes import padded, padded_zeros
from ..space import Space
from .factored import Factored
from .gram import Compressed

MAX_WIDTH = 4096
_MAX_FACTOR_CELLS = 250_000_000
_MANY_ROWS = 6000


class Point(NamedTuple):
    """As much of a network as its objective depends on."""

    fitted: Floats
    kappa: float
    intercept: float

    def halfway_to(self, other: "Point") -> "Point":
        """The average of the two networks, whose path norm is at most this."""
        fitted, kappa = (self.fitted + other.fitted) / 2, (self.kappa + other.kappa) / 2
        return Point(fitted, kappa, (self.intercept + other.intercept) / 2)


class Master:
    """After `solve`: the first `width` neurons of `pool` are active, and `dual` prices all others.

    The objective is `smooth_part` + λ `kappa`. `energy` is half the lasso's squared residual, and `error`
    is the part of the duality gap that is due to an unfinished Newton iteration.
    """

    def __init__(self, problem: Problem, space: Space, lam: float) -> None:
        self.space, self.rows, self.loss, self.lam = space, problem.distinct, problem.loss, lam
        n = self.n = len(space.Z)
        self.decayed = problem.settings.intercept == "decayed"
        self.max_width = min(MAX_WIDTH, _MAX_FACTOR_CELLS // n)
        self._Z = np.pad(space.Z, ((0, 1), (0, 0))) if self.decayed else space.Z
        self._free_columns = np.ones((n + 1, 1)) if self.decayed else space.design.free_columns
        self._lasso = (
            Compressed(self._Z, self._free_columns, self.max_width) if n >= _MANY_ROWS else self._factored()
        )

        self.pool, self.width, self.dual = space.no_neurons, 0, padded_zeros(n)
        self.smooth_part, self.kappa, self.energy, self.error = math.inf, 0.0, 0.0, 0.0
        # One value, so that Ctrl-C cannot tear it.
        self._solution = self.pool, np.zeros(self._free_columns.shape[1])
        self._floor = float(self.rows.weight @ self.rows.spread)
        self._root_weight, self._target, self._residual = np.zeros((3, len(self._Z)))
        self._point, self._curvature = Point(np.zeros(n), 0.0, 0.0), np.zeros(n)
        self._expand()

    def _factored(self) -> Factored:
        columns = padded(self._Z.T) if self.decayed else self.space.rows.by_column
        return Factored(columns, self._free_columns, self.max_width)

    def start_from(self, neurons: Floats, point: Point) -> None:
        """Begin at a network, before any `solve`."""
        self.pool, self.width, self._point = neurons, min(len(neurons), self.n, self.max_width), point
        if isinstance(self._lasso, Compressed):  # its cost is quadratic in the pool
            self.pool = self.pool[: self.width]

    def offer(self, neurons: Floats) -> None:
        """Replace the inactive part of the pool."""
        self.pool = np.concatenate((self.active, neurons))

    @property
    def active(self) -> Floats:
        return self.pool[: self.width]

    @property
    def objective(self) -> float:
        return self.smooth_part + self.lam * self.kappa

    def misses(self) -> Floats:
        """The lasso's targets less its fitted values."""
        return self._residual[: self.n] / self._root_weight[: self.n]

    def network(self) -> Network:
        (neurons, coefficients), free = self._solution, self._free_columns.shape[1]
        return self.space.to_network(neurons, coefficients[free:], coefficients[:free])

    def solve(self, lam: float, slack: float, budget: Budget) -> None:
        """Solve over the pool until no neuron of it scores above lam · (1 + slack)."""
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
            if self._newton_step():
                break

    def _needs_all_digits(self) -> bool:
        reach = 2 * self.space.design.radius + (0 if self.space.design.free_biases else 1)
        return self.lam < 2e-9 * reach * (reach * self.kappa + np.abs(self.rows.target).max())

    def _reweight(self) -> None:
        self._root_weight[: self.n] = np.sqrt(self.rows.weight * self._curvature)
        self._root_weight[self.n :] = math.sqrt(self.lam)
        self._lasso.reweight(self._root_weight)

    def _expand(self) -> None:
        """Set the lasso to the loss's expansion. Its factors are kept while the curvature changes little."""
        fitted, old = self._point.fitted, self._curvature
        curvature, target = self.loss.expansion(fitted, self.rows.target)
        drift = np.abs(curvature - old) @ self.rows.weight / (curvature @ self.rows.weight)
        if drift > 0.03 or ((curvature > 1.5 * old) | (3 * curvature < old)).any():
            self._curvature = curvature
            self._reweight()
        else:
            target = fitted + (target - fitted) * curvature / old
        self._target[: self.n] = target

    def _solve_lasso(self, slack: float, budget: Budget) -> None:
        target = self._root_weight * self._target
        found = self._lasso.solve(target, self.pool, self.width, self.lam, slack, budget.workers)
        budget.spent += found.work
        self.pool, self.width = found.pool, found.width
        self._solution, self._residual = (self.active, found.coefficients), found.residual
        self.kappa = float(found.coefficients[self._free_columns.shape[1] :].sum())
        self.energy = float(found.residual @ found.residual) / 2
        np.multiply(self._root_weight[: self.n], found.residual[: self.n], out=self.dual[: self.n])

    def _value(self, point: Point) -> float:
        penalty = point.kappa + (point.intercept**2 / 2 if self.decayed else 0.0)
        return (
            float(self.rows.weight @ self.loss.pointwise(point.fitted, self.rows.target)) + self.lam * penalty
        )

    def _newton_error(self, fitted: Floats) -> float:
        """How far the dual vector is from tight at `fitted`, and what moving it into its domain can cost."""
        rows, dual, domain = self.rows, self.dual[: self.n], self.loss.domain(self.rows)
        inside = dual if domain is None else np.clip(dual, *domain)
        slack = rows.weight * self.loss.pointwise(fitted, rows.target) + inside * fitted
        moved = np.abs(dual - inside).sum() * (2 * self.space.design.radius + 1) * self.kappa
        return float((slack - self.loss.dual_terms(inside, rows)[0]).sum() + moved)

    def _newton_step(self) -> bool:
        """Move the expansion point towards the lasso's solution. Returns whether it got there."""
        fitted = self._target[: self.n] - self.misses()
        point = Point(fitted, self.kappa, float(self._solution[1][0]) if self.decayed else 0.0)
        value, limit = self._value(point), self._value(self._point) * (1 + 1e-11)
        self.smooth_part = value - self.lam * self.kappa
        self.error = self._newton_error(fitted)
        halvings = 0
        while value > limit and halvings < 20:
            point = point.halfway_to(self._point)
            value, halvings = self._value(point), halvings + 1
        self._point = point
        return halvings == 0
