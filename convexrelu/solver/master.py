"""The master problem: the best output weights for a finite pool of neurons.

A quadratic loss is one weighted lasso. Any other is a damped Newton iteration whose steps are such
lassos. A decayed intercept is a free column with one extra row, of weight λ, that pulls it to 0.
"""

import numpy as np

from ..budget import Budget
from ..checks import Floats
from ..compiled.lanes import padded
from ..network import Network
from ..problem import Problem
from .lasso import Lasso, solve_lasso
from .space import Space

MAX_WIDTH = 4096
_MAX_FACTOR_CELLS = 250_000_000


class Master:
    """After `solve`: the first `width` neurons of `pool` are active, and `dual` prices all others."""

    def __init__(self, problem: Problem, space: Space, lam: float) -> None:
        self.space, self.rows, self.loss, self.lam = space, problem.distinct, problem.loss, lam
        n = self.n = len(space.Z)
        self.decayed = problem.settings.intercept == "decayed"
        self.free_columns = np.ones((n + 1, 1)) if self.decayed else space.design.free_columns
        self.free = self.free_columns.shape[1]
        self.max_width = min(MAX_WIDTH, _MAX_FACTOR_CELLS // n)
        columns = padded(np.pad(space.Z.T, ((0, 0), (0, 1)))) if self.decayed else space.rows.by_column
        self.lasso = Lasso.empty(columns, self.free + min(n, 100) + 2)
        self.pool, self.width = space.no_neurons, 0
        self.floor = float(self.rows.weight @ self.rows.spread) if self.loss.quadratic else 0.0
        self.error = 0.0  # how much of the duality gap is due to an unfinished Newton iteration
        self._point, self._point_norm, self._point_intercept = np.zeros(n), 0.0, 0.0
        self._curvature = np.zeros(n)
        self._expand()

    def start_from(self, neurons: Floats, fitted: Floats, kappa: float, intercept: float) -> None:
        """Begin at a network with these neurons, fitted values, path norm and intercept."""
        self.pool, self.width = neurons, min(len(neurons), self.n, self.max_width)
        self._point, self._point_norm, self._point_intercept = fitted, kappa, intercept
        self._expand()

    def offer(self, neurons: Floats) -> None:
        """Replace the inactive part of the pool."""
        self.pool = np.concatenate((self.pool[: self.width], neurons))

    @property
    def active(self) -> Floats:
        return self.pool[: self.width]

    @property
    def coefficients(self) -> Floats:
        return self.lasso.coefficients[self.free : self.free + self.width]

    @property
    def objective(self) -> float:
        return self.smooth_part + self.lam * self.kappa

    def misses(self) -> Floats:
        """The lasso's targets less its fitted values."""
        return self.lasso.residual[: self.n] / self.lasso.root_weight[: self.n]

    def network(self) -> Network:
        return self.space.to_network(self.active, self.coefficients, self.lasso.coefficients[: self.free])

    def solve(self, lam: float, slack: float, budget: Budget) -> None:
        """Solve over the pool until no neuron of it scores above lam · (1 + slack)."""
        if lam != self.lam:
            self.lam = lam
            if self.decayed:
                self._factor_free_columns()
        if self.loss.quadratic:
            self._solve_lasso(slack, budget)
            self.smooth_part = self.floor + self.energy
            return
        for _ in range(30):
            self._expand()
            self._solve_lasso(slack, budget)
            if self._newton_step():
                break

    def _expand(self) -> None:
        """Set the lasso to the loss's expansion. The factors are kept while the curvature changes little."""
        curvature, target = self.loss.expansion(self._point, self.rows.target)
        if (
            np.abs(curvature - self._curvature).dot(self.rows.weight) > 0.03 * curvature.dot(self.rows.weight)
            or ((curvature > 1.5 * self._curvature) | (3 * curvature < self._curvature)).any()
        ):
            self._curvature = curvature
            self.lasso.root_weight[: self.n] = np.sqrt(self.rows.weight * curvature)
            self._factor_free_columns()
        elif not self.loss.quadratic:
            target = self._point + (target - self._point) * curvature / self._curvature
        self._target = target
        self.lasso.target[: self.n] = self.lasso.root_weight[: self.n] * target

    def _factor_free_columns(self) -> None:
        lasso, free, length = self.lasso, self.free, len(self.free_columns)
        lasso.sizes[:] = free
        if self.decayed:
            lasso.root_weight[self.n] = np.sqrt(self.lam)
        if free:
            Q, lasso.R[:free, :free] = np.linalg.qr(self.free_columns * lasso.root_weight[:length, None])
            lasso.Q[:free, :length] = Q.T

    def _solve_lasso(self, slack: float, budget: Budget) -> None:
        while True:
            lasso = self.lasso
            passes = solve_lasso(lasso, self.pool, np.empty(len(self.pool)), self.width, self.lam, slack)
            budget.spent += 20_000 + passes * (4 + self.n // 10)
            size, room = int(lasso.sizes[1]), len(lasso.Q) - 1
            self.width, members = size - self.free, lasso.members[self.free : size]
            inactive = np.ones(len(self.pool), dtype=bool)
            inactive[members] = False
            self.pool = np.concatenate((self.pool[members], self.pool[inactive]))
            if size < room - 1 or room > self.n or self.width >= self.max_width:
                break
            self.lasso = lasso.grown(min(2 * room, self.n + 2, self.free + self.max_width + 2) + 1)
        self.kappa = float(self.coefficients.sum())
        self.energy = float(lasso.residual @ lasso.residual) / 2
        self.dual = lasso.root_weight * lasso.residual
        self.dual = self.dual[: len(self.space.rows.lengths)]
        self.dual[self.n :] = 0

    def _value(self, fitted: Floats, kappa: float, intercept: float) -> float:
        penalty = kappa + (intercept**2 / 2 if self.decayed else 0.0)
        return float(self.rows.weight @ self.loss.pointwise(fitted, self.rows.target)) + self.lam * penalty

    def _newton_step(self) -> bool:
        """Move the expansion point towards the lasso's solution. Returns whether it got there."""
        fitted = self._target - self.misses()
        old = self._point, self._point_norm, self._point_intercept
        new = fitted, self.kappa, float(self.lasso.coefficients[0]) if self.decayed else 0.0
        self.smooth_part = self._value(*new) - self.lam * self.kappa
        curvature, target = self.loss.expansion(fitted, self.rows.target)
        mismatch = self.dual[: self.n] / self.rows.weight - curvature * (target - fitted)
        self.error = float(self.rows.weight @ np.minimum(mismatch**2 / curvature, np.abs(mismatch) * 50))
        limit, share, point = self._value(*old) * (1 + 1e-11), 1.0, new
        while self._value(*point) > limit and share > 1e-6:
            share /= 2
            point = (
                old[0] + share * (new[0] - old[0]),
                old[1] + share * (new[1] - old[1]),
                old[2] + share * (new[2] - old[2]),
            )
        self._point, self._point_norm, self._point_intercept = point
        return share == 1
