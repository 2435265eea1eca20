"""How much a fit may do: counted work, which is reproducible, or time."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from .clock import clock
from .threads import Workers

SECOND = 10**9
"""Work is counted in units that take about a nanosecond on one core."""

EFFORT = 30 * SECOND


@dataclass
class Budget:
    """Limits `work`, or `seconds` when that is given."""

    work: float
    seconds: float | None = None
    n_jobs: int | None = None
    deadline: float = math.inf  # on the clock; it ends a counted budget early
    spent: int = 0
    began: float = field(default_factory=clock)
    _timed_work: float = 0.02 * SECOND
    _timed_seconds: float = 0.02

    def elapsed(self) -> float:
        return clock() - self.began

    def used(self) -> float:
        """The share of the budget that is gone."""
        return self.spent / self.work if self.seconds is None else self.elapsed() / self.seconds

    def out_of_time(self, overtime: float = 0.0) -> bool:
        if self.seconds is None:
            return self.deadline < math.inf and clock() >= self.deadline
        return self.elapsed() >= self.seconds * (1 + overtime)

    def left(self) -> float:
        """The work that still fits: under a time limit, at the pace of the latest searches."""
        if self.seconds is None:
            return 0.0 if self.out_of_time() else self.work - self.spent
        return (self.seconds - self.elapsed()) * self._timed_work / self._timed_seconds

    def part(self, work: float) -> Budget:
        """A budget of `work` for one thread, which ends when this one's time does."""
        return Budget(
            work, n_jobs=1, deadline=self.deadline if self.seconds is None else self.began + self.seconds
        )

    def note_pace(self, work: int, seconds: float) -> None:
        memory = math.exp(-seconds / 2)
        self._timed_work = memory * self._timed_work + work
        self._timed_seconds = memory * self._timed_seconds + seconds

    @cached_property
    def workers(self) -> Workers:
        return Workers(self.n_jobs)
