"""The checker's coordinates for boxes (see `checker.frame`): chosen here, and laid out for the kernel.

Rounding: the path finds y_i·v at a box's centre, and its range over the box, by p + MAX_DEPTH operations on
numbers below ‖y_i‖₁. `errors` adds that to the checker's own, so a sample whose |centre| exceeds range +
2 errors truly keeps its sign. A float32 copy of y_i may lose 2⁻¹⁵⁰ an entry to underflow. `allowance` is the
total for one evaluation of the left side, with room to spare for the checker's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...checker.frame import make_frame
from ...checker.rounding import gamma
from ...core.validation import Floats
from ...kernels.lanes import SINGLES, padded
from ...kernels.rows import Rows, principal_axes
from ..tree import MAX_DEPTH

MAX_ORDER = SINGLES


class Frame(NamedTuple):
    """Samples are ordered: those with ρ > 0, then ℓ (a zero row of `rows`), then those with ρ < 0."""

    rows: Rows
    rho: Floats
    source: NDArray[np.int64]  # each sample's number for the checker
    bundle: NDArray[np.int64]  # equal for samples that are nearly equal
    samples: Floats  # y_i
    singles: NDArray[np.float32]  # y_i again
    by_axis: Floats  # y_i as columns
    errors: Floats
    scales: Floats
    basis: Floats  # s_k V_k
    linear: int  # where ℓ is
    allowance: float
    shrink: float  # 1 − δ


def whitening(Z: Floats, rho: Floats, threshold: float) -> tuple[Floats, Floats]:
    """Directions V and scales s ≥ 1 that make the weighted rows about isotropic. Any choice is sound."""
    mass = np.abs(rho).sum()
    spread, V = principal_axes(Z * np.sqrt(np.abs(rho) / mass)[:, None], complete=True)
    # Along directions where the rows barely vary, ‖w‖ is what a box must resolve.
    scales = 1 / np.hypot(spread, 10 * threshold / mass)
    return V, np.clip(scales / scales[0], 1, 2.0**50)


def _packed(rows: Floats, dtype: Any) -> Any:
    """Unpadded rows, to spare the cache. A vector loaded at one runs on into the next, or into zeros."""
    return np.concatenate((rows, np.zeros((SINGLES // 2, rows.shape[1]))), dtype=dtype, casting="same_kind")


def lay_out(Z: Floats, rho: Floats, bundle: NDArray[np.int64], V: Floats, scales: Floats) -> Frame:
    (n, p), checked = Z.shape, make_frame(Z, rho, V, scales)
    # Rows come sorted by their first feature. In strips of them, a hyperplane cuts runs that lie together.
    strip = np.arange(n) // max(2000, 4 * math.isqrt(n))
    order, linear = np.lexsort((bundle, strip, rho < 0)), int(np.count_nonzero(rho > 0))
    source = np.concatenate((order[:linear], [n], order[linear:]))
    row = np.minimum(source, n - 1)
    Z, rho, bundle = Z.take(row, axis=0), rho[row], bundle[row]
    Z[linear], rho[linear], bundle[linear] = 0, 0, -1
    samples = checked.samples[source]
    walking = gamma(2 * (MAX_DEPTH + p)) * (np.abs(samples) @ np.ones(p))
    return Frame(
        rows=Rows.of(Z),
        rho=rho,
        source=source,
        bundle=bundle,
        samples=_packed(samples, np.float64),
        singles=_packed(samples, np.float32),
        by_axis=padded(samples.T),
        errors=padded(checked.errors[source] + walking),
        scales=scales,
        basis=padded(V * scales[:, None]),
        linear=linear,
        allowance=1.25 * checked.allowance + float(walking.sum()) + n * 2.0**-140,
        shrink=checked.shrink - gamma(4 * p),
    )
