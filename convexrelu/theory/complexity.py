"""The local complexity of the networks with bounded path norm (Yang and Zhou, Definition 4).

    G(δ, M) = E sup |ξ·f| / n    over networks with κ ≤ M and root mean square ‖f‖_n ≤ δ.

For one draw ξ the best f is a multiple of the penalised fit to ξ whose κ / ‖f‖_n is M / δ, or of an end
of that path. Any residual r with a proven polar bound P limits the supremum to MP/n + δ‖ξ − r‖_n.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checker.rounding import gamma
from ..core.problem import Problem
from ..core.status import Status
from ..core.validation import Floats, as_count, as_floats, as_positive, as_training_rows, check_choice
from ..fitting.loop import solve
from ..fitting.penalised import prepare
from ..solver.master.base import Master
from ..solver.targets import RootFinding

_OPTIONS = {"sample_weight", "tol", "effort", "time_limit", "n_jobs", "bias", "max_inputs"}


@dataclass(frozen=True, eq=False)
class LocalComplexity:
    """A Monte Carlo estimate of G(δ, M).

    Attributes
    ----------
    draws, upper_bounds
        For each draw of the noise, a value that a network attains, and one that none exceeds.
    theory
        δ^(3/(d+3)) M^(d/(d+3)) √(log(nM/δ) / n): Theorem 5's bound without its constant.
    """

    draws: Floats
    upper_bounds: Floats
    theory: float

    @property
    def estimate(self) -> float:
        return float(self.draws.mean())

    @property
    def standard_error(self) -> float:
        """Of `estimate`; infinite for a single draw."""
        return float(self.draws.std(ddof=1)) / math.sqrt(len(self.draws)) if len(self.draws) > 1 else math.inf

    def __repr__(self) -> str:
        return (
            f"LocalComplexity(estimate={self.estimate:.4g}, standard_error={self.standard_error:.2g}, "
            f"theory={self.theory:.4g}, draws={len(self.draws)})"
        )


class _Ratio(RootFinding):
    """Steers κ / ‖f‖_n to M / δ, but keeps f from vanishing at the top of the path."""

    def __init__(self, problem: Problem, tol: float, ratio: float) -> None:
        super().__init__(problem, tol)
        self.ratio = ratio

    def shortfall(self, master: Master) -> float:
        size = math.sqrt(master.space.weight @ (master.space.mean[:, 0] - master.misses()[0]) ** 2)
        vanishing = 1e-8 - size / self.size
        return max(1 - master.kappa / size / self.ratio, vanishing) if master.kappa * size > 0 else 1.0


def _one_draw(
    X: Floats, noise: Floats, delta: float, max_norm: float, keywords: dict[str, Any]
) -> tuple[float, float]:
    problem, options, budget = prepare(X, noise, keywords)
    rows, merged = problem.distinct, problem
    if len(rows.X) < len(problem.order):  # equal rows with different noise would have no interpolant
        merged = Problem(rows.X, rows.target, sample_weight=rows.weight, **asdict(problem.settings))
    result = solve(merged, options, budget, target=_Ratio(merged, options.tol, max_norm / delta))
    if result.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    network, certificate = result.network, result.certificate
    fitted = network.predict(rows.X)
    size = math.sqrt(rows.weight @ fitted**2)
    scale = min(max_norm / network.path_norm, delta / size) if size else 0.0
    rest = math.sqrt(rows.weight @ (rows.target - certificate.dual / rows.weight / 2) ** 2)
    rest += gamma(4 * len(X) + 16) * math.sqrt(problem.weights @ noise**2)
    upper = (max_norm * certificate.polar_bound / 2 + delta * rest) * (1 + gamma(len(X) + 16))
    return scale * float(rows.weight @ (rows.target * fitted)), upper


def local_complexity(
    X: ArrayLike,
    delta: float,
    max_norm: float,
    *,
    noise: str | ArrayLike = "rademacher",
    n_draws: int = 50,
    seed: int = 0,
    prove: bool = False,
    **keywords: Any,
) -> LocalComplexity:
    """Estimate G(delta, max_norm) on the rows X.

    `noise` is "rademacher", "gaussian", or the draws themselves, one a row. `prove` tightens each draw's
    upper bound by a proof. `keywords` may be `sample_weight`, `tol`, `effort`, `time_limit` (both for each
    draw) and `n_jobs`; and `bias` and `max_inputs`, which narrow the class of networks, but not `theory`.
    """
    rows = as_training_rows(X)
    delta, max_norm = as_positive(delta, "delta"), as_positive(max_norm, "max_norm")
    for name in keywords.keys() - _OPTIONS:
        raise TypeError(f"local_complexity has no option {name!r}")
    (n, d), rng = rows.shape, np.random.default_rng(as_count(seed, "seed", least=0))
    if isinstance(noise, str):
        check_choice(noise, "noise", ("rademacher", "gaussian"))
        normals = (rng.normal(size=(n,)) for _ in range(as_count(n_draws, "n_draws")))
        draws: Iterable[Floats] = normals if noise == "gaussian" else map(np.sign, normals)
    else:
        draws = given = np.atleast_2d(as_floats(noise, "noise"))
        if given.shape[1:] != (n,) or not len(given):
            raise ValueError(f"noise must have one column per row of X ({n}), but its shape is {given.shape}")
    options = {**keywords, "seed": seed, "prove": prove}
    values, uppers = np.transpose([_one_draw(rows, draw, delta, max_norm, options) for draw in draws])
    logarithm = max(math.log(n * max_norm / delta), 0.0)
    theory = delta ** (3 / (d + 3)) * max_norm ** (d / (d + 3)) * math.sqrt(logarithm / n)
    return LocalComplexity(values, uppers, theory)
