"""What the master's λ should be. Every problem here is solved by a penalised fit at the right λ."""

import math
from abc import abstractmethod
from functools import cache

import numpy as np

from ..checker.bound import GAP_FLOOR
from ..checker.instance import INTERPOLATION_TOLERANCE
from ..core.network import Network
from ..core.problem import Problem
from ..kernels.budget import Budget
from .master.base import Master
from .master.newton import NewtonMaster

_LEAST_HEADROOM = 1e-12  # scores are not more accurate than this
# So that pricing keeps up, λ falls to a quarter in one round at most, and only while its excess is small.
_LONGEST_STEP = 3.0
_KEEPING_UP = 0.1

MOST_SLACK = 0.03
"""What the master may leave, when pricing has found a score of twice λ or more."""


class Target:
    """The penalised problem: λ is given."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self.size = math.sqrt(problem.instance.weights @ np.square(problem.free_terms.targets).mean(axis=1))
        """The root mean square of what neurons must fit."""

    def solve(self, master: Master, slack: float, budget: Budget) -> bool:
        """Solve over the master's pool. Returns whether only better neurons could still improve it."""
        master.solve(self.problem.lam, slack, budget)
        return master.error <= 0.05 * self.tol * master.objective

    def value(self, master: Master) -> float:
        """The objective of the master's network."""
        return master.objective

    def headroom(self, master: Master) -> float:
        """The e for which a polar value of λ(1 + e) leaves a gap of `tol`."""
        gap = self.tol * max(master.objective, 0.0 if master.loss.classifies else GAP_FLOOR * self.size**2)
        slope = master.lam * master.kappa if master.loss.smooth else master.objective
        energy = max(master.energy, master.smooth_part * master.loss.smooth)  # equal rows' spread counts too
        divisor = slope + math.hypot(slope, 2 * math.sqrt(energy) * math.sqrt(gap))
        return min(max(2 * gap / divisor, _LEAST_HEADROOM), 0.5) if divisor > 0 else 0.5

    def finish(self, network: Network) -> Network:
        return network


class RootFinding(Target):
    """λ is lowered until `shortfall` vanishes or the fit interpolates, whichever comes first."""

    _has_root = False  # whether the last solve found one

    @abstractmethod
    def shortfall(self, master: Master) -> float:
        """A share, positive while λ is too large."""

    def interpolates(self, master: Master) -> bool:
        return bool(np.abs(master.misses()).max() <= 1e-11 * self.size)

    def solve(self, master: Master, slack: float, budget: Budget) -> bool:
        from scipy.optimize import brentq

        # While pricing still finds much, a rough root is as good as any.
        exact = self._has_root and slack <= max(0.02 * self.headroom(master), 1e-11)
        # A root needs a smooth function. On the way to an interpolant, such accuracy only chases rounding.
        within = min(slack, 1e-11) if self._has_root else max(slack, self.tol / 300)

        @cache
        def shortfall_at(lam: float) -> float:
            master.solve(lam, within, budget)
            if math.isnan(shortfall := self.shortfall(master)):
                raise FloatingPointError("the master's solution is not a number")
            return shortfall if (exact or abs(shortfall) > slack) and not budget.out_of_time() else 0.0

        # New neurons move a root by about their excess, and a wider bracket would churn the active set.
        start = near = master.lam
        if shortfall_at(start) == 0:
            self._has_root = True
            return exact
        too_large = shortfall_at(start) > 0
        step = max(50 * slack, 1e-13) if self._has_root else _LONGEST_STEP
        while True:
            if too_large and self.interpolates(master):
                return True
            if too_large and slack >= MOST_SLACK * _KEEPING_UP:
                return False
            far = start / (1 + min(step, _LONGEST_STEP)) if too_large else start * (1 + step)
            if not 1e-300 < far < 1e300:
                raise FloatingPointError("no λ meets the target")
            self._has_root = (shortfall_at(far) > 0) != too_large
            if self._has_root:
                break
            if too_large and step >= _LONGEST_STEP:
                return self.interpolates(master)
            near, step = far, 8 * step
        root = brentq(shortfall_at, near, far, xtol=1e-300, rtol=1e-13, disp=False)
        master.solve(root, within, budget)
        return exact

    def headroom(self, master: Master) -> float:
        return max(self.tol, _LEAST_HEADROOM)


def _scaled(network: Network, factor: float, free_terms: bool = False) -> Network:
    root, free = math.sqrt(factor), factor if free_terms else 1.0
    return Network(
        network.hidden * root,
        network.bias * root,
        network.output * root,
        network.intercept * free,
        network.linear * free,
    )


class Constrained(RootFinding):
    def __init__(self, problem: Problem, tol: float, max_norm: float) -> None:
        super().__init__(problem, tol)
        self.max_norm = max_norm

    def shortfall(self, master: Master) -> float:
        return 1 - master.kappa / self.max_norm

    def value(self, master: Master) -> float:
        return master.smooth_part

    def headroom(self, master: Master) -> float:
        if self.interpolates(master):  # the loss cannot fall further, so the path norm should be least
            return super().headroom(master)
        return max(self.tol * min(1.0, master.smooth_part / master.lam / self.max_norm), _LEAST_HEADROOM)

    def finish(self, network: Network) -> Network:
        """Shrink the network into the constraint, which the root finder meets only up to rounding."""
        ratio = self.max_norm * (1 - 1e-13) / (self.problem.path_norm(network) or self.max_norm)
        return _scaled(network, min(ratio, 1.0))


class Interpolating(RootFinding):
    """λ is lowered until every miss is within the tolerance, and no further, as the dual would lose digits."""

    def __init__(self, problem: Problem, tol: float) -> None:
        super().__init__(problem, tol)
        self.band = INTERPOLATION_TOLERANCE * float(np.abs(problem.instance.Y).max())

    def shortfall(self, master: Master) -> float:
        return 1.0

    def interpolates(self, master: Master) -> bool:
        return bool(np.abs(master.misses()).max() <= self.band * (1 - 1e-4))

    def value(self, master: Master) -> float:
        return master.kappa if master.width and self.interpolates(master) else math.inf

    def solve(self, master: Master, slack: float, budget: Budget) -> bool:
        settled = super().solve(master, slack, budget)
        if settled and slack < 30 * self.tol and master.kappa and isinstance(master, NewtonMaster):
            return self._use_tolerance(master, max(slack, self.tol / 300), budget)
        return settled

    def _use_tolerance(self, master: NewtonMaster, slack: float, budget: Budget) -> bool:
        """Where missing the targets would lower κ by enough to matter, aim at the edges of their bands."""
        steps, before = np.full((master.space.c, master.n), 2 * self.band), 0.0
        least_lam = master.lam / 30  # what is left beyond that needs new neurons
        for _ in range(40):
            dual, misses = master.dual[:, : master.n] / master.lam, master.misses()
            allowed, inside = 0.25 * self.tol * master.kappa, self.interpolates(master)
            if (
                inside and np.sum(self.band * np.abs(dual) - dual * misses) <= allowed
            ) or budget.out_of_time():
                break
            margin = min(max(allowed / np.abs(dual).sum() / 3, 1e-3 * self.band), self.band / 3)
            steps, before = np.where(dual * before < 0, steps / 2, steps), dual
            residual = np.abs(misses + master.shift).max()
            master.shift = np.clip(
                master.shift - steps * np.sign(dual), margin - self.band, self.band - margin
            )
            master.solve(max(master.lam * min(0.7 * margin / residual, 1.0), least_lam), slack, budget)
        return self.interpolates(master)

    def headroom(self, master: Master) -> float:
        return max(0.75 * self.tol, _LEAST_HEADROOM)


class MaximumMargin(Interpolating):
    """At a small enough λ, the hinge loss vanishes."""

    def interpolates(self, master: Master) -> bool:
        return bool(master.misses().max() <= 1e-9)

    def finish(self, network: Network) -> Network:
        """Stretch the network until its least margin is 1 despite rounding."""
        rows = self.problem.instance
        least = float((network.predict(rows.X) * rows.Y[:, 0]).min())
        return _scaled(network, (1 + self.tol / 100) / least, free_terms=True) if least > 0 else network


def target_for(problem: Problem, tol: float) -> Target:
    if problem.settings.max_norm is not None:
        return Constrained(problem, tol, problem.settings.max_norm)
    if problem.settings.lam:
        return Target(problem, tol)
    return (MaximumMargin if problem.settings.classifies else Interpolating)(problem, tol)
