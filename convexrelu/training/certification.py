"""Judge a network that was trained anywhere against the global optimum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import as_positive, as_training_rows
from ..fitting.incumbent import reported_bound
from ..fitting.loop import solve
from ..fitting.penalised import prepare, warn_if_uncertified
from ..fitting.result import Fit
from ..models.scaling import Scaling
from ..solver.targets import Target
from .restatement import restate

# The bound is made tighter than `tol`, so that a network nearly `tol` above the optimum is still decided.
_TIGHTER = 0.1
_FAR = 1.5  # a loss that is halved by mistake changes λ by 2
_ON_THE_KINK = 1e-6
_NEAR_THE_KINK = 0.05  # training leaves rows about the hinge's kink, which is no reason to doubt λ


@dataclass(frozen=True, eq=False, repr=False)
class Judgement:
    """How a network compares with every network of every width.

    Attributes
    ----------
    objective
        The weight-decay objective of the weights as given.
    balanced_objective
        The same, after rescaling each neuron's two layers to equal norm, which keeps the predictions.
    best
        The best network found, never worse than the given one, and the proof of `lower_bound`. For a torch
        module with a constant factor, it is the fit of an equivalent problem, whose X may differ.
    best_network
        That network, as a function of the given X.
    lam, implied_lam
        The weight decay as given, and the one for which the overall scale of the neurons is stationary. They
        agree wherever training has converged. `implied_lam` is None if there are no neurons; for the hinge
        loss, it is the point of an interval that is nearest to `lam`.
    lam_in_doubt
        Whether they differ by more than a factor of 1.5.
    rounding
        How much of the difference between the two networks' objectives may be rounding.
    approximate
        Whether λ was inferred from minibatch training, which follows that objective only roughly.
    statement
        The problem that was judged, in words.
    """

    network: Network
    objective: float
    balanced_objective: float
    best: Fit
    lower_bound: float
    rounding: float
    best_network: Network
    lam: float
    implied_lam: float | None
    lam_in_doubt: bool
    statement: tuple[str, ...]
    approximate: bool = False

    @property
    def gap(self) -> float:
        return self.best.problem.gap(self.objective, self.lower_bound)

    @property
    def imbalance(self) -> float:
        """The part of the objective that is mere imbalance between the layers."""
        return max(self.objective - self.balanced_objective, 0.0)

    @property
    def improvement(self) -> float:
        """The share of the objective that `best` removes."""
        return self.best.problem.gap(self.objective, self.best.objective)

    @property
    def verdict(self) -> Literal["optimal", "suboptimal", "undecided"]:
        if self.gap <= self.best.tol:
            return "optimal"
        certain = self.best.problem.gap(self.objective, self.best.objective + self.rounding)
        return "suboptimal" if certain > self.best.tol else "undecided"

    def __repr__(self) -> str:
        return (
            f"Judgement(verdict={self.verdict!r}, objective={self.objective:.9g}, "
            f"lower_bound={self.lower_bound:.9g}, gap={self.gap:.1e})"
        )

    def __str__(self) -> str:
        best, width = self.best, self.network.width
        gain, doubt = f"{100 * self.improvement:.3g}%", f"{100 * self.gap:.3g}%"
        summary = {
            "optimal": f"no network is better by more than {best.tol:g} of the objective",
            "suboptimal": f"a network of width {best.network.width} is better by {gain}",
            "undecided": f"no clearly better network was found, but one could be {doubt} better",
        }[self.verdict]
        lines = [
            *self._doubts_about_lam(),
            f"Verdict      {self.verdict}: {summary}",
            f"Objective    {self.objective:.9g} at lam = {self.lam:.6g}, width {width}",
            "Problem      " + "\n             ".join(self.statement),
            f"Balanced     {self.balanced_objective:.9g}: the layers' imbalance costs {self.imbalance:.3g}",
            f"Best found   {best.objective:.9g}" + (", certified optimal" if best.certified else ""),
            f"Lower bound  {self.lower_bound:.9g}, a gap of {self.gap:.3g}",
            "The bound is over all widths: a narrow network may be the best of its size, yet fall short.",
        ]
        if self.approximate:
            lines.append(
                "lam is approximate: minibatch training weights the penalty by the size of each batch."
            )
        return "\n".join(lines)

    def _doubts_about_lam(self) -> list[str]:
        implied = self.implied_lam
        # Where nothing is clearly better, the scale is right, or the neurons are too small for it to matter.
        if implied is None or not self.lam_in_doubt or self.verdict != "suboptimal":
            return []
        suits = f"lam = {implied:.3g}" if implied > 0 else "no positive lam"
        return [
            f"Warning      the scale of these weights suits {suits}, and lam = {self.lam:.6g} was given.",
            "             The usual causes: a summed or halved loss, AdamW, a penalty without its 1/2,",
            "             data scaled otherwise than in training, or training that has not converged.",
        ]


def certify(
    network: Any,
    X: ArrayLike,
    y: ArrayLike,
    lam: float | None = None,
    *,
    scaling: Scaling | None = None,
    **keywords: Any,
) -> Judgement:
    """Judge `network` on the weight-decay objective for (X, y, lam); `keywords` are those of `fit`.

    `network` is a `Network`, a torch module or state dict, or a fitted one-hidden-layer scikit-learn MLP.

    A module is judged on its own problem: with or without hidden biases, with its constant factor, and with
    the loss of its final sigmoid or log-softmax; `lam` is the optimizer's `weight_decay`. Weights cannot show
    what was decayed, so an output bias needs `intercept` stated, and a linear term `skip=True`.
    An MLP's own settings give `lam`, the loss and the free terms.

    A `scaling`, such as a `Model`'s, is applied to X and y first. `network`, `lam` and the whole result then
    belong to the scaled problem.
    """
    approximate, notes = False, []
    if isinstance(network, Mapping) or hasattr(network, "state_dict"):
        network = Network.from_torch(network, as_training_rows(X, keep=False).shape[1])
    elif hasattr(network, "get_params"):
        from .mlp import read_mlp

        mlp = read_mlp(network, X, y, keywords.get("sample_weight"))
        network, y, keywords = mlp.network, mlp.y, {**mlp.settings, **keywords}
        if lam is None:
            lam, approximate = mlp.lam, mlp.approximate
            notes.append("lam follows from the MLP's alpha.")
    if not isinstance(network, Network):
        raise TypeError(
            "network must be a Network, a torch module or a fitted scikit-learn MLP, "
            f"not {type(network).__name__}; see the attribute `network` of a Fit or a Model"
        )
    lam = as_positive(lam, "lam")
    if scaling is not None:
        X, y = scaling.transform(X), scaling.transform_target(y)
    notes.append("X and y are scaled first." if scaling else "X and y are used as given, without scaling.")
    task = restate(network, X, y, lam, keywords)
    problem, options, budget = prepare(task.X, y, task.keywords, lam=task.lam)
    objective = problem.enclose_objective(task.network, options.tol)
    if objective.value == math.inf:
        raise ValueError("the network's weights are so large that its objective overflows")
    balanced = task.network.balanced(problem.settings.free_biases)
    # Balancing rounds the weights, which can change the function of a network whose terms cancel.
    balanced_objective = problem.objective(balanced)
    to_beat = balanced if balanced_objective <= objective.value * (1 + 1e-12) else task.network
    target = Target(problem, _TIGHTER * options.tol)
    best = solve(problem, options, budget, balanced, target=target, to_beat=to_beat)
    slack = task.rounding(problem, objective.high)
    exactly, roughly = (_scale_ratio(problem, balanced, reach) for reach in (_ON_THE_KINK, _NEAR_THE_KINK))
    above = problem.enclose_objective(best.network, options.tol).high - best.objective
    return Judgement(
        network,
        objective.value,
        balanced_objective,
        warn_if_uncertified(best, options),
        lower_bound=max(reported_bound(best.lower_bound, objective) - slack, 0.0),
        rounding=above + (objective.value - objective.low) + slack,
        best_network=task.restore(best.network),
        lam=lam,
        implied_lam=None if exactly is None else exactly * lam,
        lam_in_doubt=roughly is not None and not 1 / _FAR < roughly < _FAR,
        approximate=approximate,
        statement=(*task.statement, *notes),
    )


def _scale_ratio(problem: Problem, network: Network, reach: float) -> float | None:
    """The implied λ over the problem's.

    With its neurons multiplied by t, the objective is L(t) + λκt, which is stationary if λ = −L′(1)/κ.
    Where L has kinks, its slope at 1 is any between those at 1 − `reach` and 1 + `reach`.
    """
    if not (penalty := problem.lam * problem.path_norm(network)):
        return None
    loss, rows = problem.loss, problem.instance
    neurons = Network(network.hidden, network.bias, network.output)
    F, N = (each.predict(rows.X).reshape(rows.Y.shape) for each in (network, neurons))
    if loss.smooth:
        return float(rows.weights @ (loss.derivatives(F, rows.Y)[0] * N).sum(axis=1)) / penalty
    steps = reach * np.array([-2, -1, 1, 2])
    slopes = np.diff([rows.weights @ loss.value(F + step * N, rows.Y) for step in steps]) / np.diff(steps)
    return float(np.clip(1, -slopes[2] / penalty, -slopes[0] / penalty))
