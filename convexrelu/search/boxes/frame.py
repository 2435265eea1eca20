"""Coordinates for the search over boxes.

Since relu(t) = (|t| + t)/2, both w and −w score at most P‖w‖ once

    Σ_i ρ_i |z_i·w| + |ℓ·w| ≤ 2P‖w‖,    ℓ = Σ_i ρ_i z_i,

so ℓ is one more positive sample and a hemisphere of directions is enough. Write w = Vᵀ(s ∘ v), where V is
nearly orthogonal and the scales s whiten the rows. Every line through the origin meets a face
v_f = 1, |v_j| ≤ 1 of the cube. In these coordinates sample i contributes ±|y_i·v|, y_i = |ρ_i| s ∘ V z_i.

Rounding:
- If ‖VVᵀ − I‖ ≤ δ < 1 then V is invertible, so no direction is missed, and ‖w‖ ≥ (1 − δ)‖s ∘ v‖.
- Computing y_i errs by γ_{p+2} Σ_k |ρ_i| s_k (|V||z_i|)_k on the cube; ℓ adds γ_n of those sums.
- The tree finds y_i·v at a box's centre, and its range over the box, by p + MAX_DEPTH operations on
  numbers below ‖y_i‖₁. `fuzz` bounds all of this for one sample, so a sample whose |centre| exceeds
  range + 2 fuzz truly keeps its sign.
- Samples that keep their sign are summed into one vector: γ_{n+p} Σ‖y_i‖₁ at the most.
- A float32 copy of y_i may lose 2⁻¹⁵⁰ an entry to underflow.
`allowance` is the total of these for one evaluation of the left side.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.validation import Floats
from ...kernels.lanes import SINGLES, padded
from ...kernels.rows import Rows, principal_axes, row_lengths
from ..pairs import Pairs, match
from ..rounding import gamma
from ..tree import MAX_DEPTH

MAX_ORDER = SINGLES


class Frame(NamedTuple):
    """Samples are ordered: those with ρ > 0, then ℓ (a zero row of `rows`), then those with ρ < 0."""

    rows: Rows
    pairs: Pairs
    rho: Floats
    bundle: NDArray[np.int64]  # equal for samples that are nearly equal
    samples: Floats  # y_i
    singles: NDArray[np.float32]  # y_i again, then each sample's pair
    by_axis: Floats  # y_i as columns
    fuzz: Floats
    scales: Floats
    basis: Floats  # s_k V_k
    linear: int  # where ℓ is
    allowance: float
    shrink: float  # 1 − δ


def _whitening(Z: Floats, rho: Floats, threshold: float) -> tuple[Floats, Floats]:
    """Scales s ≥ 1 and directions V that make the weighted rows about isotropic. Any choice is sound."""
    weights = mass = np.abs(rho)
    for _ in range(2):
        spread, V = principal_axes(Z * np.sqrt(weights / weights.sum())[:, None], complete=True)
        # Along directions where the rows barely vary, ‖w‖ is what a box must resolve.
        floor = 0.25 * spread[1:] @ spread[1:] / (len(V) - 1) + (threshold / mass.sum()) ** 2
        scales = 1 / np.sqrt(spread**2 + floor)
        weights = mass / row_lengths(Z @ (V.T * scales))
    return np.clip(scales / scales[0], 1, 2.0**50), V


def _packed(rows: Floats, dtype: Any) -> Any:
    """Unpadded rows, to spare the cache. A vector loaded at one runs on into the next, or into zeros."""
    return np.concatenate((rows, np.zeros((SINGLES // 2, rows.shape[1]))), dtype=dtype, casting="same_kind")


def make_frame(Z: Floats, rho: Floats, bundle: NDArray[np.int64], threshold: float) -> Frame:
    n, p = Z.shape
    scales, V = _whitening(Z, rho, threshold)
    skew = float(np.abs(V @ V.T - np.eye(p)).sum()) + p * gamma(2 * p * p)
    # Rows come sorted by their first feature. In strips of them, a hyperplane cuts runs that lie together.
    strip = np.arange(n) // max(2000, 4 * math.isqrt(n))
    order, linear = np.lexsort((bundle, strip, rho < 0)), int(np.count_nonzero(rho > 0))
    order = np.concatenate((order[:linear], [0], order[linear:]))
    Z, rho, bundle = Z[order], rho[order], bundle[order]
    Z[linear], rho[linear], bundle[linear] = 0, 0, -1

    basis, whitened = V * scales[:, None], (Z @ V.T) * scales
    samples = whitened * np.abs(rho)[:, None]
    samples[linear] = rho @ whitened
    sizes = np.abs(rho) * (np.abs(Z) @ np.abs(basis).sum(axis=0))
    errors = gamma(p + 4) * sizes
    errors[linear] = gamma(n + p + 4) * sizes.sum()
    lengths = np.abs(samples) @ np.ones(p)
    fuzz = errors + gamma(2 * (MAX_DEPTH + p)) * lengths
    allowance = float(fuzz.sum() + gamma(n + 2 * p + 4) * lengths.sum()) + n * 2.0**-140
    return Frame(
        rows=Rows.of(Z),
        pairs=Pairs.unmatched(0),
        rho=rho,
        bundle=bundle,
        samples=_packed(samples, np.float64),
        singles=_packed(samples, np.float32),
        by_axis=padded(samples.T),
        fuzz=padded(fuzz),
        scales=scales,
        basis=padded(basis),
        linear=linear,
        allowance=allowance if skew < 0.5 else np.nan,
        shrink=1 - skew - gamma(4 * p),
    )


def with_pairs(frame: Frame) -> Frame:
    """The same frame, and so the same boxes, with neighbours matched."""
    samples = frame.samples[: len(frame.rho)]
    pairs = match(samples, frame.rho)
    joint = pairs.own[:, None] * samples - pairs.theirs[:, None] * samples[pairs.partner]
    return frame._replace(pairs=pairs, singles=_packed(np.concatenate((samples, joint)), np.float32))
