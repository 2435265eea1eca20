"""The losses, each with what the solver and the proof need to know about it.

Equal rows are merged first (see `Problem.distinct`), so a loss sees a mean target and a weight per row.
Each loss has a concave, separable dual D with  loss(f) ≥ D(u) − u·f  for every f and u. Whatever bounds
u·f over all networks therefore bounds the optimum.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .validation import Floats


class Distinct(NamedTuple):
    """A problem's distinct rows of positive weight, in lexicographic order."""

    X: Floats
    target: Floats  # the weighted mean of y over the copies
    weight: Floats  # sums to 1
    spread: Floats  # the weighted variance of y over the copies
    copies: Floats  # how many rows were merged, which is what the rounding of the above grows with


class Loss(Protocol):
    classifies: bool
    """Whether the targets are class labels, which are never scaled."""

    quadratic: bool
    """Whether `expansion` is the loss itself, wherever it is taken."""

    def targets(self, y: Floats) -> Floats:
        """Validated targets."""

    def pointwise(self, fitted: Floats, y: Floats) -> Floats:
        """The loss of each row. Given mean targets, it is off by a constant at most."""

    def expansion(self, fitted: Floats, y: Floats) -> tuple[Floats, Floats]:
        """(h, t) such that ½ h (f − t)² matches `pointwise` to second order at `fitted`."""

    def domain(self, rows: Distinct) -> tuple[Floats, Floats] | None:
        """Limits between which D is certainly finite; None if it is finite everywhere."""

    def dual_terms(self, dual: Floats, rows: Distinct) -> tuple[Floats, Floats]:
        """The terms of D(dual), and sizes s such that each is within (copies + 8) · 2⁻⁴⁹ · s of exact."""


class Squared:
    """(f − y)²."""

    classifies, quadratic = False, True

    def targets(self, y: Floats) -> Floats:
        return y

    def pointwise(self, fitted: Floats, y: Floats) -> Floats:
        return (fitted - y) ** 2

    def expansion(self, fitted: Floats, y: Floats) -> tuple[Floats, Floats]:
        return np.full(len(y), 2.0), y

    def domain(self, rows: Distinct) -> None:
        return None

    def dual_terms(self, dual: Floats, rows: Distinct) -> tuple[Floats, Floats]:
        curvature, floor = dual * (dual / rows.weight) / 4, rows.weight * rows.spread
        # The mean target is off by a few roundings of `reach`, which moves the variance by its square.
        reach = np.abs(rows.target) + np.sqrt(rows.spread)
        moved = rows.weight * reach**2 * (rows.copies**2 - 1) * 2.0**-50
        return dual * rows.target - curvature + floor, np.abs(dual) * reach + curvature + floor + moved


class Logistic:
    """log(1 + exp(−y f)), for y = ±1."""

    classifies, quadratic = True, False

    def targets(self, y: Floats) -> Floats:
        other = 0 if (y == 0).any() else -1
        wrong = np.flatnonzero((y != 1) & (y != other))
        if len(wrong):
            row = wrong[0]
            raise ValueError(f"the logistic loss needs y in -1, 1 or in 0, 1, but row {row} is {y[row]:g}")
        return np.where(y == 1, 1.0, -1.0)

    def pointwise(self, fitted: Floats, y: Floats) -> Floats:
        return np.log1p(np.exp(-np.abs(fitted))) + (np.abs(fitted) - y * fitted) / 2

    def expansion(self, fitted: Floats, y: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(-np.abs(fitted))
        doubt, side = odds / (1 + odds), np.copysign(1.0, fitted)
        descent = (y - side) / 2 + side * doubt
        curvature = np.maximum(doubt * (1 - doubt), 1e-3 * np.abs(descent) + 1e-12)
        return curvature, fitted + descent / curvature

    def domain(self, rows: Distinct) -> tuple[Floats, Floats]:
        # A row with one label has a target of exactly ±1, so its limit at 0 needs no margin for rounding.
        limits = (rows.target - 1) / 2, (rows.target + 1) / 2
        low, high = (
            np.where((limit == 0) & (rows.spread == 0), 0, 2.0**-44 * rows.copies) for limit in limits
        )
        return rows.weight * (limits[0] + low), rows.weight * (limits[1] - high)

    def dual_terms(self, dual: Floats, rows: Distinct) -> tuple[Floats, Floats]:
        share = dual / rows.weight
        rarer = np.maximum(np.minimum((1 + rows.target) / 2 - share, (1 - rows.target) / 2 + share), 1e-300)
        entropy = -rarer * np.log(rarer) - (1 - rarer) * np.log1p(-rarer)
        slope = 1 - np.log(rarer)
        return rows.weight * entropy, rows.weight * (entropy + slope * (np.abs(share) + (rows.spread > 0)))


LOSSES: dict[str, Loss] = {"squared": Squared(), "logistic": Logistic()}
