"""What the master's λ should be. Every problem here is solved by a penalised fit at the right λ."""

import math
from abc import abstractmethod
from functools import cache

import numpy as np

from ..core.network import Network
from ..core.problem import GAP_FLOOR, Problem
from ..kernels.budget import Budget
from .master.restricted import Master

_LEAST_ALLOWANCE = 1e-12  # scores are not more accurate than this
# So that pricing keeps up, λ falls to a quarter in one round at most, and not at all at `MOST_SLACK`.
_LONGEST_STEP = 3.0

MOST_SLACK = 0.03
"""What the master may leave, when pricing has found a score of twice λ or more."""


class Aim:
    """The penalised problem: λ is given."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol

    def solve(self, master: Master, slack: float, budget: Budget) -> bool:
        """Solve over the master's pool. Returns whether only better neurons could still improve it."""
        master.solve(self.problem.lam, slack, budget)
        return master.error <= 0.05 * self.tol * master.objective

    def value(self, master: Master) -> float:
        """The objective of the master's network."""
        return master.objective

    def allowance(self, master: Master) -> float:
        """The e for which a polar value of λ(1 + e) leaves a gap of `tol`.

        Shrinking the dual vector by 1 − e costs e λκ + e² energy, exactly so for a quadratic loss.
        """
        gap = self.tol * max(master.objective, GAP_FLOOR * self.problem.zero_loss)
        slope, curvature = master.lam * master.kappa, master.energy * (1 if master.loss.quadratic else 2)
        divisor = slope + math.hypot(slope, 2 * math.sqrt(curvature) * math.sqrt(gap))
        return min(max(2 * gap / divisor, _LEAST_ALLOWANCE), 0.5) if divisor > 0 else 0.5

    def finish(self, network: Network) -> Network:
        return network


class Steered(Aim):
    """λ is lowered until `shortfall` vanishes or the fit interpolates, whichever comes first."""

    _has_root = False  # whether the last solve found one

    @abstractmethod
    def shortfall(self, master: Master) -> float:
        """A share, positive while λ is too large."""

    def interpolates(self, master: Master) -> bool:
        return bool(np.abs(master.misses()).max() <= 1e-11 * math.sqrt(self.problem.zero_loss))

    def solve(self, master: Master, slack: float, budget: Budget) -> bool:
        from scipy.optimize import brentq

        # While pricing still finds much, a rough root is as good as any.
        exact = self._has_root and slack <= max(0.02 * self.allowance(master), 1e-11)
        # A root needs a smooth function. On the way to an interpolant, such accuracy only chases rounding.
        within = min(slack, 1e-11) if self._has_root else max(slack, self.tol / 300)

        @cache
        def shortfall_at(lam: float) -> float:
            master.solve(lam, within, budget)
            if math.isnan(shortfall := self.shortfall(master)):
                raise FloatingPointError("the master's solution is not a number")
            return shortfall if exact or abs(shortfall) > slack else 0.0

        # New neurons move a root by about their excess, and a wider bracket would churn the active set.
        start = near = master.lam
        if shortfall_at(start) == 0:
            self._has_root = True
            return exact
        too_large = shortfall_at(start) > 0
        step = 50 * slack if self._has_root else _LONGEST_STEP
        while True:
            if too_large and self.interpolates(master):
                return True
            if too_large and slack >= MOST_SLACK:
                return False
            far = start / (1 + min(step, _LONGEST_STEP)) if too_large else start * (1 + step)
            self._has_root = (shortfall_at(far) > 0) != too_large
            if self._has_root:
                break
            if too_large and step >= _LONGEST_STEP:
                return self.interpolates(master)
            near, step = far, 8 * step
        root = brentq(shortfall_at, near, far, xtol=1e-300, rtol=1e-13, disp=False)
        master.solve(root, within, budget)
        return exact

    def allowance(self, master: Master) -> float:
        return max(self.tol, _LEAST_ALLOWANCE)


class Constrained(Steered):
    def __init__(self, problem: Problem, tol: float, max_norm: float) -> None:
        super().__init__(problem, tol)
        self.max_norm = max_norm

    def shortfall(self, master: Master) -> float:
        return 1 - master.kappa / self.max_norm

    def value(self, master: Master) -> float:
        return master.smooth_part

    def allowance(self, master: Master) -> float:
        if self.interpolates(master):  # the loss cannot fall further, so the path norm should be least
            return super().allowance(master)
        return max(self.tol * min(1.0, master.smooth_part / master.lam / self.max_norm), _LEAST_ALLOWANCE)

    def finish(self, network: Network) -> Network:
        """Shrink the network into the constraint, which the root finder meets only up to rounding."""
        ratio = self.max_norm * (1 - 1e-13) / (self.problem.path_norm(network) or self.max_norm)
        root = math.sqrt(min(ratio, 1.0))
        hidden, bias, output = network.hidden * root, network.bias * root, network.output * root
        return Network(hidden, bias, output, network.intercept, network.linear)


class Interpolating(Steered):
    def shortfall(self, master: Master) -> float:
        return 1.0

    def value(self, master: Master) -> float:
        return master.kappa if master.width and self.interpolates(master) else math.inf


def aim_for(problem: Problem, tol: float) -> Aim:
    if problem.settings.max_norm is not None:
        return Constrained(problem, tol, problem.settings.max_norm)
    return Aim(problem, tol) if problem.settings.lam else Interpolating(problem, tol)
