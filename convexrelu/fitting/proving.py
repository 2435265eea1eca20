"""What to ask of the proof for the solver's dual vector, and what to do when it says no."""

import math
from collections.abc import Generator
from typing import NamedTuple

from ..core.duals import feasible
from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import Budget
from ..search.anytime import AnytimeSearch, Bound
from ..search.certificate import Certificate
from ..search.dual_ascent import ascend, can_ascend
from ..search.outputs import OutputSearch
from ..search.subsets import SubsetSearch, one_output_search
from ..solver.column_generation import PRICING_SHARE
from ..solver.solver import Solver
from ..solver.targets import Target
from .incumbent import ProofStep

# Shares of the target's headroom, which is how far P may exceed λ in a certified fit.
_GOAL_SHARE = 0.88  # what the search is asked to prove
_COARSE_SHARE = 0.25  # what simplifying the rows may take of that
_SLACK_SHARE = 0.02  # what the certificate adds, so that any machine can prove it again

_WORTH_RETURNING = 0.9  # the share of the budget before which branching is taken up again


class Attempt(NamedTuple):
    """How a proof ended."""

    resume: bool = False  # whether it gave the solver neurons that it had missed
    reached: bool = False  # whether it proved all that the solver's dual vector allows
    goal_work: float = math.inf  # about what that would take


class Prover:
    """Proves bounds for one dual vector: the solver's, unless another is given."""

    def __init__(self, problem: Problem, solver: Solver, target: Target, dual: Floats | None = None) -> None:
        self.problem, self.solver, self.target = problem, solver, target
        self.dual = feasible(problem, solver.dual()) if dual is None else dual
        self.is_priced = dual is None and solver.has_columns and not solver.sliding_leads
        self.lam, self.headroom, self.top_score = problem.lam or 1.0, target.tol, 0.0
        if solver.has_columns:
            master = solver.columns.master
            self.lam, self.headroom = master.lam, target.headroom(master)
            self.top_score = solver.columns.top_score if self.is_priced else 0.0

    def search(self) -> AnytimeSearch | SubsetSearch | OutputSearch:
        if self.problem.n_outputs == 1:
            return one_output_search(self.problem, self.dual[:, 0])
        return OutputSearch(self.problem, self.dual, self.solver.known_neurons())

    def certificate(self, bound: Bound) -> Certificate:
        claim, fan = bound.polar * (1 + _SLACK_SHARE * self.headroom), bound.fan
        if fan is not None:
            fan = fan * (1, 1, 1, 1 + _SLACK_SHARE * self.headroom / 2)
        dual = self.problem.as_outputs(self.dual)
        return Certificate(dual, claim, bound.search, bound.work, bound.coarseness, bound.axes, fan)

    def prove(
        self, budget: Budget, may_resume: bool, may_move: bool = True
    ) -> Generator[ProofStep | None, None, Attempt]:
        """Prove the tightest bound within reach, unless the solver should first try new neurons."""
        search, offered, headroom = self.search(), math.inf, self.headroom
        goal = max(self.lam * (1 + _GOAL_SHARE * headroom), self.top_score * (1 + PRICING_SHARE * headroom))
        coarseness, missed = _COARSE_SHARE * headroom * self.lam, self.lam * (1 + PRICING_SHARE * headroom)
        may_resume, columns = may_resume and self.is_priced, self.solver.columns if self.is_priced else None
        persist = not (may_move and can_ascend(self.problem, budget))
        while True:
            steps, ending = search.steps(goal, coarseness, budget, persist), None
            while ending is None:
                try:
                    bound, share, upcoming = next(steps)
                except StopIteration as end:
                    ending, bound, share, upcoming = end.value, search.bound, 0.0, 0.0
                yield ProofStep(self.certificate(bound) if bound.polar < offered else None, share)
                offered = min(offered, bound.polar)
                # A proof that finds a missed neuron is a dear way to price, so look harder before a long one.
                if upcoming and may_resume and columns and columns.explore_for(upcoming / 20, goal, budget):
                    return Attempt(resume=True)
            if ending.violators is None:
                break
            if columns:
                columns.take(ending.violators, budget)
                if may_resume and columns.top_score > missed:
                    return Attempt(resume=True)
            # Rounding is in the way, or the solver has stopped: settle for less.
            top, may_resume = columns.top_score if columns else 0.0, False
            step = max(10 * (goal - max(self.lam, top)), 1e-11 * goal if columns else 0.03 * goal)
            goal = max(goal + min(step, goal), top + 0.1 * (top - self.lam))
        if not ending.tree_pays:
            # Branching gains little here, so the dual vector should suit the roots' bound.
            if (moved := (yield from ascend(self.problem, self.dual, self.lam, budget))) is not None:
                yield from Prover(self.problem, self.solver, self.target, moved).prove(budget, False, False)
            # A moved vector's proof can end early, and branching on the solver's can still use what is left.
            if budget.used() < _WORTH_RETURNING:
                yield from Prover(self.problem, self.solver, self.target).prove(budget, False, False)
        return Attempt(False, search.bound.polar <= goal, ending.goal_work)
