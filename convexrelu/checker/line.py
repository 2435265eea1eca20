"""The polar value for one feature, from a sort and running sums.

Take the rows z = (x, K) with x descending. The neurons that are on for exactly the first q rows form a
cone, on which the score is c·w, with c = Σ_{i≤q} ρ_i z_i. Its extreme is ‖c‖ if ±c lies in the cone, and is
otherwise at an edge: a neuron whose kink is at a sample. Mirroring x gives the neurons that face left.

Rounding: `mass` = Σ_{i≤q} ρ_i is a running sum with its losses added back. `hinge` = Σ_{i≤q} ρ_i (x_i − x_q)
grows by one gap times the mass at a time, so large x cost no digits. Both carry bounds on their errors. A
cone counts as holding ±c unless c is outside it by more than the error.
"""

import numpy as np

from .presolve import Rows
from .rounding import Floats, gamma, two_sum


def _running_sum(terms: Floats) -> tuple[Floats, Floats]:
    """Sums along each row, which `cumsum` forms from left to right, and their errors."""
    sums, lost = np.cumsum(terms, axis=1), np.zeros(terms.shape)
    lost[:, 1:] = two_sum(sums[:, :-1], terms[:, 1:])[1]
    sums += np.cumsum(lost, axis=1)
    return sums, gamma(1) * np.abs(sums) + gamma(terms.shape[1]) * np.abs(lost).sum(axis=1, keepdims=True)


def line_bound(rows: Rows) -> float:
    """A threshold that is tight but for rounding."""
    order = np.argsort(rows.X[:, 0], kind="stable")
    K = rows.constant or 2.0**-100  # neurons with w_b = 0 are among those of any K, so K = 0 may be raised
    x, rho = rows.X[order, 0], rows.rho[order]
    x, (mass, mass_error) = np.array((x[::-1], -x)), _running_sum(np.array((rho[::-1], rho)))
    gaps, steps, step_errors = x[:, :-1] - x[:, 1:], np.zeros(x.shape), np.zeros(x.shape)
    steps[:, 1:], step_errors[:, 1:] = gaps * mass[:, :-1], gaps * mass_error[:, :-1]
    hinge, hinge_error = _running_sum(steps)
    hinge_error += 1.01 * np.cumsum(step_errors + gamma(2) * np.abs(steps), axis=1)
    edges = (np.abs(hinge) + hinge_error) * (K / np.hypot(x, K))

    c_x, c_b = hinge + x * mass, K * mass
    error_x = hinge_error + np.abs(x) * mass_error + gamma(4) * (np.abs(hinge) + np.abs(x * mass))
    error_b = K * mass_error + gamma(4) * np.abs(c_b)
    # In cone q, row q is on and the next is off. With every row on, the other edge is the first row's.
    other = np.concatenate((x[:, 1:], x[:, :1]), axis=1)
    near, far = x * c_x + K * c_b, -(other * c_x + K * c_b)
    far[:, -1] *= -1
    doubt = 1.25 * (np.maximum(np.abs(x), np.abs(other)) * error_x + K * error_b) + 1e-300
    outside = (np.minimum(near, far) < -doubt) & (np.maximum(near, far) > doubt)
    inside = np.where(outside, 0.0, np.hypot(c_x, c_b) + error_x + error_b)
    return float(np.maximum(edges, inside).max()) * (1 + gamma(16))
