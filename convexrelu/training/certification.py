"""Judge a network that was trained anywhere against the global optimum."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from ..core.network import Network, require_biases
from ..core.validation import as_positive
from ..core.wording import describe
from ..fitting.incumbent import reported_bound
from ..fitting.loop import solve
from ..fitting.penalised import prepare, warn_if_uncertified
from ..fitting.result import Fit
from ..solver.targets import Target

# The bound is made tighter than `tol`, so that a network nearly `tol` above the optimum is still decided.
_TIGHTER = 0.1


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
        The best network found, never worse than the given one, and the proof of `lower_bound`.
    rounding
        How much of the difference between the two networks' objectives may be rounding.
    approximate
        Whether λ was inferred from minibatch training, which follows that objective only roughly.
    """

    network: Network
    objective: float
    balanced_objective: float
    best: Fit
    lower_bound: float
    rounding: float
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
            f"Verdict      {self.verdict}: {summary}",
            f"Objective    {self.objective:.9g} at lam = {best.lam:.6g}, width {width}",
            f"Problem      {describe(best.problem)}",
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


def certify(network: Any, X: ArrayLike, y: ArrayLike, lam: float | None = None, **keywords: Any) -> Judgement:
    """Judge `network` on the weight-decay objective for (X, y, lam); `keywords` are those of `fit`.

    `network` is a `Network`, or a fitted one-hidden-layer scikit-learn MLP, whose own settings give `lam`,
    the loss and the free terms. Weights cannot show whether an output bias was decayed, so a `Network`
    that has one needs `intercept` stated.
    """
    approximate = False
    if hasattr(network, "get_params"):
        from .mlp import read_mlp

        mlp = read_mlp(network, X, y, keywords.get("sample_weight"))
        network, y, keywords = mlp.network, mlp.y, {**mlp.settings, **keywords}
        lam, approximate = (mlp.lam, mlp.approximate) if lam is None else (lam, False)
    if not isinstance(network, Network):
        raise TypeError(
            f"network must be a Network or a fitted scikit-learn MLP, not {type(network).__name__}; "
            "see Network.from_torch, and the attribute `network` of a Fit or a Model"
        )
    require_biases(network)
    problem, options, budget = prepare(X, y, keywords, lam=as_positive(lam, "lam"))
    objective, balanced = (
        problem.enclose_objective(network, options.tol),
        network.balanced(problem.settings.free_biases),
    )
    if not objective.value < float("inf"):
        raise ValueError("the network's weights are so large that its objective overflows")
    # Balancing rounds the weights, which can change the function of a network whose terms cancel.
    balanced_objective = problem.objective(balanced)
    to_beat = balanced if balanced_objective <= objective.value * (1 + 1e-12) else network
    best = solve(
        problem, options, budget, balanced, target=Target(problem, _TIGHTER * options.tol), to_beat=to_beat
    )
    margin = (
        problem.enclose_objective(best.network, options.tol).high
        - best.objective
        + objective.value
        - objective.low
    )
    bound = reported_bound(best.lower_bound, objective)
    return Judgement(
        network,
        objective.value,
        balanced_objective,
        warn_if_uncertified(best, options),
        bound,
        margin,
        approximate,
    )
