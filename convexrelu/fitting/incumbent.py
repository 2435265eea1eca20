"""The best network and the best bound so far, which is what a fit returns whenever it stops."""

import math
import sys
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from ..checker.instance import Objective
from ..core.duals import lower_bound
from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..kernels.budget import Budget
from ..search.certificate import Certificate
from ..solver.column_generation import Round
from .options import Options, Progress
from .result import ContradictionError, Fit

_SECONDS_BETWEEN_REPORTS = 1.0
_OTHER_MACHINES = 1 - 1e-13  # they round differently, and must be able to confirm the bound


class ProofStep(NamedTuple):
    """Where the proof stands when it pauses. The certificate is None unless it is new."""

    certificate: Certificate | None
    share: float


def reported_bound(bound: float, objective: Objective) -> float:
    """The bound less the objective's rounding, so that a gap between the reported numbers is a true one."""
    if bound > objective.high:
        raise ContradictionError(
            f"the proven bound {bound!r} is above the objective {objective.value!r} of a network in hand; "
            "this is a fault in convexrelu or in this machine's arithmetic, so please report it"
        )
    return bound if objective.value == math.inf else max(bound - (objective.high - objective.value), 0.0)


class Incumbent:
    def __init__(self, problem: Problem, options: Options, budget: Budget) -> None:
        self.problem, self.options, self.budget = problem, options, budget
        # Each pair is replaced in one assignment, so Ctrl-C cannot separate a value from its evidence.
        self.best: tuple[Objective, Network] | None = None
        self.proof: tuple[float, Certificate] | None = None
        self.history: list[Progress] = []
        self._round, self._reported = Round(math.inf, 0), -math.inf

    def offer_network(self, network: Network) -> None:
        objective = self.problem.enclose_objective(network, self.options.tol)
        if self.best is None or objective.value <= self.best[0].value:
            self.best = objective, network

    def offer_certificate(self, certificate: Certificate) -> None:
        bound = lower_bound(self.problem, certificate.dual, certificate.polar_bound) * _OTHER_MACHINES
        if self.proof is None or bound >= self.proof[0]:
            self.proof = bound, certificate

    @property
    def gap(self) -> float:
        if self.best is None or self.proof is None:
            return 1.0
        return self.problem.gap(self.best[0].value, reported_bound(self.proof[0], self.best[0]))

    @property
    def certified(self) -> bool:
        return self.gap <= self.options.tol

    def follow[Result](self, work: Generator[Any, None, Result]) -> Result:
        """Run the solver or the proof to its end, keeping and reporting what it finds on the way."""
        while True:
            try:
                event = next(work)
            except StopIteration as end:
                return end.value
            if isinstance(event, Round):
                self._round = event
            elif event and event.certificate:
                self.offer_certificate(event.certificate)
            objective, width = self._round
            if self.best is not None and self.best[0].value <= objective * (1 + 1e-9):
                objective, width = self.best[0].value, self.best[1].width
            bound, share = self.proof[0] if self.proof else 0.0, getattr(event, "share", 0.0)
            self._log(Progress(self.budget.elapsed(), objective, bound, width, share), False)

    def _log(self, progress: Progress, final: bool) -> None:
        if final or not self.history or progress[1:3] != self.history[-1][1:3]:
            self.history.append(progress)
        listener = self.options.verbose
        if listener and (final or progress.seconds >= self._reported + _SECONDS_BETWEEN_REPORTS):
            self._reported = progress.seconds
            listener(progress) if callable(listener) else print(progress, file=sys.stderr, flush=True)

    def complete(self) -> None:
        """Offer the network without neurons and the zero dual vector, which an early end may need."""
        if not self.certified:
            best = self.best
            self.offer_network(self.problem.without_neurons())
            if best and self.best and self.best[0].value == math.inf:  # then neither is feasible
                self.best = best
            zeros = np.zeros(self.problem.distinct.target.shape)
            if self.proof is None or len(zeros) < len(
                self.problem.order
            ):  # it shows the loss that copies leave
                self.offer_certificate(Certificate(zeros, 0.0, "none", 0))

    def result(self, status: Status, advice: str) -> Fit:
        assert self.best is not None
        assert self.proof is not None
        (objective, network), (bound, certificate) = self.best, self.proof
        bound = reported_bound(bound, objective)
        self._log(
            Progress(self.budget.elapsed(), objective.value, bound, network.width, float(self.certified)),
            True,
        )
        tol, history = self.options.tol, tuple(self.history)
        return Fit(self.problem, network, objective.value, bound, tol, status, certificate, advice, history)
