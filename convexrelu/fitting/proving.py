"""What to ask of the proof for the solver's current dual vector, and what to do when it says no."""

import numpy as np

from ..search.certificate import Certificate
from ..search.ladder import Attempt, Ladder
from ..search.polar import Polar
from ..solver.column_generation import TARGET_SHARE, Descent
from ..solver.targets import Aim
from .incumbent import Record

# Shares of the aim's allowance, which is how far P may exceed λ in a certified fit.
_GOAL_SHARE = 0.88  # what the search is asked to prove
_COARSE_SHARE = 0.25  # what simplifying the rows may take of that
_SLACK_SHARE = 0.02  # what the certificate adds, so that any machine can prove it again


class Prover:
    """Every bound goes on the record as it is proven, starting with the one that needs no search."""

    def __init__(self, descent: Descent, aim: Aim, record: Record) -> None:
        self.descent, self.record, master = descent, record, descent.master
        self.dual = descent.design.feasible(np.where(np.isfinite(master.dual), master.dual, 0)[: master.n])
        self.lam, self.allowance = master.lam, aim.allowance(master)
        self.goal = max(
            self.lam * (1 + _GOAL_SHARE * self.allowance),
            descent.top_score * (1 + TARGET_SHARE * self.allowance),
        )
        self.ladder = self._ladder(_COARSE_SHARE * self.allowance * self.lam)

    def _ladder(self, coarseness: float) -> Ladder:
        design, budget = self.descent.design, self.record.budget

        def proven(polar: float, search: str, work: int) -> None:
            claim = polar * (1 + _SLACK_SHARE * self.allowance)
            self.record.offer_certificate(design, Certificate(self.dual, claim, search, work, coarseness))

        polar = Polar(design, self.dual, coarseness)
        proven(polar.direct, polar.direct_name, 0)
        return Ladder(polar, budget, proven, lambda work: self.descent.scout(work, self.goal, budget))

    def prove(self, may_resume: bool, earlier: Attempt | None) -> tuple[Attempt, bool]:
        """Prove the tightest bound within reach, unless the solver should first try new neurons.

        Returns the last attempt, and whether it should. `earlier` is the attempt that last said so.
        """
        descent, budget, polar = self.descent, self.record.budget, self.ladder.polar
        if budget.out_of_time():
            return Attempt(), False
        # A proof that finds a missed neuron is a dear way to price, so look harder before the next.
        extra = min(earlier.needs.expected, budget.left() / 10) / 6 if earlier and earlier.needs else 0
        if earlier and may_resume and descent.scout(extra, self.goal, budget):
            return earlier, True
        if polar.direct_name != "line" and polar.usable() and 0 < polar.full_coarseness < 0.1 * self.lam:
            # Many rows are nearly equal, but not nearly enough. Treating them as equal is quick, and close.
            coarse = self._ladder(polar.full_coarseness)
            coarse.reach(self.goal + polar.full_coarseness)
            self.ladder.best = min(self.ladder.best, coarse.best)
        while (attempt := self.ladder.reach(self.goal, earlier)).violators is not None:
            descent.take(attempt.violators, budget)
            if may_resume and descent.top_score > self.lam * (1 + TARGET_SHARE * self.allowance):
                return attempt, True
            may_resume = False  # rounding is in the way, or the solver has stopped: settle for less
            step = 10 * max(self.goal - max(self.lam, descent.top_score), 1e-12 * self.goal)
            self.goal = max(self.goal + step, descent.top_score + 0.1 * (descent.top_score - self.lam))
        return attempt, False
