"""One fit from start to finish: solve, prove, and resume with whatever the proof finds."""

import contextlib
import math

import numpy as np

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..kernels.budget import Budget
from ..search.choice import can_search
from ..solver.solver import Solver
from ..solver.targets import Target, target_for
from .advice import Shortfall, explain_gap
from .incumbent import Incumbent
from .options import Options
from .proving import Prover
from .result import Fit

_IDLE_RESUMES = 20  # after this many that leave the objective as it was, the proof finds only rounding
_CONFIRMATIONS = 3  # fruitless explorations that end a fit which will not be proven...
_ROUGH = 1e-2  # ...unless its tolerance is this loose, when what one exploration misses hardly matters


def solve(
    problem: Problem,
    options: Options,
    budget: Budget,
    start: Network | None = None,
    *,
    solver: Solver | None = None,
    target: Target | None = None,
    to_beat: Network | None = None,
) -> Fit:
    """`solver` is the state of an earlier fit to the same data. The result is no worse than `to_beat`."""
    # A proof, or the peaks remembered from the earlier fit, make up for exploring less.
    confirmations = 1 if options.prove or solver or options.tol >= _ROUGH else _CONFIRMATIONS
    incumbent, target = Incumbent(problem, options, budget), target or target_for(problem, options.tol)
    solver = solver or Solver(problem, options.seed)
    with np.errstate(all="ignore"):
        try:
            if to_beat is not None:
                incumbent.offer_network(to_beat)
            status, shortfall = _alternate(solver, target, incumbent, start, confirmations)
        except (KeyboardInterrupt, ArithmeticError, np.linalg.LinAlgError) as error:
            status = Status.INTERRUPTED if isinstance(error, KeyboardInterrupt) else Status.FAILED
            shortfall = Shortfall()
            with contextlib.suppress(ValueError, ArithmeticError):  # it was stopped in the middle of a step
                if not (options.lists_patterns and incumbent.best):
                    _keep_network(solver, target, incumbent)
                _keep_direct_bound(solver, target, incumbent)
        incumbent.complete()
    return incumbent.result(status, explain_gap(problem, incumbent.gap, status, options, shortfall))


def _alternate(
    solver: Solver, target: Target, incumbent: Incumbent, start: Network | None, confirmations: int
) -> tuple[Status, Shortfall]:
    problem, options, budget = incumbent.problem, incumbent.options, incumbent.budget
    share, listed = _solver_share(problem, options, budget), None
    if options.lists_patterns:
        from .listed import solve_listed

        # The network comes from the list. The bound is about all patterns, so the solver then goes on.
        listed = incumbent.follow(solve_listed(solver, target, options, budget, share))
        _keep_network(solver, target, incumbent)
        if not options.prove:
            _keep_direct_bound(solver, target, incumbent)
            return listed, Shortfall()
    solver.begin(target, None if listed else start, budget, warm=bool(listed), proves=options.prove)

    idle, lowest = 0, math.inf
    while True:
        solved = incumbent.follow(solver.converge(target, budget, share, confirmations))
        idle += 1
        if solver.objective < lowest * (1 - 1e-12):
            idle, lowest = 0, solver.objective
        if not listed:
            _keep_network(solver, target, incumbent)
        if not options.prove or problem.free_terms.unclear:
            _keep_direct_bound(solver, target, incumbent)
            return Status.PRECISION if options.prove else solved, Shortfall()
        if incumbent.certified:
            return Status.CONVERGED, Shortfall()
        may_resume = solved is Status.CONVERGED and idle < _IDLE_RESUMES
        attempt = incumbent.follow(Prover(problem, solver, target).prove(budget, may_resume))
        if not attempt.resume:
            break

    shortfall = Shortfall(solved is not Status.CONVERGED, attempt.goal_work)
    if incumbent.certified or (listed and listed is not Status.CONVERGED):
        return listed or Status.CONVERGED, shortfall
    if solved is not Status.CONVERGED:
        return solved, shortfall
    if attempt.reached:
        return listed or Status.PRECISION, shortfall
    return Status.BUDGET if options.time_limit is None else Status.TIME_LIMIT, shortfall


def _solver_share(problem: Problem, options: Options, budget: Budget) -> float:
    """How much of the budget the solver may use. On a wide table any bound takes long, and is worth it."""
    (n, d), c = problem.distinct.X.shape, problem.n_outputs
    d = min(d, problem.settings.max_inputs or d)
    if not options.prove or not can_search(n, d, 0.6 * budget.left() / c):
        return 0.98
    return 0.85 if d <= 8 or n <= 1000 else 0.4


def _keep_network(solver: Solver, target: Target, incumbent: Incumbent) -> None:
    if (network := solver.network()) is not None:
        incumbent.offer_network(target.finish(network))


def _keep_direct_bound(solver: Solver, target: Target, incumbent: Incumbent) -> None:
    prover = Prover(incumbent.problem, solver, target)
    incumbent.offer_certificate(prover.certificate(prover.search().bound))
