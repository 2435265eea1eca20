"""Move the dual vector to where the cancellation search's roots give a better bound.

The solver's dual vector is the best for the true polar value. When only the roots' relaxation of that value
can be proven, another vector is better. So ρ joins the roots' iteration as one more variable: it takes small
steps up the dual objective, along which both roots' values stay level. Large steps diverge, as each must be
cancelled anew. No sample changes its sign. Nothing here is trusted: the result is proven like any other.
"""

from collections.abc import Generator

import numpy as np

from ..core.duals import feasible, lower_bound
from ..core.problem import Problem
from ..core.validation import Floats
from ..kernels.budget import Budget
from .cancellation.search import CancellationSearch
from .choice import can_iterate
from .subsets import rows_of

_SHARE = 0.55  # of the work or time that is left. The result is worthless unless the rest can prove it.
_STEP = 0.25
_ITERATIONS_PER_STEP = 4
_LEVELLING = 0.01  # the share of the two roots' difference that a step removes
_STEPS_PER_LOOK = 100
_WORTH_GOING_ON = 5e-4  # the relative gain between two looks


def can_ascend(problem: Problem, budget: Budget) -> bool:
    """Whether there is a way to move the dual vector, and a budget for the many iterations that it takes."""
    (n, d), zero = problem.distinct.X.shape, np.zeros((1, 1))
    movable = problem.n_outputs == 1 and d < n and problem.loss.dual_gradient(zero, zero) is not None
    return movable and budget.left() > 0 and can_iterate(n, d, _SHARE * budget.left() / 8)


def ascend(
    problem: Problem, dual: Floats, lam: float, budget: Budget
) -> Generator[None, None, Floats | None]:
    """A better dual vector, if one is found."""
    if not can_ascend(problem, budget):
        return None
    n, work, stop = len(dual), _SHARE * budget.left(), budget.used() + _SHARE * (1 - budget.used())
    weight, mean = problem.distinct.weight, problem.merged(problem.free_terms.targets)
    rows = rows_of(problem, np.where(dual[:, 0] == 0, 1e-12 * np.abs(dual).max(), dual[:, 0]))
    search = CancellationSearch(rows)
    yield from search.prepare(0.0, budget, work / 3)
    rho, source = search.data.rho, search.data.source
    weight, mean, to_dual = weight[source], mean[source], float(np.abs(dual).max() / np.abs(rho).max())
    signs, least = np.sign(rho), 1e-12 * np.abs(rho).max()
    fixed = problem.free_terms.columns[problem.instance.starts[source]].T
    if problem.settings.intercept == "decayed":
        fixed = np.ones((1, n))
    best, best_dual, gained, count = 0.0, None, 0.0, 0
    while budget.used() < stop and budget.left() > 0:
        values = search.iterate(_ITERATIONS_PER_STEP, budget) * rows.unit
        gradients, stiffness = search.relaxed_neurons()
        budget.spent += search.iteration_work // 2
        scale = to_dual * lam / values.max()  # of ρ, in the vector that gives the bound
        fitted = problem.loss.dual_gradient((scale * rho / weight)[:, None], mean)
        assert fitted is not None
        slope = fitted[:, 0]
        kappa = abs(slope @ rho) * rows.unit / values.max() + 1e-300
        steps = np.minimum(_STEP / (stiffness * kappa + 1e-300), 0.2 * weight / scale)
        normals = np.vstack((gradients, fixed))
        free = normals * np.where(np.abs(rho) > 1e3 * least, steps, 0.0)
        wanted = np.append(_LEVELLING * (values - values.mean()) / rows.unit, fixed @ rho)
        change = steps * (
            slope - np.linalg.lstsq(free @ normals.T, free @ slope + wanted, rcond=1e-13)[0] @ normals
        )
        if not np.isfinite(change).all():
            break
        rho[:] = signs * np.maximum(signs * (rho + change), least)
        count += 1
        if count % 10 == 1:
            moved = np.empty((n, 1))
            moved[source, 0] = to_dual * rho
            moved = feasible(problem, moved)
            if (bound := lower_bound(problem, moved, values.max())) > best:
                best, best_dual = bound, moved
        if count % _STEPS_PER_LOOK == 0:
            if best < gained * (1 + _WORTH_GOING_ON):
                break
            gained = best
        yield
    return best_dual
