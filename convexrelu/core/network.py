"""A one-hidden-layer ReLU network."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..exchange.weights import Weights
from .validation import Floats, as_floats, as_matrix, as_vector

_ACTIVATIONS_AT_ONCE = 1 << 18


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network:
    """f(x) = Σ_j output_j · relu(hidden_j · x + bias_j) + linear · x + intercept.

    Immutable. `hidden` has shape (m, d), and `bias` and `output` shape (m,); m may be 0. With c > 1 outputs,
    `output`, `intercept` and `linear` each gain a last axis of that length.
    """

    hidden: Floats
    bias: Floats
    output: Floats
    intercept: Any
    linear: Floats

    def __init__(
        self,
        hidden: ArrayLike,
        bias: ArrayLike,
        output: ArrayLike,
        intercept: ArrayLike = 0.0,
        linear: ArrayLike | None = None,
    ) -> None:
        weights = as_floats(hidden, "hidden")
        if weights.ndim != 2:
            raise ValueError(f"hidden must have shape (neurons, features), not {weights.shape}")
        m, d = weights.shape
        outputs = as_floats(output, "output")
        self.__dict__.update(hidden=weights, bias=as_vector(bias, "bias", m, "row of hidden"))
        if outputs.ndim != 2 or (c := outputs.shape[1]) < 2:
            self.__dict__.update(
                output=as_vector(outputs, "output", m, "row of hidden"),
                intercept=float(as_vector(np.ravel(intercept), "intercept", 1, "network")[0]),
                linear=as_vector(np.zeros(d) if linear is None else linear, "linear", d, "column of hidden"),
            )
            return
        constants = np.full(c, intercept) if np.ndim(intercept) == 0 else intercept
        slopes = as_floats(np.zeros((d, c)) if linear is None else linear, "linear")
        for name, array, shape in (("output", outputs, (m, c)), ("linear", slopes, (d, c))):
            if array.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
        self.__dict__.update(
            output=outputs, intercept=as_vector(constants, "intercept", c, "output"), linear=slopes
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.hidden, self.bias, self.output, self.intercept, self.linear)

    def __repr__(self) -> str:
        return f"Network(width={self.width}, n_features={self.n_features}, path_norm={self.path_norm:.6g})"

    @property
    def width(self) -> int:
        return len(self.output)

    @property
    def n_features(self) -> int:
        return self.hidden.shape[1]

    @property
    def n_outputs(self) -> int:
        return 1 if self.output.ndim == 1 else self.output.shape[1]

    @property
    def path_norm(self) -> float:
        """Σ_j ‖output_j‖ ‖(hidden_j, bias_j)‖."""
        return float(self.output_norms() @ self.neuron_norms())

    def output_norms(self) -> Floats:
        """The length of each neuron's outgoing weights."""
        return (
            np.abs(self.output)
            if self.output.ndim == 1
            else np.hypot.reduce(self.output, axis=1, initial=0.0)
        )

    def neuron_norms(self, free_biases: bool = False) -> Floats:
        """The length of each neuron's penalised incoming weights."""
        lengths = np.hypot.reduce(self.hidden, axis=1, initial=0.0)
        return lengths if free_biases else np.hypot(lengths, self.bias)

    def predict(self, X: ArrayLike) -> Floats:
        rows = as_matrix(X, keep=False)
        if rows.shape[1] != self.n_features:
            raise ValueError(f"X has {rows.shape[1]} features, but the network takes {self.n_features}")
        values = rows @ self.linear + self.intercept
        step = max(1, _ACTIVATIONS_AT_ONCE // max(self.width, 1))
        for start in range(0, len(rows), step):
            inner = rows[start : start + step] @ self.hidden.T
            inner += self.bias
            values[start : start + step] += np.maximum(inner, 0, out=inner) @ self.output
        return values

    def balanced(self, free_biases: bool = False) -> "Network":
        """The same function with the least weight decay: each neuron's two layers have equal norms.

        Neurons that contribute nothing are dropped. With `free_biases` the norm leaves the bias out,
        and constant neurons move into the intercept.
        """
        norms = self.neuron_norms(free_biases)
        constant, sizes = np.maximum(self.bias[norms == 0], 0) @ self.output[norms == 0], self.output_norms()
        live = (norms > 0) & (sizes > 0)
        stretch = np.sqrt(sizes[live]) / np.sqrt(norms[live])
        return type(self)(
            self.hidden[live] * stretch[:, None],
            self.bias[live] * stretch,
            (self.output[live].T / stretch).T,
            self.intercept + constant,
            self.linear,
        )

    @staticmethod
    def from_torch(source: Any) -> "Network":
        """The network in a torch module or state dict: Linear, ReLU, Linear, with one output.

        Any other module is refused by name. A state dict does not record its activation, so ReLU is assumed.
        """
        from ..exchange.torch_modules import from_torch

        return _from_weights(from_torch(source))

    def to_torch(self, output_bias: bool | None = None) -> Any:
        """The same function as a float64 `Sequential(Linear, ReLU, Linear)`.

        By default it has an output bias if `intercept` is not zero. A linear term becomes two more neurons.
        """
        from ..exchange.torch_modules import to_torch

        if output_bias is None:
            output_bias = self.intercept != 0
        if self.intercept and not output_bias:
            raise ValueError(f"output_bias=False would lose the network's intercept, {self.intercept:g}")
        hidden, bias, output = self.hidden, self.bias, self.output
        if self.linear.any():  # t = relu(t) − relu(−t)
            hidden = np.vstack((hidden, self.linear, -self.linear))
            bias, output = np.append(bias, (0, 0)), np.append(output, (1, -1))
        return to_torch(Weights(hidden, bias, output, np.array([self.intercept]) if output_bias else None))

    @staticmethod
    def from_sklearn(estimator: Any) -> "Network":
        """The network of a fitted one-hidden-layer `MLPRegressor`, or a binary `MLPClassifier`'s log-odds."""
        from ..exchange.sklearn_mlp import from_sklearn

        return _from_weights(from_sklearn(estimator))


class _WithoutBiases(Network):
    """Its hidden biases are zero because its model has none, and not because training chose that."""


def _from_weights(weights: Weights) -> Network:
    hidden, bias, output, intercept = weights
    constant: Any = 0.0 if intercept is None else intercept
    if bias is None:
        return _WithoutBiases(hidden, np.zeros(len(hidden)), output, constant)
    return Network(hidden, bias, output, constant)


def require_biases(network: Network) -> None:
    """Refuse to judge a model without hidden biases against the optimum of one that has them."""
    if isinstance(network, _WithoutBiases):
        raise ValueError(
            "the network's hidden layer has bias=False, and the optimum here is over networks with hidden "
            "biases, which is another problem; train it with bias=True"
        )
