"""The standard model of rounding, and what is computed exactly enough to prove with.

Each operation returns (x ∘ y)(1 + δ) + η, with |δ| ≤ ε = 2⁻⁵³ and an underflow |η| ≤ 2⁻¹⁰⁷⁵. A sum of n
products, in any order, is within γ_n Σ|terms| of exact, where γ_n = nε/(1 − nε) (Higham, *Accuracy and
Stability of Numerical Algorithms*, chapter 3). `exp`, `log` and `hypot` are taken to be accurate to four
units in the last place. Factorisations are not trusted: they only choose, or their result is checked.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Record = dict[str, Any]  # one piece of a proof: named arrays

EPS = 2.0**-53
TINY = 1e-300  # more than all the underflows of one computation can lose


class Failure(Exception):
    """The proof does not show its claim."""


def require(condition: Any, failure: str) -> None:
    if not condition:
        raise Failure(failure)


def read(record: Record, name: str, *shape: int | None, whole: bool = False) -> Any:
    """A field as the model assumes it: finite float64 (int64 if `whole`), of this shape. None is any size."""
    array = np.asarray(record[name])
    fits = array.ndim == len(shape) and all(shape[k] in (None, size) for k, size in enumerate(array.shape))
    require(fits, f"{name} has the shape {array.shape}, not {shape}")
    require(array.dtype.kind == ("i" if whole else "f"), f"{name} has the type {array.dtype}")
    require(np.isfinite(array).all(), f"{name} is not finite")
    return array.astype(np.int64 if whole else float, casting="safe", copy=False)


def gamma(n: Any) -> Any:
    """At least γ_n, with a quarter to spare for the roundings made in computing an allowance."""
    return 1.25 * n * EPS


def exact_sum(values: Floats) -> float:
    """The sum, rounded once; NaN unless the terms are of a size that cannot overflow."""
    return math.fsum(values.ravel().tolist()) if np.abs(values).max(initial=0.0) < 1e300 else math.nan


def lengths(rows: Floats) -> Floats:
    """Upper bounds on the rows' norms, which allow each entry one rounding, and its square an underflow."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows)) * (1 + gamma(rows.shape[1] + 6)) + 1e-150


def skew(rows: Floats) -> float:
    """An upper bound on ‖VVᵀ − I‖, for the matrix V of these rows."""
    error = gamma(sum(rows.shape) + 4) * (np.abs(rows) @ np.abs(rows).sum(axis=0) + 1)
    return float((np.abs(rows @ rows.T - np.eye(len(rows))).sum(axis=1) + error).max())


def two_sum(x: Any, y: Any) -> tuple[Any, Any]:
    """x + y rounded, and exactly what the rounding lost (Knuth)."""
    rounded = x + y
    part = rounded - x
    return rounded, (x - (rounded - part)) + (y - part)


def _halves(x: Floats) -> tuple[Floats, Floats]:
    """Two numbers of 26 bits that sum to x (Veltkamp)."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def accurate_dot(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Σ x·y along the last axis, as (high, low, error): the exact value is within `error` of high + low.

    What each product (Dekker) and each sum loses is found exactly, so only adding up those losses rounds.
    A product near underflow may lose more, which is charged.
    """
    terms, (x1, x2), (y1, y2) = x * y, _halves(x), _halves(y)
    lost = [((x1 * y1 - terms) + x1 * y2 + x2 * y1) + x2 * y2]
    underflow = TINY * ((np.abs(terms) < 1e-280) & (x != 0) & (y != 0)).any(axis=-1)
    while (half := terms.shape[-1] // 2) > 0:
        sums, losses = two_sum(terms[..., :half], terms[..., half : 2 * half])
        terms = np.concatenate((sums, terms[..., 2 * half :]), axis=-1)
        lost.append(losses)
    rest = np.concatenate(lost, axis=-1)
    high, low = two_sum(terms[..., 0], rest.sum(axis=-1))
    return high, low, gamma(rest.shape[-1]) * np.abs(rest).sum(axis=-1) + underflow


def semidefinite(A: Floats, error: float = 0.0) -> bool:
    """Whether ξᵀAξ ≥ error · ‖ξ‖² for all ξ, for A or for each matrix of a stack.

    LLᵀ is semidefinite whatever L holds. So it is enough that the symmetric part of A − (error + margin) I
    is within the margin of some LLᵀ. Half of it is for the computed Frobenius norm of their difference. The
    rest is for rounding, of A's diagonal too: at most 2γ_{p+4} trace, since ‖L‖² is then under the trace.
    """
    p, A = A.shape[-1], (A + A.swapaxes(-1, -2)) / 2
    trace = np.abs(np.einsum("...ii->...i", A)).sum(axis=-1) + p * error
    margin = 6 * gamma(p + 4) * trace + 1e-150
    shifted = A - (error + margin)[..., None, None] * np.eye(p)
    try:
        L = np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return bool((np.linalg.norm(shifted - L @ L.swapaxes(-1, -2), axis=(-2, -1)) < margin / 2).all())
