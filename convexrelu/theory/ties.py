"""The neurons that score λ against an optimal dual vector, of which every optimum is a mix.

On one activation pattern the score is linear, so at most one direction scores λ, and the list is finite.
A free bias may slide, but the outputs are linear in it between the knots at the rows, so those are enough.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ..checker.polar import subsets
from ..core.duals import feasible, lower_bound
from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import Floats
from ..fitting.options import Options
from ..fitting.result import Fit
from ..kernels.lanes import padded
from ..program.patterns import enumerate_patterns, general_position_count
from ..solver.pricing.cones import ConePricer
from ..solver.solver import Solver
from ..solver.space import Space
from ..solver.targets import target_for

MOST_CELLS = 50_000_000
_MOST_PATTERNS = 100_000


class Ties(NamedTuple):
    """An optimum, its dual vector, and the neurons (w, b) that may tie. With free biases only w counts."""

    network: Network
    dual: Floats
    lam: float
    neurons: Floats
    complete: bool
    tolerance: float  # the share of λ by which a score may fall short
    angle: float  # how far an exact optimum's neurons may be turned from those that stand for them

    def with_knots(self, problem: Problem, new: Floats) -> Floats:
        """Enough neurons to express every optimum on the samples and these rows."""
        if not problem.settings.free_biases:
            return self.neurons
        X, u = np.vstack((problem.distinct.X, new)), np.append(self.dual, np.zeros(len(new)))
        return _along(self.neurons[:, :-1], X, u, (1 - self.tolerance) * self.lam, True)[0]


@np.errstate(all="ignore")
def tied_neurons(result: Fit) -> Ties:
    """A fit's neurons are only as accurate as the root of its gap, so it is first solved further."""
    problem, settings, solver = result.problem, result.problem.settings, Solver(result.problem, 0)
    (n, d), X, budget = problem.distinct.X.shape, problem.distinct.X, Options(effort=0.2).budget()
    k = min(settings.max_inputs or d, d)
    count = math.comb(d, k) * general_position_count(n, k + settings.bias)
    can_list = k == 1 or (count <= _MOST_PATTERNS and count * n <= MOST_CELLS)
    tolerance = 1e-4 if n <= 1000 else 1e-6  # among dense rows, a peak has many neighbours
    # The hinge's master is a linear program, which is solved to 1e-10.
    target = target_for(problem, 1e-12 if problem.loss.smooth else 5e-10)

    def angle(top: float) -> float:
        """A turn of θ from a peak costs θ²/2 of its score, and an optimum's neurons still score λ."""
        if k == 1 and settings.free_biases:  # then each direction is an axis
            return 1e-9
        return math.sqrt(2 * max(top / lam - 1, 1e-12))

    solver.begin(target, result.network, budget)
    for _ in range(10):
        deque(solver.converge(target, budget, 1.0, 3), 0)
        u, lam = feasible(problem, solver.dual())[:, 0], solver.columns.master.lam
        solved = target.finish(solver.network() or result.network)
        network = min(solved, result.network, key=problem.objective)
        if not can_list:
            break
        if k == 1 and settings.bias:
            neurons, top = _along(np.eye(d), X, u, (1 - tolerance) * lam, settings.free_biases)
        else:
            neurons, top = _peaks(problem, u, (1 - tolerance) * lam)
        if _is_optimal(problem, network, u, top):
            return Ties(network, u, lam, neurons, True, tolerance, angle(top))
        signs = np.sign(u @ np.maximum(X @ neurons[:, :-1].T + neurons[:, -1], 0))
        neurons[:, -1] += settings.free_biases * neurons[:, :-1] @ problem.free_terms.centre
        solver.columns.take(np.column_stack((neurons, signs)), budget)  # local search had missed one
    if not _is_optimal(problem, network, u, lam):
        network, u, lam = result.network, result.certificate.dual, result.certificate.polar_bound
    neurons = np.vstack((np.column_stack((network.hidden, network.bias)), solver.known_neurons()))
    # With a linear term, a mirror image scores the same.
    return Ties(network, u, lam, np.vstack((neurons, -neurons)), False, tolerance, angle(lam))


def _is_optimal(problem: Problem, network: Network, u: Floats, polar: float) -> bool:
    return problem.gap(problem.objective(network), lower_bound(problem, u, polar)) <= 1e-7


def _along(lines: Floats, X: Floats, u: Floats, least: float, free_biases: bool) -> tuple[Floats, float]:
    """The neurons that tie along these lines, with a knot at a row or at a gap's best, and the top score."""
    lines = lines[lines.any(axis=1)]
    lines = np.vstack((lines, -lines))
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    found, top = [np.empty((0, X.shape[1] + 1))], 0.0
    for w in lines[np.unique(lines.round(9), axis=0, return_index=True)[1]]:
        order = np.argsort(-(X @ w))
        t, mass = X[order] @ w, np.cumsum(u[order])
        knots, hinge = t[None], np.cumsum(np.append(0, -np.diff(t) * mass[:-1]))
        if not free_biases:
            with np.errstate(all="ignore"):
                moment = hinge + t * mass
                best = np.where(moment == 0, -np.inf, -mass / moment)  # −∞ is the constant neuron
            knots = np.vstack((t, np.clip(best, np.append(t[1:], -1e100), t)))
        scores = np.abs(hinge + (t - knots) * mass) / (1 if free_biases else np.hypot(1, knots))
        tied, top = np.unique(knots[scores >= least]), max(top, scores.max())
        found.append(np.column_stack((np.tile(w, (len(tied), 1)), -tied)))
    return np.vstack(found), top


def _peaks(problem: Problem, u: Floats, least: float) -> tuple[Floats, float]:
    """Each activation pattern's best neuron, if it ties, and the top score."""
    X, settings, found, top = problem.distinct.X, problem.settings, [], least
    for part in subsets(X.shape[1], settings):
        rows = Problem(X[:, part], u, 1.0, bias=settings.bias, free_biases=settings.free_biases)
        space, patterns = Space(rows), enumerate_patterns(rows.distinct.X, bias=settings.bias)
        merged = padded(np.bincount(rows.copy_of, u[rows.order])[None])
        given = np.empty((len(patterns), 0))  # the pricer returns many peaks for each of these, so all
        peaks, scores = ConePricer(space, patterns).explore(merged, given, least, Options().budget())
        hidden, bias = space.to_weights(peaks[scores >= least])
        bias -= settings.free_biases * hidden @ rows.free_terms.centre
        found.append(np.zeros((len(bias), X.shape[1] + 1)))
        found[-1][:, part], found[-1][:, -1], top = hidden, bias, scores.max(initial=top)
    return np.vstack(found), top
