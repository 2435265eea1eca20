"""A one-hidden-layer ReLU network."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..exchange.weights import Origin, Weights
from .validation import Floats, as_count, as_floats, as_matrix, as_vector

_ACTIVATIONS_AT_ONCE = 1 << 14


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network:
    """f(x) = Σ_j output_j · relu(hidden_j · x + bias_j) + linear · x + intercept.

    Immutable. `hidden` has shape (m, d), and `bias` and `output` shape (m,); m may be 0. With c > 1 outputs,
    `output`, `intercept` and `linear` each gain a last axis of that length. `origin` is None unless the
    network came from torch: it then tells `certify` what the module could train.
    """

    hidden: Floats
    bias: Floats
    output: Floats
    intercept: Any
    linear: Floats
    origin = cast(Origin | None, None)  # not a field: it is no part of the function

    def __init__(
        self,
        hidden: ArrayLike,
        bias: ArrayLike,
        output: ArrayLike,
        intercept: ArrayLike = 0.0,
        linear: ArrayLike | None = None,
        origin: Origin | None = None,
    ) -> None:
        weights = as_floats(hidden, "hidden")
        if weights.ndim != 2:
            raise ValueError(f"hidden must have shape (neurons, features), not {weights.shape}")
        m, d = weights.shape
        outputs = as_floats(output, "output")
        self.__dict__.update(hidden=weights, bias=as_vector(bias, "bias", m, "row of hidden"))
        if origin is not None:
            self.__dict__["origin"] = origin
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
        return type(self), (self.hidden, self.bias, self.output, self.intercept, self.linear, self.origin)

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
        step = max(64, _ACTIVATIONS_AT_ONCE // max(self.width, 1))
        for start in range(0, len(rows), step):
            inner = rows[start : start + step] @ self.hidden.T
            inner += self.bias
            values[start : start + step] += np.maximum(inner, 0, out=inner) @ self.output
        return values

    def balanced(self, free_biases: bool = False) -> Network:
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
            self.origin,
        )

    @staticmethod
    def from_torch(source: Any, n_features: int | None = None) -> Network:
        """The network that a torch module computes, before any final sigmoid or log-softmax.

        Any other module is refused by name. A state dict must hold two Linear layers, and ReLU is assumed.
        `n_features` is needed only where the shapes of the weights leave it open.
        """
        from ..exchange.torch_modules import from_torch

        weights, origin = from_torch(
            source, None if n_features is None else as_count(n_features, "n_features")
        )
        return Network(*weights, origin)

    def to_torch(self, output_bias: bool | None = None, *, hidden_bias: bool | None = None) -> Any:
        """The same function as a float64 `Sequential(Linear, ReLU, Linear)`.

        By default it has an output bias if `intercept` is not zero, and hidden biases unless it came from a
        module without them. A linear term becomes two more neurons for each output.
        """
        from ..exchange.torch_modules import to_torch

        if output_bias is None:
            output_bias = bool(np.any(self.intercept))
        if hidden_bias is None:
            hidden_bias = self.origin is None or self.origin.bias
        if np.any(self.intercept) and not output_bias:
            raise ValueError(f"output_bias=False would lose the network's intercept, {self.intercept}")
        if self.bias.any() and not hidden_bias:
            raise ValueError("hidden_bias=False would lose the network's hidden biases")
        output, linear = (part.reshape(len(part), self.n_outputs) for part in (self.output, self.linear))
        weights = Weights(self.hidden, self.bias, output, np.ravel(self.intercept), linear)
        return to_torch(weights, Origin(hidden_bias, output_bias))

    @staticmethod
    def from_sklearn(estimator: Any) -> Network:
        """The predictions of a fitted one-hidden-layer `MLPRegressor`, or an `MLPClassifier`'s logits."""
        from ..exchange.sklearn_mlp import from_sklearn

        return Network(*from_sklearn(estimator))
