"""The best network and the best bound so far, which is what a fit returns whenever it stops."""

import math
import sys
from collections.abc import Callable

import numpy as np

from ..core.network import Network
from ..core.problem import Problem
from ..kernels.budget import EFFORT, Budget
from ..search.bound import lower_bound
from ..search.certificate import Certificate
from ..search.design import Design
from .options import Options, Progress
from .result import Fit, Status

_CAUTION = 2.0  # see `lower_bound`
_SECONDS_BETWEEN_REPORTS = 1.0


def _print(progress: Progress) -> None:
    print(progress, file=sys.stderr, flush=True)


def _no_solver() -> tuple[float, int]:
    return math.inf, 0


class Record:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        self.budget = Budget(options.effort * EFFORT, options.time_limit, options.n_jobs, self._note)
        # Each pair is replaced in one assignment, so Ctrl-C cannot separate a value from its evidence.
        self.best: tuple[float, Network] | None = None
        self.proof = 0.0, Certificate(np.zeros(len(problem.distinct.X)), 0.0, "none", 0)
        self.current: Callable[[], tuple[float, int]] = _no_solver
        """The solver's objective and width."""
        self.history: list[Progress] = []
        self._listener = options.verbose if callable(options.verbose) else _print if options.verbose else None
        self._reported = -math.inf

    def offer_network(self, network: Network) -> None:
        objective = self.problem.objective(network)
        if self.best is None or objective <= self.best[0] or math.isnan(self.best[0]):
            self.best = objective, network

    def offer_certificate(self, design: Design, certificate: Certificate) -> None:
        bound = lower_bound(self.problem, design, certificate.dual, certificate.polar_bound, _CAUTION)
        if bound >= self.proof[0]:
            self.proof = bound, certificate

    @property
    def certified(self) -> bool:
        return self.best is not None and self.problem.gap(self.best[0], self.proof[0]) <= self.options.tol

    def _note(self, proof_share: float) -> None:
        objective, width = self.current()
        if self.best is not None and self.best[0] <= objective * (1 + 1e-9):
            objective, width = self.best[0], self.best[1].width
        self._log(Progress(self.budget.elapsed(), objective, self.proof[0], width, proof_share), False)

    def _log(self, progress: Progress, final: bool) -> None:
        if final or not self.history or progress[1:3] != self.history[-1][1:3]:
            self.history.append(progress)
        if self._listener and (final or progress.seconds >= self._reported + _SECONDS_BETWEEN_REPORTS):
            self._reported = progress.seconds
            self._listener(progress)

    def close(self, status: Status, advice: Callable[[float], str]) -> Fit:
        """The result. `advice` words the reason for a gap."""
        problem, self.current = self.problem, _no_solver  # frees the solver now, not at a later collection
        has_loss = problem.settings.kind != "interpolation"
        if self.best is None or (has_loss and not self.best[0] < problem.zero_loss):
            self.offer_network(Network(np.zeros((0, problem.X.shape[1])), [], []))
        assert self.best is not None
        (objective, network), (bound, certificate) = self.best, self.proof
        bound = min(bound, objective)
        last = Progress(self.budget.elapsed(), objective, bound, network.width, float(self.certified))
        self._log(last, True)
        text = "" if self.certified else advice(problem.gap(objective, bound))
        tol, history = self.options.tol, tuple(self.history)
        return Fit(problem, network, objective, bound, tol, status, certificate, text, history)
