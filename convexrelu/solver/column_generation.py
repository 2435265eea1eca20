"""Column generation: alternate the restricted master and pricing until no neuron that we find would help."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.status import Status
from ..core.validation import Floats
from ..kernels.budget import Budget
from .master.base import Master
from .master.newton import NewtonMaster
from .pricing.climbing import Priced
from .pricing.line import LinePricer
from .pricing.pricers import AscentPricer, Pricer
from .pricing.subsets import SubsetPricer
from .space import Space
from .targets import MOST_SLACK, Target

_EXPLORE_AT = 0.1  # explore when refining has cut the last exploration's excess to this share
_COARSE_TOL = 1e-3  # averaging rows moves the optimum by about this much anyway
_PATIENCE = 30  # rounds without progress that count as a stall

PRICING_SHARE = 0.4
"""The share of the target's headroom that pricing may leave. The proof needs the rest."""


class Round(NamedTuple):
    """Where the solver stands when it pauses."""

    objective: float
    width: int


type Rounds = Generator[Round, None, Status]


def _master_for(space: Space, lam: float) -> Master:
    if space.problem.loss.smooth:
        return NewtonMaster(space, lam)
    from .master.linear import LinearMaster

    return LinearMaster(space, lam)


def _pricer_for(space: Space, seed: int) -> Pricer:
    if space.c == 1 and (space.max_inputs or space.p - 1) == 1:
        return LinePricer(space)
    return SubsetPricer(space, seed) if space.max_inputs else AscentPricer(space, seed)


class ColumnGeneration:
    """Its state can go on to another λ of the same data."""

    def __init__(self, space: Space, lam: float, seed: int) -> None:
        self.space, self.seed = space, seed
        self.master, self.pricer = _master_for(space, lam), _pricer_for(space, seed)
        self.top_score = 0.0  # the best found against the master's dual vector

    def start_coarsely(self, target: Target, budget: Budget) -> None:
        """Begin a penalised problem at the optimum for averaged rows, or if it is small, at random."""
        if not budget.out_of_time() and (smaller := self.space.coarsened()):
            rough = ColumnGeneration(smaller, self.master.lam, self.seed)
            rough_target = Target(target.problem, max(target.tol, _COARSE_TOL))
            rough.start_coarsely(rough_target, budget)
            for _ in rough.rounds(rough_target, rough.pricer, budget, 0.5, 1):
                pass
            self.master.start_from(rough.master.network())
        elif isinstance(self.pricer, AscentPricer):
            self.master.offer(self.pricer.guesses())

    def lambda_max(self, budget: Budget) -> float:
        """The best score that pricing finds while the network has no neurons: at most the true λ_max."""
        master = self.master
        lam = 1e3 * (1 + self.space.radius) * (1 + np.abs(self.space.mean).max())
        for _ in range(50):  # a decayed intercept depends on λ, and so then does the score
            for _ in range(50):
                master.solve(lam, 0.0, budget)
                if master.error <= 1e-15 or budget.out_of_time():
                    break
            top = 1e-3 * float(np.abs(master.dual).sum()) * self.space.radius + 1e-300
            for _ in range(1 if self.pricer.exhaustive else 4):
                scores = self.pricer.explore(master.dual, master.active, top, budget)[1]
                top = max(float(scores.max(initial=0.0)), 1e-300)
                if budget.used() >= 0.2:
                    return top
            if not master.decayed or top > lam * (1 - 1e-9):
                break
            lam = top
        return top

    def take(self, violators: Floats, budget: Budget) -> None:
        """Climb from neurons (w, b, outputs) that the proof found, and offer the peaks to the master."""
        if len(violators) and isinstance(self.pricer, AscentPricer | SubsetPricer):
            d = self.space.X.shape[1]
            neurons = self.space.from_weights(violators[:, :d], violators[:, d], violators[:, d + 1 :])
            self._offer(self.pricer.adopt(self.master.dual, neurons, self.master.lam, budget))

    def explore_for(self, work: float, above: float, budget: Budget) -> bool:
        """Explore for about `work`, or until a neuron scores `above`; returns whether one did."""
        master, stop = self.master, budget.spent + work
        while budget.spent < stop and not budget.out_of_time():
            priced = self.pricer.explore(master.dual, master.active, master.lam, budget)
            if priced[1].max(initial=0.0) > above:
                self._offer(priced)
                return True
        return False

    def _offer(self, priced: Priced) -> None:
        self.master.offer(priced[0])
        self.top_score = float(priced[1].max(initial=self.top_score))

    def _price(self, pricer: Pricer, enough: float, budget: Budget) -> tuple[Floats, float, bool]:
        """Refine, and explore too if that finds no excess above `enough`.

        Returns the neurons that score above λ, the best one's excess over it, and whether it explored.
        """
        master = self.master
        priced = pricer.refine(master.dual, master.active, master.lam, budget)
        found, scores = priced or (self.space.no_neurons, np.empty(0))
        explores = priced is None or float(scores.max(initial=0.0)) / master.lam - 1 <= enough
        if explores:
            more, more_scores = pricer.explore(master.dual, master.active, master.lam, budget)
            found, scores = np.concatenate((found, more)), np.concatenate((scores, more_scores))
        self.top_score = float(scores.max(initial=0.0))
        return found[scores > master.lam], self.top_score / master.lam - 1, explores

    def rounds(
        self, target: Target, pricer: Pricer, budget: Budget, share: float, confirmations: int
    ) -> Rounds:
        """Iterate until `confirmations` explorations in a row find nothing, or the budget's `share` ends."""
        master, stall, tries = self.master, _Stall(), 0
        settled, last_explored, quiet = target.solve(master, 1e-11, budget), math.inf, 0
        while True:
            yield Round(target.value(master), master.width)
            tries += 1  # a first round always counts, so that there is some network
            if budget.used() >= share and (master.width or tries > 1):
                return Status.BUDGET if budget.seconds is None else Status.TIME_LIMIT
            wanted = PRICING_SHARE * target.headroom(master)
            found, excess, explored = self._price(pricer, max(wanted, _EXPLORE_AT * last_explored), budget)
            last_explored = excess if explored else last_explored
            if budget.left() <= 0 and (
                master.width or not len(found)
            ):  # then pricing may have been cut short
                return Status.BUDGET if budget.seconds is None else Status.TIME_LIMIT
            quiet = quiet + 1 if excess <= wanted and settled else 0
            if quiet >= (1 if pricer.exhaustive else confirmations):
                return Status.CONVERGED
            if quiet:
                continue
            if master.width >= master.max_width:
                return Status.BUDGET
            if stall.after(excess, master.objective):
                return Status.PRECISION
            master.offer(found)
            lam = master.lam
            settled = target.solve(master, max(MOST_SLACK * min(excess, 1.0), 0.01 * wanted), budget)
            if master.lam < lam / 2:  # the excess is now of another λ
                last_explored = math.inf


@dataclass
class _Stall:
    """Notices when rounding keeps both the excess and the objective from falling."""

    excess: float = math.inf
    objective: float = math.inf
    rounds: int = 0

    def after(self, excess: float, objective: float) -> bool:
        self.rounds += 1
        if 0 < excess < 0.7 * self.excess or objective < self.objective * (1 - 1e-11):
            self.excess, self.rounds = excess, 0
        self.objective = min(objective, self.objective)
        return self.rounds > _PATIENCE or not math.isfinite(excess + objective)
