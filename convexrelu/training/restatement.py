"""A torch module's own problem, restated as one that `fit` solves.

Let f = s Σ_j a_j relu(w_j·x + b_j) + δc, with weight decay λ on every parameter. The imported network has
√s times those weights in each layer, so its neurons are decayed by λ/s, and its intercept by λ/δ².

`fit` has one λ for both. On the rows k·(x, 1), without hidden biases, the same function needs only 1/k of the
path norm. So with k = s/δ², the problem on those rows has λ/δ² throughout, whatever the loss.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..checker.rounding import EPS
from ..core.network import Network
from ..core.problem import Problem
from ..core.validation import as_training_rows
from ..exchange.weights import Origin


@dataclass(frozen=True)
class Restated:
    """On this problem, `network` has the module's own objective. `lift` is k, where it is needed."""

    network: Network
    X: ArrayLike
    lam: float
    keywords: dict[str, Any]
    notes: tuple[str, ...] = ()
    exact: bool = True
    lift: float | None = None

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
        network, rows = self.network, problem.instance
        parts = network.hidden, network.bias, network.output, network.intercept, network.linear
        sizes = Network(*map(np.abs, parts)).predict(np.abs(rows.X)).reshape(rows.Y.shape).max(axis=1)
        if self.lift is not None:
            sizes += objective / self.lam * np.hypot.reduce(rows.X, axis=1)
        e = 32 * EPS * math.sqrt(rows.weights @ np.square(sizes))
        return e * (2 * math.sqrt(objective) + e + 2 * problem.loss.classifies) + 64 * EPS * objective


def restate(network: Network, X: ArrayLike, lam: float, keywords: dict[str, Any]) -> Restated:
    """The problem of the module that `network` came from, if any. A keyword that is stated overrides it."""
    origin = network.origin
    if keywords.get("skip") not in (None, False, True) or (
        keywords.get("skip") and keywords.get("intercept") == "decayed"
    ):
        raise ValueError(
            "a decayed skip is not supported: skip=True says that neither the linear term nor the output "
            "bias was decayed; train them with weight_decay=0"
        )
    if origin is None:
        return Restated(network, X, lam, keywords)
    keywords = {"bias": origin.bias, "loss": origin.loss or "squared", **keywords}
    _check(origin, keywords)
    s, delta = origin.factor, origin.output_bias_factor or math.sqrt(origin.factor)
    notes = ["The module has no hidden biases, but the problem has."] * (keywords["bias"] > origin.bias)
    if s != 1:
        notes.append(f"The module's factor {s:.6g} gives its neurons lam = {lam / s:.6g}.")
    if keywords.get("intercept") != "decayed" or delta**2 == s or not origin.output_bias:
        plain = Network(network.hidden, network.bias, network.output, network.intercept, network.linear)
        return Restated(plain, X, lam / s, keywords, tuple(notes), origin.exact)

    rows = as_training_rows(X, keep=False)
    if rows.shape[1] != network.n_features:
        raise ValueError(f"X has {rows.shape[1]} features, but the network takes {network.n_features}")
    if keywords.get("max_inputs") or keywords.get("free_biases") or keywords["bias"] < origin.bias:
        raise ValueError(
            "a module with a constant factor and intercept='decayed' takes neither max_inputs, free_biases "
            "nor bias=False"
        )
    k, has_bias = s / delta**2, keywords["bias"]
    incoming = np.column_stack((network.hidden, network.bias)) / math.sqrt(k)
    lifted = Network(incoming, np.zeros(network.width), network.output / math.sqrt(k), network.intercept)
    notes.append(
        f"Its output bias has lam = {lam / delta**2:.6g}. The problem above is the same one, on the rows "
        f"{k:.6g} * (x, {has_bias:d}), whose last weight is the hidden bias."
    )
    rows = k * np.column_stack((rows, np.full(len(rows), has_bias)))
    return Restated(lifted, rows, lam / delta**2, keywords | {"bias": False}, tuple(notes), False, k)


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
