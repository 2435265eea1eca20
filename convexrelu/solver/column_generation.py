"""Column generation: alternate the master and pricing until no neuron that we can find would help."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import Floats
from ..fitting.result import Status
from ..kernels.budget import Budget
from ..search.design import Design
from .coarse import coarsen
from .master.restricted import Master, Point
from .pricing.pricers import AscentPricer, Priced, Pricer, adaptive_pricer
from .space import Space
from .targets import MOST_SLACK, Aim

_BUDGET_SHARE = 0.85  # the rest is kept for proving some bound
_EXPLORE_AT = 0.1  # explore when refining has cut the last exploration's excess to this share
_COARSE_TOL = 1e-3  # averaging rows moves the optimum by about this much anyway
_PATIENCE = 30  # rounds without progress that count as a stall

TARGET_SHARE = 0.4
"""The share of the aim's allowance that pricing may leave. The proof needs the rest as room."""


class Descent:
    """The solver's whole state, which can go on to another λ of the same data."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.design, self.seed = Design(problem), seed
        self.space = Space(self.design)
        self.master = Master(problem, self.space, problem.lam or 1.0)
        self.pricer = adaptive_pricer(self.space, seed)
        self.top_score = 0.0  # the best found against the master's dual vector

    def start_from(self, network: Network, problem: Problem) -> None:
        rows = problem.distinct  # only Newton's method needs to know where it stands
        fitted = rows.target if problem.loss.quadratic else network.predict(rows.X)
        point = Point(fitted, problem.path_norm(network), network.intercept)
        self.master.start_from(self.space.from_network(network), point)

    def start_coarsely(self, aim: Aim, budget: Budget) -> None:
        """Begin a penalised problem at the optimum for averaged rows, or if it is small, at random."""
        problem = aim.problem
        if not budget.out_of_time() and (rows := coarsen(problem.distinct)) is not None:
            smaller = problem.with_rows(rows)
            rough, rough_aim = Descent(smaller, self.seed), Aim(smaller, max(aim.tol, _COARSE_TOL))
            rough.start_coarsely(rough_aim, budget)
            rough.converge(rough_aim, rough.pricer, budget, 1)
            self.start_from(rough.master.network(), problem)
        elif isinstance(self.pricer, AscentPricer):
            self.master.offer(self.pricer.guesses())

    def lambda_max(self, budget: Budget) -> float:
        """The best score that pricing finds while the network has no neurons: at most the true λ_max."""
        master = self.master
        lam = 1e3 * (1 + self.design.radius) * (1 + np.abs(master.rows.target).max())
        for _ in range(50):  # a decayed intercept depends on λ, and so then does the score
            for _ in range(50):
                master.solve(lam, 0.0, budget)
                if master.error <= 1e-15:
                    break
            top = 1e-3 * float(np.abs(master.dual).sum()) * self.design.radius + 1e-300
            for _ in range(1 if self.pricer.exhaustive else 4):
                scores = self.pricer.explore(master.dual, master.active, top, budget)[1]
                top = max(float(scores.max(initial=0.0)), 1e-300)
                if budget.used() >= _BUDGET_SHARE:
                    return top
            if not master.decayed or top > lam * (1 - 1e-9):
                break
            lam = top
        return top

    def take(self, violators: Floats, budget: Budget) -> None:
        """Climb from neurons that the proof found, and offer the peaks to the master."""
        if len(violators) and isinstance(self.pricer, AscentPricer):
            neurons = self.space.from_design(violators)
            self._offer(self.pricer.adopt(self.master.dual, neurons, self.master.lam, budget))

    def scout(self, work: float, above: float, budget: Budget) -> bool:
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
        explores = priced is None or scores.max(initial=0.0) / master.lam - 1 <= enough
        if explores:
            more, more_scores = pricer.explore(master.dual, master.active, master.lam, budget)
            found, scores = np.concatenate((found, more)), np.concatenate((scores, more_scores))
        self.top_score = float(scores.max(initial=0.0))
        return found[scores > master.lam], self.top_score / master.lam - 1, explores

    def converge(self, aim: Aim, pricer: Pricer, budget: Budget, confirmations: int) -> Status:
        """Iterate until `confirmations` explorations in a row find nothing that matters."""
        master, stall = self.master, _Stall()
        settled, last_explored, quiet = aim.solve(master, 1e-11, budget), math.inf, 0
        while True:
            budget.report(0.0)
            wanted = TARGET_SHARE * aim.allowance(master)
            found, excess, explored = self._price(pricer, max(wanted, _EXPLORE_AT * last_explored), budget)
            last_explored = excess if explored else last_explored
            if budget.out_of_time() and (master.width or not len(found)):  # a first round always counts
                return Status.TIME_LIMIT
            quiet = quiet + 1 if excess <= wanted and settled else 0
            if quiet >= (1 if pricer.exhaustive else confirmations):
                return Status.CONVERGED
            if budget.used() >= _BUDGET_SHARE and master.width:
                return Status.BUDGET if budget.seconds is None else Status.TIME_LIMIT
            if quiet:
                continue
            if master.width >= master.max_width:
                return Status.BUDGET
            if stall.after(excess, master.objective):
                return Status.PRECISION
            master.offer(found)
            lam = master.lam
            settled = aim.solve(master, max(MOST_SLACK * min(excess, 1.0), 0.01 * wanted), budget)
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
