"""The restricted master for the hinge loss: a linear program, which HiGHS solves from its last basis.

    minimise  Σ_t (ω_t/λ) ξ_t + Σ_j c_j,   subject to  y_t f_t + ξ_t ≥ 1,  ξ ≥ 0,  c ≥ 0.

Each distinct row has a term t for each of its labels. Dividing by λ makes a neuron's reduced cost
1 − score/λ, so HiGHS's absolute tolerances are relative ones. A decayed intercept b costs b²/2, which is at
least each of its tangents: those are more constraints, added until the solution touches one.
"""

import highspy
import numpy as np

from ...core.validation import Floats
from ...kernels.budget import SECOND, Budget
from ..space import Space
from .base import Master

_KEPT_ROUNDS = 4  # of those that lower the objective. The dual is often not unique, and would cycle sooner.
_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "threads": 1,
    "presolve": "off",
    "simplex_strategy": 4,  # primal, since new neurons leave the last solution feasible
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}


class LinearMaster(Master):
    def __init__(self, space: Space, lam: float) -> None:
        super().__init__(space, lam)
        shares = np.array((1 + space.mean[:, 0], 1 - space.mean[:, 0])) / 2
        which, self._row = np.nonzero(shares)
        self._label, self._weight = 1.0 - 2 * which, (shares * space.weight)[which, self._row]
        self._highs, count = highspy.Highs(), len(which)
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        none, terms = np.zeros(0, np.int32), np.arange(count, dtype=np.int32)
        self._highs.addRows(count, np.ones(count), np.full(count, np.inf), 0, 0 * terms, none, np.zeros(0))
        self._highs.addCols(
            count,
            self._weight / lam,
            np.zeros(count),
            np.full(count, np.inf),
            count,
            terms,
            terms,
            np.ones(count),
        )
        free = np.ones((self.n, 1)) if self.decayed else space.free_columns
        self._scales = np.abs(free).max(axis=0, initial=0.0)
        self._add_columns(free.T / self._scales[:, None], 0.0, -np.inf)
        if self.decayed:
            self._highs.addCol(1.0, 0.0, np.inf, 0, none, np.zeros(0))
        self._first, self._columns, self._idle = self._highs.getNumCol(), space.no_neurons, np.zeros(0)
        self._slacks = np.ones(count)

    def _add_columns(self, outputs: Floats, cost: float, lower: float) -> None:
        values = outputs[:, self._row] * self._label
        (column, row), count = np.nonzero(values), len(values)
        starts = np.searchsorted(column, np.arange(count)).astype(np.int32)
        limits = np.full(count, cost), np.full(count, lower), np.full(count, np.inf)
        status = self._highs.addCols(
            count, *limits, len(row), starts, row.astype(np.int32), values[column, row]
        )
        if status == highspy.HighsStatus.kError:
            raise FloatingPointError("the rows are too large for the linear program")

    def _update_pool(self) -> None:
        stale = np.flatnonzero(self._idle > _KEPT_ROUNDS)
        self._highs.deleteCols(len(stale), (self._first + stale).astype(np.int32))
        new = self.pool[self.width if len(self._columns) else 0 :]
        self._add_columns(np.maximum(new[:, :-1] @ self.space.Z.T, 0) * new[:, -1:], 1.0, 0.0)
        self._columns = np.concatenate((np.delete(self._columns, stale, axis=0), new))
        self._idle = np.append(np.delete(self._idle, stale), np.full(len(new), _KEPT_ROUNDS - 1))

    def _run(self, budget: Budget) -> bool:
        """Pivot in slices, between which the budget and Ctrl-C are heard. Returns whether it is solved."""
        pivot_work = 20_000 + 2 * self._highs.getNumNz() + self.width**2
        while True:
            work = min(max(budget.left(), SECOND / 30), SECOND / 3)
            self._highs.setOptionValue("simplex_iteration_limit", max(20, int(work // pivot_work)))
            self._highs.run()
            budget.spent += pivot_work * (10 + self._highs.getInfo().simplex_iteration_count)
            status = self._highs.getModelStatus()
            if status != highspy.HighsModelStatus.kIterationLimit or budget.left() <= 0:
                return status == highspy.HighsModelStatus.kOptimal

    def solve(self, lam: float, slack: float, budget: Budget) -> None:
        count, free = len(self._row), len(self._scales)
        if lam != self.lam:
            self._highs.changeColsCost(count, np.arange(count, dtype=np.int32), self._weight / lam)
        self.lam = lam
        self._update_pool()
        for _ in range(60):
            solved, solution = self._run(budget), self._highs.getSolution()
            if not solution.value_valid:
                raise FloatingPointError("the linear program has no solution")
            values = np.array(solution.col_value)
            intercept = values[count] if self.decayed else 0.0
            self.error = lam * (intercept**2 / 2 - values[count + 1]) if self.decayed else 0.0
            if not solved or self.error <= lam * max(1e-3 * slack, 1e-10):
                break
            columns = np.array((count, count + 1), np.int32)
            self._highs.addRow(-(intercept**2) / 2, np.inf, 2, columns, np.array((-intercept, 1.0)))
        coefficients, self._slacks = values[self._first :], np.maximum(values[:count], 0)
        used = coefficients > 0
        before = self.objective
        self.pool, self.width, self.kappa = (
            self._columns[used],
            int(used.sum()),
            float(coefficients[used].sum()),
        )
        self._solution = self.pool, coefficients[used], (values[count : count + free] / self._scales)[:, None]
        self.smooth_part = float(self._weight @ self._slacks) + lam * intercept**2 / 2
        self._idle = np.where(used, 0, self._idle + (self.objective < before * (1 - 1e-9)))
        self.error += 0.0 if solved else self.objective
        self.dual[0, : self.n] = lam * np.bincount(self._row, self._label * solution.row_dual[:count], self.n)

    def misses(self) -> Floats:
        return np.bincount(self._row, self._slacks, self.n)[None].astype(float)
