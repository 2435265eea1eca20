"""Prove a bound on polar(U), from bounds on problems with one output and all of their features.

**Sparse neurons.** If each neuron uses at most k features, polar(U) is the largest over the sets of k.

**Several outputs.** polar(U) is the largest q(v) = polar(Uv) over unit v, and q is a seminorm. A proof cuts
the space of outputs into orthogonal planes, and each plane into cones by a fan of directions. If q ≤ P₁ and
q ≤ P₂ at the edges v₁ and v₂ of a cone, then q(v) ≤ g·v in all of it, for the g with g·v₁ = P₁ and
g·v₂ = P₂. Its length is ‖P₁v₂ − P₂v₁‖/(v₁ × v₂). The largest such length bounds q on the plane, and by
Cauchy and Schwarz the root of the sum of the planes' squares bounds it everywhere.

Rounding: with |v| ≤ 1 in every entry, forming Uv moves a score by at most 2γ_{c+4} Σ|U| times the largest
activation. If the planes' axes Q have ‖QQᵀ − I‖ ≤ δ, then v = Qᵀt for a t no longer than ‖v‖/(1 − δ).
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from .bound import largest_activation
from .boxes import BoxRule
from .cancellation import CancellationRule
from .free_terms import FreeTerms
from .instance import Instance, Settings
from .line import line_bound
from .presolve import Rows, scaled_rows, simplified
from .rounding import TINY, Floats, Record, gamma, read, require, skew
from .tree import check_tree


def subsets(d: int, settings: Settings) -> Iterator[list[int]]:
    return map(list, combinations(range(d), min(settings.max_inputs or d, d)))


def direct_bound(rows: Rows) -> float:
    """The best P that needs no tree."""
    return rows.polar(min(rows.triangle_bound(), line_bound(rows) if rows.X.shape[1] == 1 else math.inf))


def along(U: Floats, axes: Floats, plane: int, direction: Floats) -> Floats:
    """Uv for a direction in a plane, with the same bits on every machine. The last plane may be a line."""
    v = sum(share * axis for share, axis in zip(direction, axes[2 * plane : 2 * plane + 2], strict=False))
    return sum((column * entry for column, entry in zip(U.T, np.asarray(v), strict=True)), np.zeros(len(U)))


def forming_error(U: Floats, activation: float) -> float:
    return (2.1 * gamma(U.shape[1] + 4) * float(np.abs(U).sum()) + TINY) * activation


def cone_bounds(fan: Floats, bounds: Floats) -> Floats:
    """‖g‖ for the cone after each direction. The last cone ends at minus the first direction."""
    following, later = np.vstack((fan[1:], -fan[:1])), np.roll(bounds, -1)
    cross = fan[:, 0] * following[:, 1] - fan[:, 1] * following[:, 0] - gamma(4)
    require((np.abs(fan) <= 1).all() and (cross > 0).all(), "a fan of directions does not cover its plane")
    g = np.hypot(*(bounds[:, None] * following - later[:, None] * fan).T) + gamma(4) * (bounds + later) + TINY
    return g / cross * (1 + gamma(12))


def join_planes(axes: Floats, bounds: list[float]) -> float:
    require(skew(axes) < 0.01, "the outputs' axes are not orthogonal")
    return math.hypot(*bounds) / (1 - skew(axes)) * (1 + gamma(12))


def _check_rows(rows: Rows, records: Iterator[Record]) -> float:
    header = next(records, {})
    require("search" in header, "the proof ends before every search is given")
    if (search := str(header["search"])) == "direct":
        return direct_bound(rows)
    into, threshold = read(header, "into", len(rows.rho), whole=True), float(read(header, "threshold"))
    rows = simplified(rows, into, read(header, "basis", None, None))
    require(1e-100 < threshold < 1e100, "a threshold is out of range")
    if len(rows.rho):
        require(search in ("boxes", "cancellation"), f"the search {search!r} is unknown")
        check_tree((BoxRule if search == "boxes" else CancellationRule)(rows, threshold, header), records)
    return rows.polar(threshold)


def proven_polar(instance: Instance, free: FreeTerms, U: Floats, records: Iterator[Record]) -> float:
    """The bound on polar(U) that the records prove. U has a row for each distinct row of X."""
    settings, X, c = instance.settings, instance.X[instance.starts], U.shape[1]

    def one_output(rho: Floats) -> float:
        parts = (scaled_rows(X[:, S], rho, free.centre[S], settings) for S in subsets(X.shape[1], settings))
        return float(np.max([_check_rows(rows, records) for rows in parts]))

    if c == 1 or not U.any():
        return one_output(U[:, 0]) if U.any() else 0.0
    header, planes, error = next(records, {}), [], forming_error(U, largest_activation(instance, free))
    axes = read(header, "axes", c, c)
    for plane in range((c + 1) // 2):
        fan = read(header, f"fan{plane}", None, 2)
        bounds = np.array([one_output(along(U, axes, plane, edge)) + error for edge in fan])
        planes.append(float(cone_bounds(fan, bounds).max()))
    return join_planes(axes, planes)
