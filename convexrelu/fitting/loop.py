"""One fit from start to finish: the solver proposes, the proof checks, and what it finds goes back."""

import contextlib
import math

import numpy as np

from ..core.network import Network
from ..core.problem import Problem
from ..search.estimate import Estimate
from ..search.ladder import Attempt
from ..solver.column_generation import Descent
from ..solver.pricing.cones import ConePricer
from ..solver.targets import Aim, Steered, aim_for
from .advice import explain_gap
from .incumbent import Record
from .options import Options
from .proving import Prover
from .result import Fit, Status

_CONFIRMATIONS = 3  # fruitless explorations that end a fit which will not be proven


class Run:
    def __init__(
        self, problem: Problem, options: Options, descent: Descent | None = None, aim: Aim | None = None
    ) -> None:
        """`descent` is the state left by an earlier run on the same data."""
        self.problem, self.options = problem, options
        self.record = Record(problem, options)
        self.budget = self.record.budget
        self.aim = aim or aim_for(problem, options.tol)
        self.descent = descent or Descent(problem, options.seed)
        self.record.current = lambda: (self.aim.value(self.descent.master), self.descent.master.width)
        # A proof, or the peaks remembered from the earlier run, make up for exploring less.
        self._confirmations = 1 if options.prove or descent else _CONFIRMATIONS
        self.needs: Estimate | None = None
        self._listed = False  # whether the network is already chosen, from a list of patterns

    def __call__(self, start: Network | None = None) -> Fit:
        try:
            with np.errstate(all="ignore"):
                status = self._solve(start)
        except KeyboardInterrupt:
            status = Status.INTERRUPTED
            self._salvage()
        except (ArithmeticError, np.linalg.LinAlgError):
            status = Status.FAILED
            self._salvage()
        unclear = self.descent.design.linear.unclear
        return self.record.close(
            status, lambda gap: explain_gap(gap, status, self.options, self.needs, unclear)
        )

    def _salvage(self) -> None:
        """Keep what the solver had, although it was stopped in the middle of a step."""
        with contextlib.suppress(ValueError, ArithmeticError), np.errstate(all="ignore"):
            self._keep_network()
            Prover(self.descent, self.aim, self.record)

    def _solve(self, start: Network | None) -> Status:
        descent, options = self.descent, self.options
        listed = options.method != "adaptive"  # then any start would bring in patterns that are not listed
        if start is not None and not listed:
            descent.start_from(start, self.problem)
        elif isinstance(self.aim, Steered):
            descent.master.lam = descent.lambda_max(self.budget)
        elif not listed and not descent.master.width:
            descent.start_coarsely(self.aim, self.budget)
        if not listed:
            return self._generate()
        status = self._solve_listed()
        self._keep_network()
        self._listed = True
        if not options.prove:
            Prover(self.descent, self.aim, self.record)
            return status
        # The bound is about all patterns, so it comes from going on to the true optimum.
        proof_status = self._generate()
        return proof_status if status is Status.CONVERGED else status

    def _solve_listed(self) -> Status:
        """Solve the program over all patterns, or over a sample of them."""
        from ..program.patterns import enumerate_patterns, sample_patterns

        descent, options, X = self.descent, self.options, self.problem.distinct.X
        if options.method == "enumerate":
            patterns = enumerate_patterns(X)
        else:
            patterns = sample_patterns(X, options.n_patterns, seed=options.seed)
        if options.solver == "clarabel":
            from ..program.cone_program import solve_with_clarabel

            seconds = options.time_limit and max(0.8 * options.time_limit - self.budget.elapsed(), 1e-3)
            network = solve_with_clarabel(self.problem, patterns, seconds)
            if network is not None:  # every group is slightly non-zero; the master keeps those that matter
                descent.master.offer(descent.space.from_network(network))
                for _ in range(50):
                    if self.aim.solve(descent.master, 1e-11, self.budget):
                        break
                return Status.TIME_LIMIT if seconds and self.budget.used() > 0.8 else Status.CONVERGED
        aim = aim_for(self.problem, options.tol / 10)  # the bound will use most of the tolerance
        status = descent.converge(aim, ConePricer(descent.space, patterns), self.budget, 1)
        return Status.FAILED if options.solver == "clarabel" else status

    def _generate(self) -> Status:
        """Generate patterns until the proof succeeds or something runs out."""
        descent, prove, attempt = self.descent, self.options.prove, None
        while True:
            status = descent.converge(self.aim, descent.pricer, self.budget, self._confirmations)
            self._keep_network()
            prover = Prover(descent, self.aim, self.record)
            if not prove:
                return status
            if descent.design.linear.unclear:
                return Status.PRECISION
            if self.record.certified:
                return Status.CONVERGED
            attempt, resume = prover.prove(status is Status.CONVERGED, attempt)
            if not resume:
                return self._ending(status, attempt)

    def _ending(self, solver_status: Status, attempt: Attempt) -> Status:
        self.needs = attempt.needs
        if self.record.certified:
            return Status.CONVERGED
        if solver_status is not Status.CONVERGED:
            return solver_status
        if attempt.reached:
            return Status.CONVERGED if self._listed else Status.PRECISION
        return Status.BUDGET if self.options.time_limit is None else Status.TIME_LIMIT

    def _keep_network(self) -> None:
        master = self.descent.master
        if not self._listed and math.isfinite(master.objective):
            self.record.offer_network(self.aim.finish(master.network()))
