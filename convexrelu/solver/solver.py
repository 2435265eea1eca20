"""The solver: column generation, and on wide tables sliding too, each given work as it earns it."""

import math
from collections.abc import Generator
from functools import cached_property

import numpy as np

from ..core.network import Network
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import Floats
from ..kernels.budget import Budget
from .column_generation import ColumnGeneration, Round, Rounds
from .master.base import MAX_WIDTH
from .pricing.pricers import AscentPricer
from .sliding.slider import Slider
from .space import Space
from .targets import Interpolating, RootFinding, Target

_WIDE = 12  # features times outputs, from which sliding comes first
_LOOK_EVERY = 10  # evaluations
_SLIDING_CELLS = 100_000_000  # rows times neurons
_SETTLED = 2e-3  # a stage that gains less than this share hands over to column generation...
_FEWEST_ROUNDS = 30  # ...if the budget has room for this many of its rounds


class Solver:
    """Its state can go on to another λ of the same data."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.space, self.seed = Space(problem), seed
        self._start: Network | None = None  # a network that column generation has yet to take in
        self._slid: tuple[float, Network, Floats] | None = None  # the best from sliding, and its dual vector
        self._is_rough = False  # whether sliding alone is accurate enough, as in cross-validation
        self._slider: Slider | None = None
        self._first_lam, self._first_stage = problem.lam or 1.0, True

    @cached_property
    def columns(self) -> ColumnGeneration:
        return ColumnGeneration(self.space, self._first_lam, self.seed)

    @property
    def has_columns(self) -> bool:
        return "columns" in self.__dict__ and math.isfinite(self.columns.master.objective)

    @property
    def objective(self) -> float:
        """Column generation's, at its own λ."""
        return self.columns.master.objective if self.has_columns else math.inf

    def _slides(self, target: Target) -> bool:
        space = self.space
        if not space.problem.loss.smooth or space.max_inputs or isinstance(target, RootFinding):
            return False
        n, order = len(space.X), space.X.shape[1] * space.c
        return order >= _WIDE and n * order >= 10_000

    @property
    def sliding_leads(self) -> bool:
        return self._slid is not None and self.objective > self._slid[0] * (1 + 1e-6)

    def network(self) -> Network | None:
        if self._slid and self.sliding_leads:
            return self._slid[1]
        return self.columns.master.network() if self.has_columns else None

    def dual(self) -> Floats:
        """A row for each distinct row, and a column for each output."""
        if self._slid and self.sliding_leads:
            return self._slid[2]
        n, c = len(self.space.X), self.space.c
        return self.columns.master.dual[:, :n].T.copy() if self.has_columns else np.zeros((n, c))

    def known_neurons(self) -> Floats:
        """Rows (w, b) on the space's X that score well."""
        if self.has_columns and not self.sliding_leads:
            neurons = np.concatenate(
                (self.columns.master.active, getattr(self.columns.pricer, "peaks", self.space.no_neurons))
            )
            return np.column_stack(self.space.to_weights(neurons))
        return np.column_stack(
            self.space.weights_of(self.network() or self.space.problem.without_neurons())[:2]
        )

    def lambda_max(self, budget: Budget) -> float:
        return self.columns.lambda_max(budget)

    def begin(
        self, target: Target, start: Network | None, budget: Budget, warm: bool = False, proves: bool = True
    ) -> None:
        """Get ready for a target: from `start`, from where the last one ended, or afresh.

        If `warm`, the master has been solved for this very target.
        """
        self._first_lam, self._slid = target.problem.lam or 1.0, None
        self._start, self._first_stage = start, True
        self._is_rough = not proves and target.tol >= 3 * _SETTLED
        if warm or self._slides(target) or budget.out_of_time():
            return
        columns = self.columns
        if isinstance(target, RootFinding):
            columns.master.lam = (
                _implied_lam(target, start) if start and start.width else columns.lambda_max(budget)
            )
        elif start is None and not columns.master.width:
            columns.start_coarsely(target, budget)

    def _slide(self, target: Target, budget: Budget, share: float, work: float) -> Generator[Round]:
        """Stages, for about `work`, or until they gain little."""
        lam, space, stop = target.problem.lam, self.space, budget.spent + work
        slider = self._slider = self._slider or Slider(space, target.size, self.seed)
        if self._first_stage:
            slider.restart(space.weights_of(self._start) if self._start else None)
        self._first_stage, last, most = False, math.inf, min(MAX_WIDTH, _SLIDING_CELLS // len(space.X))
        while budget.spent < stop:
            for count, _ in enumerate(slider.stage(lam, budget, most), 1):
                ends = budget.used() >= share
                if ends or count % _LOOK_EVERY == 0:
                    yield self._keep_slid(slider, lam, budget)
                if ends:
                    return
            yield self._keep_slid(slider, lam, budget)
            assert self._slid
            if (
                last - self._slid[0] < max(_SETTLED, target.tol / 3) * self._slid[0]
                and slider.rounding < 0.05
            ):
                return
            last = self._slid[0]

    def _keep_slid(self, slider: Slider, lam: float, budget: Budget) -> Round:
        objective = slider.objective(lam, budget)
        if not math.isfinite(objective):
            raise FloatingPointError("sliding diverged")
        if self._slid is None or objective < self._slid[0]:
            self._start = self.space.network(*slider.weights())
            self._slid = objective, self._start, slider.dual
        return Round(self._slid[0], self._slid[1].width)

    def _generate(self, target: Target, budget: Budget, share: float, confirmations: int) -> Rounds:
        columns = self.columns
        if self._start is not None and self.has_columns:
            columns.master.offer(self.space.from_network(self._start))
        elif self._start is not None:
            columns.master.start_from(self._start)
        self._start = None
        return columns.rounds(target, columns.pricer, budget, share, confirmations)

    def converge(self, target: Target, budget: Budget, share: float, confirmations: int) -> Rounds:
        """Work until no neuron that we can find would help, or that `share` of the budget is gone."""
        spent = Status.BUDGET if budget.seconds is None else Status.TIME_LIMIT
        if budget.out_of_time() and self.space.X.size > 1_000_000:
            return spent
        if self._slides(target) and (self._first_stage or self.sliding_leads):
            before = budget.spent
            yield from self._slide(target, budget, share, math.inf)
            if self._is_rough and budget.used() < share:
                return Status.CONVERGED
            n, p, c = len(self.space.X), self.space.p, self.space.c
            while budget.used() < share:
                assert self._slid
                width, turn = self._slid[1].width, max(budget.spent - before, 10**7)
                round_work = width * (n * c * width + 2 * p * (n + p * p // 4) * (p + 12) // 10)
                if _FEWEST_ROUNDS * round_work < budget.left():
                    break
                yield from self._slide(target, budget, share, turn)
            else:
                return spent
        status = yield from self._generate(target, budget, share, confirmations)
        if status is spent and isinstance(target, Interpolating):
            self._force_interpolation(target, budget)
        return status

    def _force_interpolation(self, target: Interpolating, budget: Budget) -> None:
        """Out of budget, any interpolant is better than none: lower λ without pricing, on a wide pool."""
        master, pricer = self.columns.master, self.columns.pricer
        cost = (master.n * self.space.c) ** 3
        if (
            isinstance(pricer, AscentPricer)
            and cost < budget.left() * 10 + 10**9
            and not target.interpolates(master)
        ):
            master.offer(np.concatenate((pricer.peaks, pricer.guesses(4 * master.n * self.space.c + 100))))
            for _ in range(8):
                if not target.interpolates(master) and not budget.out_of_time():
                    master.solve(master.lam / 100, 0.05, budget)


def _implied_lam(target: Target, start: Network) -> float:
    """About the λ at which `start` would be the penalised fit, but no less than an interpolant needs."""
    problem = target.problem
    fitted = start.predict(problem.instance.X).reshape(problem.instance.Y.shape)
    misses = (
        np.maximum(1 - fitted * problem.instance.Y, 0)
        if problem.loss.classifies
        else fitted - problem.instance.Y
    )
    size = math.sqrt(problem.instance.weights @ np.square(misses).mean(axis=1))
    return (
        0.1 * max(size, 1e-7 * target.size, 1e-200) * target.size / (problem.path_norm(start) + 1e-300) or 1.0
    )
