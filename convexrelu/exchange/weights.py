"""A network as other libraries hold it."""

from typing import NamedTuple

import numpy as np


class Weights(NamedTuple):
    """f(x) = relu(hidden @ x + bias) @ output + x @ linear + intercept. Outputs are the last axis."""

    hidden: np.ndarray
    bias: np.ndarray
    output: np.ndarray
    intercept: np.ndarray
    linear: np.ndarray


class Origin(NamedTuple):
    """What a torch module could train, which the values of its weights do not show.

    Attributes
    ----------
    bias, output_bias, skip
        Whether it has hidden biases, an output bias and a linear term.
    factor
        The constant that multiplies its neurons. Each layer of the imported weights carries its square root.
    bias_factor
        The constant on its hidden biases, relative to that on its hidden weights.
    output_bias_factor
        The constant on its output bias; None if that is made from several parameters.
    exact
        Whether the imported weights are its parameters, without rounding.
    loss
        The loss that its final sigmoid or log-softmax is for.
    objection
        Why decaying its parameters is not the weight decay of any of our problems, if it is not.
    """

    bias: bool
    output_bias: bool
    skip: bool = False
    factor: float = 1.0
    bias_factor: float = 1.0
    output_bias_factor: float | None = 1.0
    exact: bool = True
    loss: str | None = None
    objection: str | None = None
