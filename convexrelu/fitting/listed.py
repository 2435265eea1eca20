"""Solve the convex program over a list of patterns: all of them, a sample, or the user's own."""

import numpy as np

from ..core.problem import Problem
from ..core.status import Status
from ..kernels.budget import Budget
from ..program.flats import Mask
from ..program.patterns import as_patterns, list_patterns
from ..solver.column_generation import Rounds
from ..solver.pricing.cones import ConePricer
from ..solver.solver import Solver
from ..solver.targets import RootFinding, Target, target_for
from .options import Options


def _patterns(problem: Problem, options: Options, budget: Budget) -> Mask:
    """With a column for each distinct row."""
    if options.patterns is None:
        count = options.n_patterns if options.method == "sample" else None
        X, bias = problem.distinct.X, problem.settings.bias
        return list_patterns(X, count, bias=bias, seed=options.seed, stop=budget.out_of_time)
    given = as_patterns(options.patterns, len(problem.y))[:, problem.order]
    patterns = given[:, problem.instance.starts]
    for k, row in np.argwhere(given != patterns[:, problem.copy_of])[:1]:
        first = problem.order[problem.instance.starts[problem.copy_of[row]]]
        raise ValueError(
            f"pattern {k} tells rows {first} and {problem.order[row]} of X apart, but they are equal"
        )
    return patterns


def solve_listed(solver: Solver, target: Target, options: Options, budget: Budget, share: float) -> Rounds:
    problem, columns = target.problem, solver.columns
    patterns = _patterns(problem, options, budget)
    if isinstance(target, RootFinding):
        columns.master.lam = columns.lambda_max(budget)
    if options.solver == "clarabel":
        from ..program.cone_program import solve_with_clarabel

        seconds = options.time_limit and max(0.9 * options.time_limit - budget.elapsed(), 1e-3)
        network = solve_with_clarabel(problem, patterns, seconds)
        late = bool(seconds) and budget.used() > 0.7
        if network is not None:  # every group is slightly non-zero; the master keeps those that matter
            columns.master.offer(solver.space.from_network(network))
            for _ in range(50):
                if target.solve(columns.master, 1e-11, budget) or budget.out_of_time():
                    break
            return Status.TIME_LIMIT if late else Status.CONVERGED
    tighter = target_for(problem, options.tol / 10)  # the bound will use most of the tolerance
    status = yield from columns.rounds(tighter, ConePricer(solver.space, patterns), budget, share, 1)
    return Status.FAILED if options.solver == "clarabel" and not late else status
