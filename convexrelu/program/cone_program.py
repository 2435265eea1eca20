"""The group lasso with cone constraints (Pilanci and Ergen, 2020), as a cvxpy problem.

With Z = (X, 1) and patterns D_k:

    minimise    L(Σ_k D_k Z (u_k − v_k)) + λ Σ_k (‖u_k‖ + ‖v_k‖)
    subject to  (2D_k − I) Z u_k ≥ 0,  (2D_k − I) Z v_k ≥ 0.

Over all patterns its value is the least weight-decay objective; over some of them it is an upper bound.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.losses import LOSSES
from ..core.network import Network
from ..core.problem import Distinct, Problem, Settings
from ..core.recovery import recover_network
from ..core.validation import Floats, as_positive
from ..kernels.clock import Deadline, paused_clock
from .flats import Mask
from .isolation import call_isolated
from .patterns import as_patterns, enumerate_patterns

with paused_clock():  # a fit imports this module when its time limit is already running
    import cvxpy as cp
    import scipy.sparse

MAX_COEFFICIENTS = 5_000_000  # patterns × rows × (features + 1); solving takes about a kilobyte for each

_TOLERANCES = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}
_FEW_COEFFICIENTS = 25_000  # a whole solve takes under a second, and a step of it a few hundredths
_NEGLIGIBLE = 1e-7  # a mean squared change in the fitted values, as a share of the objective


@dataclass(frozen=True, eq=False, repr=False)
class ConvexProgram:
    """A cvxpy problem and its parts. Solve `problem`, or any problem built from them, then call `network`.

    Attributes
    ----------
    u, v
        Shape (patterns, features + 1), bias last: the neurons with positive and negative output weights.
    intercept, linear
        None unless the model has them.
    fitted, loss, path_norm
        Expressions for the values at the rows, L, and Σ_k (‖u_k‖ + ‖v_k‖).
    """

    problem: cp.Problem
    patterns: Mask
    settings: Settings
    u: cp.Variable
    v: cp.Variable
    intercept: cp.Variable | None
    linear: cp.Variable | None
    fitted: cp.Expression
    loss: cp.Expression
    path_norm: cp.Expression
    _rows: Floats  # (X, 1)

    def __repr__(self) -> str:
        count, n = self.patterns.shape
        return f"ConvexProgram({count} patterns of {n} rows, {self.settings})"

    def network(self, prune: float | None = None) -> Network:
        """The balanced network of the variables' current values.

        An interior-point solver leaves no group exactly zero. By default the shortest are dropped for as
        long as the fitted values hardly move; given `prune`, those shorter than that times the longest are.
        """
        if self.u.value is None or self.v.value is None:
            raise ValueError("the program has no solution yet; call program.problem.solve() first")
        vectors = np.vstack((self.u.value, self.v.value))
        lengths = np.linalg.norm(vectors, axis=1)
        signs = np.repeat([1.0, -1.0], len(self.patterns))
        vectors[:, -1] *= self.settings.bias
        if prune is None:
            order = np.argsort(lengths)
            moved = np.cumsum(np.maximum(vectors[order] @ self._rows.T, 0) * signs[order, None], axis=0)
            objective: Any = self.problem.objective.value
            allowed = _NEGLIGIBLE * objective
            if not LOSSES[self.settings.loss].smooth:  # at a kink, a change costs its size and not its square
                allowed = (10 * allowed) ** 2
            matters = np.mean(moved**2, axis=1) > allowed
            kept = np.sort(order[np.logical_or.accumulate(matters)])
        elif 0 <= prune <= 1:
            kept = np.flatnonzero(lengths >= prune * lengths.max())
        else:
            raise ValueError(f"prune is a share of the longest group, from 0 to 1, not {prune}")
        intercept: Any = 0.0 if self.intercept is None else self.intercept.value
        linear: Any = None if self.linear is None else self.linear.value
        return recover_network(vectors[kept], signs[kept], intercept, linear, self.settings.free_biases)


def convex_program(
    X: ArrayLike, y: ArrayLike, lam: float, patterns: ArrayLike | None = None, **keywords: Any
) -> ConvexProgram:
    """The convex program over `patterns` (one a row; by default all of them), unsolved.

    `keywords` are those of `Problem`: sample_weight, loss, intercept, skip, free_biases and bias.
    """
    problem = Problem(X, y, as_positive(lam, "lam"), **keywords)
    problem.require_cone_program("convex_program")
    if patterns is None:
        chosen = enumerate_patterns(problem.X, bias=problem.settings.bias)
    else:
        chosen = as_patterns(patterns, len(problem.y))
    return _build(problem.X, problem.y, problem.weights, problem.settings, chosen)


def solve_with_clarabel(problem: Problem, patterns: Mask, time_limit: float | None) -> Network | None:
    """Clarabel's network over `patterns` of the rows of `problem.distinct`; None if it fails.

    At a time limit this is Clarabel's last iterate, which may be poor, or None if it has none yet.
    """
    rows = problem.distinct
    if _count_coefficients(rows.X, patterns) <= _FEW_COEFFICIENTS:
        return _solve(rows, problem.settings, patterns, time_limit)
    # Neither cvxpy nor Clarabel looks at Ctrl-C, and Clarabel looks at its limit only between steps.
    return call_isolated(_solve, (rows, problem.settings, patterns, time_limit), time_limit)


def _solve(rows: Distinct, settings: Settings, patterns: Mask, time_limit: float | None) -> Network | None:
    deadline = Deadline(time_limit)
    # Clarabel's tolerances are absolute below 1, so the targets and the objective are brought near 1.
    offset, unit = 0.0, 1.0
    if not settings.classifies:
        offset = float(rows.weight @ rows.target) if settings.intercept == "free" else 0.0
        unit = float(np.abs(rows.target - offset).max()) or 1.0
    lam = (settings.lam or 0.0) / unit
    program = _build(rows.X, (rows.target - offset) / unit, rows.weight, settings, patterns, unit)
    scaled = cp.Problem(program.problem.objective * (1 / np.clip(lam, 1e-6, 1)), program.problem.constraints)
    options: dict[str, Any] = dict(_TOLERANCES)
    try:
        data, chain, inverse = scaled.get_problem_data(cp.CLARABEL, solver_opts=options)
        if time_limit is not None:
            options["time_limit"] = deadline.share(0.8)  # the rest is for its last step, and the answer
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "may be inaccurate"
            scaled.unpack_results(chain.solve_via_data(scaled, data, solver_opts=options), chain, inverse)
        for groups in (program.u, program.v):
            groups.value = _within_cones(groups.value, program)
        found = program.network(prune=1e-9)
    except cp.SolverError, ValueError:  # the latter when the values are missing or not finite
        return None
    intercept, linear = found.intercept * unit + offset, found.linear * unit
    restored = Network(found.hidden, found.bias, found.output * unit, intercept, linear)
    return restored.balanced(settings.free_biases)


def _within_cones(groups: Any, program: ConvexProgram) -> Floats:
    """Without the groups that are only the solver's noise: scaled up, they would have unlisted patterns."""
    inner = np.asarray(groups, dtype=float) @ program._rows.T
    on, astray = inner * program.patterns, np.abs(inner) * (program.patterns != (inner >= 0))
    return groups * (astray.max(axis=1) < 1e-3 * on.max(axis=1))[:, None]


def _count_coefficients(X: Floats, patterns: Mask) -> int:
    """The size of the program, if it is within the limit."""
    size = patterns.size * (X.shape[1] + 1)
    if size > MAX_COEFFICIENTS:
        raise ValueError(
            f"the cone program over {len(patterns):,} patterns of {len(X):,} rows has {size:,} coefficients, "
            f"past the limit of {MAX_COEFFICIENTS:,}; use fewer patterns, or fit with solver='native'"
        )
    return size


def _build(
    X: Floats, y: Floats, weights: Floats, settings: Settings, patterns: Mask, unit: float = 1.0
) -> ConvexProgram:
    """The program for targets y that are measured in `unit`s; its value is the objective over unit²."""
    _count_coefficients(X, patterns)
    (n, d), count = X.shape, len(patterns)
    Z = np.column_stack((X, np.full(n, float(settings.bias))))
    u, v = cp.Variable((count, d + 1), name="u"), cp.Variable((count, d + 1), name="v")
    intercept = None if settings.intercept is None else cp.Variable(name="intercept")
    linear = cp.Variable(d, name="linear") if settings.skip else None

    # Written with cp.multiply and cp.sum(axis=0), the same program takes cvxpy gigabytes to compile.
    blocks = scipy.sparse.kron(scipy.sparse.eye_array(count), Z, format="csr")
    gated = (patterns.T[:, :, None] * Z[:, None, :]).reshape(n, -1)
    fitted = scipy.sparse.csr_array(gated) @ cp.vec(u - v, order="C")
    if intercept is not None:
        fitted += intercept
    if linear is not None:
        fitted += X @ linear
    loss = LOSSES[settings.loss].in_cvxpy(cp, fitted, y, weights)
    penalised = d if settings.free_biases else d + 1
    path_norm = cp.sum(cp.norm(cp.vstack((u, v))[:, :penalised], axis=1))
    lam = settings.lam or 0.0
    objective = loss + lam / unit * path_norm
    if settings.intercept == "decayed":
        objective += lam / 2 * cp.square(intercept)
    sides = scipy.sparse.diags_array(2.0 * patterns.ravel() - 1) @ blocks
    cones = [sides @ cp.vec(groups, order="C") >= 0 for groups in (u, v)]
    problem = cp.Problem(cp.Minimize(objective), cones)
    return ConvexProgram(problem, patterns, settings, u, v, intercept, linear, fitted, loss, path_norm, Z)
