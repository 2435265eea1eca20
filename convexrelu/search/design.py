"""A problem's rows as the solver and the proof see them.

A neuron acts on z_i = (x_i, K), and its norm is the plain Euclidean one. Normally K = 1.

With free biases the penalty is ‖w_x‖ alone. The dual vector then sums to zero, so only biases with
|b| ≤ R‖w_x‖ matter, where R bounds the length of the centred rows: beyond that a neuron is off or linear
everywhere. Taking K ≥ 2¹⁴R makes ‖(w_x, b/K)‖ exceed ‖w_x‖ by a factor of at most √(1 + R²/K²), about
1 + 2e-9, on those neurons. So the same solver and searches serve, and `Polar` charges that factor.
"""

import math

import numpy as np

from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.rows import row_lengths
from .free_terms import LinearColumns, independent_columns
from .rounding import gamma


def longest_row(X: Floats) -> float:
    """An upper bound, positive, that allows each entry one rounding."""
    return float(row_lengths(X).max()) * (1 + gamma(X.shape[1] + 8)) + 1e-150


class Design:
    def __init__(self, problem: Problem) -> None:
        settings, self.rows, self.loss = problem.settings, problem.distinct, problem.loss
        n = len(self.rows.X)
        self.free_biases = settings.free_biases
        self.centre = (self.rows.X.min(axis=0) + self.rows.X.max(axis=0)) / 2
        centred = self.rows.X - self.centre  # each entry is within one rounding of exact
        self.X = centred if self.free_biases else self.rows.X
        self.radius = longest_row(self.X)
        self.bias = math.ldexp(1, math.frexp(self.radius)[1] + 14) if self.free_biases else 1.0
        self.linear = independent_columns(self.rows.X) if settings.skip else LinearColumns([], [])
        self.free_columns = np.empty((n, 0))
        if settings.intercept == "free":
            self.free_columns = np.column_stack((np.ones(n), centred[:, self.linear.kept]))

    def room(self, dual: Floats) -> Floats:
        """How far each entry can move and stay where the dual is finite, or the weights if any distance."""
        domain = self.loss.domain(self.rows)
        return self.rows.weight if domain is None else np.minimum(dual - domain[0], domain[1] - dual)

    def feasible(self, dual: Floats) -> Floats:
        """A nearby vector in the dual's domain that meets the free terms' equalities but for rounding."""
        domain, F = self.loss.domain(self.rows), self.free_columns
        if domain is None:
            return dual
        dual = np.clip(dual, *domain)
        if F.size:
            weighted = F.T * self.room(dual)
            dual = np.clip(dual - np.linalg.lstsq(weighted @ F, dual @ F, rcond=1e-15)[0] @ weighted, *domain)
        return dual
