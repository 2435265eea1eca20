"""What a fit returns."""

from dataclasses import dataclass
from functools import cached_property

from ..core.network import Network
from ..core.problem import Problem
from ..core.recovery import ConvexSolution, Equivalence, check_equivalence, convex_solution
from ..core.status import Status
from ..search.certificate import Certificate
from .options import Progress


class UncertifiedWarning(UserWarning):
    """A fit was asked for a proof, and its gap is above the tolerance."""


class ContradictionError(RuntimeError):
    """A proven bound is above the objective of a network in hand. One is wrong, so neither is returned."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The best network found, and a proven bound on every network of every width. Immutable.

    Attributes
    ----------
    network
        Balanced.
    objective
        `problem.objective(network)`.
    lower_bound
        No network has a smaller objective; `certificate` is the proof. It also allows for the rounding of
        `objective`, so that `gap` holds for the network's exact objective.
    advice
        Why the gap is above `tol` and what to try; empty when there is nothing to say.
    history
        The objective and the bound against time.
    """

    problem: Problem
    network: Network
    objective: float
    lower_bound: float
    tol: float
    status: Status
    certificate: Certificate
    advice: str
    history: tuple[Progress, ...]

    @property
    def lam(self) -> float | None:
        return self.problem.settings.lam

    @property
    def gap(self) -> float:
        return self.problem.gap(self.objective, self.lower_bound)

    @property
    def certified(self) -> bool:
        return bool(self.gap <= self.tol)

    @cached_property
    def convex_solution(self) -> ConvexSolution:
        """The patterns and group vectors of the convex program, on the rows as given."""
        return convex_solution(self.network, self.problem.X)

    @cached_property
    def equivalence(self) -> Equivalence | None:
        """The convex, weight-decay and path-norm values side by side; None without a penalty."""
        if self.lam is None:
            return None
        return check_equivalence(self.problem, self.network, self.convex_solution)

    def __repr__(self) -> str:
        return (
            f"Fit(objective={self.objective:.9g}, lower_bound={self.lower_bound:.9g}, gap={self.gap:.1e}, "
            f"certified={self.certified}, width={self.network.width}, status={self.status.value!r})"
        )
