"""The polar value of one output's dual vector ρ, on rows made ready for a search.

Rows become z = (x, K), so that a neuron is one vector w with the Euclidean norm, and scores
Σ ρ_i relu(z_i·w). Normally K = 1; without biases the column is left out. Rows and ρ are scaled by powers of
two, so that nothing overflows, and a constant exceeds all that underflow can lose.

With free biases the rows are centred, and only |b| ≤ R‖w_x‖ matters (see `bound`). For K ≥ 2¹⁴R, the norm
of (w_x, b/K) exceeds ‖w_x‖ by a factor of at most √(1 + R²/K²), about 1 + 2e-9.

A proof may merge rows, and replace the features by fewer. relu is 1-Lipschitz, so moving a row from x to x′
changes no score by more than |ρ|‖x − x′‖. If x′ = Lᵢ·basis, then a neuron w acts on L as basis·w, which is
hardly longer. So if the new rows score at most T, the polar value is at most (T·stretch + charge)·unit.
With free biases they need do so only for |w_b| ≤ R/K, beside ‖w‖ ≤ 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .instance import Settings
from .rounding import TINY, Floats, gamma, lengths, require, skew

_UNDERFLOW = 2.0**-200


class Rows(NamedTuple):
    X: Floats
    rho: Floats
    constant: float  # K
    radius: float | None  # R, if the biases are free
    stretch: float
    charge: float
    unit: float
    bias: float  # K before scaling, by which a neuron's last entry becomes its bias

    @property
    def Z(self) -> Floats:
        plain = self.constant == 0 and self.X.shape[1] > 1
        return self.X if plain else np.column_stack((self.X, np.full(len(self.X), self.constant)))

    @property
    def reach(self) -> Floats:
        """Bounds on Σ_j |z_ij w_j|, over the neurons of norm 1 that matter."""
        sizes = lengths(self.X)
        sums = np.hypot(sizes, self.constant) if self.radius is None else sizes + self.radius
        return sums * (1 + gamma(8))

    def polar(self, threshold: float) -> float:
        """What it proves that these rows score at most `threshold`; `stretch` may have rounded."""
        return (threshold * self.stretch + self.charge) * (1 + gamma(16)) * self.unit + TINY

    def triangle_bound(self) -> float:
        """A threshold that needs no search: samples of one sign can only help, and the others only hinder."""
        sums = np.maximum((self.rho, -self.rho), 0) @ self.reach
        return float(sums.max()) * (1 + gamma(len(self.rho) + 2))


def scaled_rows(X: Floats, rho: Floats, centre: Floats, settings: Settings) -> Rows:
    X = X - centre if settings.free_biases else X
    radius = float(lengths(X).max())
    constant = math.ldexp(1, math.frexp(radius)[1] + 14) if settings.free_biases else float(settings.bias)
    mass = float(np.abs(rho).sum())
    require(mass < 1e200 and radius < 1e100, "the dual vector is out of range")
    row_power, dual_power = math.frexp(math.hypot(radius, constant))[1], math.frexp(mass + 1e-140)[1]
    X, rho = np.ldexp(X, -row_power), np.ldexp(rho, -dual_power)
    bias, constant, radius = constant, math.ldexp(constant, -row_power), math.ldexp(radius, -row_power)
    unit = math.ldexp(1, row_power + dual_power)
    if not settings.free_biases:
        return Rows(X, rho, constant, None, 1.0, _UNDERFLOW, unit, bias)
    charge = gamma(2) * radius  # centring rounds, and by far more than underflow can lose
    return Rows(X, rho, constant, radius, math.hypot(1, radius / constant), charge, unit, bias)


def simplified(rows: Rows, into: Any, basis: Floats) -> Rows:
    """Row i merged into row into[i], the features replaced unless `basis` is empty, and ρ = 0 dropped."""
    X, rho, stretch, charge, n = rows.X, rows.rho, rows.stretch, rows.charge, len(rows.rho)
    require(into.min() >= 0 and into.max() < n, "rows are merged into no row")
    if (into != np.arange(n)).any():
        summing = gamma(np.bincount(into)[into] - 1) * rows.reach
        charge += 1.01 * float(np.abs(rho) @ (lengths(X - X[into]) + summing))
        rho = np.bincount(into, rho, n).astype(float)
    X, rho = X[rho != 0], rho[rho != 0]
    if basis.size:
        require(len(basis) <= basis.shape[1] == X.shape[1], "the basis does not fit the features")
        L = X @ basis.T
        misses = lengths(X - L @ basis) + gamma(len(basis) + 2) * lengths(np.abs(L) @ np.abs(basis))
        X, stretch, charge = L, stretch * (1 + skew(basis)), charge + 1.01 * float(np.abs(rho) @ misses)
    return rows._replace(X=X, rho=rho, stretch=stretch, charge=charge)
