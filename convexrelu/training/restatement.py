"""A torch module's own problem, restated as one that `fit` solves.

Let f = s Σ_j a_j relu(w_j·x + b_j) + δc, with weight decay λ on every parameter. The imported network has
√s times those weights in each layer, so its neurons are decayed by λ/s, and its intercept by λ/δ².

`fit` has one λ for both. On the rows k·(x, 1), without hidden biases, the same function needs only 1/k of the
path norm. So with k = s/δ², the problem on those rows has λ/δ² throughout, whatever the loss.
"""

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checker.rounding import EPS
from ..core.network import Network
from ..core.problem import Problem
from ..core.wording import describe
from ..exchange.weights import Origin
from ..fitting.options import split_keywords


@dataclass(frozen=True)
class Restated:
    """On (X, lam, keywords), `network` has the objective of its source on the problem in `statement`."""

    network: Network
    X: ArrayLike
    lam: float
    keywords: dict[str, Any]
    statement: list[str]
    exact: bool = True
    lift: float | None = None  # k, where it is needed

    def restore(self, network: Network) -> Network:
        """A network of this problem, as a function of the original rows."""
        if self.lift is None:
            return network
        root, has_bias = math.sqrt(self.lift), np.asarray(self.X)[0, -1] != 0
        hidden, bias = network.hidden[:, :-1], network.hidden[:, -1] * has_bias
        return Network(hidden * root, bias * root, network.output * root, network.intercept)

    def rounding(self, problem: Problem, objective: float) -> float:
        """How far the rounding of restated weights, rows and λ can have moved the objective and the optimum.

        Outputs move by a few roundings of the sum of their terms' sizes, and a better network's neurons
        have κ ≤ objective/λ. A move of root mean square e changes any of the losses by at most
        2e√L + e², and 2e more for a classifier.
        """
        if self.exact:
            return 0.0
        rows, unsigned = problem.instance, Network(*map(np.abs, astuple(self.network)))
        sizes = unsigned.predict(np.abs(rows.X)).reshape(rows.Y.shape).max(axis=1)
        if self.lift is not None:
            sizes += objective / self.lam * np.hypot.reduce(rows.X, axis=1)
        e = 32 * EPS * math.sqrt(rows.weights @ np.square(sizes))
        return e * (2 * math.sqrt(objective) + e + 2 * problem.loss.classifies) + 64 * EPS * objective


def restate(network: Network, X: ArrayLike, y: ArrayLike, lam: float, keywords: dict[str, Any]) -> Restated:
    """The problem of the module that `network` came from, if any. A keyword that is stated overrides it."""
    origin, skip = network.origin, keywords.get("skip")
    if isinstance(skip, str) or (skip and keywords.get("intercept") == "decayed"):
        raise ValueError(
            "a decayed skip is not supported: skip=True says that neither the linear term nor the output "
            "bias was decayed; train them with weight_decay=0"
        )
    if origin is not None:
        keywords = {"bias": origin.bias, "loss": origin.loss or "squared", **keywords}
        _check(origin, keywords)
    stated = Problem(X, y, lam, **split_keywords(keywords)[0])
    settings, lines = stated.settings, [describe(stated)]
    if network.n_outputs > stated.n_outputs == 1:
        raise ValueError(
            f"the network has {network.n_outputs} outputs, so y needs as many columns, or loss='softmax'"
        )
    stated.require_member(network)
    if origin is None:
        return Restated(network, X, lam, keywords, lines)

    s, delta = origin.factor, origin.output_bias_factor
    if settings.bias and not origin.bias:
        lines.append("The module itself has no hidden biases.")
    if s != 1:
        lines.append(f"The module's factor {s:.6g} leaves its neurons with lam = {lam / s:.6g}.")
    if settings.intercept != "decayed" or not delta or delta**2 == s:
        return Restated(Network(*astuple(network)), X, lam / s, keywords, lines, origin.exact)
    if settings.max_inputs:
        raise ValueError("max_inputs is not supported with both a constant factor and intercept='decayed'")
    k = s / delta**2
    incoming = np.column_stack((network.hidden, network.bias)) / math.sqrt(k)
    lifted = Network(incoming, np.zeros(network.width), network.output / math.sqrt(k), network.intercept)
    rows = k * np.column_stack((stated.X, np.full(len(stated.X), settings.bias)))
    lines.append(f"Its output bias has lam = {lam / delta**2:.6g}.")
    return Restated(lifted, rows, lam / delta**2, keywords | {"bias": False}, lines, False, k)


def _check(origin: Origin, keywords: dict[str, Any]) -> None:
    """Refuse what would judge the module on another problem without its user saying so."""
    intercept, skip, free_biases = map(keywords.get, ("intercept", "skip", "free_biases"))
    if origin.objection:
        raise ValueError(
            f"the module was not trained on a problem that can be certified: {origin.objection}. To judge "
            "its function with every weight free and decayed, build a new Network from the imported arrays"
        )
    if origin.loss not in (None, keywords["loss"]):
        raise ValueError(
            f"the module's last operator is for loss={origin.loss!r}, and loss={keywords['loss']!r} "
            "after it is not convex"
        )
    if origin.skip and not skip:
        raise ValueError(
            "the module has a linear skip; state skip=True if it was trained without weight decay. "
            "A decayed skip is not supported"
        )
    if origin.output_bias and not (intercept or skip or free_biases):
        raise ValueError("the module has an output bias; state intercept='free' or intercept='decayed'")
    if skip and not (origin.output_bias or intercept or free_biases):
        raise ValueError(
            "skip=True brings a free output bias, which the module lacks; state intercept='free' to judge it "
            "against networks that have one"
        )
    if intercept == "decayed" and origin.output_bias_factor is None:
        raise ValueError("the module's output bias is made of several parameters, so it cannot be 'decayed'")
    if not (free_biases or math.isclose(origin.bias_factor, 1, rel_tol=4 * EPS)):
        raise ValueError(
            "the module has different factors on its hidden weights and biases; scale X outside the module, "
            "or state free_biases=True if the biases were not decayed"
        )
