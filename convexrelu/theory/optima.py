"""The range of a prediction over all optimal networks.

Against an optimal dual vector u, a network's excess over the optimum is a sum of non-negative terms: each
neuron's size times its score's shortfall from λ, and each row's Fenchel gap. So an optimum mixes only neurons
that score λ (see `ties`), and has the fit's values wherever the loss is strictly convex. That is a linear
program. It bounds the excess and not the objective, whose row would nearly be a sum of the others.

The listed neurons are slightly off, and a segment of optima can rest on an exact dependence among them. So
the program lets the fitted values miss by all that those errors could add up to. That play would itself widen
the range, so each end is followed back along its tangent in the play. An end is convex in the play: the
tangent keeps a segment that a little play opens at once, and drops what grows in proportion.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from ..checker.bound import largest_activation
from ..core.duals import row_dual
from ..core.problem import Problem
from ..core.validation import Floats, as_matrix, column_names
from ..fitting.result import Fit
from .ties import MOST_CELLS, Ties, tied_neurons

_ROWS_AT_ONCE = 256
_OPTIONS: dict[str, bool | float] = {
    "output_flag": False,
    "threads": 1,  # as in the solver, since HiGHS has one pool of threads for a process
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True, eq=False)
class PredictionRange:
    """The least and the greatest prediction at each row. It unpacks as `low, high`.

    If `complete`, every activation pattern was searched, and its best neuron was listed if it scores within a
    share `tolerance` of λ. Otherwise the range is an inner one: other optima may lie outside it.
    """

    low: Floats
    high: Floats
    complete: bool
    tolerance: float

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.low, self.high))

    def __repr__(self) -> str:
        claim = "an inner range: the list of neurons is not proven complete, so other optima may lie outside"
        if self.complete:
            claim = f"the list of neurons is complete, to a relative {self.tolerance:g} in their scores"
        widest = (self.high - self.low).max(initial=0)
        return f"PredictionRange({len(self.low)} rows, at most {widest:.3g} wide; {claim})"


def prediction_range(result: Fit, X_new: ArrayLike) -> PredictionRange:
    """The least and the greatest prediction at each row of `X_new`, over all optimal networks.

    `result` is a certified `Fit` with one output. The list of optimal neurons can be completed for one
    feature, for max_inputs=1, and where the patterns are few enough to enumerate; the answer says whether
    it was. The ends are computed in floating point, and are no part of the certificate. They are infinite
    where the data does not determine a free term.
    """
    if not isinstance(result, Fit):
        raise TypeError(f"prediction_range takes a Fit, not {type(result).__name__}")
    problem, new = result.problem, as_matrix(X_new, "X_new")
    if problem.n_outputs > 1:
        raise ValueError(f"prediction_range takes one output, and this fit has {problem.n_outputs}")
    if not result.certified:
        raise ValueError(f"prediction_range needs a certified fit, and this one's gap is {result.gap:.2g}")
    if problem.path_norm(result.network) < (problem.settings.max_norm or 0) * (1 - 1e-9):
        raise ValueError("prediction_range needs a max_norm that binds, and this one is slack")
    if new.shape[1] != problem.X.shape[1]:
        raise ValueError(f"X_new has {new.shape[1]} features, but the fit has {problem.X.shape[1]}")
    if (names := column_names(X_new)) and names != (problem.feature_names or names):
        raise ValueError(f"X_new has the columns {names}, but the fit has {problem.feature_names}")
    ties = tied_neurons(result)
    blocks = np.split(new, range(_ROWS_AT_ONCE, len(new), _ROWS_AT_ONCE))
    low, high = np.hstack([_extremes(problem, ties, block) for block in blocks])
    own = result.network.predict(new)  # it is optimal only to its gap, so it may lie just outside
    return PredictionRange(np.minimum(low, own), np.maximum(high, own), ties.complete, ties.tolerance)


def _activations(problem: Problem, ties: Ties, X: Floats) -> tuple[Floats, Floats, Floats]:
    """Unit neurons' signed outputs on X, which starts with the samples, and their shortfalls.

    The network's own come first, and their sizes are returned too.
    """
    network, starts, m = ties.network, problem.instance.starts, ties.network.width
    listed = ties.with_knots(problem, X[len(problem.order) :])
    neurons = np.vstack((np.column_stack((network.hidden, network.bias)), listed))
    if len(X) * len(neurons) > MOST_CELLS:
        raise ValueError(f"{len(neurons):,} optimal neurons on {len(X):,} rows are past the limit of size")
    norms = np.linalg.norm(neurons[:, :-1] if problem.settings.free_biases else neurons, axis=1)
    A = np.maximum(X @ neurons[:, :-1].T + neurons[:, -1], 0) / norms
    A *= np.sign(np.append(network.output, ties.dual @ A[starts, m:]))
    shortfalls = 1 - ties.dual @ A[starts] / ties.lam
    keep = (np.arange(len(neurons)) < m) | (shortfalls < 2 * ties.tolerance)
    return A[:, keep], shortfalls[keep], np.abs(network.output) * norms[:m]


def _extremes(problem: Problem, ties: Ties, new: Floats) -> Floats:
    """The variables are the neurons' sizes, changes of the free terms, and the margins' slacks."""
    rows, settings, loss = problem.instance, problem.settings, problem.loss
    n, X, y = len(rows.X), np.vstack((rows.X, new)), rows.Y[:, 0]
    A, costs, own = _activations(problem, ties, X)
    fitted, part = ties.network.predict(X), A[:, : len(own)] @ own
    size, excess, unit = float(own.sum()), float(costs[: len(own)] @ own), float(np.abs(part[:n]).max())
    aim, slacks, slack_costs = part[:n], sparse.csr_array((n, 0)), np.empty(0)
    if has_margins := loss.classifies and not loss.probabilistic:
        # A margin may pass 1 where u is 0, and a hinge's may fall short where u is at its limit.
        margins, u, unit = y * fitted[:n], row_dual(problem, ties.dual[:, None])[:, 0], 1.0
        floors = np.minimum(margins, 1) if loss.smooth else np.ones(n)
        aim, slacks, slack_costs = aim + y * (floors - margins), sparse.diags_array(-y), y * u / ties.lam
        excess += float(slack_costs @ np.maximum(margins - floors, 0))
        if settings.lam and not loss.smooth:
            slacks, short = sparse.hstack((slacks, -slacks)), np.maximum(1 - margins, 0)
            slack_costs = np.append(slack_costs, (rows.weights - y * u) / ties.lam)
            size, excess = (
                size + float(rows.weights @ short) / ties.lam,
                excess + float(slack_costs[n:] @ short),
            )

    F = np.column_stack((np.ones(len(X)), X - problem.free_terms.centre))
    F = F[:, : (settings.intercept == "free") + settings.skip * X.shape[1]]
    kept_play, unit, scales = ties.angle * (unit > 0), unit or 1.0, np.abs(F[:n]).max(axis=0)
    play = kept_play * (1 + own.sum() * largest_activation(rows, problem.free_terms) / unit)
    columns = np.hstack((A * (size / unit), F / np.where(scales > 0, scales, 1)))
    if not columns.size:
        return np.tile(fitted[n:], (2, 1))
    chosen = np.arange(n)
    if not has_margins:  # a few rows determine the others
        chosen = linalg.qr(columns[:n].T, mode="r", pivoting=True)[1][: columns.shape[1]]
    allowed = max(2 * excess, 0) + 2e-8 * size or 1.0
    budget = np.concatenate((costs * size, np.zeros(F.shape[1]), slack_costs)) / (1e4 * allowed)
    budget[np.abs(budget) < 1e-7] = 0  # rounding, which would only upset HiGHS's scaling
    matrix = sparse.vstack((sparse.hstack((columns[chosen], slacks.tocsr()[chosen])), budget[None])).tocsr()

    highs, lower, aim = highspy.Highs(), np.zeros(len(budget)), aim[chosen] / unit
    for option in _OPTIONS.items():
        highs.setOptionValue(*option)
    lower[A.shape[1] : columns.shape[1]] = -np.inf
    highs.addVars(len(lower), lower, np.full(len(lower), np.inf))
    limits = np.append(aim - play, -np.inf), np.append(aim + play, 1e-4)
    highs.addRows(matrix.shape[0], *limits, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    ends = [[sign * _least(highs, sign * row, play - kept_play) for row in columns[n:]] for sign in (1, -1)]
    return np.array(ends) * unit + (fitted - part)[n:]


def _least(highs: highspy.Highs, costs: Floats, spare_play: float) -> float:
    """The least cost, on its tangent at `spare_play` less play. The last row, the budget, has none."""
    highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
    highs.run()
    if (status := highs.getModelStatus()) == highspy.HighsModelStatus.kUnbounded:
        return -math.inf
    if status != highspy.HighsModelStatus.kOptimal:
        raise ArithmeticError(f"the linear program over the optimal neurons ended as {status.name[1:]}")
    return highs.getObjectiveValue() + spare_play * np.abs(highs.getSolution().row_dual[:-1]).sum()
