"""Coordinates for boxes of directions.

Since relu(t) = (|t| + t)/2, both w and −w score at most T‖w‖ once

    Σ_i ρ_i |z_i·w| + |ℓ·w| ≤ 2T‖w‖,    ℓ = Σ_i ρ_i z_i.

So ℓ is one more positive sample, for either sign of ρ, and half of the directions are enough. Write
w = Vᵀ(s ∘ v), for any nearly orthogonal V and scales s. Every line through 0 meets a face v_f = 1, |v_j| ≤ 1
of the cube, and there sample i adds ±|y_i·v| to the left side, with y_i = |ρ_i| s ∘ V z_i.

Rounding: if ‖VVᵀ − I‖ ≤ δ < 1, then V is invertible, so no direction is missed, and ‖w‖² ≥ (1 − δ)‖s ∘ v‖².
On the cube, computing y_i moves y_i·v by at most γ_{p+2} |ρ_i| Σ_k s_k (|V||z_i|)_k. For ℓ they add up.
"""

from typing import NamedTuple

import numpy as np

from .rounding import Floats, gamma, require, skew


class Frame(NamedTuple):
    samples: Floats  # y_i, and last ℓ's
    errors: Floats  # of y_i·v as computed, at a point or over a box
    scales: Floats
    shrink: float  # 1 − δ, which is below its root by more than it rounds
    allowance: float  # for one sum of all the terms ±y_i·v


def make_frame(Z: Floats, rho: Floats, V: Floats, scales: Floats) -> Frame:
    n, p = Z.shape
    shrink = 1 - skew(V)
    require(shrink > 0.5 and ((scales >= 1) & (scales <= 2.0**50)).all(), "the axes are not a basis")
    turned = (Z @ V.T) * scales
    samples = np.vstack((turned * np.abs(rho)[:, None], rho @ turned))
    sizes, norms = np.abs(rho) * (np.abs(Z) @ (scales @ np.abs(V))), np.abs(samples) @ np.ones(p)
    errors = np.append(gamma(p + 4) * sizes, gamma(n + p + 4) * sizes.sum())
    errors += gamma(2 * p + 4) * norms + 1e-250
    return Frame(samples, errors, scales, shrink, float(errors.sum() + gamma(n + p + 16) * norms.sum()))
