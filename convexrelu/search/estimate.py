"""Guess how much work a sweep will take. Guesses only steer; they prove nothing."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.validation import Floats
from ..kernels.budget import Budget
from .tree import DEPTH, Search

_STEPS = 7  # about how many strides hold most of a tree
_TASKS = 16
_TASK_WORK = 200_000


class Estimate(NamedTuple):
    work: float
    complete: bool  # otherwise the tree goes on, and `work` is only what was seen of it

    @property
    def expected(self) -> float:
        return self.work if self.complete else math.inf


def estimate_work(
    search: Search, nodes: Floats, threshold: float, budget: Budget, spend: float, enough: float = math.inf
) -> Estimate:
    """Walk down the tree below `nodes` with a random, reweighted sample of each level.

    Takes about `spend`, and stops early once the total passes `enough`.
    """
    rng = np.random.default_rng(0)
    level, weight, total, spent, size = nodes[:0], 1.0, 0.0, 0, search.glance
    waiting = nodes[np.argsort(nodes[:, DEPTH], kind="stable")]
    depth, step_work = waiting[0, DEPTH], spend / _STEPS
    while len(level) or len(waiting):
        if total > enough or spent > 3 * spend or budget.out_of_time():
            return Estimate(total + weight * len(level), False)
        depth += search.stride
        joining = int(np.searchsorted(waiting[:, DEPTH], depth))
        weights = np.concatenate((np.full(len(level), weight), np.ones(joining)))
        level, waiting = np.concatenate((level, waiting[:joining])), waiting[joining:]
        if not len(level):
            continue
        # Systematic sampling: neighbours in the list are neighbours in the tree, so this spreads the sample.
        count = min(size, len(level)) if weight == 1 or not joining else size
        weight = float(weights.sum()) / count
        level = level[np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) * weight)]
        tasks = int(np.clip(step_work // _TASK_WORK, 1, min(count, _TASKS)))
        limit = int(3 * spend / math.sqrt(tasks)) + 1  # much more would end the walk
        run = partial(search.run, threshold=threshold, budget=limit, depth=search.stride)
        outcomes = budget.workers.share(run, np.array_split(level, tasks))
        work = sum(outcome.work for outcome in outcomes)
        budget.spent += work
        spent += work
        total += weight * (work - sum(outcome.setup for outcome in outcomes))
        step_work = min(spend / _STEPS, max(2 * spend - spent, 0) / 4)
        size = int(np.clip(step_work * count / work, 4, min(8 * count + 8, 4096)))
        level = np.concatenate([outcome.left for outcome in outcomes])
        step_work = size * work / count
    return Estimate(total, True)


def affordable_threshold(
    search: Search, nodes: Floats, low: float, high: float, budget: Budget, work: float
) -> float:
    """Roughly the least threshold in (low, high] at which `nodes` can be closed within `work`."""

    def fits(threshold: float) -> bool:
        return estimate_work(search, nodes, threshold, budget, max(work / 3000, 2e6), work).expected <= work

    while high > 1.04 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


def rescaled(threshold: float, needs: Estimate, work: float) -> float:
    """Where the tree that `needs` describes would take `work`: trees go roughly as threshold⁻⁴."""
    return threshold * (max(needs.work, 0.1 * work if needs.complete else 3 * work) / work) ** 0.25
